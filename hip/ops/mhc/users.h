// Which variants of the four operators launch each kernel. launch() checks that its own is listed.
#pragma once

#include "ops/mhc/operators.h"
#include "runtime/sharing.h"

namespace isobit::mhc {

using GenericPostUsers =
    SharedBy<Use<op::mhc_post, kGenericAlone>, Use<op::mhc_post_pre, kGenericAlone>>;
using GenericPreUsers =
    SharedBy<Use<op::mhc_pre, kGenericAlone>, Use<op::mhc_post_pre, kGenericAlone>,
             Use<op::mhc_head, kGenericAlone>>;

constexpr uint32_t post_variants(int threads) {
  return tuned_variants_where<op::mhc_post>(
      [&](const PostVariant& v) { return v.threads == threads; });
}

constexpr uint32_t splitting_variants(int post_threads) {
  return tuned_variants_where<op::mhc_post_pre>([&](const Variant& v) {
    return !v.is_for_grid() && v.staging.shares_slices() && post_threads == kSeparatePostThreads;
  });
}

template <int kThreads>
using PostUsers = SharedBy<Use<op::mhc_post, post_variants(kThreads)>,
                           Use<op::mhc_post_pre, splitting_variants(kThreads)>>;

template <class Op>
constexpr uint32_t finishing_variants(int teams) {
  return tuned_variants_where<Op>([&](const Variant& v) { return v.finish_teams == teams; });
}

template <int kTeams>
using FinishUsers = SharedBy<Use<op::mhc_pre, finishing_variants<op::mhc_pre>(kTeams)>,
                             Use<op::mhc_post_pre, finishing_variants<op::mhc_post_pre>(kTeams)>,
                             Use<op::mhc_head, finishing_variants<op::mhc_head>(kTeams)>>;

template <class Op>
constexpr uint32_t projecting_variants(const Staging& staging, bool fused) {
  const bool can_fuse = std::is_same_v<Op, op::mhc_post_pre>;
  const bool used = fused ? can_fuse : !can_fuse || staging.shares_slices();
  return tuned_variants_where<Op>([&](const Variant& v) { return used && v.staging == staging; });
}

template <class Op, class Config>
using ProjectUse = Use<Op, projecting_variants<Op>(Config::kStaging, Config::kFused)>;

template <class Config>
using ProjectUsers = SharedBy<ProjectUse<op::mhc_pre, Config>, ProjectUse<op::mhc_post_pre, Config>,
                              ProjectUse<op::mhc_head, Config>>;

template <class Op>
constexpr uint32_t grid_variants(GridPlan plan) {
  // Every one falls back on two launches.
  return tuned_variants_where<Op>([&](const Variant& v) {
    return v.is_for_grid() && (v.plan == plan || plan == GridPlan::kTwoLaunches);
  });
}

template <class Op, GridPlan kPlan = GridPlan::kTwoLaunches>
using GridUse = Use<Op, grid_variants<Op>(kPlan)>;

template <GridPlan kPlan>
using PlanUsers = SharedBy<GridUse<op::mhc_pre, kPlan>, GridUse<op::mhc_post_pre, kPlan>,
                           GridUse<op::mhc_head, kPlan>>;

using GridUsers = SharedBy<GridUse<op::mhc_pre>, GridUse<op::mhc_head>>;
using TileUsers = PlanUsers<GridPlan::kOneTile>;
template <bool kClustered>
using StagedUsers = std::conditional_t<kClustered, PlanUsers<GridPlan::kClusters>,
                                       SharedBy<GridUse<op::mhc_post_pre>>>;

}  // namespace isobit::mhc
