#include "ops/mhc/launches.h"
#include "ops/mhc/operators.h"

namespace isobit {

ISOBIT_DEFINE_LAUNCHER(mhc_head, mhc::launch_pre<op::mhc_head>);

}  // namespace isobit
