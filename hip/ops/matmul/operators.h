// The operators of the matmul family. docs/operators/matmul.md gives their sequences of operations.
#pragma once

#include "formats/gptq_weight.h"
#include "ops/matmul/layout.h"
#include "ops/matmul/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace matmul {

struct Packing {
  Weight weight;
  isobit_matmul_pack_args args;  // With source_inputs set. Its pointers to structs are stale.
  gptq::Weight gptq;
  Header header;  // Unless args.table is set. If permuted, the order of inputs is in place already.
};

// Where finished sums go.
struct Output {
  void* y;
  const void* bias;
  int64_t stride;
  int64_t outputs;
  isobit_dtype dtype;
  isobit_dtype bias_dtype;
  bool aligned;  // Whether y and the bias are, to their elements.
};

// Which matrix each row takes. `experts` is 0 for the plain product.
struct Routing {
  const int32_t* ids;
  int32_t experts;

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t expert_of(int64_t row) const {
    return experts == 0 ? 0 : load_unaligned<int32_t>(ids, row);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool has(int32_t expert) const {
    return expert == 0 || (expert > 0 && expert < experts);
  }
};

struct Product {
  Weight weight;
  const uint8_t* packed;
  const void* x;
  int64_t x_stride;
  isobit_dtype x_dtype;
  bool x_aligned;  // Whether every row of x starts on 16 bytes.
  int32_t shards;
  int32_t rows;
  int32_t top_k;
  Routing routing;
  Output output;

  // The workspace's parts.
  uint8_t* slabs;
  Batch* batches;
  int32_t* row_of_slot;
  int32_t* slot_of_row;

  [[nodiscard]] ISOBIT_HOST_DEVICE const uint8_t* matrix(int32_t expert) const {
    return packed + expert * weight.packed_bytes();
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int segments() const { return kSegments / shards; }
};

struct Combination {
  const float* partials;
  int64_t rows;
  int32_t shards;
  Routing routing;
  Output output;
};

}  // namespace matmul

namespace op {

struct matmul_pack : Operator<matmul::Packing> {
  static constexpr std::string_view kName = "matmul_pack";
  static constexpr int kRevision = 1;  // Of the packed layout too.

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct lut_matmul : Operator<matmul::Product> {
  static constexpr std::string_view kName = "lut_matmul";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = matmul::kVariants;
  static constexpr auto kShapeClasses =
      std::to_array<std::string_view>({"step", "up-to-4", "up-to-8", "medium", "large"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct matmul_combine : Operator<matmul::Combination> {
  static constexpr std::string_view kName = "matmul_combine";
  static constexpr int kRevision = 1;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
