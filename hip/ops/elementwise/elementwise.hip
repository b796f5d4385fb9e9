// The launches of the family.
#include <algorithm>

#include "ops/elementwise/kernel.h"

namespace isobit {
namespace {

using elementwise::Form;
using elementwise::Map;

template <class Op, int kVariant = kGeneric, Form kForm = Form::kAny>
void launch_map(const Call& call, const Map& work) {
  using Kernel = elementwise::MapKernel<kVariant, kForm>;
  const int shift = work.rounded.is_wanted() ? 1 : 0;
  const uint32_t spans = ceil_div(work.chunks(), Kernel::kRuns);
  const int64_t teams = int64_t{std::max(work.rows, work.rounded.slots)} * spans;
  platform::launch<Op, kVariant, Kernel>(call, {ceil_div(teams, Kernel::kTeams)},
                                         {work, shift, spans});
}

Form form_of(const Map& work) {
  if (work.x.dtype != ISOBIT_BF16 || !work.other.is_absent_or(ISOBIT_BF16)) return Form::kAny;
  const bool rounded_alone =
      !work.y.is_present() && work.y.dtype == ISOBIT_F32 && work.rounded.terms == 1;
  return work.function == elementwise::Function::kSilu && !work.interleaved && rounded_alone
             ? Form::kGatedMlp
             : Form::kBf16;
}

template <int kVariant>
void activate(const Call& call, const Map& work) {
  using Op = op::activation;
  if constexpr (kVariant != kGeneric) {
    if (form_of(work) == Form::kGatedMlp)
      return launch_map<Op, kVariant, Form::kGatedMlp>(call, work);
    if (form_of(work) != Form::kAny) return launch_map<Op, kVariant, Form::kBf16>(call, work);
  }
  launch_map<Op, kVariant>(call, work);
}

void launch_activation(const Call& call, const Map& work) {
  using Op = op::activation;
  const bool whole = work.width % device::kRun == 0 && work.x.is_aligned() &&
                     work.other.is_aligned() && work.y.is_aligned();
  platform::with_variant<Op>(whole ? call.variant : kGeneric,
                             [&](auto variant) { activate<decltype(variant)::value>(call, work); });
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
