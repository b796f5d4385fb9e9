// One instruction as LLVM prints it: a mnemonic, operands and modifiers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "interpreter/signature.h"
#include "interpreter/target.h"
#include "interpreter/wave.h"

namespace isobit::interpreter {

struct Operand {
  enum class File : uint8_t { kConstant, kScalar, kVector };

  File file = File::kConstant;
  bool negated = false;
  bool absolute = false;
  bool sign_extended = false;
  bool high_half = false;
  int index = 0;
  int count = 1;  // Of registers.
  u64 value = 0;

  // Of a constant or a scalar register.
  [[nodiscard]] u64 read(const Wave& wave) const {
    return file == File::kConstant ? value : wave.scalar(index, count == 2);
  }
};

// The type decides a constant's bits.
Operand parse_operand(std::string_view text, Type type);

// Whether `word` is one of those in `list`, which are separated by spaces.
bool is_one_of(std::string_view word, std::string_view list);

// Each removes the affix, if the text has it.
bool take_prefix(std::string_view& text, std::string_view prefix);
bool take_suffix(std::string_view& text, std::string_view suffix);

i64 parse_integer(std::string_view text);
// A list such as [0,1,1], as fields of `width` bits with the first one lowest.
u32 parse_list(std::string_view text, int width);

// A decoder takes the modifiers that it understands. Any that is left fails the launch.
class Statement {
 public:
  Statement(std::string_view text, Generation target);

  Generation generation;
  std::string_view name;  // Without the suffix that names an encoding.
  std::vector<std::string_view> operands;

  void expect_operands(size_t count) const;
  // These fail on an operand of another kind. The last two give a register's index.
  [[nodiscard]] Operand uniform(size_t position, Type type = Type::k32) const;
  [[nodiscard]] int scalar(size_t position) const;
  [[nodiscard]] int vector(size_t position) const;

  // What follows "key:", which is empty for a bare word.
  std::optional<std::string_view> take(std::string_view key);
  i64 take_integer(std::string_view key, i64 otherwise = 0);
  u32 take_bits(std::string_view key, u32 otherwise = 0);
  void check_nothing_left() const;

 private:
  std::vector<std::string_view> modifiers_;
};

}  // namespace isobit::interpreter
