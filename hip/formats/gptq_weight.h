// A GPTQ or AWQ weight and its plan, as kernels and CPU code see them.
#pragma once

#include <cstdint>

#include "isobit/gptq.h"
#include "numerics/indexing.h"
#include "platform/device.h"

struct isobit_gptq_plan {
  isobit_backend backend;
  int device;
  int64_t rows;
  int64_t groups;
  int64_t group_size;    // 0 unless the groups are sequential.
  const int32_t* g_idx;  // The copy in the caller's buffer. Null if the groups are sequential.
};

namespace isobit::gptq {

using Weight = isobit_gptq_weight;

// The words in a row of qzeros, and in a row of AWQ's qweight.
ISOBIT_HOST_DEVICE int64_t words_across(const Weight& weight) {
  return ceil_div(weight.columns * weight.bits, 32);
}

// What is added to each whole word of qzeros.
ISOBIT_HOST_DEVICE uint32_t zero_word_addend(const Weight& weight) {
  if (weight.format != ISOBIT_GPTQ_V1_GPTQMODEL) return 0;
  return weight.bits == 2 ? 0x55555555 : weight.bits == 4 ? 0x11111111 : 0x01010101;
}

// The nibble of its word that holds an AWQ column: 0, 4, 1, 5, 2, 6, 3, 7.
ISOBIT_HOST_DEVICE constexpr int awq_nibble(int64_t column) {
  return static_cast<int>((column & 1) * 4 + (column & 7) / 2);
}

}  // namespace isobit::gptq
