// For the grouped form: gives each expert's rows neighbouring slots, and lists the batches. Every
// block counts the rows of the experts up to its own, and places those of its own. Which slot a row
// gets varies from run to run, and a slot has no part in a result.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/linear/problems.h"
#include "platform/counters.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

struct RouteKernel {
  static constexpr int kThreads = 1024;

  struct Params {
    Routing routing;
    Rounded rounded;
    int32_t rows;
    int32_t batch_size;
  };

  struct Shared {
    int32_t of_expert[kMostExperts];  // Its count of rows, and later its next slot.
    int32_t used[2];
  };

  // Scattered writes are what takes the time.
  static int32_t blocks_for(const Routing& routing, int32_t rows) {
    return std::clamp(rows / kThreads, 1, std::min(routing.experts, 32));
  }

  // Calls body(row, counter of its expert) for a range of experts. Several ids are on their way at
  // once.
  template <class Body>
  ISOBIT_DEVICE static void for_each_row(const Params& params, int32_t begin, int32_t end,
                                         Shared& shared, const Body& body) {
    constexpr int kAtOnce = 16;
    __syncthreads();
    for (int32_t first = threadIdx.x; first < params.rows; first += kAtOnce * kThreads) {
      int32_t experts[kAtOnce];
      ISOBIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const int32_t row = first + i * kThreads;
        experts[i] = row < params.rows ? params.routing.ids[row] : -1;
      }
      ISOBIT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (experts[i] >= begin && experts[i] < end)
          body(first + i * kThreads, shared.of_expert[experts[i]]);
      }
    }
  }

  ISOBIT_DEVICE static void place_expert(const Params& params, int32_t expert, bool own,
                                         Shared& shared) {
    const int32_t rows = shared.of_expert[expert];
    if (rows == 0) return;
    const int32_t slots = ceil_div(rows, kSlabRows) * kSlabRows;
    const int32_t batches = ceil_div(rows, params.batch_size);
    const Batch all{platform::take_from(shared.used[0], slots), rows, expert};
    Batch* batch = params.rounded.batches + platform::take_from(shared.used[1], batches);
    if (!own) return;
    for (int32_t i = 0; i < batches; ++i) batch[i] = all.part(i, params.batch_size);
    for (int32_t i = rows; i < slots; ++i) params.rounded.row_of_slot[all.first_slot + i] = -1;
    shared.of_expert[expert] = all.first_slot;
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const int32_t begin = params.routing.experts * blockIdx.x / gridDim.x;
    const int32_t end = params.routing.experts * (blockIdx.x + 1) / gridDim.x;
    if (threadIdx.x < 2) shared.used[threadIdx.x] = 0;
    for (int32_t e = threadIdx.x; e < end; e += kThreads) shared.of_expert[e] = 0;
    for_each_row(params, 0, end, shared,
                 [](int32_t, int32_t& count) { platform::take_from(count, 1); });
    __syncthreads();
    for (int32_t e = threadIdx.x; e < begin; e += kThreads) place_expert(params, e, false, shared);
    __syncthreads();
    for (int32_t e = begin + threadIdx.x; e < end; e += kThreads) {
      place_expert(params, e, true, shared);
    }
    for_each_row(params, begin, end, shared, [&](int32_t row, int32_t& next) {
      params.rounded.row_of_slot[platform::take_from(next, 1)] = row;
    });
    if (end == params.routing.experts && threadIdx.x < 3) {
      params.rounded.used[threadIdx.x] = threadIdx.x < 2 ? shared.used[threadIdx.x] : 0;
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
