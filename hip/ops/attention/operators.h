// The operators of the attention family. docs/operators/attention.md gives their sequences.
#pragma once

#include <algorithm>

#include "ops/attention/problems.h"
#include "ops/attention/variants.h"
#include "runtime/operator.h"

namespace isobit::op {

struct attention_append : Operator<isobit::attention::Append> {
  static constexpr std::string_view kName = "attention_append";
  static constexpr int kRevision = 1;  // Of the cache's layout too.
  static constexpr auto kVariants = isobit::attention::kAppendVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct attention : Operator<isobit::attention::Attend> {
  static constexpr std::string_view kName = "attention";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = isobit::attention::kVariants;
  static constexpr auto kShapeClasses = std::to_array<std::string_view>({"decode", "prompt"});

  static int shape_class(const Problem& problem) {
    const int32_t most_tokens = std::min(4, 32 / problem.group.value());
    return problem.tokens > most_tokens * problem.sequences ? 1 : 0;
  }
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace isobit::op
