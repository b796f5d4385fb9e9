// What the family refuses, and the checks of views.
#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <random>

#include "support/backends.h"
#include "support/row_checks.h"

namespace isobit::test {
namespace {

template <class Args>
std::string verdict_on(const char* call, const Args& args) {
  static const Context context({.backend = ISOBIT_BACKEND_CPU});
  return supports(context, call, args) ? "supported" : isobit_last_error();
}

TEST(TensorArguments, AreNamedWhenWrong) {
  for (const auto& [op, words, message] : std::to_array<std::array<const char*, 3>>({
           {"copy", "x:i32:4 dtype=f32", "only one of x and y is i32"},
           {"copy", "x:i64:4", "x_dtype is 6"},
           {"copy", "x:i32:4 misalign=2", "x is not aligned"},
           {"copy", "x:f32:2x4 y:f32:8 y_shape=2x4 y_strides=3x1", "strides of y make its"},
           {"copy", "x:f32:8 x_shape=2x4 x_strides=5x1", "ends after its 8 elements"},
           {"copy", "x:f32:8 x_shape=2xa", "not numbers like"},
           {"copy", "x:f32:1x1x1x1x2", "over four dimensions"},
           {"gather_rows", "table:f32:3x2x4 ids:i32:2x5", "ids_planes is 2; it must divide planes"},
           {"gather_rows", "table:f32:3x2x4 ids:i32:0x5", "'ids' is empty"},
           {"gather_rows", "table:f32:2x4 ids:i64:5 misalign=4", "ids is not aligned"},
           {"scatter_rows", "table:f32:2x4 x:f32:1x5 ids:i32:1", "do not fit rows of"},
           {"scatter_rows", "table:i32:2x4 x:f32:1x4 ids:i32:1", "only one of x and table is i32"},
           {"arithmetic", "x:f32:2x4 other:f32:3 kind=add", "other_width is 3; it must divide"},
           {"arithmetic", "x:i32:4 other:i32:4 kind=add", "x_dtype is 5"},
           {"arithmetic", "x:f32:4 other:f32:4 kind=power", "'power', not add"},
           {"clamp", "x:f32:4 low=1 high=0", "low must be at most high"},
           {"argsort", "x:f32:1x4097", "width is 4097"},
       })) {
    EXPECT_TRUE(contains(error_of([&] { on_cpu(case_of(op, words)); }), message)) << words;
  }
}

TEST(TensorArguments, HaveLimits) {
  isobit_copy_args args{0, 2, 1 << 10, 1 << 10, 1 << 10, ISOBIT_F32, ISOBIT_F16};
  EXPECT_TRUE(contains(verdict_on("copy", args), "the limit is 2^31 - 1"));
  args.batches = 1;
  EXPECT_EQ(verdict_on("copy", args), "supported");
  args.x_row_stride = -1;
  EXPECT_TRUE(contains(verdict_on("copy", args), "x_row_stride is -1"));
  args.x_row_stride = INT64_MAX;
  EXPECT_TRUE(contains(verdict_on("copy", args), "spans over 2^56"));

  isobit_clamp_args bounds{0, 1, 1, -INFINITY, INFINITY, ISOBIT_F32, ISOBIT_F32};
  EXPECT_EQ(verdict_on("clamp", bounds), "supported");
  bounds.high = NAN;
  EXPECT_TRUE(contains(verdict_on("clamp", bounds), "NaN"));
}

TEST(TensorArguments, AnOutputMayBeAnInputOnlyInEveryWay) {
  std::array<float, 32> memory{};
  const isobit_arithmetic_args usual{.batches = 1,
                                     .planes = 1,
                                     .rows = 4,
                                     .width = 4,
                                     .kind = ISOBIT_ARITHMETIC_ADD,
                                     .x_dtype = ISOBIT_F32,
                                     .other_dtype = ISOBIT_F32,
                                     .y_dtype = ISOBIT_F32,
                                     .x = &memory[16],
                                     .other = memory.data(),
                                     .other_plane_stride = 99,
                                     .y = memory.data()};
  EXPECT_EQ(verdict_on("arithmetic", usual), "supported");
  isobit_arithmetic_args args = usual;
  args.other_rows = 2;
  EXPECT_TRUE(contains(verdict_on("arithmetic", args), "y is other, but their shapes differ"));
  args = usual;
  args.other_row_stride = 1;
  args.other_column_stride = 4;
  EXPECT_TRUE(contains(verdict_on("arithmetic", args), "y is other, but their strides differ"));
  args = usual;
  args.y_dtype = ISOBIT_F16;
  EXPECT_TRUE(contains(verdict_on("arithmetic", args), "y is other, but their types differ"));
}

// Against the sets of elements that two views cover.
TEST(TensorArguments, ViewsThatShareAnElementAreRefusedAndOthersMayInterleave) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
  std::array<float, 512> memory{};
  int interleaved = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const std::array sizes{1 + below(2), 1 + below(2), 1 + below(3), 1 + below(2)};
    const std::array<int64_t, 2> starts{below(30), 30 + below(4)};
    std::array<std::array<int64_t, 4>, 2> strides{};
    std::array<std::bitset<512>, 2> covered;
    std::array<int64_t, 2> last{};
    const int64_t count = sizes[0] * sizes[1] * sizes[2] * sizes[3];
    for (int k = 0; k < 2; ++k) {
      strides[k] = {1 + below(2), 4 + 2 * below(2), 12 + 6 * below(2), 36 + 18 * below(2)};
      std::ranges::shuffle(strides[k], random);
      for (int64_t i = 0; i < count; ++i) {
        last[k] = starts[k];
        for (int64_t d = 0, rest = i; d < 4; rest /= sizes[d++]) {
          last[k] += rest % sizes[d] * strides[k][d];
        }
        covered[k].set(last[k]);
      }
    }
    const auto& [x, y] = strides;
    const std::string verdict =
        verdict_on("copy", isobit_copy_args{0, sizes[0], sizes[1], sizes[2], sizes[3], ISOBIT_F32,
                                            ISOBIT_F32, &memory[starts[0]], x[0], x[1], x[2], x[3],
                                            &memory[starts[1]], y[0], y[1], y[2], y[3]});
    if (verdict != "supported") continue;
    ASSERT_TRUE((covered[0] & covered[1]).none()) << trial;
    ASSERT_EQ(covered[1].count(), count) << trial;
    if (last[0] > starts[1]) ++interleaved;
  }
  EXPECT_GT(interleaved, 200);
}

}  // namespace
}  // namespace isobit::test
