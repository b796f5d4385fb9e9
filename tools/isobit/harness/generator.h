// Test data from integer operations alone, so that it is the same on every host.
//
// Conformance digests depend on every bit made here: add functions, but never change one. Draw in
// separate statements, because the order in which arguments are evaluated varies by compiler.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "files/tensor.h"

namespace isobit::tools {

class Generator {
 public:
  explicit Generator(std::string_view seed);

  uint64_t next();
  // From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high);

  // Any bit pattern.
  Tensor bytes(const std::string& type, const Shape& shape);
  // Of any integer type, from `low` to `high`.
  Tensor integers(const std::string& type, const Shape& shape, int64_t low, int64_t high);
  // F32, F16 or BF16, bell-shaped round 0 with a deviation of about 2^exponent.
  Tensor normal(const std::string& type, const Shape& shape, int exponent = 0);

  // Replaces about one value in `period` of a float tensor with a hard one: either zero, a
  // subnormal, the largest value, an infinity, a NaN with a payload, or a rounding tie.
  void add_special_values(Tensor& tensor, int64_t period);

 private:
  uint64_t state_;
};

}  // namespace isobit::tools
