// The operators of the mHC family. docs/operators/mhc.md gives their sequences of operations.
#pragma once

#include "ops/mhc/problems.h"
#include "ops/mhc/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace mhc {

// By the size of the batch, counted in tokens of H = 4096.
inline constexpr std::array kBatchLimits{32, 64, 128, 256, 2048, 6144};
inline constexpr std::array kGridLimits{24, 512, 768};
inline constexpr auto kBatchClasses = std::to_array<std::string_view>(
    {"to-32", "to-64", "to-128", "to-256", "to-2048", "to-6144", "larger", "grid-to-24",
     "grid-to-512", "grid-to-768", "grid-larger"});
inline constexpr auto kCoarseClasses = std::to_array<std::string_view>({"to-32", "larger"});
inline constexpr auto kHeadClasses = std::to_array<std::string_view>(
    {"to-32", "larger", "grid-to-24", "grid-to-512", "grid-to-768", "grid-larger"});

}  // namespace mhc

namespace op {

struct mhc_pre : Operator<mhc::PreWork> {
  static constexpr std::string_view kName = "mhc_pre";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = mhc::kPreVariants;
  static constexpr auto kShapeClasses = mhc::kBatchClasses;

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct mhc_post : Operator<mhc::PostProblem> {
  static constexpr std::string_view kName = "mhc_post";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = mhc::kPostVariants;
  static constexpr auto kShapeClasses = mhc::kCoarseClasses;

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct mhc_post_pre : Operator<mhc::PostPreProblem> {
  static constexpr std::string_view kName = "mhc_post_pre";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = mhc::kPostPreVariants;
  static constexpr auto kShapeClasses = mhc::kBatchClasses;

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct mhc_head : Operator<mhc::PreWork> {
  static constexpr std::string_view kName = "mhc_head";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = mhc::kHeadVariants;
  static constexpr auto kShapeClasses = mhc::kHeadClasses;

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct mhc_pack : Operator<mhc::PackProblem> {
  static constexpr std::string_view kName = "mhc_pack";
  static constexpr int kRevision = 1;  // Of the packed layout too.
  static constexpr std::array kVariants{VariantBase{"generic", 1024}};

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
