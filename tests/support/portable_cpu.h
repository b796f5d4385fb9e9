#pragma once

#include "cpu/avx2.h"

namespace isobit::test {

// While one exists, the CPU back end runs as on a processor without AVX2.
struct PortableCpu {
  PortableCpu() { platform::avx2_allowed = false; }
  ~PortableCpu() { platform::avx2_allowed = true; }
  PortableCpu(const PortableCpu&) = delete;
  PortableCpu& operator=(const PortableCpu&) = delete;
};

}  // namespace isobit::test
