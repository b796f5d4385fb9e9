// A thread's runs of the row that a norm works on: x, or its rounded sum with the residual.
//
// With kRuns of 1 or more they are read once and stay in registers. With 0 each pass reads them
// again, and only the last may write: an output may be an input.
#pragma once

#include <cstdint>

#include "device/runs.h"
#include "ops/norm/operators.h"
#include "ops/norm/row_teams.h"

namespace isobit::norm {
inline namespace ISOBIT_TARGET {

using device::kRun;
using device::Run;
using device::RunBits;

// Where a thread's run lies.
struct Spot {
  int index;  // Among the thread's.
  int chunk;
  int32_t column;
  int32_t count;  // Of the elements from there to the row's end.
};

template <int kRuns, class Teams>
class Values {
 public:
  static constexpr bool kHeld = kRuns > 0;

  ISOBIT_DEVICE Values(const Norm& work, const Teams& teams)
      : work_(work), teams_(teams), start_(work, teams.row()) {}

  [[nodiscard]] ISOBIT_DEVICE Spot spot(int index) const {
    const int chunk = teams_.first_chunk() + index * teams_.stride();
    const int32_t column = chunk * numerics::kChunk + linear::team_lane() * kRun;
    return {index, chunk, column, (teams_.row() < work_.rows ? work_.width : 0) - column};
  }

  ISOBIT_DEVICE void load() {
    if constexpr (kHeld) {
      Fetched fetched[kRuns];
      ISOBIT_UNROLL
      for (int k = 0; k < kRuns; ++k) fetched[k] = fetch(spot(k));
      ISOBIT_UNROLL
      for (int k = 0; k < kRuns; ++k) held_[k] = summed<true>(fetched[k], spot(k));
    }
  }

  // From every element of the row. It may be called twice.
  ISOBIT_DEVICE void subtract(float mean) {
    if constexpr (kHeld) {
      ISOBIT_UNROLL
      for (int k = 0; k < kRuns; ++k) held_[k] = less(held_[k], spot(k).count > 0 ? mean : 0);
    } else {
      earlier_mean_ = later_mean_;
      later_mean_ = mean;
    }
  }

  // Calls body(spot, run), with zeros past the row's end. All threads make as many calls.
  template <bool kLastPass = false, class Body>
  ISOBIT_DEVICE void for_each(const Body& body) const {
    if constexpr (kHeld) {
      ISOBIT_UNROLL
      for (int k = 0; k < kRuns; ++k) body(spot(k), held_[k]);
    } else {
      ISOBIT_NO_UNROLL
      for (int k = 0; k * teams_.stride() < teams_.chunks(); ++k) {
        const Spot at = spot(k);
        Run run = summed<kLastPass>(fetch(at), at);
        if (work_.centred) {
          run = device::within_row<false>(less(less(run, earlier_mean_), later_mean_), at.count);
        }
        body(at, run);
      }
    }
  }

  ISOBIT_DEVICE void store(const numerics::Rows& to, Spot at, const Run& run) const {
    device::store_run<kHeld>(to, start_.in(to) + at.column, at.count,
                             device::round_run(run, to.dtype));
  }

 private:
  struct Fetched {
    RunBits x;
    RunBits residual;
  };

  ISOBIT_DEVICE static Run less(Run run, float mean) {
    ISOBIT_UNROLL
    for (float& x : run.at) x -= mean;
    return run;
  }

  [[nodiscard]] ISOBIT_DEVICE Fetched fetch(Spot at) const {
    const auto from = [&](const numerics::Rows& tensor) {
      return device::fetch_run<kHeld>(tensor, start_.in(tensor) + at.column, at.count);
    };
    return {from(work_.x), work_.residual.is_present() ? from(work_.residual) : RunBits{}};
  }

  template <bool kStoresSum>
  [[nodiscard]] ISOBIT_DEVICE Run summed(const Fetched& fetched, Spot at) const {
    Run run = device::widen_run(fetched.x, work_.x.dtype);
    if (!work_.residual.is_present()) return run;
    const Run residual = device::widen_run(fetched.residual, work_.residual.dtype);
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) run.at[k] += residual.at[k];
    if (kStoresSum) store(work_.sum, at, run);
    return device::as_stored(run, work_.sum.dtype);
  }

  const Norm& work_;
  const Teams& teams_;
  RowStart start_;
  Run held_[kHeld ? kRuns : 1];
  float earlier_mean_ = 0;
  float later_mean_ = 0;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::norm
