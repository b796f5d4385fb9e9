// The operators of the LUT family. docs/operators/lut.md gives their sequences of operations.
#pragma once

#include <array>
#include <string_view>

#include "core/call.h"
#include "isobit/lut.h"
#include "lut/variants.h"

namespace isobit {

class ThreadPool;

namespace op {

struct lut_dequantize {
  using Problem = isobit_lut_dequantize_args;
  static constexpr std::string_view kName = "lut_dequantize";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = lut::kVariants;
  static constexpr auto kShapeClasses = std::to_array<std::string_view>(
      {"4bit-small", "4bit-medium", "4bit-large", "4bit-nested", "4bit-f32", "8bit"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
