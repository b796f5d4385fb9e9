// Maps lut_dequantize's formats to layouts of the LUT kernel.
#include "ops/lut/kernels.h"
#include "ops/lut/operators.h"

namespace isobit {
namespace {

using Op = op::lut_dequantize;

int log2_of(int64_t power_of_two) { return __builtin_ctzll(power_of_two); }

template <int kBits>
lut::Blockwise<kBits> blockwise(const Op::Problem& problem) {
  lut::BlockScales scales{};
  scales.block_shift = log2_of(problem.block_size);
  scales.absmax = problem.absmax;
  if (problem.absmax_codes != nullptr) {
    scales.codes = problem.absmax_codes;
    scales.nested_table = problem.nested_table;
    scales.nested_absmax = problem.nested_absmax;
    scales.nested_offset = problem.nested_offset;
    scales.nested_shift = log2_of(problem.nested_block_size);
  }
  return {{static_cast<const uint8_t*>(problem.codes)},
          problem.table,
          lut::builtin_table(problem.format),
          scales};
}

void launch(const Call& call, const Op::Problem& problem) {
  if (problem.format == ISOBIT_LUT_INT8_ROWS) {
    const lut::Int8Rows rows{{static_cast<const uint8_t*>(problem.codes)},
                             problem.absmax,
                             static_cast<uint64_t>(problem.block_size)};
    lut::launch_layout<Op>(call, rows, problem.first, problem.count, problem);
  } else if (problem.format == ISOBIT_LUT_TABLE_256) {
    lut::launch_layout<Op>(call, blockwise<8>(problem), problem.first, problem.count, problem);
  } else {
    lut::launch_layout<Op>(call, blockwise<4>(problem), problem.first, problem.count, problem);
  }
}

}  // namespace

ISOBIT_DEFINE_LAUNCHER(lut_dequantize, launch);

}  // namespace isobit
