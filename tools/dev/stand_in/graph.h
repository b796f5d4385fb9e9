// Launches that were captured, with copies of their arguments.
#pragma once

#include <vector>

#include "stand_in/gpus.h"

namespace isobit::stand_in {

class Graph {
 public:
  void add(const Gpu& gpu, const Kernel& kernel, dim3 grid, dim3 block, size_t shared_bytes,
           void** values) {
    Launch& launch = launches_.emplace_back(Launch{&gpu, &kernel, grid, block, shared_bytes, {}});
    for (const Argument& argument : kernel.arguments) {
      if (argument.kind.starts_with("hidden_")) continue;
      const auto* bytes = static_cast<const char*>(*values++);
      launch.values.emplace_back(bytes, bytes + argument.bytes);
    }
  }

  void launch() {
    for (Launch& each : launches_) {
      std::vector<void*> values;
      values.reserve(each.values.size());
      for (std::vector<char>& value : each.values) values.push_back(value.data());
      each.gpu->launch(*each.kernel, each.grid, each.block, each.shared_bytes, values.data());
    }
  }

 private:
  struct Launch {
    const Gpu* gpu;
    const Kernel* kernel;
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    std::vector<std::vector<char>> values;
  };
  std::vector<Launch> launches_;
};

}  // namespace isobit::stand_in
