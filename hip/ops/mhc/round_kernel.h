// linear's rounded form of layer_input. A team holds a slice, which is two of linear's chunks.
#pragma once

#include "formats/rounded_kernel.h"
#include "ops/mhc/steps.h"
#include "ops/mhc/users.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

// Zeros must follow the row's end. Until finish_slot, each step waits in its ratio's place.
ISOBIT_DEVICE void round_slice(const RoundedSlots& to, int token, int slice,
                               const device::Run& run) {
  const auto chunk = static_cast<int>(2 * slice + threadIdx.x % kTeam / linear::kTeam);
  const bool exists = chunk < to.output.chunks;
  const float step = linear::step_of_team(run);
  linear::write_terms(to.output, chunk, to.first + token, run, step, exists);
  if (exists && linear::team_lane() == 0) *to.output.ratio(chunk, to.first + token) = step;
}

// By one team, after a barrier.
ISOBIT_DEVICE void finish_slot(const RoundedSlots& to, int token) {
  const int32_t slot = to.first + token;
  linear::write_ratios<kTeam, 2, true>(to.output, slot, true,
                                       [&](int chunk) { return *to.output.ratio(chunk, slot); });
}

// A block owns a slot, and reads its token's row back.
struct RoundKernel {
  static constexpr int kTeams = 8;
  static constexpr int kThreads = kTeams * kTeam;
  using Users = GenericPreUsers;
  using Params = PreWork;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static device::Run read_run(const Params& work, int token, int column) {
    const int count = token < work.tokens ? work.hidden - column : 0;
    if (count <= 0) return {};
    const unsigned char* source = work.layer_input.at(token, 0, column);
    device::RunBits bits{};
    if (device::moves_as_vectors<false>(source, count)) {
      bits.low = platform::load_aligned<Vector>(source);
    } else {
      ISOBIT_UNROLL
      for (int k = 0; k < device::kRun; ++k) {
        const uint32_t half = k < count ? load_unaligned<uint16_t>(source, k) : 0;
        bits.low.word[k / 2] |= half << (k % 2 * 16);
      }
    }
    return device::widen_run(bits, work.dtype);
  }

  ISOBIT_DEVICE static void run(const Params& work, Shared& /*shared*/) {
    const auto token = static_cast<int>(blockIdx.x);
    const int team = own_team();
    ISOBIT_NO_UNROLL
    for (int slice = team; slice < work.slices(); slice += kTeams) {
      const auto column =
          static_cast<int>(slice * kSliceColumns + threadIdx.x % kTeam * device::kRun);
      round_slice(work.rounded, token, slice, read_run(work, token, column));
    }
    __syncthreads();
    if (team == 0) finish_slot(work.rounded, token);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
