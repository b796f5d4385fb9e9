// Finding GPUs, launching on them and using their memory, with no vendor's header in sight.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "platform/device.h"

namespace isobit::platform {

struct Grid {
  int64_t x = 1;
  int64_t y = 1;
};

// Every target keeps to the tightest vendor's limits, so a launch that works on one works on all.
inline constexpr int64_t kMaxGridThreadsX = (int64_t{1} << 32) - 1;
inline constexpr int64_t kMaxGridY = 65535;

inline bool fits(Grid grid, int threads) {
  return grid.x <= kMaxGridThreadsX / threads && grid.y <= kMaxGridY;
}

inline void check_grid(Grid grid, int threads) {
  if (!fits(grid, threads)) {
    fail(ISOBIT_UNSUPPORTED, "the sizes need a grid of ", grid.x, " x ", grid.y, " blocks of ",
         threads, " threads, which is too large for one launch");
  }
}

// An entry point. Each links itself into a list, which open_gpu loads.
struct GpuKernel {
  GpuKernel(const void* entry, int block_threads, int dynamic_shared) noexcept
      : function(entry), threads(block_threads), shared_bytes(dynamic_shared), next(first) {
    first = this;
  }

  const void* function;
  int threads;
  int shared_bytes;
  const GpuKernel* next;
  static inline const GpuKernel* first = nullptr;
};

// 0 when there is none. Fails when there is one that cannot be used.
int gpu_count();

// Fails unless the GPU exists and this build has code for it.
Device open_gpu(int index);

void launch_on_gpu(const Device& device, isobit_stream stream, const GpuKernel& kernel, Grid grid,
                   const void* params);

// These two follow the stream's earlier work and wait, so no operator may call them.
void copy_and_wait(const Device& device, void* to, const void* from, int64_t bytes,
                   isobit_stream stream);
void fill_and_wait(const Device& device, void* to, uint8_t value, int64_t bytes,
                   isobit_stream stream);

struct MemoryAmounts {
  int64_t free = 0;
  int64_t total = 0;
};

MemoryAmounts gpu_memory_amounts(const Device& device);
void* allocate_on_gpu(const Device& device, int64_t bytes);
void free_on_gpu(const Device& device, void* memory);

isobit_stream create_stream(const Device& device);
void destroy_stream(const Device& device, isobit_stream stream);
void wait_for_stream(const Device& device, isobit_stream stream);

}  // namespace isobit::platform
