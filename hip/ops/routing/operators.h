// The routing operators. docs/operators/routing.md gives their sequences of operations.
#pragma once

#include "isobit/routing.h"
#include "ops/routing/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace routing {

inline constexpr int kMostExperts = 1024;
inline constexpr int kMostGroups = 32;
// A sum of scores has this many chains, which take the terms in turn and then join in a tree.
inline constexpr int kChains = 32;

}  // namespace routing

namespace op {

struct route : Operator<isobit_route_args> {
  static constexpr std::string_view kName = "route";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = routing::kRouteVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct expert_sum : Operator<isobit_expert_sum_args> {
  static constexpr std::string_view kName = "expert_sum";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = routing::kSumVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
