// Both norms. Rows are shared out and summed as row_teams.h says, so that no bit depends on the
// block's size or on how many rows it has. A thread writes only elements that it alone reads, and
// only after it has read them for the last time.
#pragma once

#include <cstdint>

#include "numerics/norm.h"
#include "ops/norm/operators.h"
#include "ops/norm/row_teams.h"
#include "platform/prefetch.h"
#include "runtime/sharing.h"

namespace isobit::norm {
inline namespace ISOBIT_TARGET {

using device::kRun;
using device::Run;
using device::RunBits;
static_assert(kRun == numerics::kNormRun);

// Where a thread's run lies.
struct Spot {
  int chunk;
  int32_t column;
  int32_t count;  // Of the elements from there to the row's end.
};

// A thread's runs of x, or of its rounded sum with the residual. Up to kRuns stay in registers.
template <int kRuns, class Teams>
class Values {
 public:
  static constexpr bool kWhole = kRuns > 0;

  ISOBIT_DEVICE Values(const Norm& work, const Teams& teams, RowStart start)
      : work_(work), teams_(teams), start_(start) {
    if constexpr (kWhole) {
      Fetched fetched[kRuns];
      ISOBIT_UNROLL
      for (int k = 0; k < kRuns; ++k) fetched[k] = fetch(spot(k));
      ISOBIT_UNROLL
      for (int k = 0; k < kRuns; ++k) held_[k] = summed(fetched[k]);
    }
  }

  // Calls body(spot, run). The whole block makes the same number of calls.
  template <class Body>
  ISOBIT_DEVICE void for_each(const Body& body) const {
    if constexpr (kWhole) {
      ISOBIT_UNROLL
      for (int k = 0; k < kRuns; ++k) body(spot(k), held_[k]);
    } else {
      ISOBIT_NO_UNROLL
      for (int k = 0; k * teams_.stride() < teams_.chunks(); ++k) {
        body(spot(k), summed(fetch(spot(k))));
      }
    }
  }

 private:
  struct Fetched {
    RunBits x;
    RunBits residual;
  };

  [[nodiscard]] ISOBIT_DEVICE Spot spot(int k) const {
    const int chunk = teams_.first_chunk() + k * teams_.stride();
    const int32_t column = chunk * numerics::kChunk + linear::team_lane() * kRun;
    return {chunk, column, (teams_.row() < work_.rows ? work_.width : 0) - column};
  }

  [[nodiscard]] ISOBIT_DEVICE Fetched fetch(Spot at) const {
    const auto from = [&](const numerics::Rows& tensor) {
      return device::fetch_run<kWhole>(tensor, start_.in(tensor) + at.column, at.count);
    };
    return {from(work_.x), work_.residual.is_present() ? from(work_.residual) : RunBits{}};
  }

  [[nodiscard]] ISOBIT_DEVICE Run summed(const Fetched& fetched) const {
    Run run = device::widen_run(fetched.x, work_.x.dtype);
    if (!work_.residual.is_present()) return run;
    const Run residual = device::widen_run(fetched.residual, work_.residual.dtype);
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) run.at[k] += residual.at[k];
    return device::as_stored(run, work_.sum.dtype);
  }

  const Norm& work_;
  const Teams& teams_;
  RowStart start_;
  Run held_[kWhole ? kRuns : 1];
};

template <int kVariant>
struct NormKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kRuns = kVariants[kVariant].runs;
  static constexpr int kAhead = kVariants[kVariant].ahead;
  static constexpr bool kWhole = kRuns > 0;
  static constexpr int kPlaces = kWhole ? kThreads / kTeam * kRuns : kMostWidth / numerics::kChunk;
  using Users = SharedBy<Use<op::rms_norm, 1U << kVariant>, Use<op::layer_norm, 1U << kVariant>>;
  using Teams = RowTeams<kThreads, kPlaces>;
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

  // The second mean is that of what the first one's rounding leaves.
  struct Centre {
    float mean;
    float rest;

    [[nodiscard]] ISOBIT_DEVICE Run from(Run run, Spot at) const {
      ISOBIT_UNROLL
      for (float& x : run.at) x = x - mean - rest;
      return device::within_row<kWhole>(run, at.count);
    }
  };

  ISOBIT_DEVICE static Centre centre_of(const Norm& work, const Teams& teams,
                                        const Values<kRuns, Teams>& values) {
    Centre centre{0, 0};
    ISOBIT_NO_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      const float total = teams.total(pass, [&](const auto& add) {
        values.for_each([&](Spot at, const Run& run) {
          const Run deviations = centre.from(run, at);
          float sum = 0;
          ISOBIT_UNROLL
          for (const float x : deviations.at) sum += x;
          add(at.chunk, sum);
        });
      });
      const float mean = total / static_cast<float>(work.width);
      centre = pass == 0 ? Centre{mean, 0} : Centre{centre.mean, mean};
    }
    return centre;
  }

  ISOBIT_DEVICE static Run parameters(const numerics::Rows& row, Spot at, float otherwise) {
    if (row.is_present()) {
      return device::widen_run(device::fetch_run<kWhole>(row, at.column, at.count), row.dtype);
    }
    Run run;
    ISOBIT_UNROLL
    for (float& value : run.at) value = otherwise;
    return run;
  }

  ISOBIT_DEVICE static Run normed(const Norm& work, Run run, Spot at, Centre centre, float scale) {
    const Run weight = parameters(work.weight, at, 1);
    if (!work.centred) {
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) {
        run.at[k] = numerics::rms_normed(run.at[k], scale, weight.at[k], work.weight_offset);
      }
      return run;
    }
    const Run bias = parameters(work.bias, at, 0);
    run = centre.from(run, at);
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      run.at[k] = __builtin_fmaf(run.at[k] * scale, weight.at[k], bias.at[k]);
    }
    return run;
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const Norm& work = params.work;
    const linear::RoundedOutput& rounded = work.rounded;
    const Teams teams(params.shift, work.chunks(), shared);
    const RowStart start(work, teams.row());
    const Values<kRuns, Teams> values(work, teams, start);

    const Centre centre = work.centred ? centre_of(work, teams, values) : Centre{0, 0};
    const float squares = teams.total(0, [&](const auto& add) {
      values.for_each([&](Spot at, const Run& run) {
        const Run deviations = work.centred ? centre.from(run, at) : run;
        add(at.chunk, numerics::squares_of_run(deviations.at));
      });
    });
    const float scale = numerics::inverse_rms(squares, work.width, work.eps);

    const bool has_slot = teams.row() < rounded.slots;
    values.for_each([&](Spot at, const Run& run) {
      const auto store = [&](const numerics::Rows& to, const RunBits& bits) {
        device::store_run<kWhole>(to, start.in(to) + at.column, at.count, bits);
      };
      if (work.residual.is_present()) store(work.sum, device::round_run(run, work.sum.dtype));
      const RunBits y = device::round_run(normed(work, run, at, centre, scale), work.y.dtype);
      if (work.y.is_present()) store(work.y, y);
      if (!rounded.is_wanted()) return;
      const Run kept = device::within_row<kWhole>(device::widen_run(y, work.y.dtype), at.count);
      const float step = linear::step_of_team(kept);
      teams.post(1, at.chunk, step);
      if (has_slot && at.chunk < rounded.chunks) {
        linear::write_terms(rounded, at.chunk, teams.row(), kept, step);
      }
    });
    if (!rounded.is_wanted()) return;
    __syncthreads();
    if (!teams.is_near_start()) return;
    linear::write_ratios<2>(rounded, teams.row(), has_slot && teams.first_chunk() == 0,
                            [&](int chunk) { return teams.place(1, chunk); });
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::norm
