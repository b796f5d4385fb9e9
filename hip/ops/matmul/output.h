// The last steps of a product on the GPU: the bias and the rounding.
#pragma once

#include <cstdint>

#include "device/arrays.h"
#include "device/convert.h"
#include "ops/matmul/operators.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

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
  return device::read_float(output.bias, output.bias_dtype, expert * output.outputs + n,
                            output.aligned);
}

ISOBIT_DEVICE void finish(const Output& output, int32_t expert, int64_t row, int64_t n, float sum) {
  store_rounded(output, row, n, sum + bias_of(output, expert, n));
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
