#include "support/four_bit_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using Table = std::vector<double>;

Table from_bits(const std::vector<uint32_t>& bits) {
  Table table;
  for (const uint32_t entry : bits) table.push_back(decode("F32", entry));
  return table;
}

Table with_negatives(Table table) {
  for (int code = 0; code < 8; ++code) table.push_back(-table[code]);
  return table;
}

Table lut_table(const Case& given) {
  if (given.has_tensor("table")) return values_of(given.tensor("table"));
  if (given.text("table") == "fp4") {
    return with_negatives(from_bits(
        {0, 0x3baaaaab, 0x3f2aaaab, 0x3f800000, 0x3eaaaaab, 0x3f000000, 0x3e2aaaab, 0x3e800000}));
  }
  return from_bits({0xbf800000, 0xbf3239b1, 0xbf066b30, 0xbeca32a0, 0xbe91a24d, 0xbe3d353f,
                    0xbdba7871, 0, 0x3da2faff, 0x3e24cae3, 0x3e7c04dd, 0x3ead033a, 0x3ee1a4b8,
                    0x3f1007ab, 0x3f3913b3, 0x3f800000});
}

std::vector<double> lut_scales(const Case& given) {
  if (!given.has_tensor("nested_absmax")) return values_of(given.tensor("absmax"));
  const Table table = values_of(given.tensor("nested_table"));
  const Table outer = values_of(given.tensor("nested_absmax"));
  std::vector<double> scales;
  for (const uint8_t code :
       given.tensor(given.has_tensor("absmax") ? "absmax" : "absmax_code").bytes) {
    const double factor = outer[scales.size() / given.integer("nested_blocksize")];
    scales.push_back(round_f32(round_f32(table[code] * factor) + given.real("nested_offset")));
  }
  return scales;
}

void add(ModelWeight& weight, double entry, double whole, double scale) {
  weight.entry.push_back(entry);
  weight.whole.push_back(static_cast<int64_t>(whole));
  weight.scale.push_back(scale);
  weight.kept_scale.push_back(scale);
}

void read_lut(const Case& given, ModelWeight& weight) {
  const Table& table = weight.table = lut_table(given);
  const std::vector<double> scales = lut_scales(given);
  const int64_t block = given.integer("block_size");
  double peak = 0;
  for (const double entry : table) peak = std::max(peak, std::abs(entry));
  if (std::ranges::any_of(table, [](double entry) { return !std::isfinite(entry); })) peak = NAN;
  weight.outputs = given.tensor("codes").shape[0];
  weight.chunk = std::min<int64_t>(block, 64);
  weight.unit = round_f32(peak * round_f32(32768.0 / 32448));
  const uint8_t* codes = given.tensor("codes").bytes.data();
  for (int64_t i = 0; i < weight.outputs * weight.inputs; ++i) {
    const int byte = codes[i / 2];
    const double entry = table[i % 2 == 0 ? byte / 16 : byte % 16];
    add(weight, entry, peak > 0 ? std::nearbyint(round_f32(round_f32(entry / peak) * 32448)) : 0,
        scales[i / block]);
  }
}

void read_blocks(const Case& given, ModelWeight& weight) {
  const bool is_ggml = given.has_attribute("type");
  const std::string type = is_ggml ? given.text("type") : "mxfp4";
  Table& table = weight.table = with_negatives({0, 1, 2, 3, 4, 6, 8, 12});
  if (type == "q4_0") std::iota(table.begin(), table.end(), -8);
  if (type == "iq4_nl") {
    table = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  }
  weight.unit = type == "q4_0" ? 8 : type == "iq4_nl" ? 128 : 16;
  weight.outputs = given.tensor("blocks").shape[0];
  const int64_t prefix = !is_ggml ? 0 : type == "mxfp4" ? 1 : 2;
  const uint8_t* blocks = given.tensor("blocks").bytes.data();
  const uint8_t* scales = is_ggml ? nullptr : given.tensor("scales").bytes.data();
  for (int64_t i = 0; i < weight.outputs * weight.inputs; ++i) {
    const uint8_t* block = &blocks[i / 32 * (prefix + 16)];
    const int byte = block[prefix + (is_ggml ? i % 16 : i % 32 / 2)];
    const double entry = table[(is_ggml ? i % 32 < 16 : i % 2 == 0) ? byte % 16 : byte / 16];
    const double scale = prefix == 2 ? decode("F16", block[0] + 256 * block[1])
                                     : std::ldexp(1, (is_ggml ? block[0] : scales[i / 32]) - 128);
    add(weight, entry, entry * 32768 / weight.unit, scale);
  }
}

void read_gptq(const Case& given, ModelWeight& weight) {
  const std::string& format = given.text("format");
  const auto codes = given.tensor("qweight").as<uint32_t>();
  const auto zeros = given.tensor("qzeros").as<uint32_t>();
  const std::vector<double> scales = values_of(given.tensor("scales"));
  const int64_t across = given.tensor("qzeros").shape[1];
  const int64_t size = given.integer("group_size");
  const bool awq = format == "awq";
  const bool adds_to_word = format == "v1-gptqmodel";
  const uint32_t addend = format == "v1" ? 1 : 0;
  const int32_t* g_idx =
      given.has_tensor("g_idx") ? given.tensor("g_idx").as<int32_t>().data() : nullptr;
  const auto group_of = [&](int64_t k) -> int64_t {
    if (g_idx != nullptr) return g_idx[k];
    return size == -1 ? 0 : k / size;
  };
  std::ranges::sort(weight.order, {}, [&](int64_t k) { return std::pair(group_of(k), k); });
  weight.outputs = given.tensor("scales").shape[1];
  weight.chunk = size == -1 || size % 64 == 0 ? 64 : 32;
  weight.unit = 16;
  for (int64_t n = 0; n < weight.outputs; ++n) {
    const int64_t shift = 4 * (awq ? std::array{0, 4, 1, 5, 2, 6, 3, 7}.at(n % 8) : n % 8);
    for (int64_t k = 0; k < weight.inputs; ++k) {
      const uint32_t code = awq ? codes[k * across + n / 8] >> shift
                                : codes[k / 8 * weight.outputs + n] >> (4 * (k % 8));
      const uint32_t word = zeros[group_of(k) * across + n / 8];
      const uint32_t zero = adds_to_word ? (word + 0x11111111) >> shift : (word >> shift) + addend;
      const double entry = static_cast<double>(code % 16) - zero % 16;
      const uint32_t bits = encode("F32", scales[group_of(k) * weight.outputs + n]);
      add(weight, entry, 2048 * entry, decode("F32", bits));
      weight.kept_scale.back() = decode("F32", bits - bits % 16);
    }
  }
}

}  // namespace

ModelWeight read_model_weight(const Case& given) {
  ModelWeight weight{.inputs = given.integer("inputs")};
  weight.order.resize(weight.inputs);
  std::iota(weight.order.begin(), weight.order.end(), 0);
  if (given.has_tensor("qweight")) {
    read_gptq(given, weight);
  } else if (given.has_tensor("blocks")) {
    read_blocks(given, weight);
  } else {
    read_lut(given, weight);
  }
  return weight;
}

}  // namespace isobit::test
