// The operators on rows, against models in f64.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "support/backends.h"
#include "support/cpu_targets.h"
#include "support/float_model.h"
#include "support/row_checks.h"

namespace isobit::test {
namespace {

using Values = std::vector<double>;

std::vector<Values> rows_in(const tools::Case& given) {
  const Values all = input_values(given, "x");
  const int64_t count = given.tensor("x").shape[0];
  const int64_t width = std::ssize(all) / count;
  std::vector<Values> rows;
  rows.reserve(count);
  for (int64_t r = 0; r < count; ++r) {
    rows.emplace_back(all.begin() + r * width, all.begin() + (r + 1) * width);
  }
  return rows;
}

// In the order of docs/operators/tensor.md.
double ordered_sum(const Values& terms) {
  Values sums(32, 0);
  for (size_t i = 0; i < terms.size(); ++i) sums[i % 32] = round_f32(sums[i % 32] + terms[i]);
  for (size_t count = 16; count > 0; count /= 2) {
    for (size_t i = 0; i < count; ++i) sums[i] = round_f32(sums[2 * i] + sums[2 * i + 1]);
  }
  return sums[0];
}

class TensorRowsTest : public BackendTest {
 protected:
  void expect_everywhere(const tools::Case& given, const tools::Tensors& wanted) const {
    expect_outputs(given, wanted);
    if (GetParam() == ISOBIT_BACKEND_CPU) {
      EXPECT_EQ(difference_on_cpu_targets(given, wanted), "");
    }
  }
};
ISOBIT_TEST_ON_EVERY_BACKEND(TensorRowsTest);

TEST_P(TensorRowsTest, AClampKeepsNaNsAndTheSignOfZero) {
  for (const char* words : {"x:f32:3x48 special:3 low=0 high=0.5 padding=8 dtype=f32",
                            "x:f16:3x37 special:3 low=-0.3 high=0 padding=1 dtype=bf16"}) {
    const tools::Case given = case_of("clamp", words);
    Values y = input_values(given, "x");
    for (double& x : y) x = std::clamp<double>(x, given.real("low"), given.real("high"));
    const std::string type = tools::type_name(given.float_type("dtype"));
    expect_everywhere(given, {{"y", tensor_of(type, {3, std::ssize(y) / 3}, y)}});
  }
}

TEST_P(TensorRowsTest, ASumKeepsItsOrder) {
  for (const char* words :
       {"x:f32:9x8 special:20 dtype=f32", "x:f32:5x67 padding=2 dtype=f32",
        "x:bf16:2x300:9 dtype=f16", "x:f16:2x2055 dtype=f32", "x:f32:3x0 dtype=f32"}) {
    const tools::Case given = case_of("sum_rows", words);
    Values y;
    for (const Values& row : rows_in(given)) y.push_back(ordered_sum(row));
    const std::string type = tools::type_name(given.float_type("dtype"));
    expect_everywhere(given, {{"y", tensor_of(type, {std::ssize(y), 1}, y)}});
  }
}

TEST_P(TensorRowsTest, ASoftmaxFollowsItsFormula) {
  for (const char* words :
       {"x:f32:22x8:2 special:20", "x:f32:5x67:5 padding=2 scale=-1.3", "x:f32:2x1 scale=0",
        "x:bf16:2x512:2 dtype=f16", "x:f16:2x513:0:-300 dtype=f32", "x:f32:1x1055:3 scale=0.4"}) {
    const tools::Case given = case_of("softmax", words);
    Values wanted;
    Values slack;
    for (Values row : rows_in(given)) {
      double largest = -INFINITY;
      for (double& x : row) largest = std::fmax(largest, x = round_f32(x * given.real("scale", 1)));
      double sum = 0;
      for (double& x : row) sum += x = std::exp(round_f32(x - largest));
      for (const double x : row) slack.push_back(5e-7 * wanted.emplace_back(x / sum) + 0x1p-148);
    }
    const tools::Tensors outputs = on_cpu(given);
    EXPECT_TRUE(is_near(outputs.at("y"), wanted, slack)) << words;
    expect_everywhere(given, outputs);
  }
}

TEST_P(TensorRowsTest, ASoftmaxMayWorkInPlace) {
  for (const char* words : {"x:f32:5x40", "x:bf16:1x1100"}) {
    tools::Case given = case_of("softmax", words);
    const tools::Tensors apart = on_cpu(given);
    given.attributes["in_place"] = "1";
    expect_everywhere(given, apart);
  }
}

// `route` has code of its own for the same sequence.
TEST(TensorRows, ASoftmaxHasTheBitsOfARoutersScores) {
  tools::Case given = case_of("route", "logits:f32:4x200:4 top_k=200 score=softmax");
  const tools::Tensors routed = on_cpu(given);
  const tools::Tensor y = on_cpu({{{"op", "softmax"}}, {{"x", given.tensor("logits")}}}).at("y");
  for (int i = 0; i < 800; ++i) {
    const int32_t expert = routed.at("expert_ids").as<int32_t>()[i];
    ASSERT_EQ(y.as<uint32_t>()[i / 200 * 200 + expert], routed.at("weights").as<uint32_t>()[i]);
  }
}

TEST_P(TensorRowsTest, ArgsortIsAStableSortWithNaNsLast) {
  for (const char* words : {"x:f32:5x8 special:2", "x:f32:2x1", "x:bf16:2x50:0:16 padding=3",
                            "x:f16:2x257 special:4", "x:bf16:1x4096 special:9"}) {
    for (const int descending : {0, 1}) {
      const tools::Case given = case_of("argsort", concat(words, " descending=", descending));
      const std::vector<Values> rows = rows_in(given);
      std::vector<int32_t> ids;
      for (const Values& row : rows) {
        const auto first = ids.insert(ids.end(), row.size(), 0);
        std::iota(first, ids.end(), 0);
        std::sort(first, ids.end(), [&](int32_t a, int32_t b) {
          if (std::isnan(row[a]) != std::isnan(row[b])) return std::isnan(row[b]);
          if (std::isnan(row[a]) || row[a] == row[b]) return a < b;
          return descending != 0 ? row[a] > row[b] : row[a] < row[b];
        });
      }
      const tools::Shape shape{std::ssize(rows), std::ssize(rows[0])};
      expect_everywhere(given, {{"ids", tools::Tensor::of("I32", shape, ids)}});
    }
  }
}

TEST_P(TensorRowsTest, ArgsortLeavesWhatLiesBetweenItsRows) {
  tools::Case given = case_of("argsort", "ids:i32:2x3:7:7 padding=1");
  given.tensors["x"] = tensor_of("F32", {2, 3}, {5, 4, 0, 1, 2, 0});
  expect_everywhere(given,
                    {{"ids", tools::Tensor::of("I32", {2, 3}, std::vector{1, 0, 7, 0, 1, 7})}});
}

TEST(TensorRows, DoNotDependOnTheBatchOrTheThreads) {
  const Context two({.backend = ISOBIT_BACKEND_CPU, .cpu_threads = 2});
  for (const char* op : {"softmax", "sum_rows", "argsort"}) {
    tools::Case given = case_of(op, "x:f32:2100x33");
    const tools::Tensor all = tools::execute(two, given).begin()->second;
    given.tensors["x"] = rows_of(given.tensor("x"), 2097, 3);
    EXPECT_EQ(on_cpu(given).begin()->second, rows_of(all, 2097, 3)) << op;
  }
}

}  // namespace
}  // namespace isobit::test
