#include "interpreter/operation.h"

#include <cstring>

#include "interpreter/arithmetic.h"

namespace isobit::interpreter {
namespace {

// For the loops over the 32 lanes that one word of a mask covers.
constexpr int kHalf = 32;

void broadcast(u32* row, u32 value, int lanes) {
  for (int lane = 0; lane < whole_lanes(lanes); ++lane) row[lane] = value;
}

// Where a source's values are before its modifiers apply: in the registers, or else in `spare`.
const u32* locate(const Source& source, Wave& wave, u32* spare) {
  if (source.operand.file == Operand::File::kVector) return wave.row(source.operand.index);
  const u64 value = source.operand.read(wave);
  if (source.type == Type::kBit) {
    for (int first = 0; first < wave.lanes; first += kHalf) {
      const u32 word = value >> first;
      for (int lane = 0; lane < kHalf; ++lane) spare[first + lane] = word >> lane & 1;
    }
  } else if (source.type == Type::kLane) {
    for (int lane = 0; lane < kRow; ++lane) spare[lane] = lane;
  } else {
    broadcast(spare, value, wave.lanes);
    if (is_wide(source.type)) broadcast(spare + kRow, value >> 32, wave.lanes);
  }
  return spare;
}

const u32* modify(const Source& source, const u32* row, u32* spare, int lanes) {
  const Operand& operand = source.operand;
  if (source.field.bits == 32 && !operand.negated && !operand.absolute) return row;
  const u32 mask = low_bits<u32>(source.field.bits);
  const u32 extended = operand.sign_extended ? mask ^ mask >> 1 : 0;
  const u32 sign = is_narrow(source.type) ? 0x8000 : 0x80000000;
  const u32 kept = operand.absolute ? ~sign : ~0U;
  const u32 flipped = operand.negated ? sign : 0;
  const int first = source.field.first;
  const int top = is_wide(source.type) ? kRow : 0;
  if (top != 0) std::memmove(spare, row, sizeof(u32) * kRow);
#pragma omp simd
  for (int lane = 0; lane < whole_lanes(lanes); ++lane) {
    const u32 field = ((row[top + lane] >> first & mask) ^ extended) - extended;
    spare[top + lane] = (field & kept) ^ flipped;
  }
  return spare;
}

void merge(u32* __restrict row, const u32* __restrict values, const Destination& to, u64 lanes) {
  const int shift = to.field.first;
  const u32 field = low_bits<u32>(to.field.bits) << shift;
  const u32 changed = to.keeps_rest ? field : ~0U;
  for (; lanes != 0; lanes >>= kHalf, row += kHalf, values += kHalf) {
    const u32 active = lanes;
    if ((active & field) == ~0U) {
      std::memcpy(row, values, sizeof(u32) * kHalf);
      continue;
    }
    for (int lane = 0; lane < kHalf; ++lane) {
      const u32 written = changed & -(active >> lane & 1);
      row[lane] = (row[lane] & ~written) | (values[lane] << shift & field & written);
    }
  }
}

u64 gather_flags(const u32* flags, int lanes) {
  u64 mask = 0;
  for (int first = 0; first < lanes; first += kHalf) {
    u32 word = 0;
    for (int lane = 0; lane < kHalf; ++lane) word |= flags[first + lane] << lane;
    mask |= u64{word} << first;
  }
  return mask;
}

}  // namespace

u64 Operation::compute(Wave& wave, Results& results) const {
  alignas(64) u32 spare[kMaxSources][2 * kRow];
  const u32* rows[kMaxSources];
  u64 written = wave.exec();
  for (int i = 0; i < meaning->signature.count; ++i) {
    const u32* row = locate(sources[i], wave, spare[i]);
    if (i == 0 && pattern) {
      written = pattern->gather(spare[0], row, written);
      row = spare[0];
    }
    rows[i] = modify(sources[i], row, spare[i], wave.lanes);
  }
  meaning->compute(results, rows, wave.lanes);
  for (int lane = 0; clamps && lane < wave.lanes; ++lane) {
    const auto value = from_bits<float>(results.values[lane]);
    results.values[lane] = bits_of(value > 0 ? std::min(value, 1.0F) : 0.0F);
  }
  return written;
}

void Operation::commit(Wave& wave, const Results& results, u64 lanes) const {
  const Type type = meaning->signature.result;
  if (type != Type::kNone) merge(wave.row(destination.index), results.values, destination, lanes);
  if (is_wide(type)) {
    merge(wave.row(destination.index + 1), results.values + kRow, destination, lanes);
  }
  if (flags_to != kNull) wave.set_mask(flags_to, gather_flags(results.flags, wave.lanes) & lanes);
}

}  // namespace isobit::interpreter
