// Writes rounded activations from a kernel that holds its values in runs.
//
// A team of 16 neighbouring lanes holds a chunk, a run to each lane. Both teams of a run of 32
// lanes must make the same calls. Two teams with neighbouring slots write whole sectors together.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "device/runs.h"
#include "formats/rounded.h"
#include "platform/lane_integers.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

inline constexpr int kTeam = kChunk / device::kRun;

ISOBIT_DEVICE int team_lane() { return threadIdx.x % kTeam; }

// Zeros must follow the row's end.
ISOBIT_DEVICE float step_of_team(const device::Run& run) {
  uint32_t peak = 0;
  ISOBIT_UNROLL
  for (const float x : run.at) peak = device::larger(peak, numerics::magnitude_bits(x));
  const numerics::ChunkGauge gauge(platform::largest_of_lanes<kTeam>(peak));
  float squares = numerics::kWholeOrigin;
  ISOBIT_UNROLL
  for (const float x : run.at) squares = gauge.add_square(x, squares);
  return gauge.step(
      static_cast<float>(platform::sum_of_lanes<kTeam>(numerics::whole_total(squares))));
}

// A lane's part of the chunk's terms, if the chunk `exists`.
ISOBIT_DEVICE void write_terms(const RoundedOutput& to, int chunk, int32_t slot,
                               const device::Run& run, float step, bool exists) {
  using platform::Vector;
  const bool usable = numerics::is_usable(step);
  const auto write = [&](int term, const Vector& pairs) {
    Slab* slab = to.slab(term * to.chunks + chunk, slot);
    ISOBIT_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (exists)
        slab->word[team_lane() % 4 * 4 + k][slot % unsigned{kSlabRows}][team_lane() / 4] =
            usable ? pairs.word[k] : 0;
    }
  };
  // Dividing by zero would take the slow way, and most slots of a decode step hold zeros.
  const float gain = 1 / (usable ? step : 1);
  device::Run scaled = device::scaled(numerics::kGridOne, device::scaled(gain, run));
  const auto first = device::pack<numerics::F16, Vector>(scaled);
  write(0, first);
  if (to.terms == 1) return;
  const device::Run rounded = device::unpack<numerics::F16>(first);
  ISOBIT_UNROLL
  for (int k = 0; k < device::kRun; ++k) {
    scaled.at[k] = (scaled.at[k] - rounded.at[k]) * numerics::kSecondTermGain;
  }
  write(1, device::pack<numerics::F16, Vector>(scaled));
}

// A group of kLanes lanes writes a slot's unit and ratios from step_at(chunk), if it is the slot's
// `owner`. A lane holds its first kHeld steps, and asks for any others once for each pass.
template <int kLanes, int kHeld, bool kHasOthers, class StepAt>
ISOBIT_DEVICE void write_ratios(const RoundedOutput& to, int32_t slot, bool owner,
                                const StepAt& step_at) {
  const int chunks = owner ? to.chunks : 0;
  const int lane = threadIdx.x % kLanes;
  float held[kHeld];
  ISOBIT_UNROLL
  for (int k = 0; k < kHeld; ++k) {
    held[k] = lane + k * kLanes < chunks ? step_at(lane + k * kLanes) : 0;
  }
  const auto for_each_step = [&](const auto& body) {
    ISOBIT_UNROLL
    for (int k = 0; k < kHeld; ++k) body(lane + k * kLanes, held[k]);
    ISOBIT_NO_UNROLL
    for (int chunk = lane + kHeld * kLanes; kHasOthers && chunk < chunks; chunk += kLanes) {
      body(chunk, step_at(chunk));
    }
  };
  uint32_t largest = 0;
  for_each_step(
      [&](int, float step) { largest = device::larger(largest, numerics::bits_of(step)); });
  const numerics::RowGauge gauge(numerics::float_of(platform::largest_of_lanes<kLanes>(largest)));
  uint32_t shares = 0;
  for_each_step([&](int, float step) { shares += gauge.share(step); });
  const float unit = gauge.unit(platform::sum_of_lanes<kLanes>(shares));
  if (owner && lane == 0) to.units[slot] = unit;
  // A usable unit is a power of two whose inverse is normal too.
  const float inverse =
      numerics::is_usable(unit) ? numerics::float_of(0x7f000000 - numerics::bits_of(unit)) : 0;
  for_each_step([&](int chunk, float step) {
    const float ratio = numerics::stored_ratio(step * inverse);
    if (chunk < chunks) *to.ratio(chunk, slot) = ratio;
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
