// Integer arithmetic and comparisons.
#include "interpreter/arithmetic.h"
#include "interpreter/vector.h"

namespace isobit::interpreter {
namespace {

template <class T>
constexpr auto kMin = [](T a, T b) { return a < b ? a : b; };
template <class T>
constexpr auto kMax = [](T a, T b) { return a < b ? b : a; };
template <class T>
constexpr auto kMin3 = [](T a, T b, T c) { return kMin<T>(kMin<T>(a, b), c); };
template <class T>
constexpr auto kMax3 = [](T a, T b, T c) { return kMax<T>(kMax<T>(a, b), c); };
template <class T>
constexpr auto kMinMax = [](T a, T b, T c) { return kMax<T>(kMin<T>(a, b), c); };
template <class T>
constexpr auto kMaxMin = [](T a, T b, T c) { return kMin<T>(kMax<T>(a, b), c); };
template <class T>
constexpr auto kMedian = [](T a, T b, T c) { return kMinMax<T>(kMax<T>(a, b), c, kMin<T>(a, b)); };
template <class T>
constexpr auto kAddSaturating = [](T a, T b) { return saturated<T>(i64{a} + b); };
template <class T>
constexpr auto kSubtractSaturating = [](T a, T b) { return saturated<T>(i64{a} - b); };

constexpr i64 signed24(i32 value) { return bit_field(value, 0, 24); }
constexpr u64 unsigned24(u32 value) { return value & 0xffffff; }

// Bits 0 and 1 of `signs` say whether the bytes of `a` and of `b` are signed.
constexpr u32 dot_of_bytes(u32 a, u32 b, u32 sum, u32 signs) {
  const u32 sign_a = (signs & 1) << 7;
  const u32 sign_b = (signs & 2) << 6;
  const auto product = [&](int at) {
    return (((a >> at & 0xff) ^ sign_a) - sign_a) * (((b >> at & 0xff) ^ sign_b) - sign_b);
  };
  return sum + product(0) + product(8) + product(16) + product(24);
}

constexpr VectorMeaning kIntegerMeanings[] = {
    vector("v_add_u32 v_add_i32 v_add_nc_u32 v_add_nc_i32", [](u32 a, u32 b) { return a + b; }),
    vector("v_sub_u32 v_sub_i32 v_sub_nc_u32 v_sub_nc_i32", [](u32 a, u32 b) { return a - b; }),
    vector("v_subrev_u32 v_subrev_nc_u32", [](u32 a, u32 b) { return b - a; }),
    vector("v_add_u32+clamp v_add_nc_u32+clamp", kAddSaturating<u32>),
    vector("v_add_i32+clamp v_add_nc_i32+clamp", kAddSaturating<i32>),
    vector("v_sub_u32+clamp v_sub_nc_u32+clamp", kSubtractSaturating<u32>),
    vector("v_sub_i32+clamp v_sub_nc_i32+clamp", kSubtractSaturating<i32>),
    vector("v_add_co_u32", [](u32 a, u32 b) { return add_with_carry(a, b); }),
    vector("v_sub_co_u32", [](u32 a, u32 b) { return subtract_with_borrow(a, b); }),
    vector("v_subrev_co_u32", [](u32 a, u32 b) { return subtract_with_borrow(b, a); }),
    vector("v_addc_co_u32 v_add_co_ci_u32",
           [](u32 a, u32 b, Bit c) { return add_with_carry(a, b, c); }),
    vector("v_subb_co_u32 v_sub_co_ci_u32",
           [](u32 a, u32 b, Bit c) { return subtract_with_borrow(a, b, c); }),
    vector("v_subbrev_co_u32 v_subrev_co_ci_u32",
           [](u32 a, u32 b, Bit c) { return subtract_with_borrow(b, a, c); }),
    vector("v_add3_u32", [](u32 a, u32 b, u32 c) { return a + b + c; }),
    vector("v_xad_u32", [](u32 a, u32 b, u32 c) { return (a ^ b) + c; }),
    vector("v_sad_u32", [](u32 a, u32 b, u32 c) { return (a > b ? a - b : b - a) + c; }),
    vector("v_add_lshl_u32", [](u32 a, u32 b, u32 c) { return (a + b) << c % 32; }),
    vector("v_lshl_add_u32", [](u32 a, u32 b, u32 c) { return (a << b % 32) + c; }),
    vector("v_lshl_add_u64", [](u64 a, u32 b, u64 c) { return (a << b % 8) + c; }),

    vector("v_mul_lo_u32", [](u32 a, u32 b) { return a * b; }),
    vector("v_mul_hi_u32", [](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }),
    vector("v_mul_hi_i32", [](i32 a, i32 b) -> u32 { return i64{a} * b >> 32; }),
    vector("v_mul_u32_u24", [](u32 a, u32 b) -> u32 { return unsigned24(a) * unsigned24(b); }),
    vector("v_mul_i32_i24", [](i32 a, i32 b) -> u32 { return signed24(a) * signed24(b); }),
    vector("v_mul_hi_u32_u24",
           [](u32 a, u32 b) -> u32 { return unsigned24(a) * unsigned24(b) >> 32; }),
    vector("v_mul_hi_i32_i24", [](i32 a, i32 b) -> u32 { return signed24(a) * signed24(b) >> 32; }),
    vector("v_mad_u32_u24",
           [](u32 a, u32 b, u32 c) -> u32 { return unsigned24(a) * unsigned24(b) + c; }),
    vector("v_mad_i32_i24",
           [](i32 a, i32 b, u32 c) -> u32 { return signed24(a) * signed24(b) + c; }),
    vector("v_mad_u32_u16", [](u16 a, u16 b, u32 c) { return u32{a} * b + c; }),
    vector("v_mad_i32_i16", [](i16 a, i16 b, u32 c) { return a * b + c; }),
    // The flag is bit 64 of the whole result.
    vector("v_mad_u64_u32 v_mad_co_u64_u32",
           [](u32 a, u32 b, u64 c) {
             const u64 sum = u64{a} * b + c;
             return Flagged<u64>{sum, sum < c};
           }),
    vector("v_mad_i64_i32 v_mad_co_i64_i32",
           [](i32 a, i32 b, i64 c) {
             const i64 product = i64{a} * b;
             return Flagged<u64>{bits_of(product) + bits_of(c), c < -product};
           }),
    vector("v_dot4_u32_u8", [](u32 a, u32 b, u32 c) { return dot_of_bytes(a, b, c, 0); }),
    vector("v_dot4_i32_i8 v_dot4c_i32_i8",
           [](u32 a, u32 b, u32 c) { return dot_of_bytes(a, b, c, 3); }),
    vector("v_dot4_i32_iu8",
           [](u32 a, u32 b, u32 c, u32 signs) { return dot_of_bytes(a, b, c, signs); }),

    vector("v_add_u16 v_add_i16 v_add_nc_u16 v_add_nc_i16",
           [](u16 a, u16 b) -> u16 { return a + b; }),
    vector("v_sub_u16 v_sub_i16 v_sub_nc_u16 v_sub_nc_i16",
           [](u16 a, u16 b) -> u16 { return a - b; }),
    vector("v_subrev_u16", [](u16 a, u16 b) -> u16 { return b - a; }),
    vector("v_add_u16+clamp v_add_nc_u16+clamp", kAddSaturating<u16>),
    vector("v_sub_u16+clamp v_sub_nc_u16+clamp", kSubtractSaturating<u16>),
    vector("v_mul_lo_u16", [](u16 a, u16 b) -> u16 { return u32{a} * b; }),
    vector("v_mad_u16 v_mad_i16 v_mad_legacy_u16",
           [](u16 a, u16 b, u16 c) -> u16 { return u32{a} * b + c; }),

    vector("v_min_i16", kMin<i16>),
    vector("v_min_u16", kMin<u16>),
    vector("v_min_i32", kMin<i32>),
    vector("v_min_u32", kMin<u32>),
    vector("v_max_i16", kMax<i16>),
    vector("v_max_u16", kMax<u16>),
    vector("v_max_i32", kMax<i32>),
    vector("v_max_u32", kMax<u32>),
    vector("v_min3_i16", kMin3<i16>),
    vector("v_min3_u16", kMin3<u16>),
    vector("v_min3_i32", kMin3<i32>),
    vector("v_min3_u32", kMin3<u32>),
    vector("v_max3_i16", kMax3<i16>),
    vector("v_max3_u16", kMax3<u16>),
    vector("v_max3_i32", kMax3<i32>),
    vector("v_max3_u32", kMax3<u32>),
    vector("v_med3_i16", kMedian<i16>),
    vector("v_med3_i32", kMedian<i32>),
    vector("v_med3_u32", kMedian<u32>),
    vector("v_minmax_i32", kMinMax<i32>),
    vector("v_minmax_u32", kMinMax<u32>),
    vector("v_maxmin_i32", kMaxMin<i32>),
    vector("v_maxmin_u32", kMaxMin<u32>),

    vector("v_cmp_i16", kCompare<i16>),
    vector("v_cmp_u16", kCompare<u16>),
    vector("v_cmp_i32", kCompare<i32>),
    vector("v_cmp_u32", kCompare<u32>),
    vector("v_cmp_i64", kCompare<i64>),
    vector("v_cmp_u64", kCompare<u64>),
};

}  // namespace

std::span<const VectorMeaning> integer_meanings() { return kIntegerMeanings; }

}  // namespace isobit::interpreter
