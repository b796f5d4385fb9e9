// The conformance cases and workloads of the sampling operators. A name's inputs never change.
#include <array>

#include "base/error.h"
#include "operators/sampling/adapters.h"

namespace isobit::tools {
namespace {

using enum LogitValues;

Recipe recipe_of(const SamplingSpec& spec) {
  constexpr std::array kValueNames{"flat", "peaked", "tied", "crowded", "masked", "special"};
  std::string name = concat(spec.op, "/", lower_case(spec.type), "-t", spec.rows, "-v",
                            spec.vocabulary, "-", kValueNames[static_cast<int>(spec.values)]);
  if (spec.op == "sample") name += "-" + spec.options;
  if (spec.padding != 0) name += concat("-padded", spec.padding);
  if (spec.misalign != 0) name += concat("-misaligned", spec.misalign);
  return {name, [=](Generator& generator) { return make_sampling_case(generator, spec); }};
}

}  // namespace

std::vector<Recipe> sampling_conformance_cases(const std::string& op) {
  std::vector<SamplingSpec> specs{
      {op, 0, 5},
      {op, 2, 1, "F16"},
      {op, 8, 67, "F32", kSpecial},
      {op, 8, 600, "BF16", kSpecial},
      {op, 3, 2051, "F16", kMasked},
      {op, 2, 1540, "F16", kPeaked, "mixed", 4},
      {op, 2, 1027, "F32", kFlat, "mixed", 2},
      {op, 2, 516, "F32", kFlat, "mixed", 0, 1},
      {op, 2, 700, "BF16", kFlat, "mixed", 0, 3},
      // More slices than the smallest block has threads.
      {op, 1, 66000, "BF16", kPeaked, "top-k-top-p"},
  };
  if (op == "sample") {
    specs.insert(specs.end(), {{op, 24, 40, "F32", kFlat, "extreme"},
                               {op, 2, 1100, "BF16", kTied, "greedy"},
                               {op, 4, 1500, "F32", kTied, "top-k"},
                               {op, 2, 1000, "F16", kFlat, "plain"},
                               {op, 2, 1000, "F32", kFlat, "min-p"},
                               // Too many in a bucket, or ahead of it, to be listed.
                               {op, 2, 4500, "F32", kCrowded, "top-p"},
                               {op, 2, 9000, "BF16", kTied},
                               {op, 2, 9000, "F32", kFlat, "top-p"}});
  }
  std::vector<Recipe> cases;
  cases.reserve(specs.size());
  for (const SamplingSpec& spec : specs) cases.push_back(recipe_of(spec));
  return cases;
}

std::vector<Workload> sampling_workloads(const std::string& op) {
  constexpr int kBoth = Workload::kBench | Workload::kTune;
  std::vector<Workload> workloads;
  const auto add = [&](const SamplingSpec& spec, int uses) {
    const int64_t per_logit = type_bits(spec.type) / 8 + (op == "log_softmax" ? 4 : 0);
    workloads.push_back({recipe_of(spec), uses, spec.rows * spec.vocabulary * per_logit});
  };
  if (op != "sample") {
    for (const int64_t rows : {1, 64, 512}) add({op, rows}, kBoth);
    add({op, 512, 128256, "BF16"}, kBoth);
    add({op, 512, 50257}, Workload::kBench);
    return workloads;
  }
  for (const int64_t rows : {1, 64, 256}) {
    add({op, rows, 128256, "F32", kPeaked, "top-k-top-p"}, kBoth);
    add({op, rows, 128256, "F32", kFlat, "top-p"}, kBoth);
  }
  add({op, 1, 128256, "F32", kPeaked, "greedy"}, Workload::kBench);
  add({op, 1, 128256, "BF16", kFlat, "top-p"}, Workload::kBench);
  add({op, 1, 128256, "F32", kCrowded, "top-p"}, Workload::kBench);
  add({op, 16, 4096, "F32", kPeaked, "top-k-top-p"}, kBoth);
  return workloads;
}

}  // namespace isobit::tools
