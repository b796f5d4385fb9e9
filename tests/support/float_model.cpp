#include "support/float_model.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace isobit::test {
namespace {

struct Format {
  int exponent_bits;
  int fraction_bits;

  [[nodiscard]] int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }
  [[nodiscard]] uint32_t infinity() const { return sign() - (1U << fraction_bits); }
};

Format format_of(const std::string& type) {
  if (type == "F32") return {8, 23};
  if (type == "F16") return {5, 10};
  if (type == "BF16") return {8, 7};
  throw std::invalid_argument("not a float type: " + type);
}

double decode_as(Format format, uint32_t bits) {
  const uint32_t magnitude = bits & (format.sign() - 1);
  const int exponent = static_cast<int>(magnitude >> format.fraction_bits);
  const double fraction =
      std::ldexp(magnitude % (1U << format.fraction_bits), -format.fraction_bits);
  double value = exponent == 0 ? std::ldexp(fraction, 1 - format.bias())
                               : std::ldexp(1 + fraction, exponent - format.bias());
  if (magnitude >= format.infinity()) value = magnitude == format.infinity() ? INFINITY : NAN;
  return (bits & format.sign()) != 0 ? -value : value;
}

uint32_t encode_as(Format format, double value) {
  if (std::isnan(value)) return format.sign() - 1;
  const uint32_t sign = std::signbit(value) ? format.sign() : 0;
  if (std::isinf(value)) return sign | format.infinity();
  const int exponent = std::max(value == 0 ? -999 : std::ilogb(value), 1 - format.bias());
  const double units = std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  const double bits = std::ldexp(exponent + format.bias() - 1, format.fraction_bits) + units;
  return sign | static_cast<uint32_t>(std::min<double>(bits, format.infinity()));
}

}  // namespace

double decode(const std::string& type, uint32_t bits) { return decode_as(format_of(type), bits); }

uint32_t encode(const std::string& type, double value) { return encode_as(format_of(type), value); }

double round_f32(double value) { return decode_as({8, 23}, encode_as({8, 23}, value)); }

std::vector<double> values_of(const tools::Tensor& tensor) {
  const Format format = format_of(tensor.type);
  const size_t width = tools::type_bits(tensor.type) / 8;
  std::vector<double> values(tensor.count());
  for (size_t i = 0; i < values.size(); ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, &tensor.bytes[i * width], width);
    values[i] = decode_as(format, bits);
  }
  return values;
}

tools::Tensor tensor_of(const std::string& type, const tools::Shape& shape,
                        const std::vector<double>& values) {
  const Format format = format_of(type);
  const size_t width = tools::type_bits(type) / 8;
  tools::Tensor tensor = tools::Tensor::make(type, shape);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const uint32_t bits = encode_as(format, values.at(i));
    std::memcpy(&tensor.bytes[i * width], &bits, width);
  }
  return tensor;
}

}  // namespace isobit::test
