// Where each lane's access to memory goes.
#pragma once

#include "interpreter/statement.h"

namespace isobit::interpreter {

enum class Space { kGlobal, kFlat, kShared, kScratch };

constexpr bool has_base_operand(Space space) {
  return space == Space::kGlobal || space == Space::kScratch;
}

struct Address {
  Space space;
  int vector;          // Negative if there is none, as scratch memory allows.
  int scalar = kNull;  // With a scalar base, the vector register holds a 32-bit offset from it.
  i64 offset = 0;

  // The address is the operand at `position`. A scalar base is the last operand.
  static Address take_from(Statement& statement, Space space, size_t position);

  // Fills in the active lanes. Fails on bytes outside the block's shared memory or the lane's
  // scratch memory.
  void resolve(Wave& wave, int bytes, uint8_t* (&pointers)[kRow]) const;
};

// There are no caches, so nothing depends on these modifiers.
void take_cache_policy(Statement& statement);

// `operation` is the mnemonic without its space's prefix.
Step decode_atomic(Statement& statement, Space space, std::string_view operation);

}  // namespace isobit::interpreter
