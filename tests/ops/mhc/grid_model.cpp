#include "ops/mhc/grid_model.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/float_model.h"

namespace isobit::test {
namespace {

// NaN unless all are finite.
float largest_size(const std::vector<float>& values) {
  float largest = 0;
  for (const float value : values) {
    if (!std::isfinite(value)) return std::bit_cast<float>(0x7fffffff);
    largest = std::max(largest, std::fabs(value));
  }
  return largest;
}

}  // namespace

MhcGridModel::MhcGridModel(const tools::Tensor& fn, int64_t streams)
    : hidden_(fn.shape[1] / streams), chunks_((hidden_ + 31) / 32) {
  const std::vector<double> values = values_of(fn);
  for (int64_t c = 0; c < std::ssize(chunks_); ++c) {
    std::vector<Row> levelled(fn.shape[0]);
    for (int64_t k = 0; k < 32 * streams; ++k) {
      const int64_t h = 32 * c + k % 32;
      Row column(fn.shape[0]);
      for (int64_t row = 0; row < fn.shape[0] && h < hidden_; ++row) {
        column[row] = static_cast<float>(values[(row * streams + k / 32) * hidden_ + h]);
      }
      const float factor = chunks_[c].factors.emplace_back(largest_size(column));
      for (int64_t row = 0; row < fn.shape[0]; ++row) {
        levelled[row].push_back(factor == 0 || std::isnan(factor) ? 0 : column[row] / factor);
      }
    }
    for (const Row& row : levelled) {
      const float peak = largest_size(row);
      chunks_[c].steps.push_back(peak / 4129024);
      auto& weights = chunks_[c].weights.emplace_back();
      for (const float v : row) {
        weights.push_back(
            static_cast<int16_t>(peak == 0 ? 0 : std::nearbyint(32512.0 * (v / peak))));
      }
    }
  }
}

tools::Tensor MhcGridModel::packed() const {
  tools::Tensor made{"U8", {}, {}};
  const auto append = [&](const auto& values) {
    const auto* first = reinterpret_cast<const uint8_t*>(values.data());
    made.bytes.insert(made.bytes.end(), first, first + values.size() * sizeof values[0]);
  };
  for (const Chunk& chunk : chunks_) {
    append(chunk.factors);
    append(chunk.steps);
    append(Row(-chunk.steps.size() % 4));
    for (const auto& row : chunk.weights) append(row);
  }
  made.shape = {std::ssize(made.bytes)};
  return made;
}

std::vector<MhcGridModel::Row> MhcGridModel::terms(const std::vector<Row>& streams,
                                                   int64_t row) const {
  std::vector<Row> slices((hidden_ + 255) / 256, Row(8));
  for (int64_t c = 0; c < std::ssize(chunks_); ++c) {
    Row y = chunks_[c].factors;
    for (int64_t k = 0; k < std::ssize(y); ++k) {
      const int64_t h = 32 * c + k % 32;
      y[k] *= h < hidden_ ? streams[k / 32][h] : 0;
    }
    const float peak = largest_size(y);
    if (std::isnan(peak)) {
      slices[c / 8][c % 8] = peak;
      continue;
    }
    const float scale = std::max(peak, 0x1p-100F);
    const float gain = 32512 / scale;
    double sum = 0;
    for (int64_t k = 0; k < std::ssize(y); ++k) {
      sum += std::nearbyint(double{gain} * y[k]) * chunks_[c].weights[row][k];
    }
    const auto total = static_cast<int64_t>(std::floor(sum / 256));
    slices[c / 8][c % 8] = static_cast<float>(total) * scale * chunks_[c].steps[row];
  }
  return slices;
}

std::vector<MhcGridModel::Row> MhcGridModel::squares(const std::vector<Row>& streams) const {
  std::vector<Row> slices((hidden_ + 255) / 256, Row(256));
  for (const Row& stream : streams) {
    for (int64_t h = 0; h < hidden_; ++h) {
      slices[h / 256][h % 256] = std::fma(stream[h], stream[h], slices[h / 256][h % 256]);
    }
  }
  return slices;
}

}  // namespace isobit::test
