#pragma once

#include "isobit/scale.h"
#include "runtime/operator.h"

namespace isobit::op {
struct scale : Operator<isobit_scale_args> {
  static constexpr std::string_view kName = "scale";
  static constexpr int kRevision = 1;
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};
}  // namespace isobit::op
