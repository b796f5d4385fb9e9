// The launches of lut_quantize. Nested scales are quantized by the kernel that made them.
#include <algorithm>

#include "ops/quantize/block_kernel.h"
#include "ops/quantize/mean_kernel.h"
#include "ops/quantize/operators.h"
#include "ops/quantize/sort_kernel.h"
#include "runtime/launch.h"

namespace isobit {
namespace {

using namespace quantize;
using Op = op::lut_quantize;

// `count` elements from `first`, which starts a block.
Range part_of(Range range, int64_t first, int64_t count) {
  range.x = static_cast<const char*>(range.x) + first * numerics::float_bytes(range.dtype);
  range.codes += first / kRun * range.table.code_bits;
  range.absmax += first >> range.block_shift;
  range.count = static_cast<uint32_t>(count);
  return range;
}

// Offsets within a launch are 32-bit.
template <class Access, class Search, int kVariant>
void launch_blocks(const Call& call, const Range& whole, int64_t begin, int64_t end) {
  using Kernel = BlockKernel<Access, Search, kVariant>;
  constexpr int64_t kMostPerLaunch = int64_t{1} << 31;
  for (int64_t first = begin; first < end; first += kMostPerLaunch) {
    const int64_t count = std::min(kMostPerLaunch, end - first);
    platform::launch<Op, kVariant, Kernel>(call, {ceil_div(count, Kernel::kElements)},
                                           part_of(whole, first, count));
  }
}

// The call's variant takes the whole blocks where it applies, and the generic kernel the rest.
void launch_quantize(const Call& call, const Range& whole, int64_t count) {
  int64_t done = 0;
  platform::with_variant<Op>(call.variant, [&](auto variant) {
    constexpr int kVariant = decltype(variant)::value;
    if constexpr (kVariant != kGeneric) {
      if (!allows_vectors(whole)) return;
      done = count >> whole.block_shift << whole.block_shift;
      numerics::with_float_format(whole.dtype, [&](auto format) {
        using Access = VectorAccess<decltype(format)>;
        if (whole.table.tree == nullptr) {
          launch_blocks<Access, CellSearch, kVariant>(call, whole, 0, done);
        } else {
          launch_blocks<Access, TreeSearch, kVariant>(call, whole, 0, done);
        }
      });
    }
  });
  launch_blocks<ElementAccess, TreeSearch, kGeneric>(call, whole, done, count);
}

TableChoice launch_sort(const Call& call, const float* table, int code_bits, void* workspace) {
  SearchTree* tree = Workspace(workspace).tree;
  platform::launch<Op, kGeneric, SortKernel>(call, {1}, {table, tree, 1 << code_bits});
  return {tree, {}, code_bits};
}

void launch_mean(const Call& call, const isobit_lut_nest_scales_args& args) {
  const float* terms = args.absmax;
  float* sums = Workspace(args.workspace).sums;
  int64_t count = args.blocks;
  do {
    const int64_t grid = ceil_div(count, kSummedPerBlock);
    platform::launch<Op, kGeneric, MeanKernel>(
        call, {grid},
        {terms, count, is_aligned(terms, sizeof(platform::Vector)), sums, args.nested_offset,
         args.blocks});
    terms = sums;
    sums += room_for_sums(count);
    count = grid;
  } while (count > 1);
}

void launch_values(const Call& call, const isobit_lut_quantize_args& args) {
  const int code_bits = args.format == ISOBIT_LUT_TABLE_256 ? 8 : 4;
  const TableChoice table = args.table == nullptr
                                ? TableChoice{nullptr, lut::builtin_table(args.format), code_bits}
                                : launch_sort(call, args.table, code_bits, args.workspace);
  launch_quantize(call,
                  {args.x, nullptr, static_cast<uint8_t*>(args.codes), args.absmax, table,
                   args.dtype, __builtin_ctzll(args.block_size), 0},
                  args.count);
}

void launch_scales(const Call& call, const isobit_lut_nest_scales_args& args) {
  launch_mean(call, args);
  const TableChoice table = launch_sort(call, args.nested_table, 8, args.workspace);
  launch_quantize(call,
                  {args.absmax, args.nested_offset, args.absmax_codes, args.nested_absmax, table,
                   ISOBIT_F32, __builtin_ctzll(args.nested_block_size), 0},
                  args.blocks);
}

void launch(const Call& call, const Op::Problem& problem) {
  if (problem.values.count > 0) launch_values(call, problem.values);
  if (problem.scales.blocks > 0) launch_scales(call, problem.scales);
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(lut_quantize, launch);

}  // namespace isobit
