// Where y may share memory with an input, it has the bits that it has on its own.
#include "operators/matmul/adapters.h"
#include "support/backends.h"

namespace isobit::test {
namespace {

constexpr int64_t kWidth = 128;  // N and K.

class MatmulInPlace : public BackendTest {
 protected:
  // `place` makes the output "y".
  template <class Place>
  void expect_the_usual_bits(int64_t rows, const Place& place) {
    tools::Generator generator("in place");
    const tools::Case given = tools::make_matmul_case(
        generator, {.rows = rows, .outputs = kWidth, .inputs = kWidth, .bias_type = "BF16"});
    const tools::Tensor expected = tools::execute(context(), given).at("y");
    for (const std::string& variant : variants("lut_matmul")) {
      tools::Frame frame(context(), given);
      tools::MatmulSource source = tools::bind_matmul_source(frame, kWidth);
      source.args.packed_bytes = matmul_packed_bytes(source.weight);
      source.args.packed = frame.storage("packed", source.args.packed_bytes);
      matmul_pack(context(), source.weight, source.args, machine().stream());
      isobit_lut_matmul_args args{.packed = source.args.packed,
                                  .x_dtype = ISOBIT_BF16,
                                  .y_dtype = ISOBIT_BF16,
                                  .bias_dtype = ISOBIT_BF16,
                                  .rows = rows,
                                  .x = frame.input("x"),
                                  .bias = frame.input("bias")};
      args.workspace_bytes = lut_matmul_workspace_bytes(source.weight, args);
      args.workspace = frame.workspace(args.workspace_bytes);
      place(frame, args);
      lut_matmul(tools::with_variant(context(), "lut_matmul", variant), source.weight, args,
                 machine().stream());
      EXPECT_TRUE(frame.outputs().at("y").bytes == expected.bytes) << rows << " " << variant;
    }
  }
};
ISOBIT_TEST_ON(MatmulInPlace, ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_GPU);

TEST_P(MatmulInPlace, YMayBeX) {
  for (const int64_t rows : {1, 5}) {
    expect_the_usual_bits(rows, [](tools::Frame& frame, isobit_lut_matmul_args& args) {
      args.x = args.y = frame.in_out("y", frame.given().tensor("x"));
    });
  }
}

TEST_P(MatmulInPlace, OneRowOfYMayBeTheBias) {
  expect_the_usual_bits(1, [](tools::Frame& frame, isobit_lut_matmul_args& args) {
    args.bias = args.y = frame.in_out("y", frame.given().tensor("bias"));
  });
}

TEST_P(MatmulInPlace, YMayBeOneOfThePartialsButNotStraddleTwo) {
  const tools::Case none;
  const auto terms = tools::Tensor::of<float>("F32", {2, 2, 2}, {1, 2, 3, 4, 10, 20, 30, 40});
  tools::Frame frame(context(), none);
  auto* partials = static_cast<float*>(frame.in_out("partials", terms));
  isobit_matmul_combine_args args{
      .y_dtype = ISOBIT_F32, .shards = 2, .rows = 2, .outputs = 2, .partials = partials};
  args.y = partials + 2;
  EXPECT_TRUE(contains(error_of([&] { matmul_combine(context(), args); }), "y overlaps partials"));
  args.y = partials + 4;
  matmul_combine(context(), args, machine().stream());
  EXPECT_EQ(frame.outputs().at("partials"),
            tools::Tensor::of<float>("F32", {2, 2, 2}, {1, 2, 3, 4, 11, 22, 33, 44}));
}

}  // namespace
}  // namespace isobit::test
