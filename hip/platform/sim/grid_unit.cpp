// As in matrix.cpp, places are written as the manuals give them, from element to lane and register.
#include "platform/sim/grid_unit.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "platform/sim/simulator.h"

namespace isobit::sim {
namespace {

constexpr int kDepth = 128;
constexpr int64_t kBound = 1 << 24;

// Every f16 is a whole number of 2^-24. Infinities and NaNs come out larger than any.
int64_t whole(uint32_t half) {
  const uint32_t exponent = half >> 10 & 31;
  const int64_t magnitude =
      exponent == 0 ? half & 0x3ff : int64_t{(half & 0x3ff) | 0x400} << (exponent - 1);
  return (half & 0x8000) != 0 ? -magnitude : magnitude;
}

// From a count of 2^-24, to nearest even.
uint32_t half_of(double count, bool negative) {
  const double magnitude = std::fabs(count);
  const int shift =
      std::max(static_cast<int>(std::bit_width(static_cast<uint64_t>(magnitude))) - 11, 0);
  const double rounded = magnitude / static_cast<double>(int64_t{1} << shift) + 0x1p52 - 0x1p52;
  const uint32_t bits = (shift << 10) + static_cast<uint32_t>(rounded);
  if (bits >= 0x7c00) report_fault("overflows an f16");
  return bits | (negative ? 0x8000 : 0);
}

using Line = std::array<int32_t, kDepth>;

// `word_at(step, k)` holds element k of that instruction's 16, and its neighbour.
template <class WordAt>
Line gather_line(const WordAt& word_at) {
  Line line{};
  for (int k = 0; k < kDepth; k += 2) {
    const uint32_t word = word_at(k / 16, k % 16);
    for (int i = 0; i < 2; ++i) {
      line[k + i] = static_cast<int32_t>(std::clamp(whole(word >> (16 * i)), -kBound, kBound));
    }
  }
  return line;
}

// Core matrices of 8 lines by 8 values lie side by side along the depth.
Line from_memory(const uint32_t* words, int index) {
  return gather_line([&](int step, int k) {
    return words[index / 8 * 512 + (2 * step + k / 8) * 32 + index % 8 * 4 + k % 8 / 2];
  });
}

bool multiply_lines(const Line& a, const Line& b, float& result) {
  int64_t sum = 0;
  int64_t magnitudes = 0;
  for (int k = 0; k < kDepth; ++k) {
    sum += int64_t{a[k]} * b[k];
    magnitudes += std::abs(int64_t{a[k]} * b[k]);
  }
  result = static_cast<float>(sum) * 0x1p-48F;
  return magnitudes < kBound;
}

class Unit {
 public:
  explicit Unit(std::span<void* const> lanes) : lanes_(lanes), first_(lane(0).step) {}

  struct Offer {
    GridStep step;
    int thread;
  };

  [[nodiscard]] bool multiply() const {
    const bool amd = first_.instruction == GridInstruction::kMfma;
    std::array<Line, 16> a{};
    for (int i = 0; i < 16; ++i) a[i] = amd ? amd_line(&GridStep::a, i) : nvidia_row(i);
    const int columns = amd ? 16 : first_.instruction == GridInstruction::kMma ? 8 : first_.columns;
    bool exact = true;
    for (int j = 0; j < columns; ++j) {
      const Line b = amd ? amd_line(&GridStep::b, j) : nvidia_column(j);
      for (int i = 0; i < 16; ++i) {
        float& d = amd ? lane(16 * (i / 4) + j).step.d[i % 4]
                       : lane(4 * (i % 8) + j % 8 / 2).step.d[j / 8 * 4 + 2 * (i / 8) + j % 2];
        exact = multiply_lines(a[i], b, d) && exact;
      }
    }
    return exact;
  }

 private:
  [[nodiscard]] const Offer& lane(int index) const {
    return *static_cast<const Offer*>(lanes_[index]);
  }

  [[nodiscard]] Line amd_line(const uint32_t* GridStep::* operand, int index) const {
    return gather_line([&](int step, int k) {
      return (lane(16 * (k / 4) + index).step.*operand)[2 * step + k % 4 / 2];
    });
  }

  [[nodiscard]] Line nvidia_row(int i) const {
    if (first_.a_in_memory != nullptr) {
      return from_memory(first_.a_in_memory, lane(0).thread % 128 / 32 * 16 + i);
    }
    return gather_line([&](int step, int k) {
      return lane(4 * (i % 8) + k % 8 / 2).step.a[4 * step + 2 * (k / 8) + i / 8];
    });
  }

  [[nodiscard]] Line nvidia_column(int j) const {
    if (first_.instruction == GridInstruction::kWgmma) return from_memory(first_.b, j);
    return gather_line(
        [&](int step, int k) { return lane(4 * j + k % 8 / 2).step.b[2 * step + k / 8]; });
  }

  std::span<void* const> lanes_;
  const GridStep& first_;
};

const char* execute_on_grid(std::span<void* const> lanes) {
  const bool amd = static_cast<Unit::Offer*>(lanes[0])->step.instruction == GridInstruction::kMfma;
  if (std::ssize(lanes) != (amd ? 64 : 32)) return "uses a matrix instruction of another wave size";
  return Unit(lanes).multiply() ? nullptr
                                : "gives a float matrix instruction operands past the bound";
}

struct PanelOffer {
  PanelStep step;
  int thread;
};

// Bits 7 to 9 of an offset are added without carry to bits 4 to 6.
int32_t panel_element(const void* panels, int lines, int line, int place) {
  const int offset = (place / 64 * lines + line) * 128 + place % 64 * 2;
  uint16_t half = 0;
  std::memcpy(&half, static_cast<const char*>(panels) + (offset ^ (offset >> 7 & 7) << 4), 2);
  return static_cast<int32_t>(std::clamp(whole(half), -kBound, kBound));
}

// The sanitizers would take most of a product's time here.
__attribute__((no_sanitize("address", "undefined"))) void add_multiple(
    int64_t factor, const int32_t* line, std::span<int64_t> sums, std::span<int64_t> magnitudes) {
  int64_t* sum = sums.data();
  int64_t* magnitude = magnitudes.data();
  factor = std::clamp(factor, -kBound, kBound);
  for (size_t j = 0, count = sums.size(); j < count; ++j) {
    const int64_t product = factor * line[j];
    sum[j] += product;
    magnitude[j] += product < 0 ? -product : product;
  }
}

const char* execute_on_panels(std::span<void* const> lanes) {
  if (lanes.size() != 32) return "uses a matrix instruction of another wave size";
  const auto lane = [&](int index) { return static_cast<const PanelOffer*>(lanes[index])->step; };
  const PanelStep first = lane(0);
  const int first_row = static_cast<const PanelOffer*>(lanes[0])->thread % 128 / 32 * 16;
  const bool held = first.held != nullptr;
  const int depth = held ? 128 : 64 * first.panels;
  const int columns = held ? 64 * first.panels : 128;
  std::vector<int32_t> b(static_cast<size_t>(depth) * columns);
  for (int k = 0; k < depth; ++k) {
    for (int j = 0; j < columns; ++j) {
      b[k * columns + j] = panel_element(first.b, 128, held ? k : j, held ? j : k);
    }
  }
  bool exact = true;
  for (int i = 0; i < 16; ++i) {
    std::vector<int64_t> sums(columns);
    std::vector<int64_t> magnitudes(columns);
    for (int k = 0; k < depth; ++k) {
      const int64_t a =
          held ? whole(lane(4 * (i % 8) + k % 8 / 2).held[2 * (k / 8) + i / 8] >> (k % 2 * 16))
               : panel_element(first.a, 64, first_row + i, k);
      if (a != 0) add_multiple(a, &b[static_cast<size_t>(k) * columns], sums, magnitudes);
    }
    for (int j = 0; j < columns; ++j) {
      lane(4 * (i % 8) + j % 8 / 2).d[j / 8 * 4 + 2 * (i / 8) + j % 2] =
          static_cast<float>(sums[j]) * 0x1p-48F;
      exact = exact && magnitudes[j] < kBound;
    }
  }
  return exact ? nullptr : "gives a float matrix instruction operands past the bound";
}

}  // namespace

void multiply_panels(const PanelStep& step) {
  PanelOffer offer{step, static_cast<int>(position.thread.x)};
  run_on_wave(execute_on_panels, &offer);
}

void multiply_on_grid(const GridStep& step) {
  Unit::Offer offer{step, static_cast<int>(position.thread.x)};
  run_on_wave(execute_on_grid, &offer);
}

uint32_t multiply_halves(uint32_t a, uint32_t b) {
  const auto one = [](uint32_t x, uint32_t y) {
    return half_of(static_cast<double>(whole(x)) * static_cast<double>(whole(y)) * 0x1p-24,
                   ((x ^ y) & 0x8000) != 0);
  };
  return one(a, b) | one(a >> 16, b >> 16) << 16;
}

uint32_t multiply_add_halves(uint32_t a, uint32_t b, uint32_t c) {
  const auto one = [](uint32_t x, uint32_t y, uint32_t z) {
    const double sum = static_cast<double>(whole(x)) * static_cast<double>(whole(y)) * 0x1p-24 +
                       static_cast<double>(whole(z));
    return half_of(sum, sum < 0 || (sum == 0 && ((x ^ y) & z & 0x8000) != 0));
  };
  return one(a, b, c) | one(a >> 16, b >> 16, c >> 16) << 16;
}

uint32_t subtract_halves(uint32_t a, uint32_t b) {
  const auto one = [](uint32_t x, uint32_t y) {
    const int64_t difference = whole(x) - whole(y);
    return half_of(static_cast<double>(difference),
                   difference < 0 || (difference == 0 && (x & ~y & 0x8000) != 0));
  };
  return one(a, b) | one(a >> 16, b >> 16) << 16;
}

}  // namespace isobit::sim
