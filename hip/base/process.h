// Tells an object that was made in this process from one that a fork copied into it.
#pragma once

#include <cstdint>

namespace isobit {

class ProcessMark {
 public:
  ProcessMark();

  // Whether this process is a child, or a later descendant, of the one that made the mark.
  [[nodiscard]] bool is_inherited() const;

 private:
  uint64_t forks_;
};

}  // namespace isobit
