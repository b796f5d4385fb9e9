// The last steps of a product on the GPU: the top of the tree, the bias and the rounding.
#pragma once

#include <cstdint>

#include "device/arrays.h"
#include "device/convert.h"
#include "ops/matmul/operators.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

// Adds 1, 2, 4 or 8 terms as a balanced tree of neighbours.
template <class Term>
ISOBIT_DEVICE float add_pairwise(int count, const Term& term) {
  if (count == 1) return term(0);
  const float pair = term(0) + term(1);
  if (count == 2) return pair;
  const float four = pair + (term(2) + term(3));
  return count == 4 ? four : four + ((term(4) + term(5)) + (term(6) + term(7)));
}

template <class T>
ISOBIT_DEVICE T read_element(const void* array, int64_t index, bool aligned) {
  return aligned ? device::read_array<T, true>(array, index)
                 : device::read_array<T, false>(array, index);
}

ISOBIT_DEVICE float widen_half(uint16_t bits, isobit_dtype dtype) {
  return dtype == ISOBIT_F16 ? device::widen<numerics::F16>(bits) : numerics::BF16::widen(bits);
}

ISOBIT_DEVICE float read_float(const void* array, isobit_dtype dtype, int64_t index, bool aligned) {
  return dtype == ISOBIT_F32 ? read_element<float>(array, index, aligned)
                             : widen_half(read_element<uint16_t>(array, index, aligned), dtype);
}

ISOBIT_DEVICE void store_rounded(const Output& output, int64_t row, int64_t n, float value) {
  const auto store = [&](auto bits) {
    if (output.aligned) {
      device::write_array<decltype(bits), true>(output.y, row * output.stride + n, bits);
    } else {
      store_unaligned(output.y, row * output.stride + n, bits);
    }
  };
  if (output.dtype == ISOBIT_F32) return store(device::round_to<numerics::F32>(value));
  store(output.dtype == ISOBIT_F16 ? device::round_to<numerics::F16>(value)
                                   : device::round_to<numerics::BF16>(value));
}

// Adding -0 changes no sum.
ISOBIT_DEVICE float bias_of(const Output& output, int32_t expert, int64_t n) {
  if (output.bias == nullptr) return -0.0F;
  return read_float(output.bias, output.bias_dtype, expert * output.outputs + n, output.aligned);
}

ISOBIT_DEVICE void finish(const Output& output, int32_t expert, int64_t row, int64_t n, float sum) {
  store_rounded(output, row, n, sum + bias_of(output, expert, n));
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
