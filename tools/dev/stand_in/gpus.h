// The GPUs that the environment asks for, and launches on them.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <string>
#include <vector>

#include "stand_in/bundle.h"

namespace isobit::stand_in {

class Gpu {
 public:
  // Such as "gfx942:sramecc+:xnack-".
  explicit Gpu(const std::string& full_target);

  [[nodiscard]] const std::string& target() const { return target_; }
  [[nodiscard]] hipDeviceProp_t properties() const;

  // Refuses what the hardware could not launch, and hands the rest to the executor.
  void launch(const Kernel& kernel, dim3 grid, dim3 block, size_t dynamic_shared_bytes,
              void** values) const;

 private:
  void check_limits(const Kernel& kernel, dim3 grid, dim3 block, uint64_t shared_bytes) const;
  [[nodiscard]] uint64_t shared_limit() const;

  std::string full_target_;
  std::string target_;
};

// Refuses unless the environment names the GPUs and a usable executor.
const std::vector<Gpu>& gpus();

}  // namespace isobit::stand_in
