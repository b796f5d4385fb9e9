#include "base/description/program.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace isobit {
namespace {

using Op = Program::Op;

int64_t sum(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) return a < 0 ? INT64_MIN : INT64_MAX;
  return result;
}

int64_t difference(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_sub_overflow(a, b, &result)) return a < 0 ? INT64_MIN : INT64_MAX;
  return result;
}

struct Division {
  int64_t quotient;
  int64_t remainder;
};

// Rounds down, as Python does.
Division divide(int64_t a, int64_t b) {
  if (b == 0) return {0, 0};
  if (b == -1) return {difference(0, a), 0};
  // Most divisors are powers of two, and a division costs as much as a dozen other steps.
  if (b > 0 && (b & (b - 1)) == 0) return {a >> __builtin_ctzll(b), a & (b - 1)};
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return rounded_up ? Division{a / b - 1, a % b + b} : Division{a / b, a % b};
}

int64_t type_width(int64_t dtype) {
  if (dtype == ISOBIT_I64) return 8;
  return dtype == ISOBIT_F32 || dtype == ISOBIT_I32 ? 4 : 2;
}

[[gnu::always_inline]] inline int64_t apply(Op op, int64_t a, int64_t b, int64_t c) {
  switch (op) {
    case Op::kAdd:
      return sum(a, b);
    case Op::kSubtract:
      return difference(a, b);
    case Op::kMultiply:
      return saturating_product(a, b);
    case Op::kDivide:
      return divide(a, b).quotient;
    case Op::kRemainder:
      return divide(a, b).remainder;
    case Op::kCeilDiv: {
      const Division division = divide(a, b);
      return division.quotient + (division.remainder != 0 ? 1 : 0);
    }
    case Op::kMin:
      return std::min(a, b);
    case Op::kMax:
      return std::max(a, b);
    case Op::kEqual:
      return a == b ? 1 : 0;
    case Op::kUnequal:
      return a != b ? 1 : 0;
    case Op::kLess:
      return a < b ? 1 : 0;
    case Op::kAtMost:
      return a <= b ? 1 : 0;
    case Op::kSelect:
      return a != 0 ? b : c;
    case Op::kTypeWidth:
      return type_width(a);
  }
  __builtin_unreachable();
}

}  // namespace

Slot Program::new_slot() {
  if (lowest_computed_ == std::ssize(constants_)) {
    fail(ISOBIT_INTERNAL_ERROR, "a description has more than 512 values");
  }
  return static_cast<Slot>(--lowest_computed_);
}

Slot Program::load(int offset, int bytes) {
  std::vector<Load>& loads = bytes == 4 ? narrow_loads_ : wide_loads_;
  loads.push_back({static_cast<uint16_t>(offset), new_slot()});
  return loads.back().to;
}

Slot Program::constant(int64_t value) {
  const auto index = std::ranges::find(constants_, value) - constants_.begin();
  if (index == lowest_computed_) new_slot();  // Fails.
  if (index == std::ssize(constants_)) constants_.push_back(value);
  return static_cast<Slot>(index);
}

Slot Program::step(Op op, Slot a, Slot b, Slot c) {
  const auto is_constant = [&](Slot slot) { return slot < constants_.size(); };
  if (op == Op::kSelect && is_constant(a)) return constants_[a] != 0 ? b : c;
  if (op == Op::kSelect && b == c) return b;
  if (op == Op::kMultiply && (a == kOne || b == kOne)) return a == kOne ? b : a;
  if (is_constant(a) && is_constant(b) && is_constant(c)) {
    return constant(apply(op, constants_[a], constants_[b], constants_[c]));
  }
  for (const Step& step : steps_) {
    if (step.op == op && step.a == a && step.b == b && step.c == c) return step.to;
  }
  steps_.push_back({op, a, b, c, new_slot()});
  return steps_.back().to;
}

void Program::run(const unsigned char* memory, Values& values) const {
  std::ranges::copy(constants_, values.begin());
  for (const Load& load : narrow_loads_) {
    int32_t value = 0;
    std::memcpy(&value, memory + load.offset, sizeof value);
    values[load.to] = value;
  }
  for (const Load& load : wide_loads_) std::memcpy(&values[load.to], memory + load.offset, 8);
  for (const Step& step : steps_) {
    values[step.to] = apply(step.op, values[step.a], values[step.b], values[step.c]);
  }
}

}  // namespace isobit
