// Put before test-backend-ops.cpp, so that every run of it draws the same tensors.
#pragma once

#include <random>

namespace std {
struct counted_seeds {
  unsigned operator()() const {
    static unsigned count = 0;
    return ++count * 2654435761U;
  }
};
}  // namespace std
#define random_device counted_seeds
