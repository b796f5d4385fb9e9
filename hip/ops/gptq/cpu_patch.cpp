// Finds each row of a patch in the weight, and gives it to the vector code in whole units.
#include <algorithm>
#include <cstring>

#include "numerics/formats.h"
#include "ops/gptq/cpu.h"

#define ISOBIT_VECTOR_CODE "ops/gptq/cpu_decode.h"
#include "cpu/each_target.h"

namespace isobit::gptq {
namespace {

// The groups of consecutive rows, without a division for each.
class GroupsOfRows {
 public:
  GroupsOfRows(const Weight& weight, int64_t first_row) : weight_(weight), row_(first_row) {}

  // -1 if the row's g_idx names no group.
  int64_t next() {
    if (weight_.g_idx != nullptr) {
      const auto group = load_unaligned<int32_t>(weight_.g_idx, row_++);
      return group >= 0 && group < weight_.groups ? group : -1;
    }
    if (row_ >= group_end_) {
      group_ = row_ / weight_.group_size;
      group_end_ = (group_ + 1) * weight_.group_size;
    }
    ++row_;
    return group_;
  }

 private:
  const Weight& weight_;
  int64_t row_;
  int64_t group_ = 0;
  int64_t group_end_ = 0;
};

// The rows of a weight, from one column on.
class Rows {
 public:
  Rows(const Weight& weight, int64_t column)
      : awq_(weight.format == ISOBIT_GPTQ_AWQ),
        bits_(weight.bits),
        zero_bytes_(words_across(weight) * 4),
        code_bytes_(awq_ ? zero_bytes_ : weight.columns * 4),
        scale_size_(numerics::float_bytes(weight.scale_dtype)),
        scale_bytes_(weight.columns * scale_size_),
        column_(column),
        first_{.codes = static_cast<const char*>(weight.qweight) + code_offset(),
               .zeros = static_cast<const char*>(weight.qzeros) + column * bits_ / 8,
               .word_addend = zero_word_addend(weight),
               .field_addend = weight.format == ISOBIT_GPTQ_V1 ? 1U : 0U,
               .scales = static_cast<const char*>(weight.scales) + column * scale_size_,
               // An AWQ row is one line of the cache in a narrow patch, so look eight rows on.
               .to_next_codes = static_cast<uintptr_t>(code_bytes_ * (awq_ ? 8 : 1))} {}

  [[nodiscard]] Row at(uint64_t index, int64_t group) const {
    Row row = first_;
    row.first_bit = awq_ ? 0 : index * bits_ % 32;
    row.codes += (awq_ ? index : index * bits_ / 32) * code_bytes_;
    row.more_codes = row.codes + (row.first_bit + bits_ > 32 ? code_bytes_ : 0);
    row.zeros += group * zero_bytes_;
    row.scales += group * scale_bytes_;
    return row;
  }

  // Decodes a row's first unit from copies, since the weight may end within it.
  void decode_copy(RowDecoder decode, Row row, char* out) const {
    char copies[4][kUnitColumns * 4] = {};
    const auto copy = [&](const char* from, int64_t left_in_row, char* to) {
      std::memcpy(to, from, std::min(left_in_row, kUnitColumns * 4));
      return to;
    };
    row.codes = copy(row.codes, code_bytes_ - code_offset(), copies[0]);
    row.more_codes = copy(row.more_codes, code_bytes_ - code_offset(), copies[1]);
    row.zeros = copy(row.zeros, zero_bytes_ - column_ * bits_ / 8, copies[2]);
    row.scales = copy(row.scales, scale_bytes_ - column_ * scale_size_, copies[3]);
    decode(row, 1, out);
  }

 private:
  [[nodiscard]] int64_t code_offset() const { return awq_ ? column_ / 2 : column_ * 4; }

  bool awq_;
  int64_t bits_;
  int64_t zero_bytes_;  // Like the other counts of bytes, of a whole row.
  int64_t code_bytes_;
  int64_t scale_size_;
  int64_t scale_bytes_;
  int64_t column_;
  Row first_;
};

RowDecoder decoder_of(const Weight& weight, isobit_dtype dtype) {
  RowDecoder decoder = nullptr;
  numerics::with_float_format(weight.scale_dtype, [&]<class Scale>(Scale) {
    numerics::with_float_format(dtype, [&]<class Out>(Out) {
      decoder = ISOBIT_FOR_CPU_TARGET(row_decoder<Scale, Out>)(weight);
    });
  });
  return decoder;
}

void fill_with_nans(isobit_dtype dtype, void* out, int64_t count) {
  numerics::with_float_format(dtype, [&]<class Out>(Out) {
    for (int64_t j = 0; j < count; ++j) store_unaligned(out, j, Out::kNaN);
  });
}

// The patch's columns [begin, end), which are whole units or else part of one.
void decode_columns(const Weight& weight, const Patch& patch, int64_t begin, int64_t end) {
  const RowDecoder decode = decoder_of(weight, patch.dtype);
  const int64_t size = numerics::float_bytes(patch.dtype);
  const int64_t units = (end - begin) / kUnitColumns;
  const Rows rows(weight, begin & -kUnitColumns);
  GroupsOfRows groups(weight, patch.first_row);
  for (int64_t i = 0; i < patch.row_count; ++i) {
    char* const line = patch.out + i * patch.row_bytes;
    char* const out = line + (begin - patch.first_column) * size;
    const int64_t group = groups.next();
    if (group < 0) {
      fill_with_nans(patch.dtype, out, end - begin);
    } else if (units > 0) {
      Row row = rows.at(patch.first_row + i, group);
      row.to_next_out = patch.soon + i * patch.soon_row_bytes - reinterpret_cast<uintptr_t>(line);
      decode(row, units, out);
    } else {
      char unit[kUnitColumns * 4];
      rows.decode_copy(decode, rows.at(patch.first_row + i, group), unit);
      std::memcpy(out, unit + begin % kUnitColumns * size, (end - begin) * size);
    }
  }
}

}  // namespace

void decode_patch(const Weight& weight, const Patch& patch) {
  const int64_t end = patch.first_column + patch.column_count;
  const int64_t head = std::min(end, ceil_div(patch.first_column, kUnitColumns) * kUnitColumns);
  const int64_t borders[] = {patch.first_column, head, std::max(head, end & -kUnitColumns), end};
  for (int k = 0; k < 3; ++k) {
    if (borders[k] < borders[k + 1]) decode_columns(weight, patch, borders[k], borders[k + 1]);
  }
}

}  // namespace isobit::gptq
