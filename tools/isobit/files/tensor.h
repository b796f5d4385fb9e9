// Tensors in host memory, with safetensors' type names.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "isobit/core.h"

namespace isobit::tools {

using Shape = std::vector<int64_t>;

// Bits in one element of a type such as "BF16", or 0 for an unknown name.
int type_bits(std::string_view type);

// These fail on an unknown type, a negative extent or an overflow.
int64_t element_count(const Shape& shape);
int64_t byte_count(std::string_view type, const Shape& shape);

std::string to_string(const Shape& shape);

// Between ISOBIT_BF16 and "BF16". `dtype_of` takes either letter case, and gives 0 for a type that
// the API does not have.
std::string type_name(isobit_dtype dtype);
isobit_dtype dtype_of(std::string_view type);

// Between ISOBIT_BF16 and "bfloat16", for the three float types. Any other name gives 0.
std::string torch_name(isobit_dtype dtype);
isobit_dtype dtype_of_torch(std::string_view name);

std::string lower_case(std::string_view text);

struct Tensor {
  std::string type;
  Shape shape;
  std::vector<uint8_t> bytes;

  // Filled with zeros.
  static Tensor make(std::string type, Shape shape);

  template <class T>
  static Tensor of(std::string type, Shape shape, const std::vector<T>& values) {
    const auto* first = reinterpret_cast<const uint8_t*>(values.data());
    return {std::move(type), std::move(shape), {first, first + values.size() * sizeof(T)}};
  }

  [[nodiscard]] int64_t count() const { return element_count(shape); }

  template <class T>
  [[nodiscard]] std::span<T> as() {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <class T>
  [[nodiscard]] std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  bool operator==(const Tensor&) const = default;
};

using Tensors = std::map<std::string, Tensor>;
using Metadata = std::map<std::string, std::string>;

}  // namespace isobit::tools
