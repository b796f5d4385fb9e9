// What the projection reads besides its weights: each token's coefficients, which a team stages a
// tile ahead, and the residual, which a thread takes straight from memory.
#pragma once

#include "device/pipeline.h"
#include "ops/mhc/project_share.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Config>
class TileCoefficients {
  static constexpr int kCount = coefficient_vectors(Config::kFused);
  static_assert(Config::kTileTokens * kCount <= kTeam);

 public:
  enum { kPreIn, kPost, kComb };
  using Stage = Vector[Config::kTileTokens][kCount];

  ISOBIT_DEVICE TileCoefficients(const ProjectShare<Config>& share, Stage* stages)
      : share_(share), pipeline_(stages) {}

  ISOBIT_DEVICE void start() {
    pipeline_.prime(
        [&](int stage) { copy(stage, share_.first_tile() + stage * share_.tile_stride()); });
  }

  // The first tile's, which a barrier must follow.
  ISOBIT_DEVICE void await_first() { pipeline_.await(); }
  [[nodiscard]] ISOBIT_DEVICE const Stage& first() const { return pipeline_.at(0); }

  // Waits for this tile's, and sends for the next one's.
  ISOBIT_DEVICE const Stage& take(int tile) {
    const Stage& arrived = pipeline_.at(stage_);
    if (Config::kFused || share_.collapses) {
      pipeline_.await();
      platform::sync_32_lanes();
      stage_ = pipeline_.after(stage_);
      copy(stage_, tile + share_.tile_stride());
    }
    return arrived;
  }

 private:
  static_assert(kCoefficientStages == 2, "take() looks one tile ahead");

  // A lane copies one vector.
  ISOBIT_DEVICE void copy(int stage, int tile) {
    const auto member = static_cast<int>(threadIdx.x % kTeam / kCount);
    const auto which = static_cast<int>(threadIdx.x % kTeam % kCount);
    const int64_t token = tile + member;
    if (member >= Config::kTileTokens || token >= share_.tokens ||
        (which == kPreIn && !share_.collapses)) {
      return;
    }
    const float* source = which == kPreIn ? share_.pre.pre_in + token * kStreams
                          : which == kPost
                              ? share_.post.post + token * kStreams
                              : share_.post.comb + (token * kStreams + which - kComb) * 4;
    pipeline_.copy(pipeline_.at(stage)[member][which], source);
  }

  const ProjectShare<Config>& share_;
  device::Pipeline<Stage, kCoefficientStages> pipeline_;
  int stage_ = 0;
};

// A thread's runs in one step.
template <class Config, class Format>
class StepInputs {
  static constexpr int kTokens = Config::kTokens;
  using Share = ProjectShare<Config>;
  using Coefficients = TileCoefficients<Config>;
  using Run = platform::HalfVector;

 public:
  using Values = typename SliceSums<Config::kRows, kTokens>::Values;

  ISOBIT_DEVICE void load(const Share& share, int tile, int step) {
    const InputRows& residual = Config::kFused ? share.post.residual : share.pre.residual;
    ISOBIT_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      const int token = tile + share.own_token + t;
      if constexpr (Config::kFused) {
        x_[t] = platform::load_aligned<Run>(share.run_in(share.post.x, token, step));
      }
      const unsigned char* source = share.run_in(residual, token, step);
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) {
        streams_[t][i] = platform::load_aligned<Run>(source + i * residual.stream_stride);
      }
    }
  }

  // Mixes and collapses the streams, where that is wanted, and widens them.
  ISOBIT_DEVICE void prepare(const Share& share, const typename Coefficients::Stage& coefficients,
                             int tile, int step, Values& values) {
    ISOBIT_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      const int member = share.own_token + t;
      if constexpr (Config::kFused)
        mix(share, coefficients[member], t, tile + share.own_token + t, step);
      ISOBIT_UNROLL
      for (int i = 0; i < kStreams; ++i) values[i][t] = unpack<Format>(streams_[t][i]);
    }
    if constexpr (Config::kStaging.overlaps) free_registers(values);
    if (!share.collapses) return;
    ISOBIT_UNROLL
    for (int t = 0; t < kTokens; ++t) {
      collapse(share, coefficients[share.own_token + t], t, tile + share.own_token + t, step);
    }
  }

 private:
  // mhc_post. Of the blocks that share a slice, the first writes it.
  ISOBIT_DEVICE void mix(const Share& share, const Vector* own, int t, int token, int step) {
    mix_streams<Format>(x_[t], streams_[t], own[Coefficients::kPost], own + Coefficients::kComb,
                        streams_[t]);
    const bool writes = share.first_row == 0 && token < share.tokens;
    unsigned char* target = share.run_in(share.post.out, token, step);
    ISOBIT_UNROLL
    for (int j = 0; j < kStreams; ++j) {
      platform::store_if(writes, target + j * share.post.out.stream_stride, streams_[t][j]);
    }
  }

  ISOBIT_DEVICE void collapse(const Share& share, const Vector* own, int t, int token,
                              int step) const {
    const Floats<4> gates = floats_of(own[Coefficients::kPreIn]);
    platform::store_if(token < share.tokens, share.run_in(share.pre.layer_input, token, step),
                       collapse_streams<Format>(streams_[t], gates));
  }

  // The next step's loads can then land in the inputs' registers, and need no copy at its start.
  ISOBIT_DEVICE static void free_registers(Values& values) {
    ISOBIT_UNROLL
    for (int run = 0; run < kStreams * kTokens; ++run) {
      ISOBIT_UNROLL
      for (float& value : values[run / kTokens][run % kTokens].at) platform::compute_now(value);
    }
  }

  Run streams_[kTokens][kStreams];
  Run x_[kTokens];
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
