// Single floats, of a dtype that is known only at run time. As in device/runs.h, fetching is apart
// from widening, so that all of a thread's loads are on their way before it needs one.
#pragma once

#include <cstdint>

#include "device/convert.h"
#include "numerics/rows.h"

namespace isobit::tensor {
inline namespace ISOBIT_TARGET {

ISOBIT_DEVICE uint32_t fetch_element(const numerics::Rows& rows, int64_t index) {
  if (rows.dtype == ISOBIT_F32) return static_cast<const uint32_t*>(rows.start)[index];
  return static_cast<const uint16_t*>(rows.start)[index];
}

ISOBIT_DEVICE void store_element(const numerics::Rows& rows, int64_t index, uint32_t bits) {
  if (rows.dtype == ISOBIT_F32) {
    static_cast<uint32_t*>(rows.start)[index] = bits;
  } else {
    static_cast<uint16_t*>(rows.start)[index] = static_cast<uint16_t>(bits);
  }
}

ISOBIT_DEVICE float widen_element(uint32_t bits, isobit_dtype dtype) {
  return dtype == ISOBIT_F32 ? numerics::float_of(bits)
                             : device::widen_half(static_cast<uint16_t>(bits), dtype);
}

ISOBIT_DEVICE uint32_t round_element(float value, isobit_dtype dtype) {
  if (dtype == ISOBIT_F32) return device::round_to<numerics::F32>(value);
  return dtype == ISOBIT_F16 ? device::round_to<numerics::F16>(value)
                             : device::round_to<numerics::BF16>(value);
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::tensor
