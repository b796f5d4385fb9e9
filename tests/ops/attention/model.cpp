#include "ops/attention/model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using Head = std::span<const double>;

constexpr float kLog2E = 1.44269504088896340736F;

bool all_finite(Head head) {
  return std::ranges::all_of(head, [](double x) { return std::isfinite(x); });
}

double peak_of(Head head) {
  double peak = 0;
  for (const double x : head) peak = std::max(peak, std::abs(x));
  return peak;
}

double on_grid(float scaled) { return std::ldexp(decode("F16", encode("F16", scaled)), 24); }

struct GridHead {
  float step = 0;
  std::vector<double> integers;

  GridHead(Head head, float its_step, float gain) : step(its_step) {
    for (const double x : head) {
      integers.push_back(gain == 0 ? 0 : on_grid(static_cast<float>(x) * gain * 0x1p-24F));
    }
  }
};

GridHead by_length(Head head) {
  if (!all_finite(head)) return {head, NAN, 0};
  if (peak_of(head) == 0) return {head, 0, 0};
  const int e = std::max(std::ilogb(peak_of(head)) + 1, -104);
  double squares = 0;
  for (const double x : head) squares += std::pow(std::nearbyint(std::ldexp(x, 8 - e)), 2);
  const float step = std::ldexp((std::sqrt(static_cast<float>(squares)) + 8) / 4080, e - 8);
  return {head, step, 1 / step};
}

GridHead by_peak(Head head) {
  if (!all_finite(head)) return {head, NAN, 0};
  const auto peak = static_cast<float>(peak_of(head));
  if (peak < 0x1p-100F) return {head, 0, 0};
  return {head, peak / 1023, 1023 / peak};
}

struct Cached {
  GridHead key;
  GridHead value;

  Cached(Head k, Head v) : key(by_length(k)), value(by_peak(v)) {
    if (std::isnan(key.step + value.step)) key.step = NAN, value.step = 0;
  }
};

float top_of(float score) {
  return std::isnan(score) ? -0x1p100F : std::clamp(std::ceil(score), -0x1p100F, 0x1p100F);
}

float mass_of(float u, float slope, float top) {
  float depth = std::fma(u, -slope / 64, top / 64);
  depth = std::isnan(depth) ? 0 : std::clamp(depth, 0.F, 1.F);
  const float whole = std::nearbyint(-64 * depth);
  const float f = -64 * depth - whole;
  const float power = std::fma(
      std::fma(std::fma(0x1.c3f754p-5F, f, 0x1.f0de3cp-3F), f, 0x1.62f31cp-1F), f, 0x1.fff692p-1F);
  return std::ldexp(power, static_cast<int>(whole));
}

float tile_sum(const std::array<float, 128>& terms) {
  std::array<float, 8> c{};
  for (size_t j = 0; j < terms.size(); ++j) c[j % 8] += terms[j];
  return ((c[0] + c[1]) + (c[2] + c[3])) + ((c[4] + c[5]) + (c[6] + c[7]));
}

struct Totals {
  std::vector<float> columns;
  float top = -0x1p100F;
  float mass = 0;

  void add(float tile_top, float tile_mass, float worth, const std::vector<double>& sums) {
    const auto fade = [](float x) { return x < -126 ? 0 : std::ldexp(1.F, static_cast<int>(x)); };
    const float higher = std::max(top, tile_top);
    const float keep = fade(top - higher);
    const float take = fade(tile_top - higher);
    top = higher;
    mass = std::fma(tile_mass, take, mass * keep);
    for (size_t d = 0; d < columns.size(); ++d) {
      columns[d] =
          std::fma(static_cast<float>(std::ldexp(sums[d], -48)), worth * take, columns[d] * keep);
    }
  }

  // `keys` has null for those that the query does not see.
  void add_tile(const GridHead& query, float slope, const std::array<const Cached*, 128>& keys) {
    std::array<float, 128> u{};
    float peak = -INFINITY;
    for (size_t j = 0; j < keys.size(); ++j) {
      if (keys[j] == nullptr) continue;
      const std::vector<double>& key = keys[j]->key.integers;
      const double dot = std::inner_product(key.begin(), key.end(), query.integers.begin(), 0.0);
      u[j] = static_cast<float>(std::ldexp(dot, -48)) * keys[j]->key.step;
      peak = std::isnan(u[j]) ? NAN : std::max(peak, u[j]);
    }
    const float tile_top = top_of(peak * slope);
    std::array<float, 128> masses{};
    std::array<float, 128> weights{};
    for (size_t j = 0; j < keys.size(); ++j) {
      if (keys[j] == nullptr) continue;
      masses[j] = mass_of(u[j], slope, tile_top);
      weights[j] = masses[j] * keys[j]->value.step;
    }
    const float weight = tile_sum(weights) + 0x1p-100F;
    std::vector<double> sums(columns.size());
    for (size_t j = 0; j < keys.size(); ++j) {
      if (keys[j] == nullptr) continue;
      const double p = on_grid(weights[j] * (16256 * 0x1p-24F / weight));
      for (size_t d = 0; d < sums.size(); ++d) sums[d] += p * keys[j]->value.integers[d];
    }
    const bool sound = !std::isnan(peak) && std::isfinite(slope);
    add(tile_top, sound ? tile_sum(masses) : NAN, weight * (0x1p24F / 16256), sums);
  }
};

class Heads {
 public:
  Heads(const Case& given, const char* name)
      : count(given.tensor(name).shape[1]),
        width(given.tensor(name).shape[2]),
        values_(values_of(given.tensor(name))) {}

  [[nodiscard]] Head at(int64_t token, int64_t head) const {
    return Head(values_).subspan((token * count + head) * width, width);
  }

  int64_t count;
  int64_t width;

 private:
  std::vector<double> values_;
};

// One query and what it sees: the keys at positions `begin` to `end`, which are rows from `row` on.
struct Sight {
  int64_t token;
  int64_t head;
  int64_t key_head;
  int64_t begin;
  int64_t end;
  int64_t row;
};

std::vector<double> each_query(const Case& given,
                               const std::function<std::vector<double>(const Sight&)>& attend) {
  const auto entry = [&](const char* name, size_t i, int64_t otherwise) {
    return given.has_tensor(name) ? given.tensor(name).as<int32_t>()[i] : otherwise;
  };
  const tools::Shape& v = given.tensor("v").shape;
  const int64_t heads = given.tensor("q").shape[1];
  const auto q_offsets = given.tensor("q_offsets").as<int32_t>();
  std::vector<double> out(given.tensor("q").shape[0] * heads * v[2]);
  for (size_t b = 0; b + 1 < q_offsets.size(); ++b) {
    const int64_t row = entry("kv_offsets", b, 0);
    const int64_t length = entry("kv_lengths", b, entry("kv_offsets", b + 1, 0) - row);
    const int64_t first = entry("kv_positions", b, 0);
    for (int64_t i = q_offsets[b] * heads; i < q_offsets[b + 1] * heads; ++i) {
      const int64_t position = first + length - (q_offsets[b + 1] - i / heads);
      const int64_t window = given.integer("window", 0);
      const int64_t begin = window == 0 ? first : std::max(first, position - window + 1);
      const int64_t end = given.integer("causal") != 0 ? position + 1 : first + length;
      std::vector<double> result(v[2], row < 0 || row + length > v[0] ? NAN : 0);
      if (begin < end && result[0] == 0) {
        result = attend(
            {i / heads, i % heads, i % heads / (heads / v[1]), begin, end, row + begin - first});
      }
      std::ranges::copy(result, out.begin() + i * v[2]);
    }
  }
  return out;
}

}  // namespace

tools::Tensors attention_model(const Case& given) {
  const Heads q(given, "q");
  const Heads k(given, "k");
  const Heads v(given, "v");
  std::vector<Cached> cache;
  for (int64_t i = 0; i < given.tensor("k").shape[0] * k.count; ++i) {
    cache.emplace_back(k.at(0, i), v.at(0, i));
  }
  const std::vector<double> out = each_query(given, [&](const Sight& sight) {
    const GridHead query = by_length(q.at(sight.token, sight.head));
    const float slope = query.step * (given.real("scale") * kLog2E * 0x1p48F);
    Totals totals{std::vector<float>(v.width)};
    for (int64_t start = sight.begin / 128 * 128; start < sight.end; start += 128) {
      std::array<const Cached*, 128> keys{};
      for (int64_t j = std::max(start, sight.begin); j < std::min(start + 128, sight.end); ++j) {
        keys[j - start] = &cache[(sight.row + j - sight.begin) * k.count + sight.key_head];
      }
      totals.add_tile(query, slope, keys);
    }
    if (given.has_tensor("sinks")) {
      const float score = given.tensor("sinks").as<float>()[sight.head] * kLog2E;
      totals.add(top_of(score), std::isnan(score) ? NAN : mass_of(score, 1, top_of(score)), 0,
                 std::vector<double>(v.width));
    }
    std::vector<double> row;
    row.reserve(v.width);
    for (const float total : totals.columns) {
      row.push_back(std::fma(total, 0x1p24F / totals.mass, 0.F));
    }
    return row;
  });
  const std::string type = given.has_attribute("dtype")
                               ? tools::type_name(given.float_type("dtype"))
                               : given.tensor("q").type;
  return {{"out", tensor_of(type, {given.tensor("q").shape[0], q.count, v.width}, out)}};
}

tools::Tensors append_model(const Case& given) {
  const Heads k(given, "k");
  const Heads v(given, "v");
  tools::Tensor cache = given.tensor("cache");
  tools::Tensor steps = given.tensor("cache_steps");
  const int64_t page_size = steps.shape[2] / 2;
  const auto slots = given.tensor("slots").as<int64_t>();
  for (int64_t i = 0; i < std::ssize(slots) * k.count; ++i) {
    const int64_t slot = slots[i / k.count];
    if (slot < 0 || slot >= steps.shape[0] * page_size) continue;
    const int64_t place = (slot / page_size * k.count + i % k.count) * page_size + slot % page_size;
    const Cached cached(k.at(0, i), v.at(0, i));
    int64_t half = place * (k.width + v.width);
    int64_t step = 2 * place;
    for (const GridHead& head : {cached.key, cached.value}) {
      steps.as<uint32_t>()[step++] = encode("F32", head.step);
      for (const double x : head.integers) {
        cache.as<uint16_t>()[half++] = encode("F16", std::ldexp(x, -24));
      }
    }
  }
  return {{"cache", cache}, {"cache_steps", steps}};
}

std::vector<double> attention_in_f64(const Case& given) {
  const Heads q(given, "q");
  const Heads k(given, "k");
  const Heads v(given, "v");
  const double cap = given.real("softcap", 0);
  const double scale = given.real("scale");
  return each_query(given, [&](const Sight& sight) {
    const Head query = q.at(sight.token, sight.head);
    std::vector<double> scores;
    for (int64_t row = sight.row; row < sight.row + sight.end - sight.begin; ++row) {
      const Head key = k.at(row, sight.key_head);
      if (!all_finite(query) || !all_finite(key) || !all_finite(v.at(row, sight.key_head))) {
        return std::vector<double>(v.width, NAN);
      }
      const double score = scale * std::inner_product(key.begin(), key.end(), query.begin(), 0.0);
      scores.push_back(cap > 0 ? cap * std::tanh(score / cap) : score);
    }
    const double top = std::ranges::max(scores);
    double mass = given.has_tensor("sinks")
                      ? std::exp(given.tensor("sinks").as<float>()[sight.head] - top)
                      : 0;
    std::vector<double> row(v.width);
    for (int64_t j = 0; j < std::ssize(scores); ++j) {
      const double weight = std::exp(scores[j] - top);
      const Head value = v.at(sight.row + j, sight.key_head);
      mass += weight;
      for (int64_t d = 0; d < v.width; ++d) row[d] += weight * value[d];
    }
    for (double& x : row) x /= mass;
    return row;
  });
}

}  // namespace isobit::test
