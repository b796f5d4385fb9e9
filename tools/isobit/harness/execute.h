// Runs cases under a chosen variant, and watches what is launched.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "harness/adapter.h"
#include "runtime/call.h"

namespace isobit::tools {

// "gpu", "cpu", "sim32" or "sim64".
std::string_view backend_name(isobit_backend backend);

// The variants of an operator that this build can run on the context's device. The CPU has none.
std::vector<std::string> compiled_variants(const Context& context, std::string_view op);

// The variant that made these launches. Steps that every variant shares count as the generic one's.
std::string_view own_variant(const std::vector<Launch>& launches);

// A context that uses one compiled variant for every shape. An empty name keeps the table's choice.
// With a trace, it is for one thread only.
Context with_variant(const Context& context, std::string_view op, std::string_view variant,
                     std::vector<Launch>* trace = nullptr);

// A context that takes its device to be as described. It keeps its choice of variants.
Context with_device(const Context& context, const Device& device);

// A context whose simulator runs threads in another order.
Context with_seed(const Context& context, uint64_t seed);

// A case with its buffers, ready to run any number of times.
class BoundCase {
 public:
  BoundCase(const Context& context, const Case& given, Guards guards = Guards::kOn);

  [[nodiscard]] Frame& frame() { return frame_; }
  [[nodiscard]] const Invoke& invoke() const { return invoke_; }

  // Poisons the outputs and the workspace, makes the call on a stream of its own, and waits.
  std::vector<Launch> run(std::string_view variant = {}, uint8_t poison = 0xff);

 private:
  Frame frame_;
  Invoke invoke_;
};

// The outputs of one run, with the guard bytes checked.
Tensors execute(const Context& context, const Case& given, std::string_view variant = {});

// Where two sets of outputs first differ, with both bit patterns. Empty if they are equal.
std::string first_difference(const Tensors& got, const Tensors& expected);

}  // namespace isobit::tools
