// What a draw is made of. Tokens stand in a queue, by falling logit and then by rising id. Each
// option keeps a front part of the queue, and the draw is a place within what is kept.
#pragma once

#include <cstdint>

#include "isobit/sampling.h"
#include "numerics/order.h"
#include "numerics/random.h"
#include "ops/sampling/masses.h"

namespace isobit::sampling {

inline constexpr int32_t kNoToken = -1;

// Some tokens' number and mass.
struct Amount {
  uint64_t mass;
  uint32_t count;

  ISOBIT_HOST_DEVICE Amount operator+(const Amount& other) const {
    return {mass + other.mass, count + other.count};
  }
};

// A place in the queue: the first token with which the count, or the mass, reaches `target`.
struct Goal {
  uint64_t target;
  bool by_count;

  [[nodiscard]] ISOBIT_HOST_DEVICE bool is_met_by(const Amount& amount) const {
    return (by_count ? amount.count : amount.mass) >= target;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool lies_in(const Amount& before, const Amount& own) const {
    return !is_met_by(before) && is_met_by(before + own);
  }
};

struct Found {
  uint64_t mass;  // Of the queue up to the token, and with it.
  int32_t token;
};

// One row's options.
struct Options {
  float temperature;
  int32_t top_k;
  float top_p;
  float min_p;

  // `read(array, otherwise)` gives the row's element of an array that may be null.
  template <class Read>
  ISOBIT_HOST_DEVICE static Options of(const isobit_sample_args& args, const Read& read) {
    return {read(args.temperature, 1.F), read(args.top_k, 0), read(args.top_p, 1.F),
            read(args.min_p, 0.F)};
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE bool are_valid() const {
    return temperature >= 0 && !numerics::is_nan(top_p) && !numerics::is_nan(min_p);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool keep_best_alone() const {
    return temperature < 0x1p-126F || top_k == 1 || top_p <= 0;
  }
  // It multiplies gaps, and is a normal number.
  [[nodiscard]] ISOBIT_HOST_DEVICE float rate() const {
    return 1.F / (temperature < 0x1p126F ? temperature : 0x1p126F);
  }
  // The largest gap that min_p keeps.
  [[nodiscard]] ISOBIT_HOST_DEVICE float likely_gap() const {
    return min_p <= 0 ? kFarthest : min_p >= 1 ? 0 : -numerics::log(min_p);
  }
};

// ceil(p * mass), and at least 1. Only a p too small to matter has bits below 2^-64.
ISOBIT_HOST_DEVICE uint64_t share_of(uint64_t mass, float p) {
  const auto fraction = static_cast<uint64_t>(p * 0x1p64F);
  return upper_product(mass, fraction) + (mass * fraction != 0 || fraction == 0 ? 1 : 0);
}

// What the last step needs.
struct Chance {
  uint64_t likely;  // The mass of the tokens that min_p keeps.
  uint64_t random;
};

// `all` is the tokens nearer than kFarthest.
// `find(goal)` gives a Found. The steps are a loop so that a kernel holds one copy of it.
template <class Find>
ISOBIT_HOST_DEVICE int32_t draw(const Options& options, const Amount& all, const Chance& chance,
                                const Find& find) {
  enum { kTopK, kTopP, kToken };
  Found kept{all.mass, kNoToken};
  ISOBIT_NO_UNROLL
  for (int step = kTopK; step <= kToken; ++step) {
    Goal goal{static_cast<uint64_t>(options.top_k), step == kTopK};
    if (step == kTopK && (options.top_k <= 0 || goal.target >= all.count)) continue;
    if (step == kTopP && options.top_p >= 1) continue;
    if (step == kTopP) goal.target = share_of(kept.mass, options.top_p);
    if (step == kToken) {
      goal.target =
          upper_product(chance.likely < kept.mass ? chance.likely : kept.mass, chance.random) + 1;
    }
    kept = find(goal);
  }
  return kept.token;
}

// The rest only shortens the search, and has no bearing on its result.

inline constexpr int kBuckets = 1024;
inline constexpr float kBucketsPerUnit = 32;

// A row's queue. It falls into buckets by gap, and a token's rank grows with its place.
struct Queue {
  float top;
  float rate;
  int spare_bits;  // That every key of the row's type ends in. Ranks are denser without them.

  ISOBIT_HOST_DEVICE static Queue of(float top, const Options& options, isobit_dtype dtype) {
    return {top, options.rate(), dtype == ISOBIT_BF16 ? 16 : dtype == ISOBIT_F16 ? 13 : 0};
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE float gap(float logit) const { return (top - logit) * rate; }
  // For a gap below kBuckets / kBucketsPerUnit.
  ISOBIT_HOST_DEVICE static int bucket(float gap) {
    return static_cast<int>(gap * kBucketsPerUnit);
  }
  ISOBIT_HOST_DEVICE static float first_gap(int bucket) {
    return static_cast<float>(bucket) * (1 / kBucketsPerUnit);
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE uint64_t rank(float logit, int token) const {
    return uint64_t{(0U - numerics::order_key(logit)) >> spare_bits} << kTokenBits |
           static_cast<uint32_t>(token);
  }
  ISOBIT_HOST_DEVICE static int32_t token(uint64_t rank) {
    return static_cast<int32_t>(rank % kMostTokens);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE float gap_of(uint64_t rank) const {
    const auto key = 0U - (static_cast<uint32_t>(rank >> kTokenBits) << spare_bits);
    return gap(numerics::float_of_key(key));
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE uint64_t mass_of(uint64_t rank) const {
    return mass_at(gap_of(rank)).whole();
  }
};

// The ranks from `first` to `last`, in at most kBuckets parts.
struct Ranks {
  uint64_t first = 0;
  uint64_t last = (uint64_t{1} << (32 + kTokenBits)) - 1;

  [[nodiscard]] ISOBIT_HOST_DEVICE bool hold(uint64_t rank) const {
    return rank >= first && rank <= last;
  }
  // Rank r is in part (r - first) >> part_bits().
  [[nodiscard]] ISOBIT_HOST_DEVICE int part_bits() const {
    int bits = 0;
    for (int step = 32; step > 0; step /= 2) {
      bits += (last - first) >> (bits + step - 1) >= kBuckets ? step : 0;
    }
    return bits;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE Ranks part(uint64_t index, int bits) const {
    const uint64_t end = first + ((index + 1) << bits) - 1;
    return {first + (index << bits), end < last ? end : last};
  }
};

}  // namespace isobit::sampling
