// Where things lie in a packed weight and in the workspace. docs/operators/matmul.md has the
// arithmetic that these bytes stand for.
#pragma once

#include <cstdint>

#include "isobit/matmul.h"
#include "numerics/indexing.h"

namespace isobit::matmul {

// A chunk is the run of K that has one exact integer sum: 64 inputs, or 32 if blocks need it.
// The chunks of a row form this many segments.
inline constexpr int kSegments = 8;
inline constexpr int kTileOutputs = 16;
inline constexpr int kLineBytes = 128;

// How a code becomes a 16-bit integer.
enum class Coding : int32_t {
  kWideTable,    // Both bytes are looked up. The scale is an f32.
  kNarrowTable,  // The low byte is zero. The scale is an f16 or a bf16.
  kZeroPoint,    // 2048 (code - zero). The scale is an f32 whose last four bits hold the zero.
};

// The start of a packed weight. Then come, for GPTQ, the input that each packed column stands for,
// and then a record for each tile of 16 outputs and each chunk, tile by tile.
struct alignas(16) Header {
  int8_t high[16];
  int8_t low[16];
  float unit;        // The value of the integer 32768.
  int32_t permuted;  // Whether the order of inputs is other than 0, 1, 2...
  uint8_t zeros[kLineBytes - 40];
};

// A record holds the codes of each output in turn, and then their scales.
ISOBIT_HOST_DEVICE constexpr int code_bytes(int chunk) { return kTileOutputs * chunk / 2; }
ISOBIT_HOST_DEVICE constexpr int scale_bytes(Coding coding) {
  return coding == Coding::kNarrowTable ? 2 : 4;
}
ISOBIT_HOST_DEVICE constexpr int record_bytes(Coding coding, int chunk) {
  return code_bytes(chunk) + kTileOutputs * scale_bytes(coding);
}

// Kernels load one record ahead of the chunk in hand, so one of zeros ends a packed weight.
inline constexpr int kSpareRecords = 1;

// The nibble of its word that holds a code. Each order suits its decoder's instructions.
ISOBIT_HOST_DEVICE constexpr int nibble_of(Coding coding, int column) {
  return coding == Coding::kZeroPoint ? column % 4 * 2 + column % 8 / 4 : column % 8;
}

// A checked isobit_matmul_weight.
struct Weight {
  isobit_matmul_format format;
  Coding coding;
  int32_t chunk;
  int32_t chunks;
  int64_t outputs;
  int64_t block_size;  // -1 for one group.

  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t inputs() const { return int64_t{chunks} * chunk; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t tiles() const { return ceil_div(outputs, kTileOutputs); }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool has_f16_scales() const {
    return format == ISOBIT_MATMUL_GGML_Q4_0 || format == ISOBIT_MATMUL_GGML_IQ4_NL;
  }
  // For a permuted weight. It stays within x whatever the packed bytes hold.
  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t input_of(const void* matrix, int64_t column) const {
    const auto last = static_cast<uint32_t>(inputs() - 1);
    const uint32_t input = static_cast<const uint32_t*>(matrix)[sizeof(Header) / 4 + column];
    return input < last ? input : last;
  }
  // A multiple of a line, since a chunk is at least 32 inputs.
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t records_offset() const {
    return kLineBytes + (coding == Coding::kZeroPoint ? 4 * inputs() : 0);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t record_offset(int64_t tile, int index) const {
    return records_offset() + (tile * chunks + index) * record_bytes(coding, chunk);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t packed_bytes() const {
    return record_offset(tiles(), kSpareRecords);
  }
};

// The first chunk of a segment. A shard of K has a share of both, and so the same boundaries.
ISOBIT_HOST_DEVICE constexpr uint32_t segment_start(uint32_t segment, uint32_t chunks,
                                                    uint32_t shards) {
  return segment * shards * chunks / kSegments;
}

// In the workspace a row of x has a slot, and 16 slots make a panel. For each panel and chunk, a
// slab holds the three bytes of each rounded value as planes [3][16][chunk], then 16 f32 scales.
inline constexpr int kPanelSlots = 16;
inline constexpr int kLimbs = 3;
ISOBIT_HOST_DEVICE constexpr int plane_bytes(int chunk) { return kPanelSlots * chunk; }
ISOBIT_HOST_DEVICE constexpr int slab_bytes(int chunk) {
  return kLimbs * plane_bytes(chunk) + kPanelSlots * 4;
}

// Neighbouring slots that one block multiplies by one matrix. An expert's slots start a panel.
struct alignas(16) Batch {
  int32_t first_slot;
  int32_t count;
  int32_t expert;
};

inline constexpr int kMostExperts = 4096;
inline constexpr int kSmallestBatch = 4;

// An upper bound, wherever the rows go.
constexpr int64_t most_batches(int64_t rows, int64_t experts, int batch_slots) {
  if (experts == 0) return ceil_div(rows, batch_slots);
  const int64_t in_use = rows < experts ? rows : experts;
  return in_use + (rows - in_use) / batch_slots;
}

// Offsets from the first line boundary in the workspace. Slabs come first.
struct WorkspaceLayout {
  int64_t batches;
  int64_t row_of_slot;
  int64_t slot_of_row;
  int64_t bytes;  // Wherever the workspace starts.
};

constexpr WorkspaceLayout workspace_layout(const Weight& weight, int64_t rows, int64_t experts) {
  const int64_t panels = most_batches(rows, experts, kPanelSlots);
  const int64_t routed = experts == 0 ? 0 : 1;
  WorkspaceLayout layout{};
  layout.batches = panels * weight.chunks * slab_bytes(weight.chunk);
  layout.row_of_slot = layout.batches + routed * most_batches(rows, experts, kSmallestBatch) *
                                            int64_t{sizeof(Batch)};
  layout.slot_of_row = layout.row_of_slot + routed * panels * kPanelSlots * 4;
  layout.bytes = rows == 0 ? 0 : layout.slot_of_row + routed * rows * 4 + kLineBytes;
  return layout;
}

}  // namespace isobit::matmul
