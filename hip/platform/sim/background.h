// Work that a thread starts and a later wait completes. Until then its target holds NaNs, so that
// a read which comes too early gives a wrong result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace isobit::sim {

// cp.async: one thread's copies, in groups.
class BackgroundCopies {
 public:
  void start(void* target, const void* source, size_t bytes);
  void end_group() { ++groups_; }

  // Completes the ended groups but the last `pending`.
  void wait(int pending);

 private:
  struct Copy {
    void* target;
    const void* source;
    size_t bytes;
    int group;
  };
  std::vector<Copy> copies_;
  int groups_ = 0;
};

// wgmma: one thread's share of a run of products. Misuse is reported as the kernel's fault.
class BackgroundProducts {
 public:
  void begin() { state_ = State::kBegun; }

  // Where a product's sums stay until the wait. The first call for `sums` takes their values.
  int32_t* held(int32_t* sums, size_t count);

  // A word that a product reads, at any time until the wait.
  uint32_t operand(const uint32_t& word);

  void end() { state_ = State::kEnded; }
  void wait();

 private:
  enum class State { kIdle, kBegun, kEnded };
  struct Held {
    int32_t* sums;
    std::vector<int32_t> values;
  };
  struct Operand {
    const uint32_t* word;
    uint32_t value;
  };

  State state_ = State::kIdle;
  std::vector<Held> held_;
  std::vector<Operand> operands_;
};

}  // namespace isobit::sim
