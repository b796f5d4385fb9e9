// Both norms. Rows are shared out and summed as row_teams.h says, so that no bit depends on the
// block's size or on how many rows it has. A thread writes only elements that it alone reads.
#pragma once

#include <cstdint>

#include "numerics/norm.h"
#include "ops/norm/forms.h"
#include "ops/norm/values.h"
#include "platform/prefetch.h"
#include "runtime/sharing.h"

namespace isobit::norm {
inline namespace ISOBIT_TARGET {

static_assert(kRun == numerics::kNormRun);

// A thread's runs of a weight or a bias. The first kEarly are fetched at once, so that the wait for
// them hides behind that for x.
template <int kEarly, bool kWhole>
class Parameters {
 public:
  template <class Row>
  ISOBIT_DEVICE Parameters(const numerics::Rows& tensor, const Row& row) : tensor_(tensor) {
    ISOBIT_UNROLL
    for (int k = 0; k != kEarly; ++k) early_[k] = fetch(row.spot(k));
  }

  [[nodiscard]] ISOBIT_DEVICE Run at(Spot spot, float if_absent) const {
    if (tensor_.is_present()) {
      return device::widen_run(kEarly > 0 ? early_[spot.index] : fetch(spot), tensor_.dtype);
    }
    Run run;
    ISOBIT_UNROLL
    for (float& value : run.at) value = if_absent;
    return run;
  }

 private:
  [[nodiscard]] ISOBIT_DEVICE RunBits fetch(Spot spot) const {
    return device::fetch_run<kWhole>(tensor_, spot.column, tensor_.is_present() ? spot.count : 0);
  }

  const numerics::Rows& tensor_;
  RunBits early_[kEarly > 0 ? kEarly : 1];
};

template <int kVariant, Form kForm>
struct NormKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kRuns = kVariants[kVariant].runs;
  static constexpr bool kWhole = kRuns > 0;
  static constexpr bool kTakesOwnTurn = true;
  static constexpr int kPlaces = kWhole ? kThreads / kTeam * kRuns : kMostWidth / numerics::kChunk;
  using Users = SharedBy<Use<op::rms_norm, 1U << kVariant>, Use<op::layer_norm, 1U << kVariant>>;
  using Teams = RowTeams<kThreads, kPlaces>;
  using Row = Values<kRuns, Teams>;
  using Shared = typename Teams::Shared;

  struct Params {
    Norm work;
    int32_t shift;
  };

  // A layer's weight was last used a whole step ago, and has left the cache.
  ISOBIT_DEVICE static void warm_up(const Params& params) {
    platform::let_next_kernel_warm_up();
    const Norm& work = params.work;
    if (!kWhole || blockIdx.x != 0 || threadIdx.x != 0) return;
    const auto prefetch = [&](const numerics::Rows& row) {
      if (row.is_present()) platform::prefetch_to_l2(row.start, work.width * row.size());
    };
    prefetch(work.weight);
    prefetch(work.bias);
  }

  ISOBIT_DEVICE static void subtract_mean(int pass, const Norm& work, const Teams& teams,
                                          Row& row) {
    const float total = teams.total(pass, [&](const auto& add) {
      row.for_each([&](Spot at, const Run& run) {
        float sum = 0;
        ISOBIT_UNROLL
        for (const float x : run.at) sum += x;
        add(at.chunk, sum);
      });
    });
    row.subtract(total / static_cast<float>(work.width));
  }

  ISOBIT_DEVICE static float scale_of(const Norm& work, const Teams& teams, const Row& row) {
    const float squares = teams.total(0, [&](const auto& add) {
      row.for_each(
          [&](Spot at, const Run& run) { add(at.chunk, numerics::squares_of_run(run.at)); });
    });
    return numerics::inverse_rms(squares, work.width, work.eps);
  }

  ISOBIT_DEVICE static void round_chunk(const Norm& work, const Teams& teams, Spot at,
                                        const Run& y) {
    const Run kept = device::within_row<kWhole>(device::as_stored(y, work.y.dtype), at.count);
    const float step = linear::step_of_team(kept);
    teams.post(1, at.chunk, step);
    linear::write_terms(work.rounded, at.chunk, teams.row(), kept, step,
                        teams.row() < work.rounded.slots && at.chunk < work.rounded.chunks);
  }

  ISOBIT_DEVICE static void write_ratios(const Norm& work, const Teams& teams) {
    __syncthreads();
    if (!teams.is_near_start()) return;
    linear::write_ratios<kTeam, kWhole ? kPlaces / kTeam : 1, !kWhole>(
        work.rounded, teams.row(), teams.row() < work.rounded.slots && teams.first_chunk() == 0,
        [&](int chunk) { return teams.place(1, chunk); });
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const Norm work = as_built_for<kForm>(params.work);
    const Teams teams(params.shift, work.chunks(), shared);
    Row row(work, teams);
    platform::take_turn();
    const Parameters<kRuns == 1 ? 1 : 0, kWhole> weights(work.weight, row);
    const Parameters<kRuns == 1 ? 1 : 0, kWhole> biases(work.bias, row);
    row.load();

    // The second mean is that of what the first one's rounding leaves.
    ISOBIT_NO_UNROLL
    for (int pass = 0; work.centred && pass < 2; ++pass) subtract_mean(pass, work, teams, row);
    const float scale = scale_of(work, teams, row);

    row.template for_each<true>([&](Spot at, Run run) {
      const Run weight = weights.at(at, 1);
      if (work.centred) {
        const Run bias = biases.at(at, 0);
        ISOBIT_UNROLL
        for (int k = 0; k < kRun; ++k)
          run.at[k] = __builtin_fmaf(run.at[k] * scale, weight.at[k], bias.at[k]);
      } else {
        ISOBIT_UNROLL
        for (int k = 0; k < kRun; ++k)
          run.at[k] = numerics::rms_normed(run.at[k], scale, weight.at[k], work.weight_offset);
      }
      if (work.y.is_present()) row.store(work.y, at, run);
      if (work.rounded.is_wanted()) round_chunk(work, teams, at, run);
    });
    if (work.rounded.is_wanted()) write_ratios(work, teams);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::norm
