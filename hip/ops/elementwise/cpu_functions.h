// The steps of activations.h and of the numerics that it uses, on the CPU's vectors.
#include "cpu/vector.h"
#include "ops/elementwise/activations.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::elementwise::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

HWY_INLINE Floats multiply_add(Floats a, float b, Floats c) {
  return fused_multiply_add(a, repeat(b), c);
}

// A NaN passes through.
HWY_INLINE Floats at_most(Floats x, float limit) {
  return hn::IfThenElse(hn::Gt(x, repeat(limit)), repeat(limit), x);
}

HWY_INLINE Floats by_sign(Floats x, Floats if_negative, Floats otherwise) {
  return hn::IfThenElse(hn::Lt(x, repeat(0.F)), if_negative, otherwise);
}

template <int kCount>
HWY_INLINE Floats evaluate(const numerics::Polynomial<kCount>& polynomial, Floats x) {
  Floats sum = repeat(polynomial.coefficients[0]);
  ISOBIT_UNROLL(16)
  for (int k = 1; k < kCount; ++k) {
    sum = fused_multiply_add(sum, x, repeat(polynomial.coefficients[k]));
  }
  return sum;
}

// e^-a, or 1 - e^-a.
template <bool kComplement>
ISOBIT_STEP Floats decayed(Floats a) {
  using numerics::Decay;
  a = at_most(a, Decay::kLimit);
  const Floats shifted = multiply_add(a, -Decay::kLog2OfE, repeat(Decay::kRounder));
  const Floats r =
      multiply_add(hn::Sub(shifted, repeat(Decay::kRounder)), -Decay::kLogOf2, hn::Neg(a));
  const Floats rest = fused_multiply_add(hn::Mul(r, r), evaluate(numerics::decay_series(), r), r);
  const Floats scale =
      hn::BitCast(kLanesOf<float>, hn::ShiftLeft<23>(hn::BitCast(kLanesOf<uint32_t>, shifted)));
  if constexpr (kComplement) {
    return fused_multiply_add(hn::Neg(scale), rest, hn::Sub(repeat(1.F), scale));
  } else {
    return fused_multiply_add(scale, rest, scale);
  }
}

ISOBIT_STEP Floats near_reciprocal(Floats d) {
  const Words bits = hn::Sub(repeat(numerics::kReciprocalSeed), hn::BitCast(kLanesOf<uint32_t>, d));
  const Floats seed = hn::BitCast(kLanesOf<float>, bits);
  const Floats error = fused_multiply_add(hn::Neg(d), seed, repeat(1.F));
  const Floats better = fused_multiply_add(seed, fused_multiply_add(error, error, error), seed);
  return fused_multiply_add(better, fused_multiply_add(hn::Neg(d), better, repeat(1.F)), better);
}

ISOBIT_STEP Floats times_sigmoid(Floats x, Floats z) {
  const Floats tail = decayed<false>(hn::Abs(z));
  const Floats share = near_reciprocal(hn::Add(repeat(1.F), tail));
  return hn::Mul(x, hn::Mul(by_sign(z, tail, repeat(1.F)), share));
}

ISOBIT_STEP Floats gelu(Floats x) {
  const Floats z = hn::Mul(hn::Abs(x), repeat(kRootOfHalf));
  const Floats erfc = decayed<false>(hn::Mul(z, evaluate(numerics::erfc_series(), z)));
  const Floats tail = hn::Mul(repeat(0.5F), erfc);
  return hn::Mul(x, by_sign(x, tail, hn::Sub(repeat(1.F), tail)));
}

HWY_INLINE Floats gelu_tanh(Floats x) {
  return times_sigmoid(x, hn::Mul(x, multiply_add(hn::Mul(x, x), kGeluCubic, repeat(kGeluLinear))));
}

HWY_INLINE Floats relu2(Floats x) { return by_sign(x, repeat(0.F), hn::Mul(x, x)); }

HWY_INLINE Floats oai_gate(Floats x) {
  const Floats gate = at_most(x, kOaiLimit);
  return times_sigmoid(gate, hn::Mul(gate, repeat(kOaiGain)));
}

HWY_INLINE Floats oai_up(Floats up) {
  return hn::Sub(repeat(1.F), at_most(hn::Neg(at_most(up, kOaiLimit)), kOaiLimit));
}

ISOBIT_STEP Floats soft_cap(Floats x, float cap, float inverse) {
  const Floats ratio = hn::Mul(x, repeat(inverse));
  const Floats rise = decayed<true>(hn::Mul(repeat(2.F), hn::Abs(ratio)));
  const Floats size = hn::Mul(rise, near_reciprocal(hn::Sub(repeat(2.F), rise)));
  return hn::Mul(repeat(cap), hn::CopySign(size, ratio));
}

}  // namespace isobit::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
