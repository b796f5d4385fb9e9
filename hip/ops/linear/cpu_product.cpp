// linear on the CPU. An item of work is one tile of outputs for a batch of rows.
#include <algorithm>
#include <array>

#include "base/thread_pool.h"
#include "ops/linear/cpu.h"
#include "ops/linear/operators.h"

#define ISOBIT_VECTOR_CODE "ops/linear/cpu_tile.h"
#include "cpu/each_target.h"

namespace isobit::linear {
namespace {

// As route_kernel.h, but in order.
void route(const Multiplication& work, int size) {
  const Routing& routing = work.rounding.routing;
  const Rounded& rounded = work.product.rounded;
  std::array<int32_t, kMostExperts> of_expert;  // Its count of rows, and later its next slot.
  std::fill_n(of_expert.begin(), routing.experts, 0);
  for (int32_t row = 0; row < work.product.rows; ++row) {
    if (routing.has(routing.ids[row])) ++of_expert[routing.ids[row]];
  }
  int32_t slots = 0;
  int32_t batches = 0;
  for (int32_t expert = 0; expert < routing.experts; ++expert) {
    const Batch all{slots, of_expert[expert], expert};
    for (int32_t i = 0; i * size < all.count; ++i) rounded.batches[batches++] = all.part(i, size);
    of_expert[expert] = slots;
    slots += ceil_div(all.count, kSlabRows) * kSlabRows;
  }
  rounded.used[0] = slots;
  rounded.used[1] = batches;
  std::fill_n(rounded.row_of_slot, slots, -1);
  for (int32_t row = 0; row < work.product.rows; ++row) {
    const int32_t expert = routing.ids[row];
    if (routing.has(expert)) {
      rounded.row_of_slot[of_expert[expert]++] = row;
      continue;
    }
    for (int32_t n = 0; n < work.product.weight.outputs; ++n) {
      work.product.output.write_without_expert(row, n, expert);
    }
  }
}

}  // namespace
}  // namespace isobit::linear

void isobit::op::linear::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace isobit::linear;
  const Product& product = problem.product;
  const int size = batch_size(product.weight.terms);
  if (product.is_grouped()) route(problem, size);
  if (problem.has_x) {
    round_slots(threads, problem.rounding,
                product.is_grouped() ? product.rounded.used[0] : product.rounded.slots);
  }
  const auto multiply = product.weight.terms == 2 ? ISOBIT_FOR_CPU_TARGET(multiply_tile<int64_t>)
                                                  : ISOBIT_FOR_CPU_TARGET(multiply_tile<int32_t>);
  const int64_t tiles = product.weight.tiles();
  const int64_t items = product.batches(size) * tiles;
  // A single row waits on memory, and a thread that keeps to neighbouring tiles fetches ahead.
  const int64_t grain =
      product.rows == 1 ? std::clamp<int64_t>(items / (2 * threads.size()), 1, 16) : 1;
  threads.for_each_range(items, grain, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const Batch batch = product.batch(static_cast<int32_t>(item / tiles), size);
      multiply(product, batch, static_cast<int32_t>(item % tiles));
    }
  });
}

void isobit::op::linear_finish::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const int32_t outputs = problem.product.weight.outputs;
  threads.for_each_range(
      problem.product.rows, ceil_div(8192, outputs), [&](int64_t begin, int64_t end) {
        for (auto row = static_cast<int32_t>(begin); row < end; ++row) {
          const float unit = isobit::linear::unit_of(problem.shards.count(), [&](int i) {
            return problem.shards.at(row / problem.routing.top_k, i);
          });
          for (int32_t n = 0; n < outputs; ++n) problem.write(row, n, unit);
        }
      });
}
