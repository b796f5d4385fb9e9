#include "interpreter/arithmetic.h"
#include "interpreter/scalar.h"

namespace isobit::interpreter {
namespace {

template <class T>
constexpr Flagged<T> nonzero(T value) {
  return {value, value != 0};
}

constexpr Flagged<u32> overflowing(i64 value) {
  return {static_cast<u32>(value), value != static_cast<i32>(value)};
}

template <int kShift>
constexpr auto kShiftAdd = [](u32 a, u32 b) {
  const u64 sum = (u64{a} << kShift) + b;
  return Flagged<u32>{static_cast<u32>(sum), sum >> 32 != 0};
};

template <class T>
constexpr auto kField =
    [](T a, u32 b) { return nonzero(bit_field(a, b % (8 * sizeof a), b >> 16 & 127)); };

constexpr ScalarMeaning kScalarMeanings[] = {
    scalar("s_mov_b32", [](u32 a) { return a; }),
    scalar("s_mov_b64", [](u64 a) { return a; }),
    scalar("s_movk_i32 s_sext_i32_i16", [](i16 a) -> i32 { return a; }),
    scalar("s_sext_i32_i8", [](u32 a) -> i32 { return static_cast<int8_t>(a); }),
    scalar("s_cselect_b32", [](u32 a, u32 b, Bit scc) { return scc == Bit::kSet ? a : b; }),
    scalar("s_cselect_b64", [](u64 a, u64 b, Bit scc) { return scc == Bit::kSet ? a : b; }),
    scalar("s_pack_ll_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | b << 16; }),
    scalar("s_pack_lh_b32_b16", [](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); }),
    scalar("s_pack_hl_b32_b16", [](u32 a, u32 b) { return a >> 16 | b << 16; }),
    scalar("s_pack_hh_b32_b16", [](u32 a, u32 b) { return a >> 16 | (b & 0xffff0000); }),

    scalar("s_add_u32 s_add_co_u32", [](u32 a, u32 b) { return add_with_carry(a, b); }),
    scalar("s_sub_u32 s_sub_co_u32", [](u32 a, u32 b) { return subtract_with_borrow(a, b); }),
    scalar("s_addc_u32 s_add_co_ci_u32",
           [](u32 a, u32 b, Bit c) { return add_with_carry(a, b, c); }),
    scalar("s_subb_u32 s_sub_co_ci_u32",
           [](u32 a, u32 b, Bit c) { return subtract_with_borrow(a, b, c); }),
    scalar("s_add_i32 s_add_co_i32", [](i32 a, i32 b) { return overflowing(i64{a} + b); }),
    scalar("s_sub_i32 s_sub_co_i32", [](i32 a, i32 b) { return overflowing(i64{a} - b); }),
    scalar("s_addk_i32 s_addk_co_i32", [](i16 k, i32 d) { return overflowing(i64{d} + k); }),
    scalar("s_add_nc_u64", [](u64 a, u64 b) { return a + b; }),
    scalar("s_sub_nc_u64", [](u64 a, u64 b) { return a - b; }),
    scalar("s_lshl1_add_u32", kShiftAdd<1>),
    scalar("s_lshl2_add_u32", kShiftAdd<2>),
    scalar("s_lshl3_add_u32", kShiftAdd<3>),
    scalar("s_lshl4_add_u32", kShiftAdd<4>),
    scalar("s_mul_i32", [](u32 a, u32 b) { return a * b; }),
    scalar("s_mulk_i32", [](i16 k, u32 d) { return d * k; }),
    scalar("s_mul_u64", [](u64 a, u64 b) { return a * b; }),
    scalar("s_mul_hi_u32", [](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }),
    scalar("s_mul_hi_i32", [](i32 a, i32 b) -> u32 { return i64{a} * b >> 32; }),
    scalar("s_abs_i32", [](i32 a) { return nonzero<u32>(std::abs(i64{a})); }),
    scalar("s_absdiff_i32",
           [](u32 a, u32 b) { return nonzero<u32>(std::abs(i64{from_bits<i32>(a - b)})); }),
    scalar("s_min_i32", [](i32 a, i32 b) { return Flagged<i32>{std::min(a, b), a < b}; }),
    scalar("s_min_u32", [](u32 a, u32 b) { return Flagged<u32>{std::min(a, b), a < b}; }),
    scalar("s_max_i32", [](i32 a, i32 b) { return Flagged<i32>{std::max(a, b), a >= b}; }),
    scalar("s_max_u32", [](u32 a, u32 b) { return Flagged<u32>{std::max(a, b), a >= b}; }),

    // These serve both widths, with and without saving EXEC.
    scalar("s_not", [](u64 a) { return ~a; }),
    scalar("s_and", [](u64 a, u64 b) { return a & b; }),
    scalar("s_or", [](u64 a, u64 b) { return a | b; }),
    scalar("s_xor", [](u64 a, u64 b) { return a ^ b; }),
    scalar("s_nand", [](u64 a, u64 b) { return ~(a & b); }),
    scalar("s_nor", [](u64 a, u64 b) { return ~(a | b); }),
    scalar("s_xnor", [](u64 a, u64 b) { return ~(a ^ b); }),
    scalar("s_andn2 s_and_not1", [](u64 a, u64 b) { return a & ~b; }),
    scalar("s_orn2 s_or_not1", [](u64 a, u64 b) { return a | ~b; }),

    scalar("s_lshl_b32", [](u32 a, u32 b) { return nonzero(a << b % 32); }),
    scalar("s_lshl_b64", [](u64 a, u32 b) { return nonzero(a << b % 64); }),
    scalar("s_lshr_b32", [](u32 a, u32 b) { return nonzero(a >> b % 32); }),
    scalar("s_lshr_b64", [](u64 a, u32 b) { return nonzero(a >> b % 64); }),
    scalar("s_ashr_i32", [](i32 a, u32 b) { return nonzero(a >> b % 32); }),
    scalar("s_ashr_i64", [](i64 a, u32 b) { return nonzero(a >> b % 64); }),
    scalar("s_bfe_u32", kField<u32>),
    scalar("s_bfe_i32", kField<i32>),
    scalar("s_bfe_u64", kField<u64>),
    scalar("s_bfe_i64", kField<i64>),
    scalar("s_bfm_b32", [](u32 a, u32 b) { return low_bits<u32>(a % 32) << b % 32; }),
    scalar("s_bfm_b64", [](u32 a, u32 b) { return low_bits<u64>(a % 64) << b % 64; }),
    scalar("s_brev_b32", [](u32 a) { return reversed(a); }),
    scalar("s_bitset0_b32", [](u32 a, u32 d) { return d & ~(1U << a % 32); }),
    scalar("s_bitset1_b32", [](u32 a, u32 d) { return d | 1U << a % 32; }),
    scalar("s_bcnt1_i32_b32", [](u32 a) { return nonzero(std::popcount(a)); }),
    scalar("s_bcnt1_i32_b64", [](u64 a) { return nonzero(std::popcount(a)); }),
    scalar("s_ff1_i32_b32 s_ctz_i32_b32", [](u32 a) { return zeros_below(a); }),
    scalar("s_ff1_i32_b64 s_ctz_i32_b64", [](u64 a) { return zeros_below(a); }),
    scalar("s_flbit_i32_b32 s_clz_i32_u32", [](u32 a) { return zeros_above(a); }),
    scalar("s_flbit_i32_b64 s_clz_i32_u64", [](u64 a) { return zeros_above(a); }),
    scalar("s_flbit_i32 s_cls_i32", [](i32 a) { return sign_bits(a); }),

    scalar("s_bitcmp0_b32", [](u32 a, u32 b) { return (a >> b % 32 & 1) == 0; }),
    scalar("s_bitcmp1_b32", [](u32 a, u32 b) { return (a >> b % 32 & 1) == 1; }),
    scalar("s_bitcmp0_b64", [](u64 a, u32 b) { return (a >> b % 64 & 1) == 0; }),
    scalar("s_bitcmp1_b64", [](u64 a, u32 b) { return (a >> b % 64 & 1) == 1; }),
    scalar("s_cmp_i32", kCompare<i32>),
    scalar("s_cmp_u32 s_cmpk_u32", kCompare<u32>),
    scalar("s_cmp_u64", kCompare<u64>),
    scalar("s_cmp_f32", kCompare<float>),
    scalar("s_cmp_f16", kCompare<f16>),
    scalar("s_cmpk_i32", [](i32 a, i16 k, u32 outcomes) { return kCompare<i32>(a, k, outcomes); }),

    scalar("s_add_f32", [](float a, float b) { return a + b; }),
    scalar("s_sub_f32", [](float a, float b) { return a - b; }),
    scalar("s_mul_f32", [](float a, float b) { return a * b; }),
    scalar("s_fmac_f32 s_fmaak_f32 s_fmamk_f32",
           [](float a, float b, float c) { return std::fma(a, b, c); }),
    scalar("s_min_f32", [](float a, float b) { return extreme<false, Nans::kSignalling>(a, b); }),
    scalar("s_max_f32", [](float a, float b) { return extreme<true, Nans::kSignalling>(a, b); }),
    scalar("s_min_num_f32", [](float a, float b) { return extreme<false, Nans::kNone>(a, b); }),
    scalar("s_max_num_f32", [](float a, float b) { return extreme<true, Nans::kNone>(a, b); }),
    scalar("s_minimum_f32", [](float a, float b) { return extreme<false, Nans::kAll>(a, b); }),
    scalar("s_maximum_f32", [](float a, float b) { return extreme<true, Nans::kAll>(a, b); }),
    scalar("s_add_f16", [](f16 a, f16 b) { return static_cast<f16>(float{a} + float{b}); }),
    scalar("s_sub_f16", [](f16 a, f16 b) { return static_cast<f16>(float{a} - float{b}); }),
    scalar("s_mul_f16", [](f16 a, f16 b) { return static_cast<f16>(float{a} * float{b}); }),
    scalar("s_trunc_f32", [](float a) { return std::trunc(a); }),
    scalar("s_floor_f32", [](float a) { return std::floor(a); }),
    scalar("s_ceil_f32", [](float a) { return std::ceil(a); }),
    scalar("s_rndne_f32", [](float a) { return std::nearbyint(a); }),
    scalar("s_cvt_f32_i32", [](i32 a) { return static_cast<float>(a); }),
    scalar("s_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); }),
    scalar("s_cvt_i32_f32", [](float a) { return to_integer<i32>(a); }),
    scalar("s_cvt_u32_f32", [](float a) { return to_integer<u32>(a); }),
    scalar("s_cvt_f16_f32", [](float a) { return static_cast<f16>(a); }),
    scalar("s_cvt_f32_f16", [](f16 a) -> float { return a; }),
    scalar("s_cvt_hi_f32_f16", [](u32 a) -> float { return from_bits<f16>(a >> 16); }),
    scalar("v_s_rcp_f32", [](float a) { return reciprocal(a); }),
    scalar("v_s_sqrt_f32", [](float a) { return square_root(a); }),
};

}  // namespace

std::span<const ScalarMeaning> scalar_meanings() { return kScalarMeanings; }

}  // namespace isobit::interpreter
