// Float arithmetic and comparisons, to nearest even and with subnormals kept.
#include "interpreter/arithmetic.h"
#include "interpreter/vector.h"

namespace isobit::interpreter {
namespace {

template <Nans kNans>
struct Order {
  static constexpr auto kMin = [](float a, float b) { return extreme<false, kNans>(a, b); };
  static constexpr auto kMax = [](float a, float b) { return extreme<true, kNans>(a, b); };
  static constexpr auto kMin3 = [](float a, float b, float c) { return kMin(kMin(a, b), c); };
  static constexpr auto kMax3 = [](float a, float b, float c) { return kMax(kMax(a, b), c); };
  static constexpr auto kMinMax = [](float a, float b, float c) { return kMax(kMin(a, b), c); };
  static constexpr auto kMaxMin = [](float a, float b, float c) { return kMin(kMax(a, b), c); };
  static constexpr auto kMedian = [](float a, float b, float c) {
    if (a != a || b != b || c != c) return kMin3(a, b, c);
    const float top = kMax3(a, b, c);
    return top == a ? kMax(b, c) : top == b ? kMax(a, c) : kMax(a, b);
  };
};
using Ieee2008 = Order<Nans::kSignalling>;
using Numbers = Order<Nans::kNone>;
using Ieee2019 = Order<Nans::kAll>;

// The ten classes run from signalling and quiet NaNs, through -infinity, to +infinity.
template <class T, int kFraction>
constexpr auto kIsInClass = [](T a, u32 classes) {
  constexpr int kTop = 8 * sizeof a - 1;
  constexpr auto kNormal = BitsOf<T>{1} << kFraction;
  constexpr auto kInfinity = (BitsOf<T>{1} << kTop) - kNormal;
  const auto size = bits_of(a) & (kInfinity | (kNormal - 1));
  const int rank = size == 0 ? 0 : size < kNormal ? 1 : size < kInfinity ? 2 : 3;
  const int of_number = bits_of(a) >> kTop != 0 ? 5 - rank : 6 + rank;
  return (classes >> (size > kInfinity ? size >> (kFraction - 1) & 1 : of_number) & 1) != 0;
};

// Exact in f64, so that the result is rounded once.
constexpr float scaled(float a, i32 exponent) {
  const u64 field = std::clamp(exponent, -400, 400) + 1023;
  return static_cast<float>(a * from_bits<double>(field << 52));
}

// Bit i of `narrow` says that source i is an f16.
float mixed_fma(u32 a, u32 b, u32 c, u32 narrow) {
  const auto widened = [&](u32 bits, int i) -> float {
    return (narrow >> i & 1) != 0 ? from_bits<f16>(bits) : from_bits<float>(bits);
  };
  return std::fma(widened(a, 0), widened(b, 1), widened(c, 2));
}

i32 exponent_of(float a) { return a != 0 && std::isfinite(a) ? std::ilogb(a) + 1 : 0; }

constexpr VectorMeaning kFloatMeanings[] = {
    vector("v_add_f32", [](float a, float b) { return a + b; }),
    vector("v_sub_f32", [](float a, float b) { return a - b; }),
    vector("v_subrev_f32", [](float a, float b) { return b - a; }),
    vector("v_mul_f32", [](float a, float b) { return a * b; }),
    vector("v_fma_f32 v_fmac_f32 v_fmaak_f32 v_fmamk_f32",
           [](float a, float b, float c) { return std::fma(a, b, c); }),
    vector("v_mad_f32 v_mac_f32 v_madak_f32 v_madmk_f32",
           [](float a, float b, float c) {
             return flushed(flushed(flushed(a) * flushed(b)) + flushed(c));
           }),
    vector("v_fma_mix_f32", [](u32 a, u32 b, u32 c, u32 n) { return mixed_fma(a, b, c, n); }),
    vector("v_fma_mixlo_f16 v_fma_mixhi_f16",
           [](u32 a, u32 b, u32 c, u32 n) { return static_cast<f16>(mixed_fma(a, b, c, n)); }),
    vector("v_rcp_f32 v_rcp_iflag_f32", [](float a) { return reciprocal(a); }),
    vector("v_sqrt_f32", [](float a) { return square_root(a); }),
    vector("v_ldexp_f32", [](float a, i32 b) { return scaled(a, b); }),
    vector("v_frexp_exp_i32_f32", [](float a) { return exponent_of(a); }),
    vector("v_frexp_mant_f32", [](float a) { return scaled(a, -exponent_of(a)); }),
    vector("v_trunc_f32", [](float a) { return std::trunc(a); }),
    vector("v_floor_f32", [](float a) { return std::floor(a); }),
    vector("v_ceil_f32", [](float a) { return std::ceil(a); }),
    vector("v_rndne_f32", [](float a) { return std::nearbyint(a); }),

    vector("v_min_f32", Ieee2008::kMin),
    vector("v_max_f32", Ieee2008::kMax),
    vector("v_min3_f32", Ieee2008::kMin3),
    vector("v_max3_f32", Ieee2008::kMax3),
    vector("v_minmax_f32", Ieee2008::kMinMax),
    vector("v_maxmin_f32", Ieee2008::kMaxMin),
    vector("v_med3_f32", Ieee2008::kMedian),
    vector("v_min_num_f32", Numbers::kMin),
    vector("v_max_num_f32", Numbers::kMax),
    vector("v_min3_num_f32", Numbers::kMin3),
    vector("v_max3_num_f32", Numbers::kMax3),
    vector("v_minmax_num_f32", Numbers::kMinMax),
    vector("v_maxmin_num_f32", Numbers::kMaxMin),
    vector("v_med3_num_f32", Numbers::kMedian),
    vector("v_minimum_f32", Ieee2019::kMin),
    vector("v_maximum_f32", Ieee2019::kMax),
    vector("v_minimum3_f32", Ieee2019::kMin3),
    vector("v_maximum3_f32", Ieee2019::kMax3),

    // The wider type has enough bits that rounding twice does no harm.
    vector("v_add_f16", [](f16 a, f16 b) { return static_cast<f16>(float{a} + float{b}); }),
    vector("v_sub_f16", [](f16 a, f16 b) { return static_cast<f16>(float{a} - float{b}); }),
    vector("v_subrev_f16", [](f16 a, f16 b) { return static_cast<f16>(float{b} - float{a}); }),
    vector("v_mul_f16", [](f16 a, f16 b) { return static_cast<f16>(float{a} * float{b}); }),
    vector("v_fma_f16 v_fmac_f16 v_fmaak_f16 v_fmamk_f16",
           [](f16 a, f16 b, f16 c) { return static_cast<f16>(double{a} * double{b} + double{c}); }),

    vector("v_add_f64", [](double a, double b) { return a + b; }),
    vector("v_mul_f64", [](double a, double b) { return a * b; }),
    vector("v_fma_f64 v_fmac_f64", [](double a, double b, double c) { return std::fma(a, b, c); }),
    vector("v_ldexp_f64", [](double a, i32 b) { return std::ldexp(a, b); }),
    vector("v_trunc_f64", [](double a) { return std::trunc(a); }),
    vector("v_floor_f64", [](double a) { return std::floor(a); }),
    vector("v_rndne_f64", [](double a) { return std::nearbyint(a); }),

    vector("v_cmp_f16", kCompare<f16>),
    vector("v_cmp_f32", kCompare<float>),
    vector("v_cmp_f64", kCompare<double>),
    vector("v_cmp_class_f16", kIsInClass<f16, 10>),
    vector("v_cmp_class_f32", kIsInClass<float, 23>),
};

}  // namespace

std::span<const VectorMeaning> float_meanings() { return kFloatMeanings; }

}  // namespace isobit::interpreter
