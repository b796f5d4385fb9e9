// The checked arguments of the linear family's operators.
#pragma once

#include <cstdint>

#include "formats/gptq_weight.h"
#include "isobit/linear.h"
#include "ops/linear/layout.h"
#include "ops/linear/output.h"

namespace isobit::linear {

// Rows of floats.
struct FloatRows {
  const void* start;
  int64_t stride;
  isobit_dtype dtype;
  int32_t inputs;
  bool aligned;          // Whether every row starts on 16 bytes.
  const int32_t* order;  // Optional: the input that each column stands for.

  // Columns past the end hold zeros. It stays within the row whatever the order holds.
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t input_of(int32_t column) const {
    const uint32_t input = order == nullptr || column >= inputs ? column : order[column];
    return input < static_cast<uint32_t>(inputs) ? static_cast<int32_t>(input) : -1;
  }
};

// A table of 16 floats as a packed weight holds it, and the value of an integer 1 in its entries.
struct Entries {
  Header header;
  float unit;
  uint32_t not_finite;  // A bit for each such entry. The header has a zero there.
};

struct Packing {
  Weight weight;
  isobit_linear_format format;
  int64_t block_size;
  isobit_linear_pack_args args;  // Its pointers to structs are stale.
  gptq::Weight gptq;
  float table[16];  // Unless args.table is set.
  FloatRows dense;  // The slice, if the format is dense.

  [[nodiscard]] ISOBIT_HOST_DEVICE uint8_t* packed() const {
    return static_cast<uint8_t*>(args.packed);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE float& step_of(int32_t output) const {
    return reinterpret_cast<float*>(packed() +
                                    weight.steps_offset(args.expert * weight.tiles()))[output];
  }
  template <Among kAmong = Among::kAll>
  [[nodiscard]] ISOBIT_HOST_DEVICE uint8_t* record_of(int32_t output, int chunk) const {
    return packed() + weight.record_offset<kAmong>(
                          args.expert * weight.tiles() + output / kTileOutputs, chunk);
  }
};

struct Expansion {
  Weight weight;
  const uint8_t* packed;
  Output output;
};

// The steps of a row of x in every shard.
struct ShardSteps {
  const float* steps;  // Null if K is whole.
  int64_t rows;
  int32_t shards;
  int32_t chunks;

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t count() const { return shards * chunks; }
  [[nodiscard]] ISOBIT_HOST_DEVICE float at(int64_t row, uint32_t index) const {
    return numerics::sound_step(steps[(index / chunks * rows + row) * chunks + index % chunks]);
  }
};

// Which matrix each row of y takes. `ids` is null for the plain product.
struct Routing {
  const int32_t* ids;
  int32_t experts;
  int32_t top_k;

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t expert_of(int64_t row) const {
    return ids == nullptr ? 0 : ids[row];
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool has(int32_t expert) const {
    return expert >= 0 && expert < experts;
  }
};

struct Rounding {
  FloatRows x;
  int32_t rows;  // Of y, where the grouped form has more than x.
  int32_t terms;
  ShardSteps shards;
  Routing routing;
  float* own_steps;  // If set, nothing else is written.
  Rounded rounded;

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t chunks() const { return ceil_div(x.inputs, kChunk); }
};

struct Product {
  Weight weight;
  const uint8_t* packed;
  Rounded rounded;
  int32_t rows;
  Output output;
  // Whether the product's kernel starts only when all before the rounding of x has finished.
  bool weights_ready;

  [[nodiscard]] ISOBIT_HOST_DEVICE bool is_grouped() const { return rounded.batches != nullptr; }
  // `size` is the one that the grouped form's rows were routed with.
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t batches(int size) const {
    return is_grouped() ? rounded.used[1] : ceil_div(rows, size);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE Batch batch(int32_t index, int size) const {
    return is_grouped() ? rounded.batches[index] : Batch{0, rows, 0}.part(index, size);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t row_of(int32_t slot) const {
    return is_grouped() ? rounded.row_of_slot[slot] : slot;
  }
  // `index` may lie in a tile's padding.
  [[nodiscard]] ISOBIT_HOST_DEVICE Column column(int32_t matrix, int32_t index) const {
    const uint8_t* steps = packed + weight.steps_offset(int64_t{matrix} * weight.tiles());
    return {reinterpret_cast<const float*>(steps)[index],
            index < weight.outputs ? output.bias_at(int64_t{matrix} * weight.outputs + index) : 0};
  }
};

// One call of `linear`.
struct Multiplication {
  Rounding rounding;
  Product product;
  bool has_x;  // Otherwise it is rounded already.
};

struct Finishing {
  Product product;  // Without its rounded form.
  const void* totals;
  ShardSteps shards;
  Routing routing;

  ISOBIT_HOST_DEVICE void write(int32_t row, int32_t index, float unit) const {
    const int32_t expert = routing.expert_of(row);
    if (!routing.has(expert)) return product.output.write_without_expert(row, index, expert);
    const int64_t place = int64_t{row} * product.weight.outputs + index;
    const float total = product.weight.terms == 2
                            ? numerics::total_as_float(static_cast<const int64_t*>(totals)[place])
                            : numerics::total_as_float(static_cast<const int32_t*>(totals)[place]);
    product.output.store(row, index, finished(total, unit, product.column(expert, index)));
  }
};

}  // namespace isobit::linear
