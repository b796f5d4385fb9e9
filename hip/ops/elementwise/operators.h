// Operators that work on each element alone. docs/operators/elementwise.md gives their sequences.
#pragma once

#include "formats/rounded.h"
#include "isobit/elementwise.h"
#include "numerics/rows.h"
#include "ops/elementwise/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace elementwise {

enum class Function : int32_t {
  kSilu = ISOBIT_ACTIVATION_SILU,
  kGelu = ISOBIT_ACTIVATION_GELU,
  kGeluTanh = ISOBIT_ACTIVATION_GELU_TANH,
  kRelu2 = ISOBIT_ACTIVATION_RELU2,
  kSwigluOai = ISOBIT_ACTIVATION_SWIGLU_OAI,
  kAdd,
  kMultiply,
  kSoftCap,
};

// One call of any of them.
struct Map {
  Function function;
  int32_t rows;
  int32_t width;
  numerics::Rows x;
  numerics::Rows other;  // `up`, or the second term of a sum.
  numerics::Rows y;
  float factor;      // Or the cap.
  bool interleaved;  // `other` is then x itself.
  linear::RoundedOutput rounded;

  // An embedding's, whose table is x.
  const void* ids;
  isobit_dtype ids_dtype;
  int64_t vocabulary;

  [[nodiscard]] ISOBIT_HOST_DEVICE int chunks() const { return ceil_div(width, numerics::kChunk); }

  // The row of x that a row of y is made from. -1 for an id that is out of range.
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t source_of(int32_t row) const {
    if (ids == nullptr) return row;
    const int64_t id = numerics::read_index(ids, ids_dtype, row);
    return id >= 0 && id < vocabulary ? id : -1;
  }
};

struct Base : Operator<Map> {
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
};

}  // namespace elementwise

namespace op {

struct activation : elementwise::Base {
  static constexpr std::string_view kName = "activation";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = elementwise::kVariants;
  static constexpr auto kShapeClasses = std::to_array<std::string_view>({"few", "many"});

  static int shape_class(const Problem& problem) {
    return int64_t{problem.rows} * problem.width <= 1 << 20 ? 0 : 1;
  }
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct embedding : elementwise::Base {
  static constexpr std::string_view kName = "embedding";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct add : elementwise::Base {
  static constexpr std::string_view kName = "add";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct multiply : elementwise::Base {
  static constexpr std::string_view kName = "multiply";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct soft_cap : elementwise::Base {
  static constexpr std::string_view kName = "soft_cap";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
