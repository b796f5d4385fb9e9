// What the command needs to know about an operator, for run, conform, bench and tune.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/case.h"
#include "harness/frame.h"
#include "harness/generator.h"

namespace isobit::tools {

// Makes the call. The context may differ from the frame's in its choice of variant.
using Invoke = std::function<void(const Context&, isobit_stream)>;

// A case that is made when needed, by a generator seeded with its name.
struct Recipe {
  std::string name;  // Starts with the operator's name and a slash.
  std::function<Case(Generator&)> build;

  // Also sets the attribute "op" from the name.
  [[nodiscard]] Case make() const;
};

// The same case under a longer name, with more attributes.
Recipe extended(const Recipe& base, const std::string& suffix, const Metadata& attributes);
Recipe misaligned(const Recipe& aligned, int bytes);

// The first index and the count that the attributes PREFIXbegin and PREFIXend select.
std::pair<int64_t, int64_t> selected_range(const Case& given, int64_t total,
                                           const std::string& prefix = "");

struct Workload {
  enum Use { kBench = 1, kTune = 2, kQuickTable = 4 };

  Recipe recipe;
  int uses = kBench;
  int64_t bytes = 0;  // That must move. 0 means the size of all its buffers.
};

struct Digest {
  std::string_view name;
  std::string_view sha256;
};

struct Adapter {
  std::string_view op;
  // Checks the case's tensors against its attributes, and gives them buffers.
  Invoke (*bind)(Frame& frame);
  std::function<std::vector<Recipe>()> conformance_cases;
  std::span<const Digest> digests;
  std::function<std::vector<Workload>()> workloads;
  // Not 0 for a model: a sequence of operators, with no variants or machine code of its own.
  int model_revision = 0;
};

// Defined in tools/isobit/operators/adapters.cpp.
std::span<const Adapter> adapters();

// Fails for an unknown operator.
const Adapter& adapter_for(std::string_view op);

// A shell pattern over case names. An operator's name selects all of its cases.
bool matches(const std::string& pattern, const std::string& name);

}  // namespace isobit::tools
