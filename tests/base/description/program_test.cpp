// Bindings evaluate the same expressions in Python, so the values here are Python's.
#include "base/description/program.h"

#include <gtest/gtest.h>

#include "isobit/core.hpp"

namespace isobit::test {
namespace {

int64_t evaluate(std::string_view text, int64_t a, int64_t b) {
  Program program;
  const std::array slots{program.load(0, 8), program.load(8, 8)};
  const Slot result =
      program
          .compile(text, {[&](std::string_view name) { return slots.at(name == "order" ? 1 : 0); },
                          [](std::string_view, std::string_view word) { return std::ssize(word); }})
          .at(0);
  const std::array memory{a, b};
  Values values;
  program.run(reinterpret_cast<const unsigned char*>(memory.data()), values);
  return values.at(result);
}

TEST(Expressions, HavePythonsPrecedenceAndValues) {
  const std::pair<const char*, int64_t> expected[] = {
      {"a - order - 1", -11},
      {"a + order * 2 // 4", -6},
      {"(a + order) * 2", -8},
      {"a // order", -3},
      {"a % order", 2},
      {"a // 4", -2},
      {"a % 4", 1},
      {"order // -2", -2},
      {"order % -2", -1},
      {"ceil_div(a, order)", -2},
      {"ceil_div(order, 2)", 2},
      {"min(a, order) + max(a, order) * 10", 23},
      {"a or order", -7},
      {"a and order", 3},
      {"not a == order and 0 or 5", 5},
      {"1 if a > order else 2 if a >= order else 3", 3},
      {"(a < order) + (order <= 3) + (a != order)", 3},
      {"order == 'nf4'", 1},
      {"*order, a", 3},
  };
  for (const auto& [text, value] : expected) EXPECT_EQ(evaluate(text, -7, 3), value) << text;
}

TEST(Expressions, SaturateAndNeverTrap) {
  EXPECT_EQ(evaluate("a * order", INT64_MAX, 2), INT64_MAX);
  EXPECT_EQ(evaluate("a * order", INT64_MAX, -2), INT64_MIN);
  EXPECT_EQ(evaluate("a + order", INT64_MAX, 1), INT64_MAX);
  EXPECT_EQ(evaluate("a - order", INT64_MIN, 1), INT64_MIN);
  EXPECT_EQ(evaluate("a // order", INT64_MIN, -1), INT64_MAX);
  EXPECT_EQ(evaluate("a // order + a % order + ceil_div(a, order)", 5, 0), 0);
  EXPECT_EQ(evaluate("ceil_div(a, order)", 5, INT64_MAX), 1);
}

TEST(Expressions, ThatAreMalformedAreRefused) {
  for (const char* text : {"", "a +", "a order", "(a", "a if order", "a < order < 3", "a / 2"}) {
    EXPECT_THROW(evaluate(text, 1, 2), Error) << text;
  }
}

}  // namespace
}  // namespace isobit::test
