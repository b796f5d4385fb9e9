// Which row of a tuning table a call takes.
#include "ops/lut/operators.h"

namespace isobit {

int op::lut_dequantize::shape_class(const Problem& problem) {
  enum { kSmall, kMedium, kLarge, kNested, kWideOutput, kBytes };
  if (problem.format >= ISOBIT_LUT_TABLE_256) return kBytes;
  if (problem.count < (1 << 22)) return kSmall;
  if (problem.dtype == ISOBIT_F32) return kWideOutput;
  if (problem.absmax_codes != nullptr) return kNested;
  return problem.count < (1 << 25) ? kMedium : kLarge;
}

}  // namespace isobit
