// The expressions of one description (include/isobit/describe.h has their grammar), compiled to one
// list of steps without branches. Equal parts are computed once.
//
// The steps run before anything has been checked, so they saturate and never trap.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace isobit {

// The place of a value.
using Slot = uint16_t;
using Values = std::array<int64_t, 512>;

class Program {
 public:
  enum class Op : uint8_t {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kRemainder,
    kCeilDiv,
    kMin,
    kMax,
    kEqual,
    kUnequal,
    kLess,
    kAtMost,
    kSelect,     // a ? b : c
    kTypeWidth,  // The bytes of the isobit_dtype a.
  };

  // What the words of an expression stand for. A quoted word is a choice of the name before it.
  struct Scope {
    std::function<Slot(std::string_view name)> name;
    std::function<int64_t(std::string_view name, std::string_view word)> choice;
  };

  static constexpr Slot kZero = 0;
  static constexpr Slot kOne = 1;

  // A signed integer of 4 or 8 bytes within the memory that `run` is given.
  Slot load(int offset, int bytes);
  Slot constant(int64_t value);
  Slot step(Op op, Slot a, Slot b = kZero, Slot c = kZero);
  Slot both(Slot a, Slot b) { return step(Op::kSelect, a, b, kZero); }

  // Expressions that are separated by commas. Defined in parser.cpp.
  std::vector<Slot> compile(std::string_view text, const Scope& scope);

  void run(const unsigned char* memory, Values& values) const;

 private:
  struct Load {
    uint16_t offset;
    Slot to;
  };
  struct Step {
    Op op;
    Slot a, b, c, to;
  };

  Slot new_slot();

  // Constants fill the slots from the bottom, so that one copy sets them; the rest, from the top.
  std::vector<int64_t> constants_{0, 1};
  int lowest_computed_ = std::tuple_size_v<Values>;
  std::vector<Load> narrow_loads_;
  std::vector<Load> wide_loads_;
  std::vector<Step> steps_;
};

inline int64_t saturating_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
  return product;
}

}  // namespace isobit
