// Vector code: the projection on the grid, and the rounded form of layer_input.
#include "formats/rounded_cpu.h"
#include "ops/mhc/cpu_project.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::mhc::HWY_NAMESPACE {

// One token's chunk as integers. Each is 256 * high + low, so that 32 bits hold either part's sum.
class ChunkIntegers {
 public:
  ChunkIntegers(const Slice* streams, int first_column, const float* factors, int count)
      : count_(count) {
    float levelled[kMaxStreams * kChunkColumns];
    Ints peak = repeat(0);
    for (int k = 0; k < count; k += kLanes) {
      const float* values = &streams[k / kChunkColumns][first_column + k % kChunkColumns];
      const Floats product = hn::Mul(load_floats(values), load_floats(factors + k));
      store(levelled + k, product);
      peak = hn::Max(peak, hn::And(hn::BitCast(kLanesOf<int32_t>, product), repeat(0x7fffffff)));
    }
    const ValueGauge gauge(
        numerics::float_of(hn::GetLane(hn::MaxOfLanes(kLanesOf<int32_t>, peak))));
    scale_ = gauge.scale();
    for (int k = 0; k < count; k += kLanes) {
      const Ints bits = hn::BitCast(
          kLanesOf<int32_t>, fused_multiply_add(load_floats(levelled + k), repeat(gauge.gain()),
                                                repeat(numerics::kWholeOrigin)));
      store(high_ + k,
            hn::DemoteTo(kLanesOf<int16_t>, hn::ShiftRight<24>(hn::ShiftLeft<16>(bits))));
      store(low_ + k, hn::DemoteTo(kLanesOf<int16_t>, hn::And(bits, repeat(0xff))));
    }
  }

  // The compilers turn this loop into 16-bit multiply-adds.
  [[nodiscard]] float times(const int16_t* weights) const {
    int32_t high = 0;
    int32_t low = 0;
    for (int k = 0; k < count_ / kChunkColumns * kChunkColumns; ++k) {
      high += high_[k] * weights[k];
      low += low_[k] * weights[k];
    }
    return static_cast<float>(high + (low >> kDroppedBits)) * scale_;
  }

 private:
  alignas(Floats) int16_t high_[kMaxStreams * kChunkColumns];
  alignas(Floats) int16_t low_[kMaxStreams * kChunkColumns];
  int count_;
  float scale_;
};

inline float squares_by_column(const Slice* streams, int count) {
  Slice chains;
  for (int h = 0; h < kSliceColumns; h += kLanes) {
    Floats sums = repeat(0.F);
    for (int i = 0; i < count; ++i) {
      sums = fused_multiply_add(load_floats(&streams[i][h]), load_floats(&streams[i][h]), sums);
    }
    store(&chains[h], sums);
  }
  sum_groups_in_pairs(chains.data(), 1, kSliceColumns);
  return chains[0];
}

inline void project_slice_on_grid(const PreWork& work, int slice, int64_t first, int64_t end) {
  const int width = slice_width(work, slice);
  float terms[kMaxRows * kSliceChunks] = {};
  for (int64_t token = first; token < end; ++token) {
    Slice streams[kMaxStreams];
    for (int i = 0; i < work.streams; ++i) {
      const void* line = work.residual.at(token, i, slice * kSliceColumns);
      prefetch_slice(line, work.residual.token_stride);
      read_values(work.dtype, line, width, streams[i]);
    }
    std::fill_n(terms, work.rows * kSliceChunks, 0.F);
    for (int c = 0; c * kChunkColumns < width; ++c) {
      const int chunk = slice * kSliceChunks + c;
      const ChunkIntegers integers(streams, c * kChunkColumns, work.packed.factors(chunk),
                                   work.packed.values());
      for (int row = 0; row < work.rows; ++row) {
        terms[row * kSliceChunks + c] =
            integers.times(work.packed.weights(chunk, row)) * work.packed.steps(chunk)[row];
      }
    }
    sum_groups_in_pairs(terms, work.rows, kSliceChunks);
    const int64_t record = token * work.slices() + slice;
    std::copy_n(terms, work.rows, work.slice_sums + record * work.rows);
    work.slice_squares[record] = squares_by_column(streams, work.streams);
  }
}

inline void round_token(const PreWork& work, int64_t token) {
  using linear::kChunk;
  const linear::RoundedOutput& to = work.rounded.output;
  const auto slot = static_cast<int32_t>(work.rounded.first + token);
  for (int chunk = 0; chunk < to.chunks; ++chunk) {
    Slice line;
    read_values(work.dtype, work.layer_input.at(token, 0, chunk * kChunk),
                std::min(kChunk, work.hidden - chunk * kChunk), line);
    linear::Chunk values;
    std::copy_n(line.begin(), kChunk, values.begin());
    linear::HWY_NAMESPACE::write_results(values, kChunk, {nullptr, 0, ISOBIT_F32}, 0, to, chunk,
                                         slot);
  }
  linear::HWY_NAMESPACE::finish_row(to, slot, work.rounded.rows);
}

}  // namespace isobit::mhc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
