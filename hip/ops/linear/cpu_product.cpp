// linear on the CPU. An item of work is one tile of outputs for a batch of rows.
#include <algorithm>
#include <array>

#include "base/thread_pool.h"
#include "ops/linear/cpu.h"
#include "ops/linear/operators.h"
#include "ops/linear/values.h"

namespace isobit::linear {
namespace {

constexpr int kBatchSize = 64;

// As route_kernel.h, but in order.
void route(const Multiplication& work) {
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
    for (int32_t i = 0; i * kBatchSize < all.count; ++i)
      rounded.batches[batches++] = all.part(i, kBatchSize);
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

template <class Total>
void multiply_item(const Product& product, const Batch& batch, int32_t tile) {
  const Weight& weight = product.weight;
  const Rounded& rounded = product.rounded;
  for (int n = 0; n < std::min(kTileOutputs, weight.outputs - tile * kTileOutputs); ++n) {
    std::array<Total, kBatchSize> totals{};
    for (int chunk = 0; chunk < weight.chunks(); ++chunk) {
      const uint8_t* record =
          product.packed +
          weight.record_offset(int64_t{batch.matrix} * weight.tiles() + tile, chunk);
      int32_t w[2][kChunk] = {};
      for (int k = 0; k < kChunk; ++k) {
        w[0][k] = numerics::grid_integer(grid_value(weight, product.packed, record, n, k));
        if (!weight.has_second_term()) continue;
        w[1][k] = numerics::grid_integer(
            grid_value(weight, product.packed, record + code_bytes(Coding::kDense), n, k));
      }
      for (int i = 0; i < batch.count; ++i) {
        const int32_t slot = batch.first_slot + i;
        const auto sum = [&](int x_term, int w_term) {
          const Slab& slab = *rounded.slab(x_term * weight.chunks() + chunk, slot);
          int32_t whole = 0;
          for (int k = 0; k < kChunk; ++k) {
            const uint32_t word =
                slab.word[k % kQuarterInputs / 2][slot % kSlabRows][k / kQuarterInputs];
            whole += w[w_term][k] * numerics::grid_integer(word >> (k % 2 * 16));
          }
          return whole;
        };
        const float ratio = *rounded.ratio(chunk, slot);
        if constexpr (sizeof(Total) == 8) {
          totals[i] += numerics::wide_term(sum(0, 0), sum(1, 0) + sum(0, 1), ratio);
        } else {
          totals[i] += numerics::whole_total(numerics::add_chunk(
              static_cast<float>(sum(0, 0)) * 0x1p-48F, ratio, numerics::kWholeOrigin));
        }
      }
    }
    const int32_t output = tile * kTileOutputs + n;
    for (int i = 0; i < batch.count; ++i) {
      const int32_t slot = batch.first_slot + i;
      product.output.write(product.row_of(slot), output, totals[i], rounded.units[slot],
                           product.column(batch.matrix, output));
    }
  }
}

}  // namespace
}  // namespace isobit::linear

void isobit::op::linear::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace isobit::linear;
  const Product& product = problem.product;
  if (product.is_grouped()) route(problem);
  if (problem.has_x) {
    round_slots(threads, problem.rounding,
                product.is_grouped() ? product.rounded.used[0] : product.rounded.slots);
  }
  const int64_t tiles = product.weight.tiles();
  threads.for_each_range(product.batches(kBatchSize) * tiles, 1, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const Batch batch = product.batch(static_cast<int32_t>(item / tiles), kBatchSize);
      (product.weight.terms == 2
           ? multiply_item<int64_t>
           : multiply_item<int32_t>)(product, batch, static_cast<int32_t>(item % tiles));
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
