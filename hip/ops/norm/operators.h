// The norms. docs/operators/norm.md gives their sequences of operations.
#pragma once

#include "formats/rounded.h"
#include "numerics/rows.h"
#include "ops/norm/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace norm {

// One call of either operator. A row here is one head of a row of the API.
struct Norm {
  numerics::Rows x;
  numerics::Rows residual;
  numerics::Rows sum;
  numerics::Rows weight;
  numerics::Rows bias;
  numerics::Rows y;
  linear::RoundedOutput rounded;
  int32_t rows;
  int32_t heads;
  int32_t width;
  float eps;
  float weight_offset;
  bool centred;  // layer_norm.

  [[nodiscard]] ISOBIT_HOST_DEVICE int chunks() const { return ceil_div(width, numerics::kChunk); }
};

// Where a row starts in each of the tensors that have one.
class RowStart {
 public:
  ISOBIT_HOST_DEVICE RowStart(const Norm& work, uint32_t row)
      : token_(work.heads == 1 ? row : row / static_cast<uint32_t>(work.heads)),
        column_((row - token_ * work.heads) * work.width) {}

  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t in(const numerics::Rows& tensor) const {
    return token_ * tensor.stride + column_;
  }

 private:
  uint32_t token_;
  uint32_t column_;
};

struct Base : Operator<Norm> {
  static constexpr auto kVariants = norm::kVariants;
  static constexpr auto kShapeClasses =
      std::to_array<std::string_view>({"short", "halves", "rest"});

  static int shape_class(const Problem& problem);
  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
};

}  // namespace norm

namespace op {

struct rms_norm : norm::Base {
  static constexpr std::string_view kName = "rms_norm";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

struct layer_norm : norm::Base {
  static constexpr std::string_view kName = "layer_norm";
  static constexpr int kRevision = 1;

  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
