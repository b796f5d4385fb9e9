// How a block shares out 2^shift neighbouring rows, and sums along them.
//
// A team of 16 lanes has one row, and chunks of it that are stride() apart. Neighbouring teams have
// neighbouring rows. A row's sum is one tree: over a team's lanes, and then over the chunks.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "device/trees.h"
#include "formats/rounded_kernel.h"

namespace isobit::norm {
inline namespace ISOBIT_TARGET {

using linear::kTeam;

// The block has at most kPlaces chunks, with those of each row counted up to a power of two.
template <int kThreads, int kPlaces>
class RowTeams {
 public:
  static constexpr int kTeams = kThreads / kTeam;

  // Two passes in a row use different arrays, so that each needs one barrier.
  struct Shared {
    float of_chunk[2][kPlaces];
  };

  ISOBIT_DEVICE RowTeams(int shift, int chunks, Shared& shared)
      : shift_(shift), chunks_(chunks), shared_(shared) {}

  [[nodiscard]] ISOBIT_DEVICE int32_t row() const { return (blockIdx.x << shift_) + own_row(); }
  [[nodiscard]] ISOBIT_DEVICE int first_chunk() const { return team() >> shift_; }
  [[nodiscard]] ISOBIT_DEVICE int stride() const { return kTeams >> shift_; }
  [[nodiscard]] ISOBIT_DEVICE int chunks() const { return chunks_; }
  // Whether a team in this run of 32 lanes has a row's first chunk.
  [[nodiscard]] ISOBIT_DEVICE bool is_near_start() const { return (team() & ~1) >> shift_ == 0; }

  [[nodiscard]] ISOBIT_DEVICE float& place(int pass, int chunk) const {
    return shared_.of_chunk[pass % 2][own_row() * (kPlaces >> shift_) + chunk];
  }
  ISOBIT_DEVICE void post(int pass, int chunk, float value) const {
    if (linear::team_lane() == 0 && chunk < chunks_) place(pass, chunk) = value;
  }

  // for_each_term(body) calls body(chunk, the sum of this lane's run).
  template <class ForEachTerm>
  [[nodiscard]] ISOBIT_DEVICE float total(int pass, const ForEachTerm& for_each_term) const {
    if (kPlaces == kTeams && chunks_ == 1) {  // Each team has a whole row.
      float sum = 0;
      for_each_term([&](int /*chunk*/, float term) { sum = device::sum_lanes<kTeam>(term); });
      return sum;
    }
    for_each_term(
        [&](int chunk, float term) { post(pass, chunk, device::sum_lanes<kTeam>(term)); });
    __syncthreads();
    const int spacing = fold(pass);
    float sums[kEach];
    ISOBIT_UNROLL
    for (int k = 0; k < kEach; ++k) {
      const int chunk = (linear::team_lane() * kEach + k) * spacing;
      sums[k] = chunk < chunks_ ? place(pass, chunk) : 0;
    }
    return device::sum_lanes<kTeam>(device::sum_tree<kEach>(sums));
  }

 private:
  static constexpr int kEach = kPlaces < 8 * kTeam ? kPlaces / kTeam : 8;

  ISOBIT_DEVICE static int team() { return threadIdx.x / kTeam; }
  [[nodiscard]] ISOBIT_DEVICE int own_row() const { return team() & ((1 << shift_) - 1); }

  // Adds neighbouring sums until a team can hold those that are left, and says how far apart they
  // lie. So long a row is its block's only one.
  [[nodiscard]] ISOBIT_DEVICE int fold(int pass) const {
    int spacing = 1;
    if constexpr (kPlaces > kEach * kTeam) {
      for (; chunks_ > kEach * kTeam * spacing; spacing *= 2) {
        for (int chunk = 2 * spacing * threadIdx.x; chunk + spacing < chunks_;
             chunk += 2 * spacing * kThreads) {
          place(pass, chunk) += place(pass, chunk + spacing);
        }
        __syncthreads();
      }
    }
    return spacing;
  }

  int shift_;
  int chunks_;
  Shared& shared_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::norm
