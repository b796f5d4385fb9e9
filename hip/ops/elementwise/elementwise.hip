// The launches of the family.
#include <algorithm>
#include <bit>

#include "ops/elementwise/kernel.h"

namespace isobit {
namespace {

using elementwise::Map;

template <class Op, int kVariant = kGeneric>
void launch_map(const Call& call, const Map& work) {
  using Kernel = elementwise::MapKernel<kVariant>;
  const int shift = work.rounded.is_wanted() ? std::countr_zero(unsigned{linear::kSlabRows}) : 0;
  const uint32_t spans = ceil_div(work.chunks(), Kernel::kRuns);
  const int64_t teams = int64_t{std::max(work.rows, work.rounded.slots)} * spans;
  platform::launch<Op, kVariant, Kernel>(call, {ceil_div(teams, Kernel::kTeams)},
                                         {work, shift, spans});
}

void launch_activation(const Call& call, const Map& work) {
  using Op = op::activation;
  const bool whole = work.width % device::kRun == 0 && work.x.is_aligned() &&
                     work.other.is_aligned() && work.y.is_aligned();
  platform::with_variant<Op>(whole ? call.variant : kGeneric, [&](auto variant) {
    launch_map<Op, decltype(variant)::value>(call, work);
  });
  platform::launch<Op, kGeneric, elementwise::RatioKernel>(
      call, {work.rounded.slots / linear::kSlabRows}, work.rounded);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(activation, launch_activation);
ISOBIT_DEFINE_LAUNCHER(embedding, launch_map<op::embedding>);
ISOBIT_DEFINE_LAUNCHER(add, launch_map<op::add>);
ISOBIT_DEFINE_LAUNCHER(multiply, launch_map<op::multiply>);
ISOBIT_DEFINE_LAUNCHER(soft_cap, launch_map<op::soft_cap>);

}  // namespace isobit
