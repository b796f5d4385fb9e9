// Which row of a tuning table a call takes.
#include "ops/gptq/operators.h"

namespace isobit {

int op::gptq_dequantize::shape_class(const Problem& problem) {
  enum { kSequential = 0, kIndexed = 2, kAwq = 4 };
  const int kind = problem.weight.format == ISOBIT_GPTQ_AWQ    ? kAwq
                   : gptq::tiles_share_a_group(problem.weight) ? kSequential
                                                               : kIndexed;
  return kind + (problem.layout == ISOBIT_GPTQ_NK ? 1 : 0);
}

}  // namespace isobit
