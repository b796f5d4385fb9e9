// Which rows of x and which outputs a block of a product kernel takes. The grid's x runs over
// outputs and its y over batches of rows. Blocks are short, so the host works out every stride.
#pragma once

#include <cstdint>

#include "ops/matmul/output.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

struct Work {
  Product product;
  int32_t slots;  // Of a batch.
  int32_t first_batch = 0;
  uint32_t tiles;  // Of a block.
  uint32_t segments;
  uint32_t last_tile;
  uint32_t records_offset;
  uint32_t tile_stride;
  int64_t matrix_stride;
  int64_t panel_stride;

  Work(const Product& given, int batch_slots, int64_t block_tiles)
      : product(given),
        slots(batch_slots),
        tiles(static_cast<uint32_t>(block_tiles)),
        segments(given.segments()),
        last_tile(static_cast<uint32_t>(given.weight.tiles() - 1)),
        records_offset(static_cast<uint32_t>(given.weight.records_offset())),
        tile_stride(static_cast<uint32_t>(given.weight.record_offset(1, 0) - records_offset)),
        matrix_stride(given.weight.packed_bytes()),
        panel_stride(int64_t{given.weight.chunks} * slab_bytes(given.weight.chunk)) {}

  // Rows as they come in x.
  [[nodiscard]] ISOBIT_DEVICE Batch batch_in_order() const {
    const int32_t first = (first_batch + static_cast<int32_t>(blockIdx.y)) * slots;
    return {first, product.rows - first < slots ? product.rows - first : slots, 0};
  }

  // It may be empty in the grouped form.
  [[nodiscard]] ISOBIT_DEVICE Batch batch() const {
    return product.routing.experts == 0 ? batch_in_order()
                                        : product.batches[first_batch + blockIdx.y];
  }

  [[nodiscard]] ISOBIT_DEVICE const uint8_t* matrix(const Batch& batch) const {
    return product.packed + static_cast<uint32_t>(batch.expert) * matrix_stride;
  }

  // From a matrix to a tile's first record. Tiles past the end repeat the last one.
  [[nodiscard]] ISOBIT_DEVICE uint64_t tile_offset(uint32_t tile) const {
    return uint64_t{tile < last_tile ? tile : last_tile} * tile_stride + records_offset;
  }

  [[nodiscard]] ISOBIT_DEVICE const uint8_t* first_panel(const Batch& batch) const {
    return product.slabs + static_cast<uint32_t>(batch.first_slot) / kPanelSlots * panel_stride;
  }

  [[nodiscard]] ISOBIT_DEVICE int32_t row_of(const Batch& batch, int32_t slot) const {
    const int32_t at = batch.first_slot + slot;
    return product.routing.experts == 0 ? at : product.row_of_slot[at];
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
