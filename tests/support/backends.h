// Runs a test on each back end.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "harness/execute.h"
#include "isobit/isobit.hpp"

namespace isobit::test {

// Skips, visibly, where the back end is the GPU and there is none.
class BackendTest : public testing::TestWithParam<isobit_backend> {
 protected:
  void SetUp() override;

  [[nodiscard]] const Context& context() const { return *context_; }
  [[nodiscard]] tools::Machine& machine() const { return tools::machine_of(*context().get()); }

  // The table's choice (an empty name), then each compiled variant.
  [[nodiscard]] std::vector<std::string> variants(const std::string& op) const;

  // Under each of those variants, with guard bytes checked.
  void expect_outputs(const tools::Case& given, const tools::Tensors& expected) const;

  // Captures the call in a graph, which fails if it allocates or synchronises, and replays it.
  void expect_outputs_from_graph(const tools::Case& given, const tools::Tensors& expected) const;

 private:
  std::optional<Context> context_;
};

std::string backend_suffix(const testing::TestParamInfo<isobit_backend>& info);

#define ISOBIT_TEST_ON(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), isobit::test::backend_suffix)

#define ISOBIT_TEST_ON_EVERY_BACKEND(Suite)                                             \
  ISOBIT_TEST_ON(Suite, ISOBIT_BACKEND_CPU, ISOBIT_BACKEND_SIM32, ISOBIT_BACKEND_SIM64, \
                 ISOBIT_BACKEND_GPU)

// The message of the Error that `body` throws, or "no error".
template <class Body>
std::string error_of(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

testing::AssertionResult contains(const std::string& text, const std::string& part);

}  // namespace isobit::test
