#include "checkpoint/layers/host_decode.h"

#include <algorithm>

#include "base/float_mode.h"

#define ISOBIT_VECTOR_CODE "checkpoint/layers/host_vectors.h"
#include "cpu/each_target.h"

namespace isobit::tools {
namespace {

using Code = ScaledLayer::Code;

// A row is unpacked onto the stack in runs of so many columns.
constexpr int64_t kRunColumns = 2048;
// One thread takes about so many elements at a time.
constexpr int64_t kShareElements = 1 << 16;

// With one thread, a piece that stays in the cache until it is written is quicker. More threads
// need more work to repay waking them.
int64_t piece_elements(Stage& stage) {
  return std::min(Stage::kPieceElements, (int64_t{1} << 18) * stage.threads().size());
}

template <class T>
T* host_array(Stage& stage, const std::string& slot, int64_t count) {
  return reinterpret_cast<T*>(stage.host_buffer(slot, count * int64_t{sizeof(T)}));
}

float widen_e8m0(uint8_t byte) {
  if (byte == 255) return numerics::float_of(numerics::F32::kNaN);
  return numerics::float_of(byte == 0 ? 0x00400000U : uint32_t{byte} << 23);
}

// Each row of words holds fields of several rows of the weight.
void unpack_zeros(Stage& stage, const ScaledLayer& layer, int64_t first, int64_t rows, float* to) {
  const int64_t groups = layer.groups();
  const int64_t top = layer.first_bit(first) / 32;
  const uint8_t* words = stage.read("stored", *layer.zeros, 4 * top * groups,
                                    4 * (layer.words_for(first + rows) - top) * groups);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t bit = layer.first_bit(first + row) - 32 * top;
    const bool straddles = bit % 32 + layer.bits > 32;
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t word = bit / 32 * groups + group;
      uint64_t both = load_unaligned<uint32_t>(words, word);
      if (straddles) both |= uint64_t{load_unaligned<uint32_t>(words, word + groups)} << 32;
      to[row * groups + group] =
          static_cast<float>(static_cast<int>(both >> bit % 32) & ((1 << layer.bits) - 1));
    }
  }
}

// Rows [first, first + rows) of the zero points, with the codes' offset.
const float* read_zeros(Stage& stage, const ScaledLayer& layer, int64_t first, int64_t rows) {
  if (layer.zeros == nullptr) return nullptr;
  const int64_t count = rows * layer.groups();
  auto* zeros = host_array<float>(stage, "zeros", count);
  if (layer.zeros->type == "I32") {
    unpack_zeros(stage, layer, first, rows, zeros);
    return zeros;
  }
  const uint8_t* stored = stage.read("stored", *layer.zeros, first * layer.groups(), count);
  for (int64_t i = 0; i < count; ++i) {
    zeros[i] = static_cast<float>(static_cast<int8_t>(stored[i]) + (1 << (layer.bits - 1)));
  }
  return zeros;
}

const int32_t* groups_of_columns(Stage& stage, const ScaledLayer& layer) {
  if (layer.g_idx == nullptr && (layer.groups() == 1 || layer.block_columns % kMostLanes == 0)) {
    return nullptr;
  }
  auto* groups = host_array<int32_t>(stage, "g_idx", layer.columns + kMostLanes);
  if (layer.g_idx != nullptr) stage.read("g_idx", *layer.g_idx, 0, layer.g_idx->bytes);
  const int64_t count = layer.groups();
  for (int64_t k = 0; k < layer.columns; ++k) {
    if (layer.g_idx == nullptr) groups[k] = static_cast<int32_t>(k / layer.block_columns);
    // It was checked, but the file may have changed since.
    require(groups[k] >= 0 && groups[k] < count, "its weight_g_idx is out of range");
  }
  std::fill_n(groups + layer.columns, kMostLanes, 0);
  return groups;
}

// One byte for each of a row's fields [first, first + count).
const uint8_t* unpack(const ScaledLayer& layer, const uint8_t* row, int64_t first, int64_t count,
                      uint8_t* room) {
  const int bits = layer.bits;
  if (bits == 8) return row + first;
  if (bits == 4) {
    ISOBIT_FOR_CPU_TARGET(spread_nibbles)(row + first / 2, count, room);
    return room;
  }
  const int spare = layer.pads_words ? 32 % bits : 0;
  for (int64_t k = 0, bit = layer.first_bit(first); k < count; ++k) {
    room[k] = load_unaligned<uint16_t>(row + (bit >> 3), 0) >> (bit & 7) & ((1 << bits) - 1);
    bit += bits;
    if (((bit + spare) & 31) == 0) bit += spare;
  }
  return room;
}

// Act-order gives each column its own group, and gathering a scale and a zero point for each is
// slow. Codes of four bits have few results, so a row's are worked out once, and looked up.
constexpr int64_t kTableCodes = 16;
static_assert(kTableCodes % kMostLanes == 0);

// Codes 0 to 15 for each group. Null if tables would not pay.
const uint8_t* every_code(Stage& stage, const ScaledLayer& layer) {
  const int64_t count = kTableCodes * layer.groups();
  if (layer.g_idx == nullptr || layer.bits > 4 || count > layer.columns) return nullptr;
  uint8_t* codes = stage.host_buffer("every_code", count);
  for (int64_t i = 0; i < count; ++i) codes[i] = i % kTableCodes;
  return codes;
}

template <class Bits>
void look_up_run(const uint8_t* table, const ScaledRun& run) {
  alignas(64) int32_t places[kRunColumns];
  ISOBIT_FOR_CPU_TARGET(table_places<kTableCodes>)(run, places);
  uint8_t* out = run.out;
  const int64_t count = run.count;
#pragma GCC unroll 8
  for (int64_t k = 0; k < count; ++k)
    store_unaligned(out, k, load_unaligned<Bits>(table, places[k]));
}

auto run_decoder(Code code, isobit_dtype dtype) {
  void (*decoder)(const ScaledRun&) = nullptr;
  numerics::with_float_format(dtype, [&]<class Out>(Out) {
    decoder = code == Code::kE4m3   ? ISOBIT_FOR_CPU_TARGET(scale_run<Out, 3>)
              : code == Code::kE5m2 ? ISOBIT_FOR_CPU_TARGET(scale_run<Out, 2>)
                                    : ISOBIT_FOR_CPU_TARGET(scale_run<Out, 0>);
  });
  return decoder;
}

auto rounder(isobit_dtype dtype) {
  void (*round)(const float*, int64_t, void*) = nullptr;
  numerics::with_float_format(
      dtype, [&]<class Out>(Out) { round = ISOBIT_FOR_CPU_TARGET(round_values<Out>); });
  return round;
}

// Calls body(row, first, count) for each run of each row. One thread takes a row's runs in order.
template <class Body>
void for_each_run(Stage& stage, int64_t rows, int64_t columns, const Body& body) {
  stage.threads().for_each_range(
      rows, ceil_div(kShareElements, columns), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          for (int64_t first = 0; first < columns; first += kRunColumns) {
            body(row, first, std::min(kRunColumns, columns - first));
          }
        }
      });
}

}  // namespace

const float* read_floats(Stage& stage, const std::string& slot, const SourceTensor& tensor,
                         int64_t first, int64_t count) {
  const int64_t width = type_bits(tensor.type) / 8;
  if (width == 4) return reinterpret_cast<float*>(stage.read(slot, tensor, 4 * first, 4 * count));
  const uint8_t* stored = stage.read("stored", tensor, width * first, width * count);
  auto* wide = host_array<float>(stage, slot, count);
  if (width == 1) {
    std::transform(stored, stored + count, wide, widen_e8m0);
  } else {
    const DefaultFloatMode mode;
    numerics::with_float_format(dtype_of(tensor.type), [&]<class Format>(Format) {
      ISOBIT_FOR_CPU_TARGET(widen_values<Format>)(stored, count, wide);
    });
  }
  return wide;
}

void emit_scaled(Stage& stage, const ScaledLayer& layer, isobit_dtype dtype) {
  const auto decode = run_decoder(layer.code, dtype);
  const int64_t size = numerics::float_bytes(dtype);
  const int64_t row_bytes = layer.codes->bytes / layer.rows;
  const int64_t groups = layer.groups();
  const int32_t* group_of_column = groups_of_columns(stage, layer);
  const uint8_t* table_codes = every_code(stage, layer);
  const int64_t step = ceil_div(piece_elements(stage), layer.columns);
  for (int64_t top = 0; top < layer.rows; top += step) {
    const int64_t rows = std::min(step, layer.rows - top);
    const int64_t first_block = top / layer.block_rows;
    const int64_t blocks = (top + rows - 1) / layer.block_rows + 1 - first_block;
    const uint8_t* codes = stage.read("codes", *layer.codes, top * row_bytes, rows * row_bytes);
    const float* scales =
        read_floats(stage, "scales", *layer.scales, first_block * groups, blocks * groups);
    const float* zeros = read_zeros(stage, layer, first_block, blocks);
    const int64_t bytes = rows * layer.columns * size;
    uint8_t* out = stage.host_buffer("out", bytes);
    uint8_t* tables = table_codes == nullptr
                          ? nullptr
                          : stage.host_buffer("tables", rows * groups * kTableCodes * size);
    for_each_run(stage, rows, layer.columns, [&](int64_t row, int64_t first, int64_t count) {
      uint8_t room[kRunColumns];
      const int64_t at = ((top + row) / layer.block_rows - first_block) * groups;
      const ScaledRun run{.first = first,
                          .count = count,
                          .codes = unpack(layer, codes + row * row_bytes, first, count, room),
                          .out = out + (row * layer.columns + first) * size,
                          .flip = layer.code == Code::kInt8 ? 0x80 : 0,
                          .scales = scales + at,
                          .zeros = zeros == nullptr ? nullptr : zeros + at,
                          .zero = static_cast<float>(1 << (layer.bits - 1)),
                          .group_of_column = group_of_column,
                          .group_size = layer.block_columns};
      if (table_codes == nullptr) return decode(run);
      uint8_t* table = tables + at * kTableCodes * size;
      if (first == 0) {
        decode({0, kTableCodes * groups, table_codes, table, 0, run.scales, run.zeros, run.zero,
                nullptr, kTableCodes});
      }
      (size == 2 ? look_up_run<uint16_t> : look_up_run<uint32_t>)(table, run);
    });
    stage.emit({out, static_cast<size_t>(bytes)});
  }
}

void emit_converted(Stage& stage, const SourceTensor& tensor, isobit_dtype dtype) {
  const int64_t size = numerics::float_bytes(dtype);
  const int64_t total = element_count(tensor.shape);
  for (int64_t done = 0; done < total; done += Stage::kPieceElements) {
    const int64_t count = std::min(Stage::kPieceElements, total - done);
    uint8_t* out = stage.host_buffer("out", count * size);
    if (dtype == dtype_of(tensor.type)) {
      stage.read("out", tensor, done * size, count * size);
    } else {
      const DefaultFloatMode mode;
      rounder(dtype)(read_floats(stage, "codes", tensor, done, count), count, out);
    }
    stage.emit({out, static_cast<size_t>(count * size)});
  }
}

void emit_quotients(Stage& stage, Stage::Bytes rows, const float* divisors, int64_t columns,
                    isobit_dtype dtype) {
  const auto round = rounder(dtype);
  const int64_t size = numerics::float_bytes(dtype);
  const int64_t total = std::ssize(rows) / 4;
  uint8_t* out = stage.host_buffer("out", total * size);
  for_each_run(stage, total / columns, columns, [&](int64_t row, int64_t first, int64_t count) {
    float quotients[kRunColumns];
    const int64_t at = row * columns + first;
    ISOBIT_FOR_CPU_TARGET(divide_values)(rows.data() + 4 * at, divisors + first, count, quotients);
    round(quotients, count, out + at * size);
  });
  stage.emit({out, static_cast<size_t>(total * size)});
}

}  // namespace isobit::tools
