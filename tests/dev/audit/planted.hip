// Kernels with one fault each, and one with none, for test_audit.py. The operator names the fault.
#include <cstddef>
#include <cstdint>

#include "platform/prefetch.h"

// As in runtime/sharing.h.
namespace isobit {
template <class Op, uint32_t kVariants>
struct Use {};
template <class... Uses>
struct SharedBy {
  ISOBIT_DEVICE static void run(float* x, int64_t*, const float*, const int64_t*) { x[0] = 1; }
};
}  // namespace isobit

namespace isobit::platform {

template <class Op, int kVariant, int kThreads, size_t kSharedBytes>
__global__ void entry(float* x, int64_t* n) {
  Op::run(x + threadIdx.x * 8, n + threadIdx.x * 8, x, n);
}

}  // namespace isobit::platform

// x and n are a thread's own. All threads share common_x and common_n, so AMD's scalar unit works.
#define PLANT_WITH_SHARED(name, shared_bytes, ...)                                         \
  namespace isobit::op {                                                                   \
  struct name {                                                                            \
    ISOBIT_DEVICE static void run(float* x, int64_t* n, const float* common_x,             \
                                  const int64_t* common_n) {                               \
      __VA_ARGS__;                                                                         \
    }                                                                                      \
  };                                                                                       \
  }                                                                                        \
  template __global__ void isobit::platform::entry<isobit::op::name, 0, 64, shared_bytes>( \
      float*, int64_t*)
#define PLANT(name, ...) PLANT_WITH_SHARED(name, 1, __VA_ARGS__)

template <class T>
ISOBIT_DEVICE int64_t divide(const int64_t* n) {
  return static_cast<T>(static_cast<T>(n[0]) / static_cast<T>(n[1])) +
         static_cast<T>(static_cast<T>(n[2]) % static_cast<T>(n[3]));
}

ISOBIT_DEVICE int64_t divide_all(const int64_t* n) {
  return divide<uint8_t>(n) + divide<int16_t>(n) + divide<uint16_t>(n) + divide<int32_t>(n) +
         divide<uint32_t>(n) + divide<int64_t>(n) + divide<uint64_t>(n);
}

ISOBIT_DEVICE float exact_functions(const float* x) {
  return __builtin_fmaf(x[0] / x[1], 1.F / x[2], __builtin_sqrtf(x[3])) * x[4] + x[5] / 448.F;
}

#if defined(__CUDACC__)
#include "planted_nvidia.h"
#else
#include "planted_amd.h"
#endif

PLANT(exact, n[7] = divide_all(common_n) + divide_all(n);
      x[7] = exact_functions(common_x) + exact_functions(x);
      n[6] = static_cast<int>(__builtin_rintf(x[6])); atomicAdd(reinterpret_cast<int*>(n), 1));
PLANT(integer_matrix, multiply_integers(reinterpret_cast<int*>(n)));

PLANT(mixed, mixed_fma(x));
PLANT(flush, multiply_flushing(x));
PLANT(atomic, atomicAdd(x, x[1]));
PLANT(shared_atomic, __shared__ float sum; atomicAdd(&sum, x[0]); __syncthreads(); x[1] = sum);
PLANT(matrix, multiply_floats(x));
PLANT(exponential, x[0] = approximate_exp2(x[0]));
PLANT(root, x[0] = approximate_sqrt(x[0]));
// These stand beside exact sequences, or look like the start of one.
PLANT(reciprocal, x[0] = x[1] / x[2] + x[3] * approximate_reciprocal(x[4]));
PLANT(integer_reciprocal,
      x[0] *= approximate_reciprocal(static_cast<float>(static_cast<uint32_t>(n[0]))));

PLANT(spill, volatile float kept[64]; kept[n[0]] = x[0]; x[1] = kept[n[1]]);
PLANT_WITH_SHARED(large, 100 << 10, extern __shared__ float values[]; values[n[0]] = x[0];
                  __syncthreads(); x[1] = values[n[1]]);
PLANT(stub, isobit::platform::trap());

namespace isobit {
template __global__ void platform::entry<SharedBy<Use<op::root, 6>, Use<op::stub, 1>>, 0, 64, 1>(
    float*, int64_t*);
}
