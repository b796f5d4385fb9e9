// Which build of the CPU's vector code runs. All of them give the same bits.
#pragma once

#include <string_view>
#include <vector>

namespace isobit::simd {

enum class Target { kPortable, kAvx2, kAvx512, kNeon };

// "portable", "avx2", "avx512" or "neon".
std::string_view name_of(Target target);

// Those that this processor can run, the best last.
std::vector<Target> supported_targets();

// The supported target of that name, in either letter case. An empty name gives the best.
Target find_target(std::string_view name);

// One for the whole process: the one that ISOBIT_CPU_TARGET names, or else the best. Only the first
// call can fail, and creating a CPU context makes it.
Target current_target();

// For tests. The target must be supported.
void use_target(Target target);

}  // namespace isobit::simd
