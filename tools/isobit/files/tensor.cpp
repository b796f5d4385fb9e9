#include "files/tensor.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/arguments.h"

namespace isobit::tools {
namespace {

struct Type {
  std::string_view name;
  int bits;
  isobit_dtype dtype = 0;
};

constexpr auto kTypes = std::to_array<Type>({
    {"F4", 4},
    {"F6_E2M3", 6},
    {"F6_E3M2", 6},
    {"BOOL", 8},
    {"U8", 8},
    {"I8", 8},
    {"F8_E4M3", 8},
    {"F8_E5M2", 8},
    {"F8_E8M0", 8},
    {"F8_E4M3FNUZ", 8},
    {"F8_E5M2FNUZ", 8},
    {"U16", 16, ISOBIT_U16},
    {"I16", 16},
    {"F16", 16, ISOBIT_F16},
    {"BF16", 16, ISOBIT_BF16},
    {"U32", 32},
    {"I32", 32, ISOBIT_I32},
    {"F32", 32, ISOBIT_F32},
    {"U64", 64},
    {"I64", 64, ISOBIT_I64},
    {"F64", 64},
    {"C64", 64},
});

}  // namespace

int type_bits(std::string_view type) {
  const auto* found = std::ranges::find(kTypes, type, &Type::name);
  return found == kTypes.end() ? 0 : found->bits;
}

int64_t element_count(const Shape& shape) {
  // An empty tensor's other extents must not overflow either: callers multiply them.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(product, std::max<int64_t>(extent, 1), &product) ||
        product > kMaxElements) {
      fail(ISOBIT_INVALID_ARGUMENT, "shape ", to_string(shape),
           extent < 0 ? " has a negative extent" : " overflows");
    }
    empty = empty || extent == 0;
  }
  return empty ? 0 : product;
}

int64_t byte_count(std::string_view type, const Shape& shape) {
  require(type_bits(type) != 0, "unknown dtype '", type, "'");
  const int64_t bits = element_count(shape) * type_bits(type);
  require(bits % 8 == 0, "its ", type, " elements do not fill whole bytes");
  return bits / 8;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += concat(text.empty() ? "" : ", ", extent);
  return "[" + text + "]";
}

std::string type_name(isobit_dtype dtype) {
  const auto* found = std::ranges::find(kTypes, dtype, &Type::dtype);
  require(dtype != 0 && found != kTypes.end(), "unknown dtype ", dtype);
  return std::string(found->name);
}

isobit_dtype dtype_of(std::string_view type) {
  const auto* found = std::ranges::find_if(kTypes, [&](const Type& known) {
    return std::ranges::equal(known.name, type, {}, {},
                              [](unsigned char c) { return std::toupper(c); });
  });
  return found == kTypes.end() ? 0 : found->dtype;
}

std::string torch_name(isobit_dtype dtype) {
  require_float_type(dtype, "dtype");
  if (dtype == ISOBIT_BF16) return "bfloat16";
  return dtype == ISOBIT_F16 ? "float16" : "float32";
}

isobit_dtype dtype_of_torch(std::string_view name) {
  if (name.starts_with("torch.")) name.remove_prefix(name.find('.') + 1);
  for (const isobit_dtype dtype : {ISOBIT_F32, ISOBIT_F16, ISOBIT_BF16}) {
    if (torch_name(dtype) == lower_case(name)) return dtype;
  }
  return 0;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

Tensor Tensor::make(std::string type, Shape shape) {
  std::vector<uint8_t> bytes(byte_count(type, shape));
  return {std::move(type), std::move(shape), std::move(bytes)};
}

}  // namespace isobit::tools
