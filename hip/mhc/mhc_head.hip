#include "mhc/launches.h"
#include "mhc/operators.h"

namespace isobit {

ISOBIT_DEFINE_LAUNCHER(mhc_head, mhc::launch_pre<op::mhc_head>);

}  // namespace isobit
