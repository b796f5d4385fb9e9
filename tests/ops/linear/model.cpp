#include "ops/linear/model.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using Values = std::vector<double>;

// A row of x or an output of the weight, by column and with zeros past K.
struct OnGrid {
  std::vector<int64_t> first;
  std::vector<int64_t> second;
  Values ratios;    // Of a row of x.
  double unit = 0;  // A row's unit, or an output's step.
};

double round_f16(double value) { return decode("F16", encode("F16", value)); }
double whole(double value) { return std::ldexp(round_f16(std::ldexp(value, -24)), 24); }
double larger(double a, double b) { return std::isnan(a) || a > b ? a : b; }
int exponent_above(double size, int least) {
  return size == 0 ? least : std::max(std::ilogb(size) + 1, least);
}
double fma_f32(double a, double b, double c) {
  return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
}

double step_of(std::span<const double> values) {
  double peak = 0;
  for (const double value : values) peak = larger(peak, std::abs(value));
  if (!std::isfinite(peak)) return NAN;
  if (peak == 0) return 0;
  const int e = exponent_above(peak, -104);
  double squares = 0;
  for (const double value : values)
    squares += std::pow(std::nearbyint(std::ldexp(value, 8 - e)), 2);
  return std::ldexp(round_f32(round_f32(round_f32(std::sqrt(squares)) + 6) / 4080), e - 8);
}

Values steps_of(const Values& values, size_t each) {
  Values steps;
  for (size_t i = 0; i < values.size(); i += each) steps.push_back(step_of({&values[i], each}));
  return steps;
}

double largest(const Values& steps) {
  double most = 0;
  for (const double step : steps) most = larger(most, step);
  return most;
}

void append(OnGrid& grid, double value, double step) {
  const double scaled = step > 0 ? round_f32(value * round_f32(1 / step)) : 0;
  grid.first.push_back(std::llround(whole(scaled)));
  grid.second.push_back(std::llround(whole(512 * (scaled - whole(scaled)))));
}

Values by_column(const LinearWeight& weight, const Values& values, int64_t start) {
  Values columns((weight.inputs + 127) / 128 * 128);
  for (int64_t k = 0; k < weight.inputs; ++k) columns[k] = values[start + weight.order[k]];
  return columns;
}

double unit_of(const Values& steps) {
  if (!(largest(steps) > 0)) return largest(steps);
  const int e = exponent_above(largest(steps), -999);
  double sum = 0;
  for (const double step : steps) sum += step == 0 ? 0 : std::floor(std::ldexp(step, 16 - e)) + 1;
  const int exponent = e - 14 + exponent_above(sum - 1, 0);
  return exponent > 126 ? NAN : std::ldexp(1, exponent);
}

OnGrid round_row(const Values& x) {
  const Values steps = steps_of(x, 128);
  OnGrid row{.unit = unit_of(steps)};
  for (size_t k = 0; k < x.size(); ++k) append(row, x[k], steps[k / 128]);
  for (const double step : steps) {
    const double ratio = step / row.unit;
    row.ratios.push_back(ratio >= 0x1p-40 ? decode("F32", encode("F32", ratio) | 1) : 0);
  }
  return row;
}

double worth_of_entry(const LinearWeight& weight) {
  if (weight.kind != LinearWeight::kTable) return weight.kind == LinearWeight::kE4m3 ? 0x1p-9 : 1;
  double peak = 0;
  for (const double value : weight.table)
    peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
  return std::ldexp(1, exponent_above(peak, -100) - 18);
}

OnGrid round_codes(Values entries, const Values& scales, double u, size_t run) {
  for (double& entry : entries) entry = whole(entry / u);
  Values lengths;
  for (size_t first = 0; first < entries.size(); first += run) {
    double squares = 0;
    for (size_t k = first; k < first + run; ++k) squares = fma_f32(entries[k], entries[k], squares);
    lengths.push_back(round_f32(scales[first] * round_f32(round_f32(std::sqrt(squares)) * u)));
  }
  OnGrid output{.second = std::vector<int64_t>(entries.size()),
                .unit = largest(steps_of(lengths, 128 / run))};
  for (size_t k = 0; k < entries.size(); ++k) {
    const double multiplier = round_f32(round_f32(scales[k] * u) / output.unit);
    const bool kept = std::abs(multiplier) < 4096;
    output.first.push_back(kept ? std::llround(whole(entries[k] * round_f16(multiplier))) : 0);
  }
  return output;
}

OnGrid round_with_offsets(const Values& codes, const Values& scales, const Values& offsets) {
  Values lengths;
  for (size_t first = 0; first < codes.size(); first += 32) {
    double squares = 0;
    for (size_t k = first; k < first + 32; ++k) {
      const double value = round_f32(codes[k] * scales[k] + offsets[k]);
      squares = round_f32(squares + round_f32(value * value));
    }
    lengths.push_back(largest(
        {round_f32(std::sqrt(squares)), std::abs(scales[first]), std::abs(offsets[first])}));
  }
  OnGrid output{std::vector<int64_t>(codes.size()),
                std::vector<int64_t>(codes.size()),
                {},
                largest(steps_of(lengths, 4))};
  for (size_t k = 0; k < codes.size() && output.unit > 0; ++k) {
    const double exact = round_f32(scales[k] / output.unit);
    const double multiplier =
        std::abs(exact) < 0.5 ? std::nearbyint(exact * 4096) / 4096 : round_f16(exact);
    output.first[k] =
        std::llround(whole(codes[k] * multiplier + whole(round_f32(offsets[k] / output.unit))));
  }
  return output;
}

OnGrid round_output(const LinearWeight& weight, int64_t n) {
  Values values = by_column(weight, weight.value, n * weight.inputs);
  const Values scales = by_column(weight, weight.scale, n * weight.inputs);
  if (weight.kind == LinearWeight::kOffsets) {
    return round_with_offsets(values, scales, by_column(weight, weight.offset, n * weight.inputs));
  }
  if (weight.kind != LinearWeight::kDense)
    return round_codes(values, scales, worth_of_entry(weight), weight.run);
  for (size_t k = 0; k < values.size(); ++k) values[k] = round_f32(values[k] * scales[k]);
  OnGrid output{.unit = largest(steps_of(values, 128))};
  for (const double value : values) append(output, value, output.unit);
  return output;
}

double total_of(const OnGrid& a, const OnGrid& w, bool high) {
  int64_t total = 0;
  for (size_t chunk = 0; chunk < a.ratios.size(); ++chunk) {
    int64_t t = 0;
    int64_t second = 0;
    for (size_t k = 128 * chunk; k < 128 * (chunk + 1); ++k) {
      t += a.first[k] * w.first[k];
      second += a.second[k] * w.first[k] + a.first[k] * w.second[k];
    }
    total += high ? (512 * t + second) * static_cast<int64_t>(std::ldexp(a.ratios[chunk], 30))
                  : std::llround(static_cast<double>(t) * a.ratios[chunk]);
  }
  return high ? round_f32(std::ldexp(static_cast<double>(total >> 15), -24))
              : static_cast<double>(total);
}

struct Model {
  explicit Model(const Case& given)
      : weight(read_linear_weight(given)),
        high(given.has_attribute("precision") && given.text("precision") == "high"),
        experts(given.integer("experts", 1)),
        outputs(given.integer("output_end", weight.outputs / experts) -
                given.integer("output_begin", 0)) {
    for (int64_t i = 0; i < experts * outputs; ++i) {
      const int64_t first =
          i / outputs * (weight.outputs / experts) + given.integer("output_begin", 0);
      w.push_back(round_output(weight, first + i % outputs));
    }
    if (!given.has_tensor("x")) return;
    const tools::Shape& shape = given.tensor("x").shape;
    const Values x = values_of(given.tensor("x"));
    for (int64_t m = 0; m < shape[0]; ++m)
      a.push_back(round_row(by_column(weight, x, m * shape[1])));
  }

  LinearWeight weight;
  bool high;
  int64_t experts;
  int64_t outputs;
  std::vector<OnGrid> w;
  std::vector<OnGrid> a;
};

std::string output_type(const Case& given, const std::string& usual) {
  return given.has_attribute("dtype") ? tools::type_name(given.float_type("dtype")) : usual;
}

}  // namespace

tools::Tensors linear_model(const Case& given) {
  const Model model(given);
  const int64_t top_k = given.integer("top_k", 1);
  const int64_t rows = std::ssize(model.a) * top_k;
  const int64_t width = given.has_tensor("y") ? given.tensor("y").shape[1] : model.outputs;
  Values y = given.has_tensor("y") ? values_of(given.tensor("y")) : Values(rows * width);
  const Values bias =
      given.has_tensor("bias") ? values_of(given.tensor("bias")) : Values(model.w.size());
  for (int64_t m = 0; m < rows; ++m) {
    const int64_t expert =
        given.has_tensor("expert_ids") ? given.tensor("expert_ids").as<int32_t>()[m] : 0;
    const OnGrid& a = model.a[m / top_k];
    for (int64_t n = 0, i = expert * model.outputs; n < model.outputs; ++n, ++i) {
      y[m * width + n] = expert < 0 ? 0
                         : expert >= model.experts
                             ? NAN
                             : fma_f32(total_of(a, model.w[i], model.high),
                                       round_f32(a.unit * model.w[i].unit), bias[i]);
    }
  }
  return {{"y", tensor_of(output_type(given, given.tensor("x").type), {rows, width}, y)}};
}

tools::Tensors expansion_model(const Case& given) {
  const Model model(given);
  const int64_t inputs = model.weight.inputs;
  Values out(model.w.size() * inputs);
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    const OnGrid& w = model.w[i / inputs];
    const int64_t k = i % inputs;
    const double value =
        static_cast<double>(512 * w.first[k] + (model.high ? w.second[k] : 0)) / 512;
    out[i - k + model.weight.order[k]] = round_f32(value * w.unit);
  }
  return {{"out", tensor_of(output_type(given, "F32"), {std::ssize(model.w), inputs}, out)}};
}

double largest_weight_length(const Case& given) {
  double most = 0;
  const Model model(given);
  for (const OnGrid& w : model.w) {
    double squares = 0;
    for (size_t k = 0; k < w.first.size(); ++k) {
      squares = (k % 128 == 0 ? 0 : squares) + std::pow(w.first[k], 2);
      most = std::max(most, squares);
    }
  }
  return std::sqrt(most);
}

int64_t largest_magnitude_sum(const Case& given) {
  const Model model(given);
  int64_t most = 0;
  for (const OnGrid& a : model.a) {
    for (const OnGrid& w : model.w) {
      int64_t sum = 0;
      for (size_t k = 0; k < a.first.size(); ++k) {
        sum = (k % 128 == 0 ? 0 : sum) + std::abs(a.first[k] * w.first[k]);
        most = std::max(most, sum);
      }
    }
  }
  return most;
}

}  // namespace isobit::test
