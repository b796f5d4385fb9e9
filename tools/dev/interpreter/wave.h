// The state of one wave.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace isobit::interpreter {

// A vector register is a row of this many words, whatever the wave's size. The halves of a 64-bit
// value are in adjacent rows.
inline constexpr int kRow = 64;
inline constexpr int kFirstAccumulator = 256;

// The scalar registers that have names. Nothing reads what is written to kNull.
enum : int { kVcc = 106, kTtmp = 108, kM0 = 124, kExec = 126, kNull = 128, kScalars = 130 };

// Flat addresses from here on are in shared memory. The host has nothing there.
inline constexpr uint64_t kSharedBase = uint64_t{0x8001} << 48;

struct Wave {
  enum class State { kRunning, kAtBarrier, kEnded };

  alignas(64) uint32_t vectors[2 * kFirstAccumulator * kRow];
  uint32_t scalars[kScalars];
  bool scc;
  int lanes;
  State state;
  size_t next;  // The position of an instruction in the code object.
  std::span<uint8_t> shared;
  std::vector<uint8_t> scratch;  // Each lane's, one after another.

  uint32_t* row(int index) { return vectors + index * kRow; }

  [[nodiscard]] uint64_t scalar(int index, bool wide) const {
    return scalars[index] | (wide ? uint64_t{scalars[index + 1]} << 32 : 0);
  }
  void set_scalar(int index, bool wide, uint64_t value) {
    scalars[index] = static_cast<uint32_t>(value);
    if (wide) scalars[index + 1] = value >> 32;
  }

  // A bit for each lane.
  [[nodiscard]] uint64_t mask(int index) const { return scalar(index, lanes == 64); }
  void set_mask(int index, uint64_t bits) { set_scalar(index, lanes == 64, bits); }
  [[nodiscard]] uint64_t exec() const { return mask(kExec); }
  [[nodiscard]] uint64_t every_lane() const { return ~uint64_t{0} >> (64 - lanes); }
};

// Device addresses are the host's.
template <class T = uint8_t>
T* at_address(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// A decoded instruction.
using Step = std::function<void(Wave&)>;

template <class Body>
void for_each_lane(uint64_t mask, const Body& body) {
  for (; mask != 0; mask &= mask - 1) body(std::countr_zero(mask));
}

}  // namespace isobit::interpreter
