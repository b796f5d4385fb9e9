// Every operator of the family. A team of 16 lanes has kRuns neighbouring chunks of one row, and a
// lane a run of each. For the rounded form, the two teams of a run of 32 lanes have neighbouring
// rows.
#pragma once

#include <cstdint>

#include "formats/rounded_kernel.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/operators.h"
#include "runtime/launch.h"

namespace isobit::elementwise {
inline namespace ISOBIT_TARGET {

using device::kRun;
using device::Run;
using device::RunBits;
using linear::kTeam;

// The odd elements of two runs go to `second`, and the even ones to `first`.
ISOBIT_DEVICE void separate(Run& first, Run& second) {
  const Run both[2] = {first, second};
  ISOBIT_UNROLL
  for (int k = 0; k < kRun; ++k) {
    first.at[k] = both[k / 4].at[k % 4 * 2];
    second.at[k] = both[k / 4].at[k % 4 * 2 + 1];
  }
}

template <class Step>
ISOBIT_DEVICE void change(Run& run, const Step& step) {
  ISOBIT_UNROLL
  for (int k = 0; k < kRun; ++k) run.at[k] = step(run.at[k], k);
}

ISOBIT_DEVICE Run activated(Function function, Run x, Run up, bool has_up) {
  if (function == Function::kSilu) {
    change(x, [](float v, int) { return silu(v); });
  } else if (function == Function::kGelu) {
    change(x, [](float v, int) { return gelu(v); });
  } else if (function == Function::kGeluTanh) {
    change(x, [](float v, int) { return gelu_tanh(v); });
  } else if (function == Function::kRelu2) {
    change(x, [](float v, int) { return relu2(v); });
  } else {
    change(x, [](float v, int) { return oai_gate(v); });
    change(up, [](float v, int) { return oai_up(v); });
  }
  if (has_up) change(x, [&](float v, int k) { return v * up.at[k]; });
  return x;
}

ISOBIT_DEVICE Run stepped(Function function, Run x, const Run& other, float factor) {
  if (function == Function::kAdd) {
    change(x, [&](float v, int k) { return __builtin_fmaf(other.at[k], factor, v); });
  } else if (function == Function::kMultiply) {
    x = device::scaled(factor, x);
  } else {
    const float inverse = 1 / factor;
    change(x, [&](float v, int) { return numerics::soft_cap(v, factor, inverse); });
  }
  return x;
}

// What a kernel is built for. Knowing it lets the compiler drop branches.
enum class Form {
  kAny,
  kBf16,     // The inputs' type.
  kGatedMlp  // silu(x) * up from bf16, to the standard rounded form of its f32 alone.
};

using GenericUsers = SharedBy<Use<op::activation, kGenericAlone>, Use<op::embedding, kGenericAlone>,
                              Use<op::add, kGenericAlone>, Use<op::multiply, kGenericAlone>,
                              Use<op::soft_cap, kGenericAlone>>;

template <int kVariant, Form kForm>
struct MapKernel {
  static constexpr int kThreads = 128;
  static constexpr int kTeams = kThreads / kTeam;
  static constexpr int kRuns = kVariants[kVariant].runs;
  static constexpr bool kWhole = kVariant != kGeneric;
  static constexpr bool kTakesOwnTurn = true;
  using Users =
      std::conditional_t<kWhole, SharedBy<Use<op::activation, 1U << kVariant>>, GenericUsers>;
  using Shared = platform::NoShared;

  struct Params {
    Map work;
    int32_t shift;   // 2^shift neighbouring teams have the same chunks.
    uint32_t spans;  // The teams of one row.
  };

  struct Fetched {
    RunBits first;
    RunBits second;
  };

  ISOBIT_DEVICE static void warm_up(const Params& /*params*/) {
    platform::let_next_kernel_warm_up();
  }

  ISOBIT_DEVICE static Fetched fetch(const Map& work, int64_t row, int32_t column, int32_t count) {
    const int spread = work.interleaved ? 2 : 1;
    const int skipped = work.interleaved ? kRun : 0;
    return {
        device::fetch_run<kWhole>(work.x, row * work.x.stride + column * spread, count * spread),
        device::fetch_run<kWhole>(work.other, row * work.other.stride + (column * spread + skipped),
                                  work.other.is_present() ? count * spread - skipped : 0)};
  }

  ISOBIT_DEVICE static Run result(const Map& work, const Fetched& fetched, float factor) {
    Run x = device::widen_run(fetched.first, work.x.dtype);
    Run other{};
    if (work.other.is_present()) other = device::widen_run(fetched.second, work.other.dtype);
    if (work.interleaved) separate(x, other);
    if (!kWhole && work.function >= Function::kAdd) return stepped(work.function, x, other, factor);
    return activated(work.function, x, other, work.other.is_present());
  }

  ISOBIT_DEVICE static Map as_built(Map work) {
    if (kForm != Form::kAny) work.x.dtype = work.other.dtype = ISOBIT_BF16;
    if (kForm == Form::kGatedMlp) {
      work.function = Function::kSilu;
      work.interleaved = false;
      work.y = {nullptr, 0, ISOBIT_F32};
      work.rounded.terms = 1;
    }
    return work;
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& /*shared*/) {
    const Map work = as_built(params.work);
    const uint32_t team = blockIdx.x * kTeams + threadIdx.x / kTeam;
    const uint32_t group = (team >> params.shift) / params.spans;
    const int first_chunk = ((team >> params.shift) - group * params.spans) * kRuns;
    const int32_t row = group << params.shift | (team & ((1 << params.shift) - 1));
    const int32_t width = row < work.rows ? work.width : 0;
    const auto column = [&](int k) {
      return (first_chunk + k) * numerics::kChunk + linear::team_lane() * kRun;
    };

    platform::take_turn();

    // A row without a source is zeros times NaN.
    const int64_t source = !kWhole && width > 0 ? work.source_of(row) : row;
    const float factor = source < 0 ? numerics::float_of(numerics::F32::kNaN) : work.factor;
    Fetched fetched[kRuns];
    ISOBIT_UNROLL
    for (int k = 0; k < kRuns; ++k) {
      fetched[k] = fetch(work, source, column(k), source < 0 ? 0 : width - column(k));
    }

    ISOBIT_UNROLL
    for (int k = 0; k < kRuns; ++k) {
      const int32_t count = width - column(k);
      const Run y = result(work, fetched[k], factor);
      if (work.y.is_present()) {
        device::store_run<kWhole>(work.y, row * work.y.stride + column(k), count,
                                  device::round_run(y, work.y.dtype));
      }
      if (!work.rounded.is_wanted()) continue;
      const Run kept = device::within_row<kWhole>(device::as_stored(y, work.y.dtype), count);
      const float step = linear::step_of_team(kept);
      const bool exists = row < work.rounded.slots && first_chunk + k < work.rounded.chunks;
      linear::write_terms(work.rounded, first_chunk + k, row, kept, step, exists);
      if (exists && linear::team_lane() == 0) *work.rounded.ratio(first_chunk + k, row) = step;
    }
  }
};

// Turns the steps that MapKernel left in the ratios' places into ratios, with 32 lanes for each
// slot. One block for a whole row would leave a decode step's arithmetic to one multiprocessor.
struct RatioKernel {
  static constexpr int kLanes = 32;
  static constexpr int kThreads = linear::kSlabRows * kLanes;
  static constexpr bool kTakesOwnTurn = true;
  using Params = linear::RoundedOutput;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void warm_up(const Params& /*rounded*/) {
    platform::let_next_kernel_warm_up();
  }

  ISOBIT_DEVICE static void run(const Params& rounded, Shared& /*shared*/) {
    const int32_t slot = blockIdx.x * linear::kSlabRows + threadIdx.x / kLanes;
    platform::take_turn();
    linear::write_ratios<kLanes, 4, true>(rounded, slot, true,
                                          [&](int chunk) { return *rounded.ratio(chunk, slot); });
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::elementwise
