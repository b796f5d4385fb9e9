// What the library knows of the processor that a context runs on.
#pragma once

#include <cstdint>
#include <string>

#include "isobit/core.h"

namespace isobit {

struct Device {
  isobit_backend backend = ISOBIT_BACKEND_CPU;
  int index = 0;
  std::string name;
  std::string architecture;  // Names the tuning table. A simulator borrows a real GPU's.
  std::string driver;
  int wave_size = 0;
  int multiprocessors = 0;
  int shared_limit = INT32_MAX;  // Bytes for one block. GPUs that run the same code may differ.
  uint64_t seed = 0;             // Of the simulator's thread order.
};

inline bool simulator_is_linked = false;

}  // namespace isobit
