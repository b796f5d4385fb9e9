// The meanings of the vector unit's arithmetic. Each becomes a loop over a whole wave, active or
// not, which the host's compiler vectorises.
#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "interpreter/signature.h"
#include "interpreter/wave.h"

namespace isobit::interpreter {

struct Results {
  alignas(64) u32 values[2 * kRow];
  u32 flags[kRow];  // 0 or 1.
};

struct VectorMeaning {
  // Separated by spaces. Integer instructions that saturate have "+clamp" after their names.
  std::string_view names;
  Signature signature;
  void (*compute)(Results& results, const u32* const* rows, int lanes);
};

template <class T>
T lane_value(const u32* row, int lane) {
  if constexpr (sizeof(T) == 8) {
    return from_bits<T>(row[lane] | u64{row[kRow + lane]} << 32);
  } else {
    return from_bits<T>(row[lane]);
  }
}

template <class T>
void set_lane(Results& results, int lane, T result) {
  if constexpr (std::is_same_v<T, bool>) {
    results.flags[lane] = result;
  } else if constexpr (kHasFlag<T>) {
    results.flags[lane] = result.flag;
    set_lane(results, lane, result.value);
  } else {
    results.values[lane] = bits_of(result);
    if constexpr (sizeof(T) == 8) results.values[kRow + lane] = bits_of(result) >> 32;
  }
}

// In a form that tells the compiler that there is no remainder to handle.
constexpr int whole_lanes(int lanes) { return lanes & ~31; }

template <class Lambda, class Result, class... Sources, size_t... kAt>
[[gnu::flatten]] void compute_lanes(Results& __restrict results, const u32* const* rows, int lanes,
                                    Result (Lambda::* /*call*/)(Sources...) const,
                                    std::index_sequence<kAt...> /*positions*/) {
  const u32* const own[] = {rows[kAt]...};
#pragma omp simd
  for (int lane = 0; lane < whole_lanes(lanes); ++lane) {
    set_lane(results, lane, Lambda{}(lane_value<Sources>(own[kAt], lane)...));
  }
}

// A source that the text leaves out is VCC if it is a Bit, and otherwise the destination.
template <class Lambda>
constexpr VectorMeaning vector(std::string_view names, Lambda /*meaning*/) {
  constexpr Signature kSignature = signature_of(&Lambda::operator());
  return {names, kSignature, [](Results& results, const u32* const* rows, int lanes) {
            compute_lanes(results, rows, lanes, &Lambda::operator(),
                          std::make_index_sequence<kSignature.count>());
          }};
}

std::span<const VectorMeaning> integer_meanings();
std::span<const VectorMeaning> bit_meanings();
std::span<const VectorMeaning> float_meanings();
std::span<const VectorMeaning> conversion_meanings();
std::span<const VectorMeaning> division_meanings();

}  // namespace isobit::interpreter
