// lut_matmul on the CPU. x is rounded into the workspace, row by row. Then an item of work is one
// tile of outputs for a few neighbouring rows, of which those with the same matrix share its
// decoding.
#include <algorithm>
#include <span>

#include "base/thread_pool.h"
#include "ops/matmul/cpu.h"
#include "ops/matmul/cpu_output.h"

#define ISOBIT_VECTOR_CODE "ops/matmul/cpu_chunks.h"
#include "cpu/each_target.h"

namespace isobit::matmul {
namespace {

constexpr int kRowsAtOnce = 16;

template <int kChunk>
void round_row(const Product& product, int64_t row) {
  const int32_t expert = product.routing.expert_of(row);
  if (!product.routing.has(expert)) return write_row_without_expert(product.output, expert, row);
  const uint8_t* matrix = product.matrix(expert);
  const auto header = load_unaligned<Header>(matrix, 0);
  const bool permuted = product.weight.coding == Coding::kZeroPoint && header.permuted != 0;
  const int64_t start = row / product.top_k * product.x_stride;
  for (int chunk = 0; chunk < product.weight.chunks; ++chunk) {
    std::array<float, kChunk> x{};
    uint32_t peak = 0;
    for (int k = 0; k < kChunk; ++k) {
      const int column = chunk * kChunk + k;
      const int64_t input = permuted ? product.weight.input_of(matrix, column) : column;
      const float value = numerics::load_float(product.x, product.x_dtype, start + input);
      x[place_of(product.weight.coding, k)] = value;
      peak = std::max(peak, magnitude_bits(value));
    }
    const ChunkScale scale(peak, header.unit);
    RoundedChunk<kChunk>& made = rounded<kChunk>(product, row, chunk);
    made.scale = scale.of_sum;
    for (int k = 0; k < kChunk; ++k) {
      const int32_t whole = scale.round(x[k]);
      made.upper[k] = static_cast<int16_t>((whole + 128) >> 8);
      made.lowest[k] = static_cast<int8_t>(whole);
    }
  }
}

Header table_of(const Weight& weight, const uint8_t* matrix) {
  auto table = load_unaligned<Header>(matrix, 0);
  if (weight.coding == Coding::kZeroPoint) {
    for (int code = 0; code < 16; ++code) table.high[code] = static_cast<int8_t>(8 * code);
  }
  return table;
}

template <int kChunk>
void multiply_tile(const Product& product, int32_t expert, std::span<const int64_t> rows,
                   int64_t tile) {
  const Weight& weight = product.weight;
  const uint8_t* matrix = product.matrix(expert);
  std::array<SegmentSums, kRowsAtOnce> sums;
  std::fill_n(sums.begin(), rows.size(), SegmentSums{});
  ISOBIT_FOR_CPU_TARGET(sum_segments<kChunk>)(
      product, table_of(weight, matrix), matrix + weight.record_offset(tile, 0), rows, sums.data());
  const int64_t count = std::min<int64_t>(kTileOutputs, weight.outputs - tile * kTileOutputs);
  for (size_t i = 0; i < rows.size(); ++i) {
    for (int64_t n = 0; n < count; ++n) {
      Terms terms{};
      for (int segment = 0; segment < kSegments; ++segment) terms[segment] = sums[i][segment][n];
      write_sum(product.output, expert, rows[i], tile * kTileOutputs + n,
                add_tree(terms, product.segments()));
    }
  }
}

template <int kChunk>
void multiply_item(const Product& product, int64_t item) {
  const int64_t first = item / product.weight.tiles() * kRowsAtOnce;
  const int64_t end = std::min<int64_t>(first + kRowsAtOnce, product.rows);
  std::array<bool, kRowsAtOnce> done{};
  for (int64_t row = first; row < end; ++row) {
    const int32_t expert = product.routing.expert_of(row);
    if (done[row - first] || !product.routing.has(expert)) continue;
    std::array<int64_t, kRowsAtOnce> rows{};
    size_t count = 0;
    for (int64_t other = row; other < end; ++other) {
      if (product.routing.expert_of(other) != expert) continue;
      rows[count++] = other;
      done[other - first] = true;
    }
    multiply_tile<kChunk>(product, expert, {rows.data(), count}, item % product.weight.tiles());
  }
}

template <int kChunk>
void multiply(ThreadPool& threads, const Product& product) {
  const int64_t inputs = product.weight.inputs() + 1;
  threads.for_each_range(product.rows, ceil_div(1 << 14, inputs), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) round_row<kChunk>(product, row);
  });
  const int64_t items = ceil_div(product.rows, kRowsAtOnce) * product.weight.tiles();
  threads.for_each_range(items, ceil_div(1 << 13, inputs), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) multiply_item<kChunk>(product, item);
  });
}

}  // namespace
}  // namespace isobit::matmul

void isobit::op::lut_matmul::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  if (problem.weight.chunk == 64) return matmul::multiply<64>(threads, problem);
  matmul::multiply<32>(threads, problem);
}
