#include "support/ggml_model.h"

#include <map>
#include <string>

#include "support/float_model.h"

namespace isobit::test {
namespace {

using Block = const uint8_t*;

double half(Block bytes) { return decode("F16", bytes[0] + 256 * bytes[1]); }
double field(int byte, int index, int bits) { return (byte >> (index * bits)) % (1 << bits); }

double nibble_of_32(Block bytes, int i) { return field(bytes[i % 16], i / 16, 4); }
double five_bits_of_32(Block bytes, int i) {
  return 16 * field(bytes[i / 8], i % 8, 1) + nibble_of_32(bytes + 4, i);
}

GgmlValue with_six_bit_scales(Block block, Block nibbles, int i, double fifth_bit) {
  const int j = i / 32;
  const auto six_bits = [&](int which) {
    const int own = block[4 + 4 * which + j % 4];
    return j < 4 ? own % 64 : field(block[8 + j], which, 4) + 16 * field(own, 3, 2);
  };
  return {field(nibbles[i / 64 * 32 + i % 32], j % 2, 4) + 16 * fifth_bit,
          half(block) * six_bits(0), -(half(block + 2) * six_bits(1))};
}

GgmlValue q6_k(Block block, int i) {
  const double code = field(block[i / 128 * 64 + i % 64], i / 64 % 2, 4) +
                      16 * field(block[128 + i / 128 * 32 + i % 32], i / 32 % 4, 2);
  return {code - 32, half(block + 208) * static_cast<int8_t>(block[192 + i / 16])};
}

struct GgmlType {
  size_t bytes;
  GgmlValue (*read)(Block block, int i);
};

}  // namespace

std::optional<std::vector<GgmlValue>> read_ggml_integers(const tools::Case& given) {
  static const std::map<std::string, GgmlType> kTypes{
      {"q4_1",
       {20,
        [](Block b, int i) { return GgmlValue{nibble_of_32(b + 4, i), half(b), half(b + 2)}; }}},
      {"q5_0",
       {22, [](Block b, int i) { return GgmlValue{five_bits_of_32(b + 2, i) - 16, half(b)}; }}},
      {"q5_1",
       {24,
        [](Block b, int i) { return GgmlValue{five_bits_of_32(b + 4, i), half(b), half(b + 2)}; }}},
      {"q8_0",
       {34,
        [](Block b, int i) { return GgmlValue{1.0 * static_cast<int8_t>(b[2 + i]), half(b)}; }}},
      {"q4_k", {144, [](Block b, int i) { return with_six_bit_scales(b, b + 16, i, 0); }}},
      {"q5_k",
       {176,
        [](Block b, int i) {
          return with_six_bit_scales(b, b + 48, i, field(b[16 + i % 32], i / 32, 1));
        }}},
      {"q6_k", {210, q6_k}}};
  const auto found = kTypes.find(given.has_attribute("type") ? given.text("type") : "");
  if (found == kTypes.end()) return std::nullopt;
  const auto& [name, type] = *found;
  const std::vector<uint8_t>& data = given.tensor("blocks").bytes;
  std::vector<GgmlValue> values;
  for (size_t start = 0; start < data.size(); start += type.bytes) {
    for (int i = 0; i < (name.ends_with('k') ? 256 : 32); ++i)
      values.push_back(type.read(&data[start], i));
  }
  return values;
}

}  // namespace isobit::test
