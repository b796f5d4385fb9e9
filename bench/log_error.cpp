// Measures the worst error of our log over every positive, finite f32, against the C library's f64
// function. docs/operators/sampling.md has the result and the command.
#include "../tests/numerics/log_error.h"

#include <cstdio>

int main() {
  const float worst = isobit::test::worst_input_of_log(1);
  std::printf("%.4f ulp at %a\n", isobit::test::log_error(worst), worst);
}
