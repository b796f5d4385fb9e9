// Shares out a product among blocks that stay for the whole launch. A total has no order, so no
// choice here can change a result.
#pragma once

#include <cstdint>

#include "ops/linear/problems.h"
#include "ops/linear/shapes.h"
#include "platform/qualifiers.h"

namespace isobit::linear {

// A batch times some neighbouring tiles of its matrix.
struct Item {
  Batch batch;
  int32_t first_tile;
  int32_t tiles;  // 0 if there is nothing to do.

  [[nodiscard]] ISOBIT_HOST_DEVICE int waves(RingShape shape) const {
    return shape.waves == 2 && batch.count > shape.slots ? 2 : 1;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Batch batch_of(RingShape shape, int wave) const {
    return shape.waves == 2 ? batch.part(wave, shape.slots) : batch;
  }

  // Threads whose tile is past the end take the last one again, and write nothing.
  [[nodiscard]] ISOBIT_HOST_DEVICE int clamped(int tile) const {
    return tile < tiles ? tile : tiles - 1;
  }

  template <Among kAmong>
  [[nodiscard]] ISOBIT_HOST_DEVICE const uint8_t* first_record(const Product& product,
                                                               int tile) const {
    const int64_t first = int64_t{batch.matrix} * product.weight.tiles() + first_tile;
    return product.packed + product.weight.record_offset<kAmong>(first + tile, 0);
  }
};

// Where the last round would leave over half of the blocks idle, its items have one wave only.
class Schedule {
 public:
  ISOBIT_HOST_DEVICE Schedule(RingShape shape, const Product& product, int32_t batches,
                              uint32_t blocks)
      : shape_(shape), batches_(batches), across_(ceil_div(product.weight.tiles(), shape.across)) {
    const uint32_t all = batches_ * across_;
    const uint32_t rest = all % blocks;
    whole_ = shape.waves == 2 && !product.is_grouped() && 2 * rest <= blocks ? all - rest : all;
    items_ = 2 * all - whole_;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t items() const { return items_; }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool halves() const { return items_ != whole_; }

  // Batches run in bands, so that the blocks at work share few rows and few tiles in the cache.
  // Few batches share an expert's tiles.
  [[nodiscard]] ISOBIT_HOST_DEVICE Item item(const Product& product, uint32_t index) const {
    const bool half = shape_.waves == 2 && index >= whole_;
    const uint32_t position = half ? whole_ + (index - whole_) / 2 : index;
    const uint32_t most = (product.is_grouped() ? 512 : 2048) / shape_.rows();
    const uint32_t band = position / (most * across_) * most;
    const uint32_t height = batches_ - band < most ? batches_ - band : most;
    const uint32_t within = position - band * across_;
    const int32_t first = within / height * shape_.across;
    Batch batch = product.batch(band + within % height, shape_.rows());
    if (half) batch = batch.part((index - whole_) % 2, shape_.slots);
    const int32_t left = product.weight.tiles() - first;
    return {batch, first, batch.count <= 0 ? 0 : left < shape_.across ? left : shape_.across};
  }

 private:
  RingShape shape_;
  uint32_t batches_;
  uint32_t across_;
  uint32_t whole_;
  uint32_t items_;
};

// Experts' items take unequal times, so a block claims each when it is nearly ready for it. Those
// that share operands then also start together, and find them in the cache.
ISOBIT_HOST_DEVICE bool claims_items(RingShape shape, const Product& product) {
  return shape.waves == 2 && product.is_grouped() && product.weight.inputs > 0;
}

}  // namespace isobit::linear
