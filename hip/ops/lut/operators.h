// The operators of the LUT family. docs/operators/lut.md gives their sequences of operations.
#pragma once

#include "isobit/lut.h"
#include "ops/lut/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace op {

struct lut_dequantize : Operator<isobit_lut_dequantize_args> {
  static constexpr std::string_view kName = "lut_dequantize";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = lut::kVariants;
  static constexpr auto kShapeClasses = std::to_array<std::string_view>(
      {"4bit-small", "4bit-medium", "4bit-large", "4bit-nested", "4bit-f32", "8bit"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct ggml_dequantize : Operator<isobit_ggml_dequantize_args> {
  static constexpr std::string_view kName = "ggml_dequantize";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = lut::kVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct mxfp4_dequantize : Operator<isobit_mxfp4_dequantize_args> {
  static constexpr std::string_view kName = "mxfp4_dequantize";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = lut::kVariants;
  static constexpr auto kShapeClasses = std::to_array<std::string_view>({"plain", "transposed"});

  static int shape_class(const Problem& problem) { return problem.transpose; }
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct nvfp4_dequantize : Operator<isobit_nvfp4_dequantize_args> {
  static constexpr std::string_view kName = "nvfp4_dequantize";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = lut::kVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
