// test-backend-ops gives attention masks that hold a bias, which we refuse. These say what is seen.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "graph.h"

namespace {

constexpr int64_t kWidth = 16;
constexpr int64_t kHeads = 2;
constexpr int64_t kLength = 300;
constexpr int64_t kCells = 512;
constexpr float kScale = 0.25F;

class MaskedAttention : public GraphTest {
 protected:
  void SetUp() override {
    GraphTest::SetUp();
    ggml_context* c = context();
    q_ = ggml_new_tensor_3d(c, GGML_TYPE_F32, kWidth, kHeads, kLength);
    positions_ = ggml_new_tensor_1d(c, GGML_TYPE_I32, kLength);
    cells_ = ggml_new_tensor_1d(c, GGML_TYPE_I64, kLength);
    mask_ = ggml_new_tensor_2d(c, GGML_TYPE_F16, kCells, kLength);
    ggml_set_input(mask_);
    std::array<ggml_tensor*, 2> cached{};
    for (int which = 0; which < 2; ++which) {
      new_[which] = ggml_new_tensor_2d(c, GGML_TYPE_F32, kWidth, kLength);
      caches_[which] = ggml_new_tensor_2d(c, GGML_TYPE_F16, kWidth, kCells);
      cached[which] = ggml_set_rows(c, caches_[which], new_[which], cells_);
    }
    turned_ = ggml_rope(c, q_, positions_, kWidth, GGML_ROPE_TYPE_NEOX);
    out_ = ggml_flash_attn_ext(c, ggml_permute(c, turned_, 0, 2, 1, 3), cached[0], cached[1], mask_,
                               kScale, 0, 0);
    reread_ = ggml_flash_attn_ext(c, out_->src[0], caches_[0], caches_[1], mask_, kScale, 0, 0);
    allocate();
    fill();
  }

  void fill() {
    randomize(q_);
    keys_ = randomize(new_[0]);
    values_ = randomize(new_[1]);
    std::vector<int32_t> positions(kLength);
    std::iota(positions.begin(), positions.end(), 0);
    set(positions_, positions);
  }

  ggml_status attend(int64_t window, bool scattered, float seen = 0) {
    std::vector<int64_t> cells(kCells);
    std::iota(cells.begin(), cells.end(), 0);
    if (scattered) std::ranges::shuffle(cells, random_);
    cells.resize(kLength);
    std::vector<ggml_fp16_t> mask(kCells * kLength, ggml_fp32_to_fp16(-INFINITY));
    for (int64_t query = 0; query < kLength; ++query) {
      for (int64_t key = std::max<int64_t>(query + 1 - window, 0); key <= query; ++key) {
        mask[query * kCells + cells[key]] = ggml_fp32_to_fp16(key == 200 ? seen : 0);
      }
    }
    set(cells_, cells);
    set(mask_, mask);
    return compute({out_});
  }

  // The worst head's distance from the f64 formula, relative to its size.
  double error(int64_t window) {
    const std::vector<float> queries = get(turned_);
    const std::vector<float> out = get(out_);
    double worst = 0;
    for (int64_t head = 0; head < kLength * kHeads; ++head) {
      const int64_t query = head / kHeads;
      std::array<double, kWidth> total{};
      double mass = 0;
      for (int64_t key = std::max<int64_t>(query + 1 - window, 0); key <= query; ++key) {
        const double weight = std::exp(kScale * std::inner_product(&keys_[key * kWidth],
                                                                   &keys_[key * kWidth] + kWidth,
                                                                   &queries[head * kWidth], 0.0));
        mass += weight;
        for (int64_t at = 0; at < kWidth; ++at) total[at] += weight * values_[key * kWidth + at];
      }
      double distance = 0;
      double size = 0;
      for (int64_t at = 0; at < kWidth; ++at) {
        distance = std::hypot(distance, out[head * kWidth + at] - total[at] / mass);
        size = std::hypot(size, total[at] / mass);
      }
      if (!(distance / size <= worst)) worst = distance / size;
    }
    return worst;
  }

  ggml_tensor* out_ = nullptr;
  ggml_tensor* reread_ = nullptr;  // Attention that writes nothing first.
  ggml_tensor* mask_ = nullptr;
  std::array<ggml_tensor*, 2> caches_{};

 private:
  ggml_tensor* q_ = nullptr;
  ggml_tensor* turned_ = nullptr;
  ggml_tensor* positions_ = nullptr;
  ggml_tensor* cells_ = nullptr;
  std::array<ggml_tensor*, 2> new_{};
  std::vector<float> keys_;
  std::vector<float> values_;
};

TEST_F(MaskedAttention, MatchesF64WithTheSameBitsInAnyCells) {
  for (const int64_t window : {kLength, int64_t{150}, int64_t{5}}) {
    ASSERT_EQ(attend(window, false), GGML_STATUS_SUCCESS);
    EXPECT_LT(error(window), 1e-2) << window;
    const std::vector<uint32_t> in_order = get<uint32_t>(out_);
    ASSERT_EQ(attend(window, true), GGML_STATUS_SUCCESS);
    EXPECT_TRUE(get<uint32_t>(out_) == in_order) << window;
  }
}

// The back end keeps a rounded copy of the cache, which every way of writing has to reach.
TEST_F(MaskedAttention, SeesEveryChangeToTheCache) {
  ggml_tensor* values = caches_[1];
  const std::vector<ggml_fp16_t> zeros(ggml_nelements(values));
  ggml_tensor* scaled = ggml_scale_inplace(context(), values, 0);
  ASSERT_EQ(ggml_backend_view_init(scaled), GGML_STATUS_SUCCESS);
  const std::array<std::function<void()>, 4> changes{
      [&] { set(values, zeros); },
      [&] { ggml_backend_tensor_memset(values, 0, 0, ggml_nbytes(values)); },
      [&] { ggml_backend_buffer_clear(values->buffer, 0); }, [&] { compute({scaled}); }};
  for (const auto& change : changes) {
    fill();
    ASSERT_EQ(attend(kLength, false), GGML_STATUS_SUCCESS);
    ASSERT_NE(get(out_).back(), 0);
    const auto mask = get<ggml_fp16_t>(mask_);
    change();
    set(mask_, mask);
    ASSERT_EQ(compute({reread_}), GGML_STATUS_SUCCESS);
    EXPECT_TRUE(get(reread_) == std::vector<float>(ggml_nelements(reread_)))
        << &change - changes.data();
  }
}

TEST_F(MaskedAttention, ABiasFailsTheGraph) {
  EXPECT_TRUE(ggml_backend_dev_supports_op(device(), out_));
  EXPECT_EQ(attend(kLength, false, -0.5F), GGML_STATUS_FAILED);
  mask_->flags = 0;
  EXPECT_FALSE(ggml_backend_dev_supports_op(device(), out_));
}

}  // namespace
