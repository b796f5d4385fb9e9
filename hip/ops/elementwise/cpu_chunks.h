// The family on the CPU, a chunk of a row at a time.
#include <algorithm>
#include <limits>

#include "formats/rounded_cpu.h"
#include "ops/elementwise/cpu_functions.h"
#include "ops/elementwise/operators.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::elementwise::HWY_NAMESPACE {
using linear::Chunk;
using numerics::kChunk;

inline void load_interleaved(const numerics::Rows& from, int64_t index, int count, Chunk& even,
                             Chunk& odd) {
  alignas(64) float both[2 * kChunk];
  load_piece(from, index, 2 * count, both);
  std::fill(both + 2 * count, both + 2 * kChunk, 0.F);
  for (int k = 0; k < count; k += kLanes) {
    Floats columns[2];
    load_columns(both + 2 * k, columns);
    store(&even[k], columns[0]);
    store(&odd[k], columns[1]);
  }
}

template <class Step>
HWY_INLINE void change(Chunk& values, int count, const Step& step) {
  for (int k = 0; k < count; k += kLanes) store(&values[k], step(load_floats(&values[k]), k));
}

inline void apply(const Map& work, Chunk& x, Chunk& other, int count) {
  const float factor = work.factor;
  switch (work.function) {
    case Function::kSilu:
      change(x, count, [](Floats v, int) HWY_ATTR { return times_sigmoid(v, v); });
      break;
    case Function::kGelu:
      change(x, count, [](Floats v, int) HWY_ATTR { return gelu(v); });
      break;
    case Function::kGeluTanh:
      change(x, count, [](Floats v, int) HWY_ATTR { return gelu_tanh(v); });
      break;
    case Function::kRelu2:
      change(x, count, [](Floats v, int) HWY_ATTR { return relu2(v); });
      break;
    case Function::kSwigluOai:
      change(x, count, [](Floats v, int) HWY_ATTR { return oai_gate(v); });
      if (!work.other.is_present()) return;
      change(other, count, [](Floats v, int) HWY_ATTR { return oai_up(v); });
      break;
    case Function::kAdd:
      return change(x, count, [&](Floats v, int k) HWY_ATTR {
        return multiply_add(load_floats(&other[k]), factor, v);
      });
    case Function::kMultiply:
      return change(x, count, [&](Floats v, int) HWY_ATTR { return hn::Mul(v, repeat(factor)); });
    case Function::kSoftCap:
      return change(x, count,
                    [&](Floats v, int) HWY_ATTR { return soft_cap(v, factor, 1 / factor); });
  }
  if (!work.other.is_present()) return;
  change(x, count, [&](Floats v, int k) HWY_ATTR { return hn::Mul(v, load_floats(&other[k])); });
}

inline void map_chunk(const Map& work, int32_t row, int chunk) {
  const int64_t column = int64_t{chunk} * kChunk;
  const int count = static_cast<int>(std::min<int64_t>(kChunk, work.width - column));
  const int64_t source = work.source_of(row);
  alignas(64) Chunk x;
  alignas(64) Chunk other;
  if (source < 0) {
    x.fill(std::numeric_limits<float>::quiet_NaN());
  } else if (work.interleaved) {
    load_interleaved(work.x, source * work.x.stride + 2 * column, count, x, other);
  } else {
    load_piece(work.x, source * work.x.stride + column, count, x.data());
    if (work.other.is_present()) {
      load_piece(work.other, source * work.other.stride + column, count, other.data());
    }
  }
  apply(work, x, other, count);
  linear::HWY_NAMESPACE::write_results(x, count, work.y, row * work.y.stride + column, work.rounded,
                                       chunk, row);
}

// Chunks are counted along the rows. With a rounded form the range has whole rows.
inline void map_chunks(const Map& work, int64_t begin, int64_t end) {
  auto row = static_cast<int32_t>(begin / work.chunks());
  auto chunk = static_cast<int>(begin % work.chunks());
  for (int64_t left = end - begin; left > 0; --left) {
    map_chunk(work, row, chunk);
    if (++chunk < work.chunks()) continue;
    linear::HWY_NAMESPACE::finish_row(work.rounded, row++, work.rows);
    chunk = 0;
  }
}

}  // namespace isobit::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
