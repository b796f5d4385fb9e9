// What the scalar and the vector instructions both compute.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include "interpreter/signature.h"

namespace isobit::interpreter {

template <class T>
constexpr T low_bits(u32 count) {
  return count >= 8 * sizeof(T) ? ~T{0} : (T{1} << count) - 1;
}

// A signed type's field is extended from its top bit.
template <class T>
constexpr T bit_field(T value, u32 first, u32 count) {
  const auto mask = low_bits<BitsOf<T>>(count);
  const auto sign = std::is_signed_v<T> ? mask ^ mask >> 1 : 0;
  return (((value >> first) & mask) ^ sign) - sign;
}

// These three give -1 where there is no such bit.
template <class T>
constexpr i32 zeros_above(T value) {
  return value == 0 ? -1 : std::countl_zero(value);
}
template <class T>
constexpr i32 zeros_below(T value) {
  return value == 0 ? -1 : std::countr_zero(value);
}
constexpr i32 sign_bits(i32 value) { return zeros_above<u32>(value ^ value >> 31); }

constexpr u32 reversed(u32 value) {
  value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
  value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
  return __builtin_bswap32((value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f));
}

constexpr Flagged<u32> add_with_carry(u32 a, u32 b, Bit carry = Bit::kClear) {
  const u32 sum = a + b + bits_of(carry);
  return {sum, ((a & b) | ((a | b) & ~sum)) >> 31 != 0};
}

constexpr Flagged<u32> subtract_with_borrow(u32 a, u32 b, Bit borrow = Bit::kClear) {
  const u32 difference = a - b - bits_of(borrow);
  return {difference, ((~a & b) | ((~a | b) & difference)) >> 31 != 0};
}

template <class To, class From>
constexpr To saturated(From value) {
  using Limits = std::numeric_limits<To>;
  return static_cast<To>(std::clamp<From>(value, Limits::min(), Limits::max()));
}

// Towards zero. A NaN gives 0.
template <class To>
constexpr To to_integer(double value) {
  return value != value ? 0 : saturated<To>(value);
}

inline constexpr u32 kQuietBit = 0x400000;

constexpr float quieted(float nan) { return from_bits<float>(bits_of(nan) | kQuietBit); }
constexpr bool is_signalling(float x) { return x != x && (bits_of(x) & kQuietBit) == 0; }

// For the instructions that know no subnormals, in any mode.
constexpr float flushed(float x) {
  return (bits_of(x) & 0x7f800000) == 0 ? from_bits<float>(bits_of(x) & 0x80000000) : x;
}

// The hardware's may be one unit off.
inline float reciprocal(float x) { return flushed(1 / flushed(x)); }
inline float square_root(float x) { return std::sqrt(flushed(x)); }

// Which NaNs make a minimum or maximum NaN. Any other NaN gives way to a number.
enum class Nans { kNone, kSignalling, kAll };

// -0 is less than +0.
template <bool kGreater, Nans kNans>
constexpr float extreme(float a, float b) {
  const auto wins = [](float x) {
    return kNans == Nans::kAll ? x != x : kNans == Nans::kSignalling && is_signalling(x);
  };
  if (wins(a) || (a != a && b != b)) return quieted(a);
  if (wins(b)) return quieted(b);
  if (a != a || b != b) return a != a ? b : a;
  const bool is_less = a == b ? bits_of(a) > bits_of(b) : a < b;
  return is_less == kGreater ? b : a;
}

// A comparison is the set of outcomes for which it holds.
enum Outcome : u32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
inline constexpr auto kCompare = [](T a, T b, u32 outcomes) {
  return (outcomes & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered)) != 0;
};

inline std::optional<u32> outcomes_of(std::string_view relation) {
  constexpr std::string_view kInOrder[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                           "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"};
  const auto* found = std::ranges::find(kInOrder, relation == "ne" ? "lg" : relation);
  if (found == std::end(kInOrder)) return std::nullopt;
  return found - kInOrder;
}

}  // namespace isobit::interpreter
