// The operators of the linear family. docs/operators/linear.md gives their sequences of operations.
#pragma once

#include "ops/linear/problems.h"
#include "ops/linear/variants.h"
#include "runtime/operator.h"

namespace isobit::op {

struct linear_pack : Operator<isobit::linear::Packing> {
  static constexpr std::string_view kName = "linear_pack";
  static constexpr int kRevision = 1;  // Of the packed layout too.
  static constexpr auto kVariants = isobit::linear::kRowVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct linear_expand : Operator<isobit::linear::Expansion> {
  static constexpr std::string_view kName = "linear_expand";
  static constexpr int kRevision = 1;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct linear_round : Operator<isobit::linear::Rounding> {
  static constexpr std::string_view kName = "linear_round";
  static constexpr int kRevision = 1;  // Of the rounded layout too.
  static constexpr auto kVariants = isobit::linear::kRowVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct linear : Operator<isobit::linear::Multiplication> {
  static constexpr std::string_view kName = "linear";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = isobit::linear::kVariants;
  static constexpr auto kShapeClasses = std::to_array<std::string_view>(
      {"dense-16", "dense-64", "dense-64-wide", "dense-large", "coded-16", "coded-16-wide",
       "coded-64", "coded-64-wide", "coded-large", "high"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct linear_finish : Operator<isobit::linear::Finishing> {
  static constexpr std::string_view kName = "linear_finish";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = isobit::linear::kRowVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace isobit::op
