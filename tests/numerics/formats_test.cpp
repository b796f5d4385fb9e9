#include "numerics/formats.h"

#include <gtest/gtest.h>

#include <cmath>

#include "harness/generator.h"
#include "support/float_model.h"

namespace isobit::test {
namespace {

// Every value, and every point half way between two, with its neighbours.
template <class Format>
void check_format(const std::string& type) {
  const auto agrees = [&](float x) { return Format::round(x) == encode(type, x); };
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const double value = decode(type, bits);
    ASSERT_EQ(encode("F32", Format::widen(bits)), encode("F32", value)) << bits;
    const auto middle = static_cast<float>((value + decode(type, (bits + 1) & 0xffff)) / 2);
    for (const float x : {static_cast<float>(value), middle, std::nextafter(middle, 0.F),
                          std::nextafter(middle, middle * INFINITY)}) {
      ASSERT_TRUE(agrees(x)) << std::hexfloat << x;
    }
  }
  tools::Generator random(type);
  for (int i = 0; i < 100'000; ++i) {
    const float x = numerics::float_of(static_cast<uint32_t>(random.next()));
    ASSERT_TRUE(agrees(x)) << std::hexfloat << x;
  }
}

TEST(Formats, F16MatchesItsDefinition) { check_format<numerics::F16>("F16"); }
TEST(Formats, Bf16MatchesItsDefinition) { check_format<numerics::BF16>("BF16"); }

TEST(Formats, KnownValues) {
  EXPECT_EQ(numerics::F16::round(65519.F), 0x7bff);
  EXPECT_EQ(numerics::F16::round(65520.F), 0x7c00);
  EXPECT_EQ(numerics::F16::round(-0x1p-25F), 0x8000);
  EXPECT_EQ(numerics::BF16::round(-NAN), 0x7fff);
  EXPECT_EQ(numerics::F32::round(-NAN), 0x7fffffff);
}

}  // namespace
}  // namespace isobit::test
