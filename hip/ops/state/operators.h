// The operators of the recurrent-state family. docs/operators/state.md defines them.
#pragma once

#include "isobit/state.h"
#include "ops/state/layout.h"
#include "ops/state/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace op {

struct state_gather : Operator<state::Gather> {
  static constexpr std::string_view kName = "state_gather";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = state::kGatherVariants;
  static constexpr auto kShapeClasses = std::to_array<std::string_view>(
      {"layer-small", "layer-large", "layer-in-place", "table", "table-in-place"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct state_plan : Operator<isobit_state_plan_args> {
  static constexpr std::string_view kName = "state_plan";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = state::kPlanVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
