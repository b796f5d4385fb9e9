// The general steps of a tensor graph. docs/operators/tensor.md gives their sequences.
#pragma once

#include <array>

#include "isobit/tensor.h"
#include "ops/tensor/map.h"
#include "runtime/operator.h"

namespace isobit {

namespace tensor {

// A row's sum has this many chains.
inline constexpr int kChains = 32;
inline constexpr int kMostSorted = 4096;

// Rises along a sorted row. It is below INT32_MAX, so that adding 1 turns < into <=.
ISOBIT_HOST_DEVICE int32_t sort_key(float x, bool descending) {
  const auto magnitude = static_cast<int32_t>(numerics::bits_of(x) & 0x7fffffffU);
  if (numerics::is_nan(x)) return INT32_MAX - 1;
  return (numerics::bits_of(x) >> 31 != 0) == descending ? magnitude : -magnitude;
}

struct MapOperator : Operator<Map> {
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
};

}  // namespace tensor

namespace op {

struct copy : tensor::MapOperator {
  static constexpr std::string_view kName = "copy";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct gather_rows : tensor::MapOperator {
  static constexpr std::string_view kName = "gather_rows";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct scatter_rows : tensor::MapOperator {
  static constexpr std::string_view kName = "scatter_rows";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct arithmetic : tensor::MapOperator {
  static constexpr std::string_view kName = "arithmetic";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct clamp : tensor::MapOperator {
  static constexpr std::string_view kName = "clamp";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct softmax : Operator<isobit_softmax_args> {
  static constexpr std::string_view kName = "softmax";
  static constexpr int kRevision = 1;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct sum_rows : Operator<isobit_sum_rows_args> {
  static constexpr std::string_view kName = "sum_rows";
  static constexpr int kRevision = 1;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct argsort : Operator<isobit_argsort_args> {
  static constexpr std::string_view kName = "argsort";
  static constexpr int kRevision = 1;
  static constexpr std::array kVariants{VariantBase{"generic", 4 * tensor::kMostSorted}};

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
