// Turns a kernel into an entry point for the target, and launches it.
//
// A kernel is a struct with:
//   kThreads     its block size, in x alone
//   kMinBlocks   optional: blocks that must fit on a multiprocessor, which limits registers
//   kWritesWeights  optional: true if its output is a weight, which the next kernel may read early
//   kTakesOwnTurn   optional: true if run() calls take_turn() itself
//   kHasPanels   optional: true if its shared memory starts with panel_unit.h's Panels
//   Users        optional: a SharedBy of every variant that launches it, if there are several
//   Params       trivially copyable arguments
//   Shared       its shared memory, uninitialised; NoShared for none
//   static ISOBIT_DEVICE void run(const Params&, Shared&)
//   static ISOBIT_DEVICE void warm_up(const Params&)
//                optional: may run before earlier kernels have finished, so it may only prefetch
// Shared memory is handed in so that the simulator can poison it and check its bounds.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "platform/gpu.h"
#include "platform/prefetch.h"
#include "platform/target.h"
#include "runtime/call.h"
#include "runtime/sharing.h"
#include "runtime/tuning/targets.h"

#if !ISOBIT_SIMULATED
#include "platform/architectures.h"
#endif

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

struct NoShared {};

template <class Kernel>
ISOBIT_DEVICE void warm_up(const typename Kernel::Params& params) {
  if constexpr (requires { Kernel::warm_up(params); }) Kernel::warm_up(params);
}

#if ISOBIT_SIMULATED

template <class Op, int kVariant>
inline constexpr bool kIsBuilt =
    tuning::simulator_includes(tuning::kRows<Op>, Op::kVariants, kVariant);

template <class Op, int kVariant, class Kernel>
void enqueue(const Call& call, Grid grid, const typename Kernel::Params& params) {
  using Shared = typename Kernel::Shared;
  const auto body = [](const void* erased, void* shared) {
    const auto& given = *static_cast<const typename Kernel::Params*>(erased);
    warm_up<Kernel>(given);
    Kernel::run(given, *static_cast<Shared*>(shared));
  };
  sim::run_grid(call.device, grid, {body, &params, Kernel::kThreads, sizeof(Shared)});
}

#define ISOBIT_DEFINE_LAUNCHER(name, function) \
  [[maybe_unused]] static const auto name##_is_simulated = simulated_launcher<op::name> = function

#else

template <class Op, int kVariant>
inline constexpr bool kIsBuilt = any_built_architecture([](std::string_view architecture) {
  return tuning::includes(tuning::target_for(architecture), tuning::kRows<Op>, Op::kVariants,
                          kVariant);
});

// The host pass needs a symbol for each variant of any architecture. Where this architecture's
// table does not select one, its body is a trap, which takes no time to compile.
template <class Op, int kVariant>
inline constexpr bool kHasBody = tuning::includes(tuning::target_for(ISOBIT_THIS_ARCHITECTURE),
                                                  tuning::kRows<Op>, Op::kVariants, kVariant);
template <class... Uses>
inline constexpr bool kHasBody<SharedBy<Uses...>, 0> =
    SharedBy<Uses...>::is_in(tuning::target_for(ISOBIT_THIS_ARCHITECTURE));

template <class Kernel, class = void>
inline constexpr int kMinBlocks = 0;
template <class Kernel>
inline constexpr int kMinBlocks<Kernel, std::void_t<decltype(Kernel::kMinBlocks)> > =
    Kernel::kMinBlocks;

template <class Kernel>
inline constexpr int kDynamicShared = sizeof(typename Kernel::Shared) > kStaticSharedLimit
                                          ? sizeof(typename Kernel::Shared)
                                          : 0;

// Other libraries' kernels read weights before they wait for the kernel ahead of them, taking
// weights to be constant. So after one that writes weights, none may start until it has finished.
template <class Kernel>
ISOBIT_DEVICE void enter(const typename Kernel::Params& params) {
  warm_up<Kernel>(params);
  if constexpr (requires { requires Kernel::kWritesWeights; }) {
    await_earlier_work();
  } else if constexpr (!requires { requires Kernel::kTakesOwnTurn; }) {
    take_turn();
  }
}

// tools/dev/audit/listing.py reads the first four arguments from this symbol. For a kernel with
// Users, those stand in place of the operator, and the variant is 0.
template <class Op, int kVariant, int kThreads, size_t kSharedBytes, class Kernel>
__global__ void ISOBIT_LAUNCH_BOUNDS(kThreads, kMinBlocks<Kernel>)
    entry(ISOBIT_GRID_CONSTANT const typename Kernel::Params params) {
  using Shared = typename Kernel::Shared;
  if constexpr (!kHasBody<Op, kVariant>) {
    trap();
  } else if constexpr (requires { requires Kernel::kHasPanels; }) {
    extern __shared__ __attribute__((aligned(1024))) unsigned char panel_shared[];
    static_assert(kDynamicShared<Kernel> > 0);
    enter<Kernel>(params);
    Kernel::run(params, *reinterpret_cast<Shared*>(panel_shared));
  } else if constexpr (kDynamicShared<Kernel> > 0) {
    extern __shared__ __attribute__((aligned(128))) unsigned char dynamic_shared[];
    enter<Kernel>(params);
    Kernel::run(params, *reinterpret_cast<Shared*>(dynamic_shared));
  } else {
    __shared__ Shared shared;
    enter<Kernel>(params);
    Kernel::run(params, shared);
  }
}

// Registered at start-up, so that creating a context loads the kernel and a call never has to.
template <class Op, int kVariant, class Kernel>
inline const GpuKernel gpu_kernel{
    reinterpret_cast<const void*>(
        &entry<Op, kVariant, Kernel::kThreads, sizeof(typename Kernel::Shared), Kernel>),
    Kernel::kThreads, kDynamicShared<Kernel>};

template <class Op, int kVariant, class Kernel>
const GpuKernel& kernel_of_variant() {
  if constexpr (requires { typename Kernel::Users; }) {
    return gpu_kernel<typename Kernel::Users, 0, Kernel>;
  } else {
    return gpu_kernel<Op, kVariant, Kernel>;
  }
}

template <class Op, int kVariant, class Kernel>
void enqueue(const Call& call, Grid grid, const typename Kernel::Params& params) {
  launch_on_gpu(call.device, call.stream, kernel_of_variant<Op, kVariant, Kernel>(), grid, &params);
}

#define ISOBIT_DEFINE_LAUNCHER(name, function)                                                     \
  void op::name::run_on_gpu(const Call& call, const Problem& problem) { function(call, problem); } \
  static_assert(true)

#endif

template <class Op, int kVariant, class Kernel>
constexpr void check_listed() {
  using Shared = typename Kernel::Shared;
  static_assert(std::is_empty_v<Shared> || sizeof(Shared) <= Op::kVariants[kVariant].shared_bytes,
                "the variant list understates this kernel's shared memory");
  if constexpr (requires { typename Kernel::Users; }) {
    static_assert(Kernel::Users::template has<Op>(kVariant),
                  "the kernel's Users lack this variant");
  }
}

// Launches one kernel of a variant. An empty grid is a no-op.
template <class Op, int kVariant, class Kernel>
void launch(const Call& call, Grid grid, const typename Kernel::Params& params) {
  check_listed<Op, kVariant, Kernel>();
  if (grid.x == 0 || grid.y == 0) return;
  check_grid(grid, Kernel::kThreads);
  enqueue<Op, kVariant, Kernel>(call, grid, params);
  if (call.trace != nullptr) {
    call.trace->push_back({Op::kName, call.shape_class, Op::kVariants[kVariant].name});
  }
}

// Calls body(std::integral_constant<int, variant>), instantiating it for built variants only.
template <class Op, int kVariant = 0, class Body>
void with_variant(int variant, const Body& body) {
  if constexpr (kVariant < static_cast<int>(Op::kVariants.size())) {
    if constexpr (kIsBuilt<Op, kVariant>) {
      if (variant == kVariant) return body(std::integral_constant<int, kVariant>{});
    }
    with_variant<Op, kVariant + 1>(variant, body);
  } else {
    fail(ISOBIT_INTERNAL_ERROR, "variant ", variant, " of ", Op::kName, " is not in this build");
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
