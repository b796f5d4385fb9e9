#include "harness/case.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"

namespace isobit::tools {
namespace {

template <class Number>
Number parse(const std::string& name, const std::string& text, const char* kind) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  require(result.ec == std::errc{} && result.ptr == end, "attribute '", name, "' is '", text,
          "', not ", kind);
  return value;
}

}  // namespace

bool Case::has_attribute(const std::string& name) const { return attributes.contains(name); }

const std::string& Case::text(const std::string& name) const {
  require(has_attribute(name), "attribute '", name, "' is missing from the metadata");
  return attributes.at(name);
}

int64_t Case::integer(const std::string& name, std::optional<int64_t> otherwise) const {
  if (otherwise && !has_attribute(name)) return *otherwise;
  return parse<int64_t>(name, text(name), "a 64-bit integer");
}

float Case::real(const std::string& name, std::optional<float> otherwise) const {
  if (otherwise && !has_attribute(name)) return *otherwise;
  return static_cast<float>(parse<double>(name, text(name), "a number"));
}

isobit_dtype Case::float_type(const std::string& name) const {
  const isobit_dtype dtype = dtype_of(text(name));
  require(dtype == ISOBIT_F32 || dtype == ISOBIT_F16 || dtype == ISOBIT_BF16, "attribute '", name,
          "' is '", text(name), "', not f32, f16 or bf16");
  return dtype;
}

bool Case::has_tensor(const std::string& name) const { return tensors.contains(name); }

const Tensor& Case::tensor(const std::string& name) const {
  require(has_tensor(name), "tensor '", name, "' is missing");
  return tensors.at(name);
}

isobit_dtype Case::float_type_of(const std::string& name) const {
  const std::string& type = tensor(name).type;
  require(type == "F32" || type == "F16" || type == "BF16", "tensor '", name, "' is ", type,
          ", not F32, F16 or BF16");
  return dtype_of(type);
}

void Case::expect(const std::string& name, std::string_view type, const Shape& shape) const {
  const Tensor& found = tensor(name);
  const bool fits = std::ranges::equal(found.shape, shape, [](int64_t got, int64_t wanted) {
    return wanted == -1 || got == wanted;
  });
  require(found.type == type && fits, "tensor '", name, "' is ", found.type, " ",
          to_string(found.shape), ", not ", type, " ", to_string(shape));
}

void Case::expect_elements(const std::string& name, std::string_view type, int64_t count) const {
  const Tensor& found = tensor(name);
  require(found.type == type && found.count() == count, "tensor '", name, "' is ", found.type, " ",
          to_string(found.shape), ", but ", count, " elements of ", type, " are needed");
}

std::string exact_text(float value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), static_cast<double>(value)).ptr};
}

}  // namespace isobit::tools
