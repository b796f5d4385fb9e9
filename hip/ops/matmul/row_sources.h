// Where the split kernel finds its rounded rows of x. Each source has a Storage in shared memory, a
// prepare() for the whole block before a barrier, and for each lane a Place in each group of rows.
#pragma once

#include <cstdint>

#include "ops/matmul/chunk_sums.h"
#include "ops/matmul/round_steps.h"
#include "ops/matmul/work.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

// In the workspace, where RoundKernel has put them.
template <class Decoder, int kSlots>
struct RowsInSlabs {
  static_assert(kSlots <= kPanelSlots);
  struct Storage {};

  template <class Unit>
  using Rows = SlabGroup<Unit, Decoder, kSlots>;

  ISOBIT_DEVICE static Batch batch(const Work& work) { return work.batch(); }

  template <int kThreads>
  ISOBIT_DEVICE static void prepare(const Work& /*work*/, const Batch& /*batch*/,
                                    Storage& /*storage*/) {}

  // Of the first chunk.
  template <class Unit>
  ISOBIT_DEVICE static Place place(const Work& work, const Batch& batch, const Storage& /*storage*/,
                                   uint32_t slot) {
    const uint32_t first = kSlots < kPanelSlots ? batch.first_slot % kPanelSlots : 0;
    return place_in_slab<Rows<Unit>, Decoder::kChunk>(work.first_panel(batch), first + slot,
                                                      first + batch.count);
  }

  ISOBIT_DEVICE static Place moved(const Place& at, const Batch& /*batch*/, int32_t chunks) {
    return {at.values + chunks * Decoder::kSlabBytes, at.scales + chunks * Decoder::kSlabBytes};
  }
};

// In shared memory, where each block rounds them for itself. That saves a launch, and in the
// grouped form the routing too: there a batch is one row.
template <class Decoder, int kSlots>
struct RowsRoundedHere {
  static constexpr int kChunk = Decoder::kChunk;
  static constexpr int kChunkBytes = kLimbs * kChunk;

  struct Storage {
    alignas(16) uint8_t values[kFusedInputs * kLimbs];  // [slot][chunk][limb][input].
    // [chunk][slot], for the slots in use. A unit reads on past them, and drops what that gives.
    float scales[kFusedInputs / kChunk + kPanelSlots];
  };

  template <class Unit>
  using Rows = Group<Unit, Decoder, true, kChunk, false>;

  ISOBIT_DEVICE static Batch batch(const Work& work) {
    Batch batch = work.batch_in_order();
    batch.expert = work.product.routing.expert_of(batch.first_slot);
    return batch;
  }

  template <int kThreads>
  ISOBIT_DEVICE static void prepare(const Work& work, const Batch& batch, Storage& storage) {
    constexpr uint32_t kEach = EightInputs::kCount;
    const Product& product = work.product;
    const uint8_t* matrix = work.matrix(batch);
    const float unit = unit_of(matrix);
    const uint32_t inputs = product.weight.chunks * kChunk;
    const uint32_t total = batch.count * inputs;
    const uint32_t first_row =
        product.top_k == 1 ? batch.first_slot : batch.first_slot / product.top_k;
    // A run of 32 lanes goes round together, for the sake of its exchanges.
    ISOBIT_NO_UNROLL
    for (uint32_t i = threadIdx.x * kEach; i / (32 * kEach) * (32 * kEach) < total;
         i += kThreads * kEach) {
      uint32_t slot = 0;
      ISOBIT_UNROLL
      for (int earlier = 1; earlier < kSlots; ++earlier) slot += i >= earlier * inputs ? 1 : 0;
      const uint32_t first = i - slot * inputs;
      EightInputs x;
      if (i < total) x.read(product, matrix, first_row + slot, static_cast<int>(first));
      const ChunkScale scale = x.scale(kChunk, unit);
      if (i >= total) continue;
      x.write(scale, &storage.values[i / kChunk * kChunkBytes + i % kChunk], kChunk);
      if (i % kChunk == 0) storage.scales[first / kChunk * batch.count + slot] = scale.of_sum;
    }
  }

  template <class Unit>
  ISOBIT_DEVICE static Place place(const Work& work, const Batch& batch, const Storage& storage,
                                   uint32_t /*slot*/) {
    static_assert(kSlots <= Rows<Unit>::kSlots);
    const uint32_t wanted = Rows<Unit>::value_slot();
    const uint32_t slot = wanted < static_cast<uint32_t>(batch.count) ? wanted : 0;
    return {
        &storage
             .values[slot * work.product.weight.chunks * kChunkBytes + Rows<Unit>::value_offset()],
        reinterpret_cast<const uint8_t*>(&storage.scales[Rows<Unit>::sum_slot()])};
  }

  ISOBIT_DEVICE static Place moved(const Place& at, const Batch& batch, int32_t chunks) {
    return {at.values + chunks * kChunkBytes, at.scales + chunks * batch.count * 4};
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
