// The operator of the GPTQ family. docs/operators/gptq.md gives its sequence of operations.
#pragma once

#include "formats/gptq_weight.h"
#include "ops/gptq/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace gptq {

// A block of a weight that has been checked and settled.
struct Block {
  Weight weight;
  isobit_gptq_layout layout;
  isobit_dtype dtype;
  int64_t first_row;
  int64_t row_count;
  int64_t first_column;
  int64_t column_count;
  void* out;
};

// Whether every aligned run of kTile rows is known to lie in one group.
inline bool tiles_share_a_group(const Weight& weight) {
  return weight.g_idx == nullptr && weight.group_size % kTile == 0;
}

}  // namespace gptq

namespace op {

struct gptq_dequantize : Operator<gptq::Block> {
  static constexpr std::string_view kName = "gptq_dequantize";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = gptq::kVariants;
  static constexpr auto kShapeClasses =
      std::to_array<std::string_view>({"kn", "nk", "kn-indexed", "nk-indexed", "kn-awq", "nk-awq"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
