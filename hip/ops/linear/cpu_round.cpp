// Takes activations and weights to the grid on the CPU, and back.
#include <algorithm>

#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "ops/linear/ggml_source.h"
#include "ops/linear/operators.h"
#include "ops/linear/source.h"
#include "ops/linear/values.h"

#define ISOBIT_VECTOR_CODE "ops/linear/cpu_grid.h"
#include "cpu/each_target.h"

namespace isobit::linear {
namespace {

void round_slot(const Rounding& work, int32_t slot) {
  const Rounded& rounded = work.rounded;
  int32_t row = slot < work.rows ? slot : -1;
  if (work.routing.ids != nullptr) {
    row = rounded.row_of_slot[slot] < 0 ? -1 : rounded.row_of_slot[slot] / work.routing.top_k;
  }
  if (row < 0) {
    if (work.own_steps == nullptr) clear_slot({rounded, work.chunks(), work.terms}, slot);
    return;
  }
  const int chunks = work.chunks();
  for (int chunk = 0; chunk < chunks; ++chunk) {
    Chunk values;
    ISOBIT_FOR_CPU_TARGET(load_chunk)(work.x, row, chunk, values);
    const float step = ISOBIT_FOR_CPU_TARGET(step_of)(values);
    if (work.own_steps != nullptr) {
      work.own_steps[int64_t{row} * chunks + chunk] = step;
      continue;
    }
    *rounded.ratio(chunk, slot) = step;
    ISOBIT_FOR_CPU_TARGET(write_chunk)(
        values, step, slot % kSlabRows, *rounded.slab(chunk, slot),
        work.terms == 2 ? rounded.slab(chunks + chunk, slot) : nullptr);
  }
  if (work.own_steps != nullptr) return;
  const float unit =
      work.shards.steps == nullptr
          ? unit_of(chunks, [&](int i) { return *rounded.ratio(i, slot); })
          : unit_of(work.shards.count(), [&](int i) { return work.shards.at(row, i); });
  steps_to_ratios(rounded, chunks, slot, unit);
}

// For a coded weight, the lengths of its quarters or blocks stand in for the values.
void values_of(const Packing& packing, const Entries& entries, int32_t output, int chunk,
               Chunk& values) {
  const bool present = output < packing.weight.outputs;
  if (packing.format == ISOBIT_LINEAR_DENSE) {
    return ISOBIT_FOR_CPU_TARGET(load_chunk)(packing.dense, present ? output : -1, chunk, values);
  }
  values.fill(0);
  const int32_t first = chunk * kChunk;
  if (packing.weight.coding == Coding::kDense) {
    for (int k = 0; present && k < std::min(kChunk, packing.weight.inputs - first); ++k) {
      values[k] = Source(packing).value(output, first + k);
    }
    return;
  }
  for (int q = 0; q < kQuarters; ++q) {
    if (has_ggml_integers(packing.format)) {
      const GgmlQuarter codes(packing, output, first + q * kQuarterInputs);
      values[q] = codes.length(0);
      values[kQuarters + q] = codes.length(1);
    } else {
      values[q] = CodedQuarter(packing, entries, output, first + q * kQuarterInputs).length();
    }
  }
}

void pack_output(const Packing& packing, const Entries& entries, int32_t output) {
  const Weight& weight = packing.weight;
  Chunk values;
  float step = 0;
  for (int chunk = 0; chunk < weight.chunks(); ++chunk) {
    values_of(packing, entries, output, chunk, values);
    step = numerics::larger_step(step, ISOBIT_FOR_CPU_TARGET(step_of)(values));
  }
  step = step_to_pack(packing, output, step);
  if (packing.args.own_steps != nullptr) {
    if (output < weight.outputs) packing.args.own_steps[output] = step;
    return;
  }
  packing.step_of(output) = step;
  const int row = row_of_output(output % kTileOutputs);
  for (int chunk = 0; chunk < weight.chunks(); ++chunk) {
    uint8_t* record = packing.record_of(output, chunk);
    if (weight.coding == Coding::kDense) {
      values_of(packing, entries, output, chunk, values);
      Slab* slab = reinterpret_cast<Slab*>(record) + row / kSlabRows;
      ISOBIT_FOR_CPU_TARGET(write_chunk)(
          values, step, row % kSlabRows, *slab,
          weight.has_second_term() ? slab + kTileOutputs / kSlabRows : nullptr);
      continue;
    }
    for (int first = chunk * kChunk; first < (chunk + 1) * kChunk; first += kQuarterInputs) {
      if (has_ggml_integers(packing.format)) {
        GgmlQuarter(packing, output, first).write(step, record);
      } else {
        CodedQuarter(packing, entries, output, first).write(step, record);
      }
    }
  }
}

}  // namespace

void round_slots(ThreadPool& threads, const Rounding& work, int32_t slots) {
  threads.for_each_range(slots, rows_for_a_turn(work.chunks()), [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) round_slot(work, static_cast<int32_t>(slot));
  });
}

}  // namespace isobit::linear

void isobit::op::linear_round::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  isobit::linear::round_slots(threads, problem, problem.rounded.slots);
}

void isobit::op::linear_pack::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace isobit::linear;
  const DefaultFloatMode mode;
  Entries entries{};
  make_entries(problem, entries);
  if (problem.args.own_steps == nullptr) store_unaligned(problem.packed(), 0, entries.header);
  const int64_t outputs = int64_t{problem.weight.tiles()} * kTileOutputs;
  threads.for_each_range(outputs, kTileOutputs, [&](int64_t begin, int64_t end) {
    for (int64_t n = begin; n < end; ++n) pack_output(problem, entries, static_cast<int32_t>(n));
  });
}

void isobit::op::linear_expand::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace isobit::linear;
  const Weight& weight = problem.weight;
  const int64_t rows = int64_t{weight.matrices} * weight.outputs;
  threads.for_each_range(rows, rows_for_a_turn(weight.chunks()), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int32_t column = 0; column < weight.inputs; ++column) {
        expand_one(problem, static_cast<int32_t>(row / weight.outputs),
                   static_cast<int32_t>(row % weight.outputs), column);
      }
    }
  });
}
