// The parts of gptq_dequantize on the CPU. They share the rounding with the kernels, nothing else.
#pragma once

#include <cstdint>

#include "formats/gptq_weight.h"

namespace isobit::gptq {

// Part of a weight, and where it goes in the [K, N] layout.
struct Patch {
  int64_t first_row;
  int64_t row_count;
  int64_t first_column;
  int64_t column_count;
  isobit_dtype dtype;
  char* out;
  int64_t row_bytes;  // From one row of `out` to the next.
  // While row i is decoded, as many bytes at soon + i * soon_row_bytes may be prefetched. It is an
  // integer because it can pass the end of the output.
  uintptr_t soon;
  int64_t soon_row_bytes;
};

void decode_patch(const Weight& weight, const Patch& patch);

// The columns that are decoded together. Their fields fill whole bytes at every width.
inline constexpr int64_t kUnitColumns = 16;

// One row of a weight, from a multiple of kUnitColumns on.
struct Row {
  const char* codes;
  const char* more_codes;  // The words in which 3-bit codes end.
  uint32_t first_bit;      // Of each code in its word. AWQ has none.
  const char* zeros;
  uint32_t word_addend;   // For each whole word of `zeros`,
  uint32_t field_addend;  // and for each field.
  const char* scales;
  // From the codes and from the output to what is worth prefetching, in bytes. It need not exist.
  uintptr_t to_next_codes;
  uintptr_t to_next_out;
};

using RowDecoder = void (*)(const Row& row, int64_t units, char* out);

}  // namespace isobit::gptq
