// attention_append. A group of kLanes lanes takes some heads of one token, which share their turns,
// and a lane has one run of each. The norm's sum keeps the order of numerics/norm.h.
#pragma once

#include <cstdint>

#include "numerics/norm.h"
#include "numerics/rotation.h"
#include "ops/attention/head_runs.h"
#include "ops/attention/sequence.h"
#include "platform/staging.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

// A token's groups: first those with keys and values, and then those with queries.
struct AppendPlan {
  Append work;
  int32_t heads_each;
  int32_t key_groups;
  Divider groups;  // Whole runs of 32 lanes take one kind.
};

template <int kLanes>
struct AppendKernel {
  static constexpr int kThreads = 128;
  using Params = AppendPlan;
  struct Shared {
    float heads[kThreads / kLanes][kLanes * kRun];
  };

  ISOBIT_DEVICE static void run(const Params& plan, Shared& shared) {
    const Append& work = plan.work;
    const int32_t index = blockIdx.x * (kThreads / kLanes) + threadIdx.x / kLanes;
    const int32_t token = plan.groups.quotient(index);
    const int32_t group = plan.groups.remainder(index);
    if (token >= work.tokens) return;
    Group lanes{work, token, shared.heads[threadIdx.x / kLanes]};
    const bool has_keys = group < plan.key_groups;
    const int32_t first = (has_keys ? group : group - plan.key_groups) * plan.heads_each;
    const int32_t end = Range{0, has_keys ? work.cache.heads.value() : work.query_heads}.clamp(
        first + plan.heads_each);
    const auto fetch = [&](const Heads<const uint8_t>& from, int32_t head, int32_t runs) {
      return Bits::fetch(from, token, head, head < end ? runs : 0);
    };
    const Heads<const uint8_t> turned = has_keys ? work.k : work.q;
    const Norm norm = has_keys ? work.k_norm : work.q_norm;
    const int32_t value_runs = has_keys ? work.cache.value_runs : 0;

    Bits next = fetch(turned, first, work.cache.key_runs);
    Bits next_value = fetch(work.v, first, value_runs);
    const Place start = has_keys ? work.place(token, 0) : Place{};
    lanes.prepare(norm);
    ISOBIT_NO_UNROLL
    for (int32_t head = first; head < first + plan.heads_each; ++head) {
      Head x(next, turned.dtype);
      const Bits value = next_value;
      next = fetch(turned, head + 1, work.cache.key_runs);
      next_value = fetch(work.v, head + 1, value_runs);
      if (norm.weight != nullptr) lanes.normalise(x.runs[0], norm);
      if (work.rope.pairs > 0) lanes.turn(x.runs[0]);
      if (has_keys) {
        write_key(work.cache, head < end ? start : Place{}, head, x, Head(value, turned.dtype));
      } else if (head < end) {
        device::store_run<true>({work.q_out.at(token, head), 0, turned.dtype}, kRun * lane(),
                                work.cache.key_runs - lane(),
                                device::round_run(x.runs[0], turned.dtype));
      }
    }
  }

 private:
  using Bits = HeadBits<kLanes, 1>;
  using Head = HeadRuns<kLanes, 1>;

  ISOBIT_DEVICE static int lane() { return threadIdx.x % kLanes; }

  struct Group {
    const Append& work;
    int32_t token;
    float* exchange;
    device::Run weights{};
    numerics::SinCos rotations[kRun] = {};  // With the sine's sign changed for the first of a pair.
    int partners[kRun] = {};                // Places in the exchange.

    ISOBIT_DEVICE void prepare(const Norm& norm) {
      if (norm.weight != nullptr) {
        const int32_t first = kRun * lane();
        weights = device::widen_run(
            device::fetch_run<false>({const_cast<void*>(norm.weight), 0, norm.dtype}, first,
                                     work.cache.width() - first),
            norm.dtype);
      }
      const Rope& rope = work.rope;
      if (rope.pairs == 0) return;
      // The lanes share out the angles, and pass them on as they do the values.
      const int32_t position = rope.positions[token];
      float frequencies[kRun / 2];
      ISOBIT_UNROLL
      for (int i = 0; i < kRun / 2; ++i) {
        const int pair = i * kLanes + lane();
        frequencies[i] = pair < rope.pairs ? rope.inv_freq[pair] : 0;
      }
      ISOBIT_UNROLL
      for (int i = 0; i < kRun / 2; ++i) {
        const numerics::SinCos turn = numerics::rotation_of(position, frequencies[i], rope.gain);
        exchange[i * kLanes + lane()] = turn.sin;
        exchange[(i + kRun / 2) * kLanes + lane()] = turn.cos;
      }
      platform::sync_32_lanes();
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) {
        const int element = kRun * lane() + k;
        if (element >= 2 * rope.pairs) continue;
        const int pair = rope.pair_of(element);
        const int partner = rope.partner_of(element);
        rotations[k] = {rope.is_first(element) ? -exchange[pair] : exchange[pair],
                        exchange[kRun / 2 * kLanes + pair]};
        partners[k] = partner % kRun * kLanes + partner / kRun;
      }
    }

    ISOBIT_DEVICE void normalise(device::Run& run, const Norm& norm) const {
      const float inverse =
          numerics::inverse_rms(device::sum_lanes<kLanes>(numerics::squares_of_run(run.at)),
                                work.cache.width(), norm.eps);
      if (lane() >= work.cache.key_runs) return;
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) {
        run.at[k] = numerics::rms_normed(run.at[k], inverse, weights.at[k], norm.offset);
      }
      round(run);
    }

    ISOBIT_DEVICE void turn(device::Run& run) const {
      // Element k of every run lies together, so that lanes read different banks.
      platform::sync_32_lanes();
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) exchange[k * kLanes + lane()] = run.at[k];
      platform::sync_32_lanes();
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) {
        const float turned =
            numerics::rotated_second(exchange[partners[k]], run.at[k], rotations[k]);
        run.at[k] = kRun * lane() + k < 2 * work.rope.pairs ? turned : run.at[k];
      }
      round(run);
    }

    ISOBIT_DEVICE void round(device::Run& run) const {
      run = device::widen_run(device::round_run(run, work.k.dtype), work.k.dtype);
    }
  };

  // `start` is the place of the token's first head.
  ISOBIT_DEVICE static void write_key(const Cache& cache, Place start, int32_t head,
                                      const Head& key, const Head& value) {
    const Rounding of_key = key.by_length();
    const Rounding of_value = value.by_peak();
    if (start.run == Place::kNone) return;
    const uint32_t run = start.run + head * cache.head_runs + lane();
    if (lane() < cache.key_runs) platform::store_vector(cache.run(run), key.on_grid(0, of_key));
    if (lane() < cache.value_runs) {
      platform::store_vector(cache.run(run + cache.key_runs), value.on_grid(0, of_value));
    }
    const Steps steps = Steps::of(of_key, of_value);
    if (lane() < 2)
      start.steps[head * cache.head_steps + lane()] = lane() == 0 ? steps.key : steps.value;
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
