// lut_quantize on the CPU. It shares the tables and hip/numerics with the kernels, nothing else.
#include "ops/quantize/cpu.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "formats/lut_tables.h"
#include "numerics/midpoint.h"
#include "ops/quantize/operators.h"

#define ISOBIT_VECTOR_CODE "ops/quantize/cpu_blocks.h"
#include "cpu/each_target.h"

namespace isobit::quantize {
namespace {

using cpu::Job;
using cpu::Ladder;

constexpr int64_t kGrain = 1 << 16;
constexpr int64_t kLargestBlock = 4096;

Ladder ladder_of(const float* table, int entries) {
  std::array<std::pair<float, uint8_t>, 256> sorted{};
  int usable = 0;
  for (int code = 0; code < entries; ++code) {
    const auto entry = load_unaligned<float>(table, code);
    if (std::isfinite(entry)) sorted[usable++] = {entry, code};
  }
  std::sort(sorted.begin(), sorted.begin() + usable);
  const auto distinct = std::unique(sorted.begin(), sorted.begin() + usable,
                                    [](auto a, auto b) { return a.first == b.first; }) -
                        sorted.begin();
  Ladder ladder{entries};
  ladder.bounds.fill(std::numeric_limits<float>::infinity());
  for (int k = 0; k < distinct; ++k) {
    ladder.codes[k] = sorted[k].second;
    if (k > 0) {
      ladder.bounds[k - 1] = numerics::midpoint_rounded_down(sorted[k - 1].first, sorted[k].first);
    }
  }
  ladder.fill_tree();
  return ladder;
}

// FP4 is a sign and a magnitude: a value is below -bound where its magnitude is above the bound.
Ladder fp4_ladder() {
  const Ladder magnitudes = ladder_of(lut::kBuiltinTables.entries[lut::kFp4], 8);
  Ladder ladder;
  for (int k = 0; k < 8; ++k) {
    ladder.codes[8 + k] = magnitudes.codes[k];
    ladder.codes[7 - k] = magnitudes.codes[k] | 8;
    ladder.bounds[8 + k] = magnitudes.bounds[k];
    ladder.bounds[7 - k] = numerics::float_below(k == 0 ? 0.F : -magnitudes.bounds[k - 1]);
  }
  ladder.fill_tree();
  return ladder;
}

Ladder ladder_of(const isobit_lut_quantize_args& args) {
  if (args.format == ISOBIT_LUT_FP4) return fp4_ladder();
  if (args.format == ISOBIT_LUT_NF4) return ladder_of(lut::kBuiltinTables.entries[lut::kNf4], 16);
  return ladder_of(args.table, args.format == ISOBIT_LUT_TABLE_16 ? 16 : 256);
}

void quantize_whole_blocks(const Job& job, int64_t begin, int64_t end) {
  numerics::with_float_format(job.dtype, [&]<class Format>(Format) {
    (job.ladder.entries == 16
         ? ISOBIT_FOR_CPU_TARGET(quantize_blocks<Format, 16>)
         : ISOBIT_FOR_CPU_TARGET(quantize_blocks<Format, 256>))(job, begin, end);
  });
}

// A short block is filled up with elements whose value is 0, which also gives an odd count's spare
// nibble its code.
void quantize_last_block(const Job& job, int64_t block) {
  const int64_t first = block * job.block_size;
  const int64_t count = job.count - first;
  const int64_t size = numerics::float_bytes(job.dtype);
  const int64_t per_byte = job.ladder.entries == 16 ? 2 : 1;
  std::array<float, kLargestBlock> x;
  std::array<uint8_t, kLargestBlock> codes;
  std::fill_n(x.begin(), job.block_size, job.offset);
  std::memcpy(x.data(), static_cast<const char*>(job.x) + first * size, count * size);
  float absmax = 0;
  quantize_whole_blocks({job.ladder, job.dtype, x.data(), job.offset, job.block_size,
                         job.block_size, codes.data(), &absmax},
                        0, 1);
  std::memcpy(job.codes + first / per_byte, codes.data(), ceil_div(count, per_byte));
  store_unaligned(job.absmax, block, absmax);
}

void run(ThreadPool& threads, const Job& job) {
  const int64_t whole = job.count / job.block_size;
  threads.for_each_range(whole, kGrain / job.block_size, [&](int64_t begin, int64_t end) {
    quantize_whole_blocks(job, begin, end);
  });
  if (job.count % job.block_size != 0) quantize_last_block(job, whole);
}

// The subtree over `width` terms from `first`, a power of two of them.
float tree_sum(const float* terms, int64_t count, int64_t first, int64_t width) {
  if (first >= count) return 0;
  if (width == 1) return load_unaligned<float>(terms, first);
  return tree_sum(terms, count, first, width / 2) +
         tree_sum(terms, count, first + width / 2, width / 2);
}

float offset_of(ThreadPool& threads, const float* absmax, int64_t blocks) {
  constexpr int64_t kSubtrees = 64;
  const auto width = std::max<int64_t>(kGrain, std::bit_ceil<uint64_t>(blocks) / kSubtrees);
  std::array<float, kSubtrees> sums{};
  threads.for_each_range(blocks, width, [&](int64_t begin, int64_t /*end*/) {
    sums[begin / width] = tree_sum(absmax, blocks, begin, width);
  });
  const float mean = tree_sum(sums.data(), kSubtrees, 0, kSubtrees) / static_cast<float>(blocks);
  return std::isfinite(mean) && mean > 0 ? mean : 0.F;
}

}  // namespace
}  // namespace isobit::quantize

void isobit::op::lut_quantize::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  using namespace quantize;
  const DefaultFloatMode mode;
  if (const auto& args = problem.values; args.count > 0) {
    run(threads, {ladder_of(args), args.dtype, args.x, 0, args.count, args.block_size,
                  static_cast<uint8_t*>(args.codes), args.absmax});
  }
  if (const auto& args = problem.scales; args.blocks > 0) {
    const float offset = offset_of(threads, args.absmax, args.blocks);
    store_unaligned(args.nested_offset, 0, offset);
    run(threads, {ladder_of(args.nested_table, 256), ISOBIT_F32, args.absmax, offset, args.blocks,
                  args.nested_block_size, args.absmax_codes, args.nested_absmax});
  }
}
