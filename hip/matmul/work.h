// Which rows of x and which outputs a block of a product kernel takes. The grid's x runs over
// outputs and its y over batches of rows. Blocks are short, so the host works out every stride.
#pragma once

#include <cstdint>

#include "matmul/output.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

struct Work {
  Product product;
  int32_t slots;  // Of a batch.
  int32_t first_batch = 0;
  uint32_t last_tile;
  uint32_t records_offset;
  uint32_t tile_stride;
  int64_t matrix_stride;
  int64_t panel_stride;

  Work(const Product& given, int batch_slots)
      : product(given),
        slots(batch_slots),
        last_tile(static_cast<uint32_t>(given.weight.tiles() - 1)),
        records_offset(static_cast<uint32_t>(given.weight.records_offset())),
        tile_stride(static_cast<uint32_t>(given.weight.record_offset(1, 0) - records_offset)),
        matrix_stride(given.weight.packed_bytes()),
        panel_stride(int64_t{given.weight.chunks} * slab_bytes(given.weight.chunk)) {}

  // It may be empty in the grouped form.
  [[nodiscard]] ISOBIT_DEVICE Batch batch() const {
    const int32_t index = first_batch + static_cast<int32_t>(blockIdx.y);
    if (product.routing.experts != 0) return product.batches[index];
    const int32_t left = product.rows - index * slots;
    return {index * slots, left < slots ? left : slots, 0};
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

  ISOBIT_DEVICE void store(const Batch& batch, int slot, int64_t n, float sum) const {
    if (n >= product.weight.outputs) return;
    const int32_t at = batch.first_slot + slot;
    finish(product.output, batch.expert,
           product.routing.experts == 0 ? at : product.row_of_slot[at], n, sum);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
