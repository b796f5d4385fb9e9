// Highway's own choice of target is in libhwy.so, which programs would then need at run time.
#include "cpu/target.h"

#include <strings.h>

#include <atomic>
#include <cstdlib>
#include <string>

#include "base/error.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace isobit::simd {
namespace {

constexpr Target kNotChosen{-1};

// Not a function's static: a fork during its initialisation would leave the child waiting for ever.
constinit std::atomic<Target> chosen{kNotChosen};

#if defined(__x86_64__)
// These two ask for all that Highway lets the compiler use. The builtin also asks whether the
// system saves the registers.
bool has_avx2() {
  unsigned unused = 0;
  unsigned features = 0;
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
         __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_F16C) != 0;
}

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd");
}
#endif

}  // namespace

std::string_view name_of(Target target) {
  constexpr std::string_view kNames[] = {"portable", "avx2", "avx512", "neon"};
  return kNames[static_cast<int>(target)];
}

std::vector<Target> supported_targets() {
#if defined(__x86_64__)
  if (has_avx512()) return {Target::kPortable, Target::kAvx2, Target::kAvx512};
  if (has_avx2()) return {Target::kPortable, Target::kAvx2};
#elif defined(__aarch64__)
  return {Target::kNeon};
#endif
  return {Target::kPortable};
}

Target find_target(std::string_view name) {
  const std::vector<Target> supported = supported_targets();
  if (name.empty()) return supported.back();
  std::string names;
  for (const Target target : supported) {
    const std::string_view known = name_of(target);
    if (strcasecmp(std::string(name).c_str(), std::string(known).c_str()) == 0) return target;
    names += concat(names.empty() ? "" : ", ", known);
  }
  fail(ISOBIT_UNSUPPORTED, "ISOBIT_CPU_TARGET is '", name,
       "', but this processor runs only: ", names);
}

Target current_target() {
  if (chosen.load(std::memory_order_relaxed) == kNotChosen) {
    const char* name = std::getenv("ISOBIT_CPU_TARGET");
    use_target(find_target(name == nullptr ? "" : name));
  }
  return chosen.load(std::memory_order_relaxed);
}

void use_target(Target target) { chosen.store(target, std::memory_order_relaxed); }

}  // namespace isobit::simd
