// A product's last step for one result, which the CPU and every kernel share.
#pragma once

#include <cstdint>

#include "isobit/core.h"
#include "numerics/grid.h"

namespace isobit::linear {

// What the last step needs of one of the weight's outputs.
struct Column {
  float step;
  float bias;
};

// `total` is a whole number, or a wide total that has been narrowed.
ISOBIT_HOST_DEVICE float finished(float total, float unit, const Column& column) {
  return __builtin_fmaf(total, unit * column.step, column.bias);
}

// Where totals go: through the last step to floats, or as they are to integers.
struct Output {
  void* y;
  const void* bias;
  int64_t stride;
  isobit_dtype dtype;
  isobit_dtype bias_dtype;
  bool paired;  // Whether y has 16 bits, even outputs start words, and the stride fits an i32.

  [[nodiscard]] ISOBIT_HOST_DEVICE bool takes_totals() const {
    return dtype == ISOBIT_I32 || dtype == ISOBIT_I64;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE float bias_at(int64_t index) const {
    if (bias == nullptr) return 0;
    if (bias_dtype == ISOBIT_F32) return static_cast<const float*>(bias)[index];
    const uint16_t bits = static_cast<const uint16_t*>(bias)[index];
    return bias_dtype == ISOBIT_F16 ? numerics::F16::widen(bits) : numerics::BF16::widen(bits);
  }

  template <class T>
  [[nodiscard]] ISOBIT_HOST_DEVICE T* place(int64_t row, int32_t output) const {
    return static_cast<T*>(y) + output + row * stride;
  }

  ISOBIT_HOST_DEVICE void store(int64_t row, int32_t output, float value) const {
    if (dtype == ISOBIT_F32) {
      *place<uint32_t>(row, output) = numerics::F32::round(value);
    } else {
      *place<uint16_t>(row, output) =
          dtype == ISOBIT_F16 ? numerics::F16::round(value) : numerics::BF16::round(value);
    }
  }

  // Zeros for a negative id and NaNs for too large a one. Totals are zeros for both.
  ISOBIT_HOST_DEVICE void write_without_expert(int64_t row, int32_t output, int32_t expert) const {
    if (dtype == ISOBIT_I32) {
      *place<int32_t>(row, output) = 0;
    } else if (dtype == ISOBIT_I64) {
      *place<int64_t>(row, output) = 0;
    } else {
      store(row, output, numerics::float_of(expert < 0 ? 0 : numerics::F32::kNaN));
    }
  }

  // `Total` is int64_t at high precision, and int32_t otherwise.
  template <class Total>
  ISOBIT_HOST_DEVICE void write(int64_t row, int32_t output, Total total, float unit,
                                const Column& column) const {
    if (takes_totals()) {
      *place<Total>(row, output) = total;
    } else {
      store(row, output, finished(numerics::total_as_float(total), unit, column));
    }
  }
};

}  // namespace isobit::linear
