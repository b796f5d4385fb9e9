// Sends checked arguments to the context's back end, with the variant that its table selects.
#pragma once

#include "base/arguments.h"
#include "config.h"
#include "runtime/context.h"
#include "runtime/operators.h"

namespace isobit {

// For every function that queues work.
inline void require_usable(const isobit_context* context) {
  require_pointer(context, "context");
  if (context->device.backend == ISOBIT_BACKEND_GPU && context->process.is_inherited()) {
    fail(ISOBIT_UNSUPPORTED,
         "context was made before a fork, which a GPU's runtime does not "
         "survive; start the process that uses the GPU with exec or spawn");
  }
}

// `amend` gets the table's variant, and gives the one to run.
template <class Op, class Amend>
void dispatch_amended(const isobit_context& context, const typename Op::Problem& problem,
                      isobit_stream stream, const Amend& amend) {
  if (context.device.backend == ISOBIT_BACKEND_CPU) {
    Op::run_on_cpu(*context.threads, problem);
    return;
  }
  static const int index = find_operator(Op::kName);
  const int shape_class = Op::shape_class(problem);
  const Call call{context.device, stream, Op::kShapeClasses[shape_class],
                  amend(context.tuning.variant(index, shape_class)), context.trace};
  if (context.device.backend != ISOBIT_BACKEND_GPU) {
    simulated_launcher<Op>(call, problem);
  } else if constexpr (ISOBIT_HAS_GPU) {
    Op::run_on_gpu(call, problem);
  }
}

template <class Op>
void dispatch(const isobit_context& context, const typename Op::Problem& problem,
              isobit_stream stream) {
  dispatch_amended<Op>(context, problem, stream, [](int variant) { return variant; });
}

}  // namespace isobit
