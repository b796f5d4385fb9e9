// DPP: a vector instruction's first source may come from other lanes, in a fixed pattern.
#pragma once

#include <optional>

#include "interpreter/statement.h"

namespace isobit::interpreter {

class LanePattern {
 public:
  // Empty if the statement has no such modifiers.
  static std::optional<LanePattern> take_from(Statement& statement);

  // Gives the lanes that the instruction then writes.
  u64 gather(u32* to, const u32* row, u64 exec) const;

 private:
  int8_t from_[kRow] = {};  // Negative where there is no such lane.
  u64 enabled_ = 0;
  bool zero_if_missing_ = false;
  bool reads_inactive_ = false;
};

}  // namespace isobit::interpreter
