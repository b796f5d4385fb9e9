// The checked arguments of the mHC operators, and the constants of their reduction trees.
#pragma once

#include <cstdint>

#include "formats/rounded.h"
#include "isobit/core.h"
#include "numerics/indexing.h"
#include "ops/mhc/grid.h"

namespace isobit::mhc {

inline constexpr int kMaxStreams = 8;
inline constexpr int64_t kMaxHidden = int64_t{1} << 24;

// These fix the bits. H is cut into slices, a slice into steps, and a step into one run of columns
// for each chain. A chain is a sequence of fmas: by step, then by stream, then by column.
inline constexpr int kRunColumns = 4;
inline constexpr int kChains = 16;
inline constexpr int kSteps = 4;
inline constexpr int kStepColumns = kChains * kRunColumns;
inline constexpr int kSliceColumns = kSteps * kStepColumns;
// Slice s is added to bin s % kBins. Chains, and then bins, are summed in neighbouring pairs.
inline constexpr int kBins = 16;
// The chains of the RMSNorm's sum are runs of this many columns, in the same slices and bins.
inline constexpr int kNormRunColumns = 8;
// On the grid, a slice's chunks are summed in neighbouring pairs.
inline constexpr int kSliceChunks = kSliceColumns / kChunkColumns;

ISOBIT_HOST_DEVICE constexpr int projection_rows(int streams) { return streams * (2 + streams); }

// The Sinkhorn steps after the softmax only scale rows and columns. So C[i][j] C[k][l] over
// C[i][l] C[k][j] stays about hc_eps^2 or more, but for roundings of 2^-24 each. Every row and
// column also keeps an entry over 2^-5. If this holds, no entry can then fall below 2^-90, and no
// sum passes 5.
ISOBIT_HOST_DEVICE bool sinkhorn_is_moderate(float hc_eps, int iterations) {
  return hc_eps >= 0x1p-36F && hc_eps <= 0x1p-10F && iterations < 65536;
}

struct Sizes {
  isobit_dtype dtype;
  int streams;
  int64_t tokens;
  int hidden;
  int slice_count;  // Stored, because a kernel would keep a computed one in registers.

  [[nodiscard]] ISOBIT_HOST_DEVICE int slices() const { return slice_count; }
  bool operator==(const Sizes&) const = default;
};

// Rows of H 16-bit values, at any address. The strides are in bytes.
template <class Byte>
struct Rows {
  Byte* data;
  int64_t token_stride;
  int64_t stream_stride;

  [[nodiscard]] ISOBIT_HOST_DEVICE Byte* at(int64_t token, int stream = 0, int column = 0) const {
    return data + token * token_stride + stream * stream_stride + 2 * int64_t{column};
  }
  bool operator==(const Rows&) const = default;
};

using InputRows = Rows<const unsigned char>;
using OutputRows = Rows<unsigned char>;

struct PostProblem : Sizes {
  InputRows x;
  InputRows residual;
  const float* post;
  const float* comb;
  OutputRows out;
};

// mhc_head is the case with `streams` rows and no outputs but layer_input.
struct PreProblem : Sizes {
  int rows;
  InputRows residual;
  const float* fn;
  const float* scale;
  const float* base;
  float rms_eps;
  float hc_eps;
  float post_mult;
  int sinkhorn_iters;
  const float* pre_in;
  const void* norm_weight;
  isobit_dtype norm_dtype;
  float norm_eps;
  float* pre;
  float* post;
  float* comb;
  float* mixes;
  OutputRows layer_input;

  // The workspace, aligned: each slice's sums [T, slices, rows] and sums of squares [T, slices].
  float* slice_sums;
  float* slice_squares;

  [[nodiscard]] ISOBIT_HOST_DEVICE bool is_head() const { return rows == streams; }
};

// Where some tokens of a call write linear's rounded form.
struct RoundedSlots {
  linear::RoundedOutput output;
  int32_t rows;  // Of the whole call.
  int32_t first;
  int32_t count;  // The call's last tokens also see to the slots that only fill a slab.
};

// With the options that the tuned f32 kernels do not read.
struct PreWork : PreProblem {
  PackedFn packed;
  RoundedSlots rounded;
  bool packed_is_ready;  // It may be read before a kernel's turn.

  [[nodiscard]] bool is_on_grid() const { return packed.data != nullptr; }
};

struct PostPreProblem {
  PostProblem post;
  PreWork pre;
};

}  // namespace isobit::mhc
