// The sampling operators. docs/operators/sampling.md gives their sequences of operations.
#pragma once

#include "isobit/sampling.h"
#include "ops/sampling/variants.h"
#include "runtime/operator.h"

namespace isobit::op {

struct log_softmax : Operator<isobit_log_softmax_args> {
  static constexpr std::string_view kName = "log_softmax";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = sampling::kLogprobVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct token_logprobs : Operator<isobit_token_logprobs_args> {
  static constexpr std::string_view kName = "token_logprobs";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = sampling::kLogprobVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct sample : Operator<isobit_sample_args> {
  static constexpr std::string_view kName = "sample";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = sampling::kSampleVariants;
  static constexpr auto kShapeClasses =
      std::to_array<std::string_view>({"short-rows", "few-rows", "many-rows"});

  static int shape_class(const Problem& problem) {
    return problem.vocabulary <= 8192 ? 0 : problem.rows <= 128 ? 1 : 2;
  }
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace isobit::op
