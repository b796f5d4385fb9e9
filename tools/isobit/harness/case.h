// One call of an operator, as data: what a case file holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "files/tensor.h"

namespace isobit::tools {

// The readers fail with a message that names the attribute or the tensor.
struct Case {
  Metadata attributes;  // "op" names the operator.
  Tensors tensors;

  [[nodiscard]] bool has_attribute(const std::string& name) const;
  [[nodiscard]] const std::string& text(const std::string& name) const;
  [[nodiscard]] int64_t integer(const std::string& name,
                                std::optional<int64_t> otherwise = {}) const;
  // Read as a double and then rounded, as Python passes a float to an f32 kernel.
  [[nodiscard]] float real(const std::string& name, std::optional<float> otherwise = {}) const;
  // f32, f16 or bf16.
  [[nodiscard]] isobit_dtype float_type(const std::string& name) const;

  [[nodiscard]] bool has_tensor(const std::string& name) const;
  [[nodiscard]] const Tensor& tensor(const std::string& name) const;
  // The type of a tensor that must be F32, F16 or BF16.
  [[nodiscard]] isobit_dtype float_type_of(const std::string& name) const;
  // These also check it. An extent of -1 matches any.
  void expect(const std::string& name, std::string_view type, const Shape& shape) const;
  void expect_elements(const std::string& name, std::string_view type, int64_t count) const;
};

// Text that Case::real reads back exactly.
std::string exact_text(float value);

}  // namespace isobit::tools
