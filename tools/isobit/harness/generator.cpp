#include "harness/generator.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arguments.h"
#include "numerics/formats.h"

namespace isobit::tools {
namespace {

// Zero, subnormals, the extremes of the normal range, infinity, both kinds of NaN, and one.
constexpr auto kSpecialF16 =
    std::to_array<uint32_t>({0, 1, 0x3ff, 0x400, 0x7bff, 0x7c00, 0x7e35, 0x7c01, 0x3c00});
constexpr auto kSpecialBf16 =
    std::to_array<uint32_t>({0, 1, 0x7f, 0x80, 0x7f7f, 0x7f80, 0x7fc5, 0x7f81, 0x3f80});
constexpr auto kSpecialF32 = std::to_array<uint32_t>({
    0,
    1,
    0x007fffff,
    0x00800000,
    0x7f7fffff,
    0x7f800000,
    0x7fc12345,
    0x7f800001,
    0x3f800000,
    // Ties of bf16: down, up, among subnormals and to infinity.
    0x3f808000,
    0x3f818000,
    0x00008000,
    0x00018000,
    0x7f7f8000,
    // Ties of f16: down, up, to zero, among subnormals, to the first normal and to infinity.
    0x3f801000,
    0x3f803000,
    0x33000000,
    0x33c00000,
    0x387fe000,
    0x477ff000,
    // Next to ties.
    0x3f808001,
    0x3f817fff,
    0x33000001,
    0x477fefff,
});

void set_element(Tensor& tensor, size_t width, size_t index, uint64_t bits) {
  std::memcpy(tensor.bytes.data() + index * width, &bits, width);
}

}  // namespace

// FNV-1a.
Generator::Generator(std::string_view seed) : state_(0xcbf29ce484222325) {
  for (const char c : seed) state_ = (state_ ^ static_cast<uint8_t>(c)) * 0x100000001b3;
}

// SplitMix64.
uint64_t Generator::next() {
  uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

int64_t Generator::between(int64_t low, int64_t high) {
  const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
  return static_cast<int64_t>(static_cast<uint64_t>(low) + (span == 0 ? next() : next() % span));
}

Tensor Generator::bytes(const std::string& type, const Shape& shape) {
  Tensor tensor = Tensor::make(type, shape);
  for (uint64_t& word : tensor.as<uint64_t>()) word = next();
  for (size_t i = tensor.bytes.size() / 8 * 8; i < tensor.bytes.size(); ++i) {
    tensor.bytes[i] = static_cast<uint8_t>(next());
  }
  return tensor;
}

Tensor Generator::integers(const std::string& type, const Shape& shape, int64_t low, int64_t high) {
  Tensor tensor = Tensor::make(type, shape);
  const size_t width = type_bits(type) / 8;
  for (size_t i = 0; i < tensor.bytes.size() / width; ++i) {
    set_element(tensor, width, i, between(low, high));
  }
  return tensor;
}

Tensor Generator::normal(const std::string& type, const Shape& shape, int exponent) {
  require_float_type(dtype_of(type), "type");
  require(exponent >= -100 && exponent <= 120, "exponent is out of range");
  Tensor tensor = Tensor::make(type, shape);
  const float unit = numerics::float_of(static_cast<uint32_t>(127 + exponent - 22) << 23);
  numerics::with_float_format(dtype_of(type), [&]<class Format>(Format) {
    for (auto& element : tensor.as<typename Format::Bits>()) {
      // A sum of three uniform draws, below 2^24 in size: converting and scaling it are exact.
      const uint64_t draw = next();
      const auto field = [&](int shift) {
        return static_cast<int32_t>((draw >> shift) & 0x7fffff);
      };
      const int32_t sum = field(0) + field(20) + field(41) - 3 * 0x400000;
      element = Format::round(static_cast<float>(sum) * unit);
    }
  });
  return tensor;
}

void Generator::add_special_values(Tensor& tensor, int64_t period) {
  require_float_type(dtype_of(tensor.type), "the tensor's type");
  std::span<const uint32_t> specials = kSpecialF32;
  if (tensor.type != "F32") specials = tensor.type == "F16" ? kSpecialF16 : kSpecialBf16;
  const size_t width = type_bits(tensor.type) / 8;
  for (size_t i = 0; i < tensor.bytes.size() / width; ++i) {
    if (next() % period != 0) continue;
    const uint64_t sign = (next() & 1) << (8 * width - 1);
    set_element(tensor, width, i, sign | specials[next() % specials.size()]);
  }
}

}  // namespace isobit::tools
