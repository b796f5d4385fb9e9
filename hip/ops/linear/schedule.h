// Shares out a product among blocks that stay for the whole launch. A total has no order, so no
// choice here can change a result.
#pragma once

#include <cstdint>

#include "ops/linear/problems.h"
#include "ops/linear/shapes.h"
#include "platform/target.h"

namespace isobit::linear {

// A batch times some neighbouring tiles of its matrix.
struct Item {
  Batch batch;
  int32_t first_tile;
  int32_t tiles;  // 0 if there is nothing to do.

  [[nodiscard]] ISOBIT_HOST_DEVICE int waves(RingShape shape) const {
    return shape.waves == 2 && (shape.deep ? batch.count > shape.slots : tiles > shape.across) ? 2
                                                                                               : 1;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Batch batch_of(RingShape shape, int wave) const {
    return shape.deep ? batch.part(wave, shape.slots) : batch;
  }

  // Threads whose tile is past the end take the last one again, and write nothing.
  [[nodiscard]] ISOBIT_HOST_DEVICE int clamped(int tile) const {
    return tile < tiles ? tile : tiles - 1;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE const uint8_t* first_record(const Product& product,
                                                               int tile) const {
    const int64_t first = int64_t{batch.matrix} * product.weight.tiles() + first_tile;
    return product.packed + product.weight.record_offset(first + tile, 0);
  }
};

// Where the last round would leave over half of the blocks idle, its items have one wave only.
class Schedule {
 public:
  ISOBIT_HOST_DEVICE Schedule(RingShape shape, const Product& product, int32_t batches,
                              uint32_t blocks)
      : shape_(shape), batches_(batches), across_(ceil_div(product.weight.tiles(), shape.width())) {
    const uint32_t all = batches_ * across_;
    const uint32_t rest = all % blocks;
    whole_ = shape.waves == 2 && 2 * rest <= blocks ? all - rest : all;
    items_ = 2 * all - whole_;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE uint32_t items() const { return items_; }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool halves() const { return items_ != whole_; }

  // Batches run in bands, so that the blocks at work share few rows and few tiles in the cache.
  [[nodiscard]] ISOBIT_HOST_DEVICE Item item(const Product& product, uint32_t index) const {
    const bool half = index >= whole_;
    const uint32_t position = half ? whole_ + (index - whole_) / 2 : index;
    const uint32_t most = kBandRows / shape_.rows();
    const uint32_t band = position / (most * across_) * most;
    const uint32_t height = batches_ - band < most ? batches_ - band : most;
    const uint32_t within = position - band * across_;
    const int second = half ? (index - whole_) % 2 : 0;
    const int width = half ? shape_.across : shape_.width();
    const int32_t first = within / height * shape_.width() + (shape_.deep ? 0 : second * width);
    Batch batch = product.batch(band + within % height, shape_.rows());
    if (half && shape_.deep) batch = batch.part(second, shape_.slots);
    const int32_t left = product.weight.tiles() - first;
    return {batch, first, left <= 0 || batch.count <= 0 ? 0 : left < width ? left : width};
  }

 private:
  static constexpr uint32_t kBandRows = 2048;

  RingShape shape_;
  uint32_t batches_;
  uint32_t across_;
  uint32_t whole_;
  uint32_t items_;
};

inline namespace ISOBIT_TARGET {

// Calls body(item) for this block's work.
template <RingShape kShape, class Body>
ISOBIT_DEVICE void for_each_item(const Product& product, const Body& body) {
  const Schedule plan(kShape, product, product.batches(kShape.rows()), gridDim.x);
  for (uint32_t index = blockIdx.x; index < plan.items(); index += gridDim.x) {
    const Item item = plan.item(product, index);
    if (item.tiles > 0) body(item);
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
