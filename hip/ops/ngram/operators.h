// The operators of the n-gram family. docs/operators/ngram.md defines them.
#pragma once

#include "isobit/ngram.h"
#include "ops/ngram/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace op {

struct bigram_hash : Operator<isobit_bigram_hash_args> {
  static constexpr std::string_view kName = "bigram_hash";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = ngram::kHashVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct ngram_hash : Operator<isobit_ngram_hash_args> {
  static constexpr std::string_view kName = "ngram_hash";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = ngram::kHashVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct bigram_embed : Operator<isobit_bigram_embed_args> {
  static constexpr std::string_view kName = "bigram_embed";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = ngram::kEmbedVariants;
  static constexpr auto kShapeClasses =
      std::to_array<std::string_view>({"small", "large", "signs"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct ngram_embed : Operator<isobit_ngram_embed_args> {
  static constexpr std::string_view kName = "ngram_embed";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = ngram::kEmbedVariants;
  static constexpr auto kShapeClasses = std::to_array<std::string_view>({"small", "large"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct ngram_commit : Operator<isobit_ngram_commit_args> {
  static constexpr std::string_view kName = "ngram_commit";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = ngram::kCommitVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
