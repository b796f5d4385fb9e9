// Decoding that no operator does. It runs on the host's threads whatever the back end.
#pragma once

#include <cstdint>
#include <string>

#include "checkpoint/stage.h"
#include "numerics/indexing.h"

namespace isobit::tools {

// w[n, k] = (code[n, k] − zero[n / block_rows, g]) × scale[n / block_rows, g], one f32 product,
// where g is g_idx[k] or else k / block_columns. Its shapes have been checked.
struct ScaledLayer {
  // Packed fields, those of packed zero points too, are unsigned and carry an offset of 2^(bits −
  // 1).
  enum class Code { kE4m3, kE5m2, kInt8, kPacked };

  const SourceTensor* codes;
  const SourceTensor* scales;
  const SourceTensor* zeros;  // Null, I8 like the scales, or I32 packed down each column.
  const SourceTensor* g_idx;  // Null if there is none.
  Code code;
  int bits = 8;
  bool pads_words = false;  // No field straddles two words.
  int64_t rows;
  int64_t columns;
  int64_t block_rows = 0;
  int64_t block_columns = 0;

  [[nodiscard]] int64_t scale_rows() const { return ceil_div(rows, block_rows); }
  [[nodiscard]] int64_t groups() const { return ceil_div(columns, block_columns); }

  // Where a packed field starts, and how many words hold that many.
  [[nodiscard]] int64_t first_bit(int64_t field) const {
    const int per_word = 32 / bits;
    return pads_words ? field / per_word * 32 + field % per_word * bits : field * bits;
  }
  [[nodiscard]] int64_t words_for(int64_t fields) const { return ceil_div(first_bit(fields), 32); }

  bool operator==(const ScaledLayer&) const = default;
};

void emit_scaled(Stage& stage, const ScaledLayer& layer, isobit_dtype dtype);

// Elements of an F32, F16, BF16 or E8M0 tensor, in a host buffer of the stage.
const float* read_floats(Stage& stage, const std::string& slot, const SourceTensor& tensor,
                         int64_t first, int64_t count);

// An F32, F16 or BF16 tensor: its own bytes if it has that type, and otherwise rounded.
void emit_converted(Stage& stage, const SourceTensor& tensor, isobit_dtype dtype);

// Whole rows of f32 values, each divided by its column's divisor and then rounded.
void emit_quotients(Stage& stage, Stage::Bytes rows, const float* divisors, int64_t columns,
                    isobit_dtype dtype);

}  // namespace isobit::tools
