// An instruction's meaning is a lambda on one lane's values. Its C++ types say how wide the
// operands are, and how constants and modifiers apply to them.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace isobit::interpreter {

using u16 = uint16_t;
using i16 = int16_t;
using u32 = uint32_t;
using i32 = int32_t;
using u64 = uint64_t;
using i64 = int64_t;
using f16 = _Float16;

// As an operand: a lane's bit of a mask, or SCC. A `bool` result goes to the same places.
enum class Bit : u32 { kClear, kSet };
// As the last operand: the lane's own number.
enum class Lane : u32 {};

// A value, and a carry or SCC.
template <class T>
struct Flagged {
  T value;
  bool flag;
};

enum class Type : uint8_t { kNone, kBit, kLane, k16, kF16, k32, kF32, k64, kI64, kF64 };

constexpr bool is_narrow(Type type) { return type == Type::k16 || type == Type::kF16; }
constexpr bool is_wide(Type type) { return type >= Type::k64; }

template <class T>
inline constexpr Type kTypeOf = sizeof(T) == 2   ? Type::k16
                                : sizeof(T) == 4 ? Type::k32
                                                 : Type::k64;
template <>
inline constexpr Type kTypeOf<bool> = Type::kNone;
template <>
inline constexpr Type kTypeOf<Bit> = Type::kBit;
template <>
inline constexpr Type kTypeOf<Lane> = Type::kLane;
template <>
inline constexpr Type kTypeOf<f16> = Type::kF16;
template <>
inline constexpr Type kTypeOf<float> = Type::kF32;
template <>
inline constexpr Type kTypeOf<i64> = Type::kI64;
template <>
inline constexpr Type kTypeOf<double> = Type::kF64;
template <class T>
inline constexpr Type kTypeOf<Flagged<T>> = kTypeOf<T>;

template <class T>
inline constexpr bool kHasFlag = std::is_same_v<T, bool>;
template <class T>
inline constexpr bool kHasFlag<Flagged<T>> = true;

inline constexpr int kMaxSources = 4;

struct Signature {
  Type result;
  bool has_flag;
  int count;
  Type sources[kMaxSources];
};

template <class Lambda, class Result, class... Sources>
constexpr Signature signature_of(Result (Lambda::* /*call*/)(Sources...) const) {
  return {kTypeOf<Result>, kHasFlag<Result>, sizeof...(Sources), {kTypeOf<Sources>...}};
}

template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) == 2, u16, std::conditional_t<sizeof(T) == 4, u32, u64>>;

template <class T>
constexpr BitsOf<T> bits_of(T value) {
  return std::bit_cast<BitsOf<T>>(value);
}

template <class T>
constexpr T from_bits(BitsOf<T> bits) {
  return std::bit_cast<T>(bits);
}

}  // namespace isobit::interpreter
