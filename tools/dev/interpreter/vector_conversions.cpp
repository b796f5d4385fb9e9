// Conversions and packing.
#include "interpreter/arithmetic.h"
#include "interpreter/vector.h"

namespace isobit::interpreter {
namespace {

template <class To, class From>
constexpr auto kConvert = [](From a) { return static_cast<To>(a); };
template <class To, class From>
constexpr auto kTruncate = [](From a) { return to_integer<To>(a); };
template <int kByte>
constexpr auto kFromByte = [](i32 a) { return static_cast<float>(a >> 8 * kByte & 0xff); };

template <class T>
constexpr u32 packed(T low, T high) {
  return bits_of(low) | u32{bits_of(high)} << 16;
}

constexpr u16 to_bfloat(float a) {
  const u32 bits = bits_of(a);
  return (a != a ? bits | kQuietBit : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

constexpr VectorMeaning kConversionMeanings[] = {
    vector("v_cvt_f32_i32", kConvert<float, i32>),
    vector("v_cvt_f32_u32", kConvert<float, u32>),
    vector("v_cvt_f32_f16", kConvert<float, f16>),
    vector("v_cvt_f32_f64", kConvert<float, double>),
    vector("v_cvt_f16_f32", kConvert<f16, float>),
    vector("v_cvt_f16_i16", [](i16 a) { return static_cast<f16>(static_cast<float>(a)); }),
    vector("v_cvt_f16_u16", [](u16 a) { return static_cast<f16>(static_cast<float>(a)); }),
    vector("v_cvt_f64_i32", kConvert<double, i32>),
    vector("v_cvt_f64_u32", kConvert<double, u32>),
    vector("v_cvt_f64_f32", kConvert<double, float>),
    vector("v_cvt_i32_f32", kTruncate<i32, float>),
    vector("v_cvt_u32_f32", kTruncate<u32, float>),
    vector("v_cvt_i32_f64", kTruncate<i32, double>),
    vector("v_cvt_u32_f64", kTruncate<u32, double>),
    vector("v_cvt_i16_f16", kTruncate<i16, f16>),
    vector("v_cvt_u16_f16", kTruncate<u16, f16>),
    vector("v_cvt_i32_i16", kConvert<i32, i16>),
    vector("v_cvt_u32_u16", kConvert<u32, u16>),
    vector("v_cvt_f32_ubyte0", kFromByte<0>),
    vector("v_cvt_f32_ubyte1", kFromByte<1>),
    vector("v_cvt_f32_ubyte2", kFromByte<2>),
    vector("v_cvt_f32_ubyte3", kFromByte<3>),
    vector("v_pack_b32_f16", [](f16 a, f16 b) { return packed(a, b); }),
    vector("v_cvt_pk_f16_f32",
           [](float a, float b) { return packed(static_cast<f16>(a), static_cast<f16>(b)); }),
    vector("v_cvt_pk_bf16_f32",
           [](float a, float b) { return packed(to_bfloat(a), to_bfloat(b)); }),
    vector("v_cvt_pk_i16_i32",
           [](i32 a, i32 b) { return packed(saturated<i16>(a), saturated<i16>(b)); }),
    vector("v_cvt_pk_u16_u32",
           [](u32 a, u32 b) { return packed(saturated<u16>(a), saturated<u16>(b)); }),
};

}  // namespace

std::span<const VectorMeaning> conversion_meanings() { return kConversionMeanings; }

}  // namespace isobit::interpreter
