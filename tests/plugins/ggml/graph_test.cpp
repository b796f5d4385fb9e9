#include "graph.h"

namespace {

using Graphs = GraphTest;

TEST_F(Graphs, JoinedNodesHaveTheBitsOfSingleOnes) {
  ggml_context* c = context();
  ggml_tensor* x = ggml_new_tensor_2d(c, GGML_TYPE_F32, 192, 5);
  ggml_tensor* residual = ggml_dup_tensor(c, x);
  ggml_tensor* weight = ggml_new_tensor_1d(c, GGML_TYPE_F32, 192);
  ggml_tensor* matrix = ggml_new_tensor_2d(c, GGML_TYPE_F32, 192, 7);
  ggml_tensor* sum = ggml_add(c, x, residual);
  ggml_tensor* norm = ggml_rms_norm(c, sum, 1e-5F);
  ggml_tensor* scaled = ggml_mul(c, norm, weight);
  ggml_tensor* product = ggml_mul_mat(c, matrix, scaled);
  allocate();
  for (ggml_tensor* input : {x, residual, matrix}) randomize(input);
  std::vector<float> weights = randomize(weight);
  weights[3] = -0.0F;
  set(weight, weights);

  ASSERT_EQ(compute({product}), GGML_STATUS_SUCCESS);
  const auto joined = std::tuple(get<uint32_t>(sum), get<uint32_t>(scaled), get<uint32_t>(product));
  for (ggml_tensor* node : {sum, norm, scaled, product}) {
    randomize(node);
    ASSERT_EQ(compute({node}), GGML_STATUS_SUCCESS);
    node->op = GGML_OP_NONE;  // The next graph has only the next node.
  }
  EXPECT_TRUE(std::tuple(get<uint32_t>(sum), get<uint32_t>(scaled), get<uint32_t>(product)) ==
              joined);
}

TEST_F(Graphs, AProductSeesAChangeInPlace) {
  ggml_context* c = context();
  ggml_tensor* x = ggml_new_tensor_2d(c, GGML_TYPE_F32, 64, 3);
  ggml_tensor* matrix = ggml_new_tensor_2d(c, GGML_TYPE_F32, 64, 4);
  ggml_tensor* before = ggml_mul_mat(c, matrix, x);
  ggml_tensor* doubling = ggml_scale_inplace(c, x, 2);
  ggml_tensor* after = ggml_mul_mat(c, matrix, x);
  allocate();
  randomize(x);
  randomize(matrix);
  ASSERT_EQ(compute({before, doubling, after}), GGML_STATUS_SUCCESS);
  std::vector<float> expected = get(before);
  for (float& value : expected) value *= 2;
  EXPECT_EQ(get(after), expected);
}

TEST_F(Graphs, YarnIgnoresTheLastBitsOfItsFactor) {
  ggml_context* c = context();
  ggml_tensor* x = ggml_new_tensor_3d(c, GGML_TYPE_F32, 16, 1, 2);
  ggml_tensor* positions = ggml_new_tensor_1d(c, GGML_TYPE_I32, 2);
  const auto turn = [&](float factor) {
    return ggml_rope_ext(c, x, positions, nullptr, 16, GGML_ROPE_TYPE_NEOX, 512, 1e4F, 0.25F, 1,
                         factor, 32, 1);
  };
  const std::initializer_list<ggml_tensor*> all{turn(1), turn(1 - 0x1p-24F), turn(1 + 0x1p-23F),
                                                turn(1.001F)};
  allocate();
  randomize(x);
  set(positions, std::vector{3, 900});
  ASSERT_EQ(compute(all), GGML_STATUS_SUCCESS);
  EXPECT_EQ(get(all.begin()[1]), get(all.begin()[0]));
  EXPECT_EQ(get(all.begin()[2]), get(all.begin()[0]));
  EXPECT_NE(get(all.begin()[3]), get(all.begin()[0]));
}

TEST_F(Graphs, APackedWeightHasThePlainOnesBitsAndCannotBeReadBack) {
  const auto get_types =
      reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(ggml_backend_reg_get_proc_address(
          ggml_backend_dev_backend_reg(device()), "ggml_backend_dev_get_extra_bufts"));
  ggml_context* c = context();
  ggml_tensor* packed = ggml_new_tensor_2d(c, GGML_TYPE_F32, 200, 9);
  const ggml_backend_buffer_ptr weights(
      ggml_backend_alloc_ctx_tensors_from_buft(c, get_types(device())[0]));
  ggml_tensor* plain = ggml_dup_tensor(c, packed);
  ggml_tensor* x = ggml_new_tensor_2d(c, GGML_TYPE_F32, 200, 3);
  ggml_tensor* first = ggml_mul_mat(c, packed, x);
  ggml_tensor* second = ggml_mul_mat(c, plain, x);
  allocate();
  randomize(x);
  const std::vector<float> values = randomize(plain);
  set(packed, values);
  ASSERT_EQ(compute({first, second}), GGML_STATUS_SUCCESS);
  EXPECT_EQ(get(first), get(second));
  EXPECT_THROW(get(packed), std::runtime_error);
  EXPECT_THROW(ggml_backend_tensor_set(packed, values.data(), 4, 4), std::runtime_error);
  EXPECT_FALSE(ggml_backend_dev_supports_op(device(), ggml_add(c, plain, packed)));
}

}  // namespace
