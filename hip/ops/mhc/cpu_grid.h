// Vector code: the projection on the grid, and the rounded form of layer_input.
#include "formats/rounded_cpu.h"
#include "ops/mhc/cpu_chunk.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::mhc::HWY_NAMESPACE {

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

// In pairs, with a row in each lane.
template <int kChunks>
HWY_INLINE Floats sum_chunks(const float (*terms)[kMaxRows], int row) {
  if constexpr (kChunks == 1) {
    return load_floats(&terms[0][row]);
  } else {
    return hn::Add(sum_chunks<kChunks / 2>(terms, row),
                   sum_chunks<kChunks / 2>(terms + kChunks / 2, row));
  }
}

inline void project_slice_on_grid(const PreWork& work, int slice, int64_t first, int64_t end) {
  const int width = slice_width(work, slice);
  const int first_chunk = slice * kSliceChunks;
  const int chunks = ceil_div(width, kChunkColumns);
  static_assert(kMaxRows % kLanes == 0);
  alignas(Floats) float terms[kSliceChunks][kMaxRows] = {};
  for (int64_t token = first; token < end; ++token) {
    Slice streams[kMaxStreams];
    for (int i = 0; i < work.streams; ++i) {
      const void* line = work.residual.at(token, i, slice * kSliceColumns);
      prefetch_slice(line, work.residual.token_stride);
      read_values(work.dtype, line, width, streams[i]);
    }
    // A chunk's products run while the next one waits for its peak and its division.
    ChunkIntegers integers[2];
    for (int c = 0; c <= chunks; ++c) {
      if (c < chunks) {
        integers[c % 2].read(streams, c * kChunkColumns, work.packed.factors(first_chunk + c),
                             work.packed.values());
      }
      if (c > 0) integers[(c - 1) % 2].write_terms(work.packed, first_chunk + c - 1, terms[c - 1]);
    }
    float sums[kMaxRows];
    for (int row = 0; row < work.rows; row += kLanes) {
      store(sums + row, sum_chunks<kSliceChunks>(terms, row));
    }
    const int64_t record = token * work.slices() + slice;
    std::copy_n(sums, work.rows, work.slice_sums + record * work.rows);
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
