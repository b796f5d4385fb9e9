// Checks the CPU back end against every built-in digest.
#include <algorithm>
#include <iostream>

#include "conformance/digest.h"
#include "harness/execute.h"

int main() try {
  using namespace isobit::tools;
  const isobit::Context cpu({.backend = ISOBIT_BACKEND_CPU});
  int passed = 0;
  int failed = 0;
  for (const Adapter& adapter : adapters()) {
    for (const Recipe& recipe : adapter.conformance_cases()) {
      const auto stored = std::ranges::find(adapter.digests, recipe.name, &Digest::name);
      if (stored != adapter.digests.end() &&
          digest_of(execute(cpu, recipe.make())) == stored->sha256) {
        ++passed;
      } else {
        ++failed;
        std::cout << "FAIL " << recipe.name << '\n';
      }
    }
  }
  std::cout << cpu.info().device_name << ": " << passed << " passed, " << failed << " failed\n";
  return passed > 0 && failed == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
