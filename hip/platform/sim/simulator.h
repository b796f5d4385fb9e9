// Runs kernel source on the host, one fiber for each thread.
//
// Blocks run one after another in a shuffled order. Within a block, a thread picked at random runs
// until it reaches a barrier or a lane exchange, so it gets as far ahead as the code allows. Shared
// memory starts as NaNs. Together these turn a missing barrier into a wrong result.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "platform/device.h"
#include "platform/gpu.h"

namespace isobit::sim {

inline constexpr int kPoison = 0xff;  // In every byte, a NaN in every float format.

struct Index {
  unsigned x = 0;
  unsigned y = 0;
  unsigned z = 0;
};

struct Position {
  Index thread;
  Index block;
  Index block_size;
  Index grid_size;
};

// Where the running fiber is.
extern thread_local constinit Position position;

struct Kernel {
  void (*body)(const void* params, void* shared);
  const void* params;
  int threads;
  size_t shared_bytes;
};

// Fails with ISOBIT_DEVICE_ERROR if the kernel misused a barrier or an exchange.
void run_grid(const Device& device, platform::Grid grid, const Kernel& kernel);

// For use within a kernel.
std::string_view architecture();
int wave_size();
void barrier();
int read_lane(int value, unsigned lane);

// Until another thread wakes this one. It is a fault if none is left to, and then it gives false.
bool sleep();
void wake(int thread);
// Makes run_grid fail. The text follows "thread 3 of block (0, 0) ".
void report_fault(const char* fault);

// An instruction of a whole wave. It is given each lane's operands, and returns a fault or null.
using WaveInstruction = const char* (*)(std::span<void* const> operands);
void run_on_wave(WaveInstruction instruction, void* operands);

}  // namespace isobit::sim
