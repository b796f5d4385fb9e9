// The sampling family in the command.
#pragma once

#include <string>
#include <vector>

#include "harness/adapter.h"

namespace isobit::tools {

void add_sampling_adapters(std::vector<Adapter>& list);

enum class LogitValues {
  kFlat,     // With a deviation of 1, so that a nucleus holds most of the row.
  kPeaked,   // As a model's: a dozen tokens have nearly all the mass.
  kTied,     // A few levels, with both zeros among them.
  kCrowded,  // Nearly equal, so that one bucket holds the whole row.
  kMasked,   // Most are -infinity, in long runs.
  kSpecial,  // Each row has its own kind of extreme value, or of no distribution.
};

struct SamplingSpec {
  std::string op = "sample";
  int64_t rows = 1;
  int64_t vocabulary = 128256;
  std::string type = "F32";
  LogitValues values = LogitValues::kFlat;
  // For sample: "plain", "greedy", "temperature", "top-k", "top-p", "top-k-top-p" or "min-p" for
  // every row, "mixed" for other values in each row, or "extreme" for values at and past the
  // limits.
  std::string options = "mixed";
  int64_t padding = 0;  // Elements after each row.
  int64_t misalign = 0;
};

Case make_sampling_case(Generator& generator, const SamplingSpec& spec);

std::vector<Recipe> sampling_conformance_cases(const std::string& op);
std::vector<Workload> sampling_workloads(const std::string& op);

}  // namespace isobit::tools
