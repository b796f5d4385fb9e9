// From an instruction's text to a step. Each class of instructions has a decoder, which gives an
// empty step for a mnemonic that is not its own.
#pragma once

#include <string_view>

#include "interpreter/code_object.h"
#include "interpreter/statement.h"

namespace isobit::interpreter {

struct Place {
  const CodeObject& code;
  u64 address;
};

// Fails on a mnemonic, an operand or a modifier that it does not know.
Step decode(std::string_view text, Generation generation, const Place& place);

Step decode_control(Statement& statement, const Place& place);
Step decode_exchange(Statement& statement, const Place& place);
Step decode_scalar(Statement& statement);
Step decode_memory(Statement& statement);
Step decode_matrix(Statement& statement);
Step decode_vector(Statement& statement);
Step decode_dual(Statement& first, Statement& second);

}  // namespace isobit::interpreter
