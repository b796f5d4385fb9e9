// Writes rounded activations from a kernel that holds its values in runs.
//
// A team of 16 neighbouring lanes holds a chunk, a run to each lane. Both teams of a run of 32
// lanes must make the same calls. Two teams with neighbouring slots write whole sectors together.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "device/runs.h"
#include "formats/rounded.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

inline constexpr int kTeam = kChunk / device::kRun;

ISOBIT_DEVICE int team_lane() { return threadIdx.x % kTeam; }

// Zeros must follow the row's end.
ISOBIT_DEVICE float step_of_team(const device::Run& run) {
  uint32_t peak = 0;
  ISOBIT_UNROLL
  for (const float x : run.at) peak = device::larger(peak, numerics::magnitude_bits(x));
  const numerics::ChunkGauge gauge(device::max_lanes<kTeam>(peak));
  float squares = 0;
  ISOBIT_UNROLL
  for (const float x : run.at) squares = gauge.add_square(x, squares);
  return gauge.step(device::sum_lanes<kTeam>(squares));
}

// A lane's part of the chunk's terms.
ISOBIT_DEVICE void write_terms(const RoundedOutput& to, int chunk, int32_t slot,
                               const device::Run& run, float step) {
  using platform::Vector;
  const auto write = [&](Slab& slab, const Vector& pairs) {
    ISOBIT_UNROLL
    for (int k = 0; k < 4; ++k) {
      slab.word[team_lane() % 4 * 4 + k][slot % kSlabRows][team_lane() / 4] = pairs.word[k];
    }
  };
  // Dividing by zero would take the slow way, and most slots of a decode step hold zeros.
  const bool usable = numerics::is_usable(step);
  const float gain = 1 / (usable ? step : 1);
  device::Run scaled = device::scaled(numerics::kGridOne, device::scaled(gain, run));
  if (!usable) scaled = {};
  const auto first = device::pack<numerics::F16, Vector>(scaled);
  write(*to.slab(chunk, slot), first);
  if (to.terms == 1) return;
  const device::Run rounded = device::unpack<numerics::F16>(first);
  ISOBIT_UNROLL
  for (int k = 0; k < device::kRun; ++k) {
    scaled.at[k] = (scaled.at[k] - rounded.at[k]) * numerics::kSecondTermGain;
  }
  write(*to.slab(to.chunks + chunk, slot), device::pack<numerics::F16, Vector>(scaled));
}

// A team writes a slot's unit and ratios from step_at(chunk), if it is the slot's `owner`. A lane
// asks for kBatch steps at once.
template <int kBatch, class StepAt>
ISOBIT_DEVICE void write_ratios(const RoundedOutput& to, int32_t slot, bool owner,
                                const StepAt& step_at) {
  const int chunks = owner ? to.chunks : 0;
  const auto for_each_step = [&](const auto& body) {
    ISOBIT_NO_UNROLL
    for (int first = team_lane(); first < chunks; first += kBatch * kTeam) {
      float steps[kBatch];
      ISOBIT_UNROLL
      for (int k = 0; k < kBatch; ++k) {
        steps[k] = first + k * kTeam < chunks ? step_at(first + k * kTeam) : 0;
      }
      ISOBIT_UNROLL
      for (int k = 0; k < kBatch; ++k) body(first + k * kTeam, steps[k]);
    }
  };
  uint32_t largest = 0;
  for_each_step(
      [&](int, float step) { largest = device::larger(largest, numerics::bits_of(step)); });
  const numerics::RowGauge gauge(numerics::float_of(device::max_lanes<kTeam>(largest)));
  uint32_t shares = 0;
  for_each_step([&](int, float step) { shares += gauge.share(step); });
  ISOBIT_UNROLL
  for (int distance = 1; distance < kTeam; distance *= 2) {
    shares += platform::shuffle_xor<kTeam>(shares, distance);
  }
  const float unit = gauge.unit(shares);
  if (owner && team_lane() == 0) to.units[slot] = unit;
  for_each_step([&](int chunk, float step) {
    const float ratio = numerics::ratio_of(step, unit);
    if (chunk < chunks) *to.ratio(chunk, slot) = ratio;
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
