// A Map on the CPU, a line of its innermost dimension at a time.
#include <algorithm>
#include <cstring>

#include "cpu/rows.h"
#include "ops/tensor/map.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::tensor::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;
using numerics::Rows;

// The elements that go through a buffer at a time.
inline constexpr int kPiece = 1024;

// Some elements of one tensor, along the innermost dimension.
struct Line {
  const Rows& rows;
  int64_t offset;
  int64_t stride;
  // Set if each has an id of its own, as when a table's rows have one element.
  const Map* picked_by = nullptr;
  int64_t id_offset = 0;

  [[nodiscard]] bool is_dense() const { return stride == 1 && picked_by == nullptr; }
  [[nodiscard]] char* start() const { return rows.at(offset); }
  // Whether vectors of floats can be read or written where they are.
  [[nodiscard]] bool has_floats(int count) const {
    return is_dense() && rows.dtype == ISOBIT_F32 && count % kLanes == 0;
  }
  // -1 for an id that is out of range.
  [[nodiscard]] int64_t picked(int64_t i) const {
    const int64_t id = picked_by->id_at(id_offset + i * picked_by->dimensions[0].strides.other);
    return id < 0 ? -1 : offset + i * stride + id * rows.stride;
  }
};

template <class Format>
void collect_bits(const Line line, int count, void* to) {
  using Bits = typename Format::Bits;
  const void* from = line.rows.start;
  if (line.picked_by == nullptr) {
    for (int64_t i = 0; i < count; ++i) {
      store_unaligned(to, i, load_unaligned<Bits>(from, line.offset + i * line.stride));
    }
    return;
  }
  for (int i = 0; i < count; ++i) {
    const int64_t at = line.picked(i);
    store_unaligned(to, i, at < 0 ? Format::kNaN : load_unaligned<Bits>(from, at));
  }
}

template <class Bits>
void spread_bits(const void* from, int count, const Line line) {
  void* to = line.rows.start;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t at = line.picked_by == nullptr ? line.offset + i * line.stride : line.picked(i);
    if (at >= 0) store_unaligned(to, at, load_unaligned<Bits>(from, i));
  }
}

// The line's bits side by side: where they are, or else in `room`.
inline const void* collected(const Line& line, int count, void* room) {
  if (line.is_dense()) return line.start();
  if (line.rows.dtype == ISOBIT_F32) {
    collect_bits<numerics::F32>(line, count, room);
  } else {
    collect_bits<numerics::F16>(line, count, room);
  }
  return room;
}

inline void spread(const void* bits, int count, const Line& line) {
  if (line.is_dense()) {
    std::memmove(line.start(), bits, static_cast<size_t>(count) * line.rows.size());
  } else if (line.rows.dtype == ISOBIT_F32) {
    spread_bits<uint32_t>(bits, count, line);
  } else {
    spread_bits<uint16_t>(bits, count, line);
  }
}

struct Buffers {
  alignas(64) uint32_t bits[kPiece];
  alignas(64) float x[kPiece];
  alignas(64) float other[kPiece];
};

// Whole vectors of floats: where they are, or else in `room`.
inline const float* widened(const Line& line, int count, Buffers& buffers, float* room) {
  if (line.has_floats(count)) return reinterpret_cast<const float*>(line.start());
  if (line.stride == 0 && line.picked_by == nullptr) {
    const Floats all = repeat(numerics::load_float(line.rows.start, line.rows.dtype, line.offset));
    for (int k = 0; k < count; k += kLanes) store(room + k, all);
  } else {
    load_piece(Rows::of(collected(line, count, buffers.bits), line.rows.dtype), 0, count, room);
  }
  return room;
}

template <class Function>
HWY_INLINE void combine(const float* x, const float* other, int count, float* y,
                        const Function& function) {
  for (int k = 0; k < count; k += kLanes) {
    const Floats values = function(load_floats(x + k), load_floats(other + k));
    store(y + k, keep_nans(values, values));
  }
}

inline void apply(const Map& map, const float* x, const float* other, int count, float* y) {
  if (map.step == Step::kAdd) {
    combine(x, other, count, y, [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); });
  } else if (map.step == Step::kSubtract) {
    combine(x, other, count, y, [](Floats a, Floats b) HWY_ATTR { return hn::Sub(a, b); });
  } else if (map.step == Step::kMultiply) {
    combine(x, other, count, y, [](Floats a, Floats b) HWY_ATTR { return hn::Mul(a, b); });
  } else if (map.step == Step::kDivide) {
    combine(x, other, count, y, [](Floats a, Floats b) HWY_ATTR { return hn::Div(a, b); });
  } else {
    const Floats low = repeat(map.low);
    const Floats high = repeat(map.high);
    combine(x, x, count, y, [&](Floats a, Floats) HWY_ATTR {
      return hn::IfThenElse(hn::Lt(a, low), low, hn::IfThenElse(hn::Gt(a, high), high, a));
    });
  }
}

inline void map_piece(const Map& map, const Line& x, const Line& other, const Line& y, int count,
                      Buffers& buffers) {
  if (map.copies_bits()) return spread(collected(x, count, buffers.bits), count, y);
  const float* values = widened(x, count, buffers, buffers.x);
  if (map.step < Step::kCopy) {
    const float* second =
        map.is_arithmetic() ? widened(other, count, buffers, buffers.other) : nullptr;
    if (y.has_floats(count)) {
      return apply(map, values, second, count, reinterpret_cast<float*>(y.start()));
    }
    apply(map, values, second, count, buffers.x);
    values = buffers.x;
  }
  if (y.is_dense()) return store_piece(values, count, y.rows, y.offset);
  store_piece(values, count, Rows::of(buffers.bits, y.rows.dtype), 0);
  spread(buffers.bits, count, y);
}

// Up to kPiece elements from `at` on.
inline void map_from(const Map& map, const Offsets& at, int count, Buffers& buffers) {
  const Offsets& strides = map.dimensions[0].strides;
  Line x{map.x, at.x, strides.x};
  Line y{map.y, at.y, strides.y};
  if (map.has_ids()) {
    Line& table = map.step == Step::kGather ? x : y;
    const int64_t id = map.id_at(at.other);
    if (strides.other == 0 && id >= 0) {
      table.offset += id * table.rows.stride;
    } else {
      table.picked_by = &map;
      table.id_offset = at.other;
    }
  }
  map_piece(map, x, {map.other, at.other, strides.other}, y, count, buffers);
}

// Elements are counted along the innermost dimension first.
inline void map_elements(const Map& map, int32_t begin, int32_t end) {
  const Dimension& inner = map.dimensions[0];
  int32_t place[kMostRank] = {};
  Offsets at{};
  for (int32_t d = 0, rest = begin; rest > 0; rest /= map.dimensions[d++].size) {
    place[d] = rest % map.dimensions[d].size;
    at.advance(map.dimensions[d].strides, place[d]);
  }
  Buffers buffers;
  for (int32_t left = end - begin; left > 0;) {
    int count = std::min({left, inner.size - place[0], kPiece});
    // A ragged end goes apart, so that what comes before it needs no buffer.
    if (count > 8 * kLanes) count -= count % kLanes;
    map_from(map, at, count, buffers);
    left -= count;
    place[0] += count;
    at.advance(inner.strides, count);
    for (int d = 0; left > 0 && place[d] == map.dimensions[d].size; ++d) {
      at.advance(map.dimensions[d].strides, -place[d]);
      at.advance(map.dimensions[d + 1].strides, 1);
      place[d] = 0;
      ++place[d + 1];
    }
  }
}

}  // namespace isobit::tensor::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
