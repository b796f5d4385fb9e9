// gptq_dequantize on the CPU: cuts the block into patches for the threads. For the [N, K] layout a
// patch is decoded into a buffer that fits in the first-level cache, and transposed from there.
#include "ops/gptq/cpu.h"

#include <algorithm>
#include <cstring>

#include "base/thread_pool.h"
#include "cpu/transpose.h"
#include "numerics/formats.h"
#include "ops/gptq/operators.h"

namespace isobit {
namespace gptq {
namespace {

constexpr int64_t kElementsPerTask = 1 << 16;

// Wide patches keep the output's stream long, and narrow enough that a row of words is reread from
// the cache.
constexpr int64_t kPatchRows = 32;
constexpr int64_t kPatchColumns = 4096;
constexpr int64_t kPrefetchBytes = 2048;

// The part of the block that starts i rows and j columns from its corner.
void write_patch(const Block& block, int64_t i, int64_t rows, int64_t j, int64_t columns) {
  const int64_t size = numerics::float_bytes(block.dtype);
  char* const out = static_cast<char*>(block.out);
  Patch patch{.first_row = block.first_row + i,
              .row_count = std::min(rows, block.row_count - i),
              .first_column = block.first_column + j,
              .column_count = std::min(columns, block.column_count - j),
              .dtype = block.dtype};
  if (block.layout == ISOBIT_GPTQ_KN) {
    patch.out = out + (i * block.column_count + j) * size;
    patch.row_bytes = patch.soon_row_bytes = block.column_count * size;
    patch.soon = reinterpret_cast<uintptr_t>(patch.out) + kPrefetchBytes;
    return decode_patch(block.weight, patch);
  }

  alignas(64) char buffer[kBufferBytes];
  // The transpose reads whole squares, even at the edges.
  if (patch.row_count % 8 != 0 || patch.column_count % 8 != 0)
    std::memset(buffer, 0, sizeof buffer);
  char* const target = out + (j * block.row_count + i) * size;
  patch.out = buffer;
  patch.row_bytes = kBufferRowBytes;
  patch.soon = reinterpret_cast<uintptr_t>(target);
  patch.soon_row_bytes = block.row_count * size;
  decode_patch(block.weight, patch);
  (size == 4 ? transpose<uint32_t> : transpose<uint16_t>)(buffer, patch.row_count,
                                                          patch.column_count, target,
                                                          block.row_count * size);
}

}  // namespace
}  // namespace gptq

void op::gptq_dequantize::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace gptq;
  const bool transposed = problem.layout == ISOBIT_GPTQ_NK;
  const int64_t side = kSquareBytes / numerics::float_bytes(problem.dtype);
  const int64_t rows = transposed ? side : kPatchRows;
  const int64_t columns = transposed ? side : kPatchColumns;
  const int64_t down = ceil_div(problem.row_count, rows);
  const int64_t across = ceil_div(problem.column_count, columns);
  const int64_t elements =
      std::min(rows, problem.row_count) * std::min(columns, problem.column_count);
  threads.for_each_range(down * across, ceil_div(kElementsPerTask, elements),
                         [&](int64_t begin, int64_t end) {
                           // Patches are numbered in the output's order.
                           for (int64_t patch = begin; patch < end; ++patch) {
                             const int64_t i = transposed ? patch % down : patch / across;
                             const int64_t j = transposed ? patch / down : patch % across;
                             write_patch(problem, i * rows, rows, j * columns, columns);
                           }
                         });
}

}  // namespace isobit
