// The quantizing operator. docs/operators/quantize.md gives its sequence of operations.
#pragma once

#include "isobit/quantize.h"
#include "ops/quantize/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace quantize {

// Two steps, in this order. One with no elements is left out.
struct Steps {
  isobit_lut_quantize_args values;  // Its nested fields are not read.
  isobit_lut_nest_scales_args scales;
};

}  // namespace quantize

namespace op {

struct lut_quantize : Operator<quantize::Steps> {
  static constexpr std::string_view kName = "lut_quantize";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = quantize::kVariants;
  static constexpr auto kShapeClasses =
      std::to_array<std::string_view>({"builtin", "builtin-f32", "table"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
