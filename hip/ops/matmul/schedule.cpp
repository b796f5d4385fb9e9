#include "ops/matmul/schedule.h"

#include <algorithm>

#include "numerics/formats.h"
#include "runtime/dispatch.h"

namespace isobit::matmul {
namespace {

using Op = op::lut_matmul;

enum ShapeClass { kStep, kUpTo4, kUpTo8, kMedium, kLarge };

// The split kernel does about this many sums in the time of one round of tiled blocks.
constexpr int64_t kLargeSums = 1 << 20;

// Tiled blocks are long, so a last round that is nearly empty costs as much as a full one. This
// gives the rows before such a round, or else all of them.
int32_t rows_in_full_rounds(const isobit_context& context, const Product& product) {
  if (context.device.backend == ISOBIT_BACKEND_CPU || product.routing.experts != 0 ||
      Op::shape_class(product) != kLarge) {
    return product.rows;
  }
  const Variant& variant = kVariants.at(context.tuning.variant(find_operator(Op::kName), kLarge));
  if (variant.scheme != Scheme::kTiled) return product.rows;
  const int64_t across = ceil_div(product.weight.outputs, variant.outputs);
  const int64_t at_once = int64_t{context.device.multiprocessors} * variant.blocks;
  const int64_t rounds = ceil_div(ceil_div(product.rows, variant.slots) * across, at_once);
  const int64_t rows = (rounds - 1) * at_once / across * variant.slots;
  const bool few_left = (product.rows - rows) * product.weight.outputs < kLargeSums;
  return few_left ? static_cast<int32_t>(rows) : product.rows;
}

}  // namespace

void schedule(const isobit_context& context, const Product& product, isobit_stream stream) {
  Product part = product;
  part.rows = rows_in_full_rounds(context, product);
  dispatch<Op>(context, part, stream);
  if (part.rows == product.rows) return;
  part.x = static_cast<const char*>(product.x) +
           part.rows * product.x_stride * numerics::float_bytes(product.x_dtype);
  part.output.y = static_cast<char*>(product.output.y) +
                  part.rows * product.output.stride * numerics::float_bytes(product.output.dtype);
  part.rows = product.rows - part.rows;
  dispatch<Op>(context, part, stream);
}

void schedule_in_place(const isobit_context& context, const Product& product,
                       isobit_stream stream) {
  dispatch_amended<Op>(context, product, stream, [](int variant) {
    return kVariants.at(variant).scheme == Scheme::kFused ? kGeneric : variant;
  });
}

}  // namespace isobit::matmul

int isobit::op::lut_matmul::shape_class(const Problem& problem) {
  using enum matmul::ShapeClass;
  const int64_t rows = problem.rows;
  const int64_t experts = problem.routing.experts;
  const int64_t fusing = matmul::rows_that_fuse(problem.weight);
  // In a grouped step few rows share an expert, so each may read its matrix for itself.
  if (experts == 0 ? rows <= std::min<int64_t>(fusing, 4)
                   : fusing > 0 && rows <= std::max<int64_t>(experts / 4, 8)) {
    return kStep;
  }
  // Experts are not chosen evenly, so their batches need room to spare.
  const int64_t rows_each =
      experts == 0 ? rows : std::min(rows, ceil_div(3 * rows, 2 * experts) + 1);
  if (rows_each <= 8) return rows_each <= 4 ? kUpTo4 : kUpTo8;
  // The tiled variants' blocks must be fairly full, and enough to go round the GPU.
  return rows_each > 32 && rows * problem.weight.outputs >= matmul::kLargeSums ? kLarge : kMedium;
}
