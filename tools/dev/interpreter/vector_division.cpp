// The three instructions that surround the Newton steps of a division.
//
// The manuals' pseudo-code cannot be taken at its word: it scales an operand by 2^64 and the
// quotient back by 2^32. The thresholds here are those that AMD's emulator, rocjitsu, reports from
// gfx1100 and gfx1201. With them LLVM's sequence is IEEE division, which the tests check.
#include "interpreter/arithmetic.h"
#include "interpreter/vector.h"

namespace isobit::interpreter {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kInvalid = from_bits<float>(0xffc00000);

constexpr i32 exponent_field(float x) { return static_cast<i32>(bits_of(x) >> 23 & 0xff); }

// Moves `x`, which is one of the other two, to where no step meets a subnormal. The flag says that
// only one of them moves, so that the quotient does too.
constexpr Flagged<float> scale_for_division(float x, float divisor, float dividend) {
  const i32 gap = exponent_field(dividend) - exponent_field(divisor);
  const bool is_divisor = bits_of(x) == bits_of(divisor);
  const bool huge_quotient = gap >= 96;
  const bool tiny_quotient = gap <= -96;
  float factor = 1;
  if (huge_quotient) {
    factor = is_divisor ? 0x1p64F : 1;
  } else if (exponent_field(divisor) >= 253) {
    factor = is_divisor || !tiny_quotient ? 0x1p-64F : 1;
  } else if (tiny_quotient) {
    factor = is_divisor ? 1 : 0x1p64F;
  } else if (exponent_field(divisor) == 0 || exponent_field(dividend) <= 24) {
    factor = 0x1p64F;
  }
  return {divisor == 0 || dividend == 0 ? kInvalid : x * factor, huge_quotient || tiny_quotient};
}

// The last step, and the way back from that move, with one rounding between them.
float finish_division(float a, float b, float quotient, Bit moved) {
  if (moved == Bit::kClear) return std::fma(a, b, quotient);
  const double product = double{a} * b;
  double sum = product + quotient;
  const double part = sum - product;
  const double lost = (product - (sum - part)) + (quotient - part);
  // An odd last bit stands for whatever f64 lost.
  if (std::abs(lost) > 0 && bits_of(sum) % 2 == 0) sum = std::nextafter(sum, lost * kInfinity);
  return static_cast<float>(sum * (exponent_field(quotient) > 127 ? 0x1p64 : 0x1p-64));
}

float fix_division(float quotient, float divisor, float dividend) {
  if (dividend != dividend) return quieted(dividend);
  if (divisor != divisor) return quieted(divisor);
  const bool grows = divisor == 0 || std::isinf(dividend);
  const bool shrinks = dividend == 0 || std::isinf(divisor);
  if (grows && shrinks) return kInvalid;
  float size = std::isfinite(quotient) ? std::abs(quotient) : kInfinity;
  if (shrinks || exponent_field(dividend) - exponent_field(divisor) < -150) size = 0;
  if (grows) size = kInfinity;
  return std::signbit(divisor) != std::signbit(dividend) ? -size : size;
}

constexpr VectorMeaning kDivisionMeanings[] = {
    vector("v_div_scale_f32",
           [](float a, float b, float c) { return scale_for_division(a, b, c); }),
    vector("v_div_fmas_f32",
           [](float a, float b, float c, Bit moved) { return finish_division(a, b, c, moved); }),
    vector("v_div_fixup_f32", [](float a, float b, float c) { return fix_division(a, b, c); }),
};

}  // namespace

std::span<const VectorMeaning> division_meanings() { return kDivisionMeanings; }

}  // namespace isobit::interpreter
