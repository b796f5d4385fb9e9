#include "runtime/description.h"

#include "ops/scale/operators.h"

namespace isobit {
void describe_scale(Registry& registry) {
  using Args = isobit_scale_args;
  Description& d = registry.add<op::scale>();
  d.dtype(FIELD(dtype), "f32 f16 bf16");
  d.number(FIELD(factor));
  d.extent(FIELD(count));
  d.input(FIELD(x), "dtype", "*count");
  d.output(FIELD(y), "dtype", "*count");
  d.may_be("y", "x");
}
}  // namespace isobit

ISOBIT_DEFINE_CALL(scale);
