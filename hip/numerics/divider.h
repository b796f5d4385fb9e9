// Division by a number that the host knows. A GPU has no instruction for it, and a kernel may need
// several before its first load.
#pragma once

#include <bit>
#include <cstdint>

#include "platform/qualifiers.h"

namespace isobit {

// For dividends from 0 to 2^31 - 1.
class Divider {
 public:
  // 0 counts as 1.
  Divider(int64_t divisor = 1)  // NOLINT(google-explicit-constructor)
      : value_(static_cast<int32_t>(divisor < 1 ? 1 : divisor)),
        shift_(31 + static_cast<int>(std::bit_width(static_cast<uint32_t>(value_ - 1)))),
        factor_(static_cast<uint32_t>(((uint64_t{1} << shift_) + value_ - 1) / value_)) {}

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t value() const { return value_; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t quotient(int32_t n) const {
    return static_cast<int32_t>(uint64_t{static_cast<uint32_t>(n)} * factor_ >> shift_);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t remainder(int32_t n) const {
    return n - quotient(n) * value_;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t ceiling(int32_t n) const {
    return quotient(n + value_ - 1);
  }

 private:
  int32_t value_;
  int32_t shift_;
  uint32_t factor_;
};

}  // namespace isobit
