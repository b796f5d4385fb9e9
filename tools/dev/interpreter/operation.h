// A vector meaning with its operands: which part of each register it reads and writes.
#pragma once

#include <array>
#include <optional>

#include "interpreter/lane_pattern.h"
#include "interpreter/statement.h"
#include "interpreter/vector.h"

namespace isobit::interpreter {

// A run of bits in a word.
struct Field {
  int first = 0;
  int bits = 32;
};

struct Source {
  Operand operand;
  Type type = Type::k32;
  Field field;
};

struct Destination {
  int index = 0;
  Field field;
  bool keeps_rest = false;  // Of the word, which is otherwise cleared.
};

// Computing and committing are apart, because both halves of a pair read before either writes.
struct Operation {
  const VectorMeaning* meaning = nullptr;
  std::array<Source, kMaxSources> sources;
  Destination destination;
  int flags_to = kNull;
  bool clamps = false;                 // An f32 result, to [0, 1].
  std::optional<LanePattern> pattern;  // Of the first source.

  // Gives the lanes to write.
  u64 compute(Wave& wave, Results& results) const;
  void commit(Wave& wave, const Results& results, u64 lanes) const;
};

}  // namespace isobit::interpreter
