// Loads and stores.
#include <cstring>

#include "interpreter/address.h"
#include "interpreter/arithmetic.h"
#include "interpreter/decode.h"

namespace isobit::interpreter {
namespace {

struct Format {
  std::string_view names;
  int bytes;
  bool is_signed = false;
};

constexpr Format kFormats[] = {
    {"b8 u8 byte ubyte", 1}, {"i8 sbyte", 1, true}, {"b16 u16 short ushort", 2},
    {"i16 sshort", 2, true}, {"b32 dword", 4},      {"b64 dwordx2", 8},
    {"b96 dwordx3", 12},     {"b128 dwordx4", 16},  {"b256 dwordx8", 32},
    {"b512 dwordx16", 64}};

const Format* find_format(std::string_view name) {
  for (const Format& format : kFormats) {
    if (is_one_of(name, format.names)) return &format;
  }
  return nullptr;
}

// Of a format narrower than a word.
u32 read_extended(const uint8_t* from, const Format& format) {
  const u32 bits = format.bytes == 1 ? from[0] : from[0] | from[1] << 8;
  return format.is_signed ? bit_field<i32>(static_cast<i32>(bits), 0, 8 * format.bytes) : bits;
}

// One lane's bytes, and where they are in its registers.
struct Transfer {
  Format format;
  int data;
  bool is_half = false;  // A load then keeps the other half.
  int shift = 0;

  void load(Wave& wave, uint8_t* const* pointers) const {
    u32* row = wave.row(data);
    if (format.bytes < 4) {
      const u32 field = is_half ? 0xffffU << shift : ~0U;
      return for_each_lane(wave.exec(), [&](int lane) {
        row[lane] = (row[lane] & ~field) | (read_extended(pointers[lane], format) << shift & field);
      });
    }
    for (int at = 0; at < format.bytes; at += 4, row += kRow) {
      for_each_lane(wave.exec(),
                    [&](int lane) { std::memcpy(row + lane, pointers[lane] + at, 4); });
    }
  }

  void store(Wave& wave, uint8_t* const* pointers) const {
    const u32* row = wave.row(data);
    if (format.bytes < 4) {
      return for_each_lane(wave.exec(), [&](int lane) {
        pointers[lane][0] = row[lane] >> shift;
        if (format.bytes == 2) pointers[lane][1] = row[lane] >> shift >> 8;
      });
    }
    for (int at = 0; at < format.bytes; at += 4, row += kRow) {
      for_each_lane(wave.exec(),
                    [&](int lane) { std::memcpy(pointers[lane] + at, row + lane, 4); });
    }
  }
};

Step decode_scalar_load(Statement& statement, const Format& format) {
  take_cache_policy(statement);
  return [=, to = statement.scalar(0), base = statement.scalar(1), offset = statement.uniform(2),
          more = statement.take_integer("offset")](Wave& wave) {
    // The hardware ignores an address's low bits.
    const u64 address =
        (wave.scalar(base, true) + offset.read(wave) + more) & -u64(std::min(format.bytes, 4));
    if (format.bytes < 4) {
      wave.scalars[to] = read_extended(at_address(address), format);
    } else {
      std::memcpy(wave.scalars + to, at_address(address), format.bytes);
    }
  };
}

Step decode_single(Statement& statement, Space space, bool loads, std::string_view rest) {
  const bool high = take_prefix(rest, "d16_hi_") || take_suffix(rest, "_d16_hi");
  const bool is_half = high || take_prefix(rest, "d16_") || take_suffix(rest, "_d16");
  const Format* format = find_format(rest);
  // On CDNA, what such a load does to the other half depends on whether ECC is on.
  if (format == nullptr || (is_half && loads && is_cdna(statement.generation))) return {};
  statement.expect_operands(has_base_operand(space) ? 3 : 2);
  const Address address = Address::take_from(statement, space, loads ? 1 : 0);
  const Transfer transfer{*format, statement.vector(loads ? 0 : 1), is_half, high ? 16 : 0};
  return [=](Wave& wave) {
    uint8_t* pointers[kRow];
    address.resolve(wave, transfer.format.bytes, pointers);
    loads ? transfer.load(wave, pointers) : transfer.store(wave, pointers);
  };
}

// Two elements of shared memory, whose offsets count in elements or in runs of 64.
Step decode_double(Statement& statement, bool loads, std::string_view rest) {
  const int stride = take_prefix(rest, "st64") || take_prefix(rest, "_stride64") ? 64 : 1;
  const Format* format = take_prefix(rest, "_") ? find_format(rest) : nullptr;
  if (format == nullptr) return {};
  Address addresses[2];
  Transfer transfers[2];
  for (int i = 0; i < 2; ++i) {
    addresses[i] = Address::take_from(statement, Space::kShared, loads ? 1 : 0);
    addresses[i].offset =
        statement.take_integer(i == 0 ? "offset0" : "offset1") * stride * format->bytes;
    transfers[i] = {*format,
                    loads ? statement.vector(0) + i * format->bytes / 4 : statement.vector(1 + i)};
  }
  return [=](Wave& wave) {
    uint8_t* pointers[2][kRow];
    for (int i = 0; i < 2; ++i) addresses[i].resolve(wave, format->bytes, pointers[i]);
    for (int i = 0; i < 2; ++i) {
      loads ? transfers[i].load(wave, pointers[i]) : transfers[i].store(wave, pointers[i]);
    }
  };
}

}  // namespace

Step decode_memory(Statement& statement) {
  std::string_view rest = statement.name;
  if (take_prefix(rest, "s_load_")) {
    const Format* format = find_format(rest);
    return format == nullptr ? Step() : decode_scalar_load(statement, *format);
  }
  Space space = Space::kShared;
  if (take_prefix(rest, "global_")) {
    space = Space::kGlobal;
  } else if (take_prefix(rest, "flat_")) {
    space = Space::kFlat;
  } else if (take_prefix(rest, "scratch_")) {
    space = Space::kScratch;
  } else if (!take_prefix(rest, "ds_")) {
    return {};
  }
  const bool loads = take_prefix(rest, "load") || take_prefix(rest, "read");
  if (!loads && !take_prefix(rest, "store") && !take_prefix(rest, "write")) {
    return decode_atomic(statement, space, rest);
  }
  if (take_prefix(rest, "2") || take_prefix(rest, "_2addr")) {
    return decode_double(statement, loads, rest);
  }
  return take_prefix(rest, "_") ? decode_single(statement, space, loads, rest) : Step();
}

}  // namespace isobit::interpreter
