// The block formats in double precision, from docs/operators/lut.md.
#include <array>
#include <cmath>

#include "ops/lut/model.h"
#include "support/float_model.h"
#include "support/ggml_model.h"

namespace isobit::test {
namespace {

// A sign, `exponent_bits` of exponent with the usual bias, and `fraction_bits`.
double minifloat(int bits, int exponent_bits, int fraction_bits) {
  const int bias = (1 << (exponent_bits - 1)) - 1;
  const int exponent = (bits >> fraction_bits) % (1 << exponent_bits);
  const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
  const double value =
      exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  return bits >> (exponent_bits + fraction_bits) != 0 ? -value : value;
}

double e2m1_at(const tools::Tensor& codes, int64_t i) {
  return minifloat(i % 2 == 0 ? codes.bytes[i / 2] % 16 : codes.bytes[i / 2] / 16, 2, 1);
}

template <class Value>
tools::Tensors range_output(const tools::Case& given, int64_t total, const Value& value) {
  std::vector<double> out;
  const int64_t end = given.integer("end", total);
  for (int64_t i = given.integer("begin", 0); i < end; ++i) out.push_back(round_f32(value(i)));
  return {{"out", tensor_of(tools::type_name(given.float_type("dtype")), {std::ssize(out)}, out)}};
}

}  // namespace

tools::Tensors ggml_model(const tools::Case& given) {
  constexpr std::array kIq4{-127, -104, -83, -65, -49, -35, -22, -10,
                            1,    13,   25,  38,  53,  69,  89,  113};
  const std::string& type = given.text("type");
  if (const auto values = read_ggml_integers(given); values.has_value()) {
    return range_output(given, std::ssize(*values),
                        [&](int64_t i) { return (*values)[i].value(); });
  }
  const std::vector<uint8_t>& data = given.tensor("blocks").bytes;
  const int64_t size = type == "mxfp4" ? 17 : 18;
  return range_output(given, std::ssize(data) / size * 32, [&](int64_t i) {
    const uint8_t* block = &data[i / 32 * size];
    const int byte = block[size - 16 + i % 16];
    const int code = i % 32 < 16 ? byte % 16 : byte / 16;
    if (size == 17) return code == 8 ? 0.0 : std::ldexp(minifloat(code, 2, 1), block[0] - 127);
    return decode("F16", block[0] + 256 * block[1]) * (type == "q4_0" ? code - 8 : kIq4[code]);
  });
}

tools::Tensors mxfp4_model(const tools::Case& given) {
  const tools::Tensor& codes = given.tensor("blocks");
  const tools::Tensor& scales = given.tensor("scales");
  const bool transpose = given.integer("transpose", 0) != 0;
  const int64_t rows = scales.shape[1];
  const int64_t columns = 32 * scales.shape[2];
  std::vector<double> out(32 * scales.count());
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    const int64_t within = i % (rows * columns);
    const int64_t to = transpose ? i - within + within % columns * rows + within / columns : i;
    out[to] = round_f32(std::ldexp(e2m1_at(codes, i), scales.bytes[i / 32] - 127));
  }
  const tools::Shape shape{scales.shape[0], transpose ? columns : rows, transpose ? rows : columns};
  return {{"out", tensor_of(tools::type_name(given.float_type("dtype")), shape, out)}};
}

tools::Tensors nvfp4_model(const tools::Case& given) {
  const tools::Tensor& codes = given.tensor("codes");
  const tools::Tensor& scales = given.tensor("scales");
  const double tensor_scale = values_of(given.tensor("tensor_scale"))[0];
  const bool divide = given.text("scaling") == "divide";
  return range_output(given, 16 * scales.count(), [&](int64_t i) {
    const int byte = scales.bytes[i / 16];
    const double block = byte % 128 == 127 ? NAN : minifloat(byte, 4, 3);
    return e2m1_at(codes, i) * round_f32(divide ? block / tensor_scale : block * tensor_scale);
  });
}

}  // namespace isobit::test
