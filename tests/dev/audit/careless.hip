// Sound source, which test_audit.py compiles with a careless build's flags.
#include <cstddef>

#include "platform/target.h"

namespace isobit {
namespace op {
struct careless;
}

namespace platform {

template <class Op, int kVariant, int kThreads, size_t kSharedBytes>
__global__ void entry(float* x) {
  x[0] = x[1] / x[2] * x[3];
}

template __global__ void entry<op::careless, 0, 64, 1>(float*);

}  // namespace platform
}  // namespace isobit
