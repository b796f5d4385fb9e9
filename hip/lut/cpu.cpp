// The LUT family on the CPU. It shares the tables and the rounding with the kernels, nothing else.
#include <algorithm>
#include <array>
#include <cstring>

#include "core/thread_pool.h"
#include "lut/operators.h"
#include "lut/tables.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"

namespace isobit {
namespace {

using Problem = op::lut_dequantize::Problem;
using Table = std::array<float, 256>;

constexpr int64_t kGrain = 1 << 16;

Table load_table(const Problem& problem) {
  Table table{};
  if (problem.format == ISOBIT_LUT_INT8_ROWS) {
    for (int code = 0; code < 256; ++code) table[code] = static_cast<int8_t>(code);
  } else if (problem.table != nullptr) {
    const size_t entries = problem.format == ISOBIT_LUT_TABLE_16 ? 16 : 256;
    std::memcpy(table.data(), static_cast<const void*>(problem.table), entries * sizeof(float));
  } else {
    const auto& bits =
        lut::kBuiltinTables.bits[problem.format == ISOBIT_LUT_NF4 ? lut::kNf4 : lut::kFp4];
    std::memcpy(table.data(), bits, sizeof bits);
  }
  return table;
}

float block_scale(const Problem& problem, int64_t block) {
  if (problem.absmax_codes == nullptr) return load_unaligned<float>(problem.absmax, block);
  const float product =
      load_unaligned<float>(problem.nested_table, problem.absmax_codes[block]) *
      load_unaligned<float>(problem.nested_absmax, block / problem.nested_block_size);
  return product + problem.nested_offset;
}

// Elements [begin, end) of the tensor, all in one block.
template <class Out>
void dequantize_block(const Problem& problem, const Table& table, int64_t begin, int64_t end) {
  const auto* codes = static_cast<const uint8_t*>(problem.codes);
  const float scale = block_scale(problem, begin / problem.block_size);
  for (int64_t i = begin; i < end; ++i) {
    const int code = problem.format >= ISOBIT_LUT_TABLE_256 ? codes[i]
                     : i % 2 == 0                           ? codes[i / 2] >> 4
                                                            : codes[i / 2] & 15;
    float value = table[code] * scale;
    if (problem.format == ISOBIT_LUT_INT8_ROWS) value *= numerics::float_of(lut::kInt8StepBits);
    store_unaligned(problem.out, i - problem.first, Out::round(value));
  }
}

}  // namespace

void op::lut_dequantize::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const Table table = load_table(problem);
  numerics::with_float_format(problem.dtype, [&]<class Out>(Out) {
    threads.for_each_range(problem.count, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t i = problem.first + begin; i < problem.first + end;) {
        const int64_t in_block = problem.block_size - i % problem.block_size;
        const int64_t stop = i + std::min(in_block, problem.first + end - i);
        dequantize_block<Out>(problem, table, i, stop);
        i = stop;
      }
    });
  });
}

}  // namespace isobit
