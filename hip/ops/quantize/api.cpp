// The shape classes and the workspace of lut_quantize.
#include "base/arguments.h"
#include "ops/quantize/operators.h"
#include "ops/quantize/workspace.h"

namespace isobit {

int op::lut_quantize::shape_class(const Problem& problem) {
  enum { kBuiltin, kWideInput, kTable };
  if (problem.values.count == 0 || problem.values.table != nullptr) return kTable;
  return problem.values.dtype == ISOBIT_F32 ? kWideInput : kBuiltin;
}

}  // namespace isobit

isobit_status isobit_lut_quantize_workspace_bytes(int64_t blocks, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_pointer(bytes, "bytes");
    require_size(blocks, "blocks");
    *bytes = quantize::Workspace::bytes(blocks);
  });
}
