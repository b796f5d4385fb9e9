// Measures the worst errors of sin, cos, tanh and erf over every finite f32, against the C
// library's f64 functions. docs/functions.md has the results and the command.
//
//   function_errors [STEP]    with STEP over 1, it takes every STEP-th magnitude
#include <algorithm>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "../tests/numerics/function_errors.h"

int main(int argc, char** argv) {
  using isobit::test::FunctionErrors;
  const uint32_t step = argc > 1 ? std::max(std::stoi(argv[1]), 1) : 1;
  const uint32_t count = std::max(std::thread::hardware_concurrency(), 1U);
  std::vector<FunctionErrors> parts(count);
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (uint32_t i = 0; i < count; ++i) {
      threads.emplace_back([&, i] { parts[i] = FunctionErrors::sweep(i * step, count * step); });
    }
  }
  for (int kind = 0; kind < FunctionErrors::kKinds; ++kind) {
    const auto error_of = [&](const FunctionErrors& part) { return part.worst[kind].error; };
    const FunctionErrors::Worst worst = std::ranges::max(parts, {}, error_of).worst[kind];
    std::printf("%-40s %.4g at %a\n", FunctionErrors::kNames[kind], worst.error, worst.input);
  }
}
