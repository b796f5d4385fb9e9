// For the grouped form: one block gives each expert's rows neighbouring slots, and lists the
// batches. Which slot a row gets varies from run to run, and a slot has no part in a result.
#pragma once

#include <cstdint>

#include "ops/matmul/operators.h"
#include "platform/counters.h"
#include "runtime/launch.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

struct RouteKernel {
  static constexpr int kThreads = 512;

  struct Params {
    Product product;
    int32_t batch_slots;
    int32_t batches;  // That the product's grid has. Those not needed are left empty.
  };

  struct Shared {
    int32_t of_expert[kMostExperts];  // Its count of rows, and later its next slot.
    int32_t slots;
    int32_t batches;
  };
  static_assert(sizeof(Shared) == kRouteSharedBytes);

  template <class Body>
  ISOBIT_DEVICE static void for_each(int32_t begin, int32_t end, const Body& body) {
    for (auto i = begin + static_cast<int32_t>(threadIdx.x); i < end; i += kThreads) body(i);
    __syncthreads();
  }

  ISOBIT_DEVICE static void place_expert(const Params& params, int32_t expert, Shared& shared) {
    const int32_t rows = shared.of_expert[expert];
    if (rows == 0) return;
    const int32_t size = params.batch_slots;
    const int32_t slot =
        platform::take_from(shared.slots, ceil_div(rows, kPanelSlots) * kPanelSlots);
    Batch* batch =
        params.product.batches + platform::take_from(shared.batches, ceil_div(rows, size));
    for (int32_t done = 0; done < rows; done += size) {
      *batch++ = {slot + done, rows - done < size ? rows - done : size, expert};
    }
    shared.of_expert[expert] = slot;
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const Product& product = params.product;
    const Routing& routing = product.routing;
    if (threadIdx.x == 0) shared.slots = shared.batches = 0;
    for_each(0, routing.experts, [&](int32_t expert) { shared.of_expert[expert] = 0; });
    for_each(0, product.rows, [&](int32_t row) {
      const int32_t expert = routing.expert_of(row);
      if (routing.has(expert)) platform::take_from(shared.of_expert[expert], 1);
    });
    for_each(0, routing.experts, [&](int32_t expert) { place_expert(params, expert, shared); });
    for_each(shared.batches, params.batches, [&](int32_t index) { product.batches[index] = {}; });
    for_each(0, product.rows, [&](int32_t row) {
      const int32_t expert = routing.expert_of(row);
      if (!routing.has(expert)) return;
      const int32_t slot = platform::take_from(shared.of_expert[expert], 1);
      product.slot_of_row[row] = slot;
      product.row_of_slot[slot] = row;
    });
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
