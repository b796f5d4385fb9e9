#include <cstdint>

#include "fuzz/input.h"
#include "runtime/tuning/tuning.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace isobit;
  isobit::test::expect_success_or_refusal([&] {
    tuning::Tuning({.backend = ISOBIT_BACKEND_SIM32, .architecture = "sm_90"})
        .apply(tuning::parse({reinterpret_cast<const char*>(data), size}, "input"), "input");
  });
  return 0;
}
