// The decoder for any processor and any patch.
#include "numerics/formats.h"
#include "ops/gptq/cpu.h"

namespace isobit::gptq {
namespace {

// Reads a row of fields that run across N: zero points, or AWQ's codes.
struct FieldsAcross {
  const Weight& weight;
  const void* words;
  int64_t first_word;
  uint32_t word_addend = 0;
  uint32_t field_addend = 0;

  [[nodiscard]] int at(int64_t column) const {
    const int64_t position =
        weight.format == ISOBIT_GPTQ_AWQ ? (column & ~int64_t{7}) + awq_nibble(column) : column;
    const int64_t first_bit = position * weight.bits;
    const uint64_t pair = word(first_bit + weight.bits - 1) << 32 | word(first_bit);
    return static_cast<int>(((pair >> (first_bit & 31)) + field_addend) & ((1 << weight.bits) - 1));
  }

  [[nodiscard]] uint64_t word(int64_t bit) const {
    return load_unaligned<uint32_t>(words, first_word + (bit >> 5)) + word_addend;
  }
};

template <class Scale, class Out>
void decode_row(const Weight& weight, const Patch& patch, int64_t row, int64_t group, char* out) {
  if (group < 0) return fill_with_nans<Out>(out, patch.column_count);
  const FieldsAcross zeros{weight, weight.qzeros, group * words_across(weight),
                           zero_word_addend(weight), weight.format == ISOBIT_GPTQ_V1 ? 1U : 0U};
  const FieldsAcross awq_codes{weight, weight.qweight, row * words_across(weight)};
  const int64_t first_bit = row * weight.bits;
  const int64_t low_words = first_bit / 32 * weight.columns;
  const int64_t high_words = (first_bit + weight.bits - 1) / 32 * weight.columns;
  const auto code = [&](int64_t n) {
    if (weight.format == ISOBIT_GPTQ_AWQ) return awq_codes.at(n);
    const uint64_t pair = uint64_t{load_unaligned<uint32_t>(weight.qweight, high_words + n)} << 32 |
                          load_unaligned<uint32_t>(weight.qweight, low_words + n);
    return static_cast<int>(pair >> (first_bit % 32) & ((1 << weight.bits) - 1));
  };
  for (int64_t j = 0; j < patch.column_count; ++j) {
    const int64_t n = patch.first_column + j;
    const float scale = Scale::widen(
        load_unaligned<typename Scale::Bits>(weight.scales, group * weight.columns + n));
    store_unaligned(out, j, Out::round(scale * static_cast<float>(code(n) - zeros.at(n))));
  }
}

}  // namespace

void decode_portably(const Weight& weight, const Patch& patch) {
  numerics::with_float_format(weight.scale_dtype, [&]<class Scale>(Scale) {
    numerics::with_float_format(patch.dtype, [&]<class Out>(Out) {
      // Copies, which the compiler can see that no store changes.
      const Weight own_weight = weight;
      const Patch own_patch = patch;
      GroupsOfRows groups(own_weight, patch.first_row);
      for (int64_t i = 0; i < patch.row_count; ++i) {
        decode_row<Scale, Out>(own_weight, own_patch, patch.first_row + i, groups.next(),
                               patch.out + i * patch.row_bytes);
      }
    });
  });
}

}  // namespace isobit::gptq
