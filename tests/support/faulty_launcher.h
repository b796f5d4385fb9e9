// Plants a fault around the simulator's launcher of lut_dequantize, for tests of the tools.
#pragma once

#include <functional>
#include <utility>

#include "ops/lut/operators.h"

namespace isobit::test {

class FaultyLauncher {
  using Op = op::lut_dequantize;

 public:
  // While this exists, `fault` runs in place of the launcher. It may call launch().
  explicit FaultyLauncher(std::function<void(const Call&, const Op::Problem&)> fault) {
    planted = std::move(fault);
    launch =
        std::exchange(simulated_launcher<Op>,
                      [](const Call& call, const Op::Problem& problem) { planted(call, problem); });
  }
  ~FaultyLauncher() { simulated_launcher<Op> = launch; }
  FaultyLauncher(const FaultyLauncher&) = delete;
  FaultyLauncher& operator=(const FaultyLauncher&) = delete;

  static inline void (*launch)(const Call&, const Op::Problem&) = nullptr;

 private:
  static inline std::function<void(const Call&, const Op::Problem&)> planted;
};

}  // namespace isobit::test
