#include "ops/lut/model.h"

#include <vector>

#include "support/float_model.h"

namespace isobit::test {
namespace {

// In decimal, as QLoRA publishes them, and as fractions: not the bit patterns that hip/ holds.
std::vector<double> table_of(const tools::Case& given) {
  if (given.has_tensor("table")) return values_of(given.tensor("table"));
  std::vector<double> table;
  if (given.text("table") == "nf4") {
    table = {-1.0,
             -0.6961928009986877,
             -0.5250730514526367,
             -0.39491748809814453,
             -0.28444138169288635,
             -0.18477343022823334,
             -0.09105003625154495,
             0.0,
             0.07958029955625534,
             0.16093020141124725,
             0.24611230194568634,
             0.33791524171829224,
             0.44070982933044434,
             0.5626170039176941,
             0.7229568362236023,
             1.0};
  } else if (given.text("table") == "fp4") {
    for (const double sign : {1.0, -1.0}) {
      for (const double twelfths : {0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0}) {
        table.push_back(sign * twelfths / 12);
      }
    }
  } else {
    for (int code = 0; code < 256; ++code) table.push_back(code < 128 ? code : code - 256);
  }
  for (double& entry : table) entry = round_f32(entry);
  return table;
}

std::vector<double> scales_of(const tools::Case& given) {
  if (!given.has_tensor("absmax_code")) return values_of(given.tensor("absmax"));
  const std::vector<double> table = values_of(given.tensor("nested_table"));
  const std::vector<double> outer = values_of(given.tensor("nested_absmax"));
  const int64_t group = given.integer("nested_blocksize");
  const double offset = given.real("nested_offset");
  std::vector<double> scales;
  for (const uint8_t code : given.tensor("absmax_code").bytes) {
    scales.push_back(round_f32(round_f32(table[code] * outer[scales.size() / group]) + offset));
  }
  return scales;
}

}  // namespace

tools::Tensors lut_model(const tools::Case& given) {
  const std::vector<double> table = table_of(given);
  const std::vector<double> scales = scales_of(given);
  const std::vector<uint8_t>& codes = given.tensor("codes").bytes;
  const bool int8 = given.has_attribute("table") && given.text("table") == "int8";
  const int64_t block_size = given.integer("block_size");
  const int64_t end = given.integer("end", given.integer("count"));
  std::vector<double> out;
  for (int64_t i = given.integer("begin", 0); i < end; ++i) {
    const int code = table.size() == 256 ? codes[i] : (codes[i / 2] / (i % 2 == 0 ? 16 : 1)) % 16;
    const double product = round_f32(table[code] * scales[i / block_size]);
    out.push_back(int8 ? round_f32(product * round_f32(1.0 / 127)) : product);
  }
  return {{"out", tensor_of(tools::type_name(given.float_type("dtype")), {std::ssize(out)}, out)}};
}

}  // namespace isobit::test
