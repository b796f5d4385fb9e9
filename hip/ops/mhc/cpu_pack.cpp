// mhc_pack on the CPU, a chunk at a time.
#include <algorithm>
#include <cmath>

#include "base/thread_pool.h"
#include "ops/mhc/operators.h"

namespace isobit {
namespace {

void pack_chunk(const mhc::PackProblem& problem, int chunk) {
  using namespace mhc;
  const auto& packed = problem.packed;
  const auto column = [&](int k) { return chunk * kChunkColumns + k % kChunkColumns; };
  float* factors = packed.factors(chunk);
  for (int k = 0; k < packed.values(); ++k)
    factors[k] = problem.factor(k / kChunkColumns, column(k));
  std::fill_n(packed.steps(chunk), packed.padded_rows(), 0.F);
  for (int row = 0; row < packed.rows; ++row) {
    float levelled[kMaxStreams * kChunkColumns];
    float peak = 0;
    for (int k = 0; k < packed.values(); ++k) {
      levelled[k] = levelled_weight(problem.weight(row, k / kChunkColumns, column(k)), factors[k]);
      peak = std::max(peak, std::fabs(levelled[k]));
    }
    packed.steps(chunk)[row] = weight_step(peak);
    for (int k = 0; k < packed.values(); ++k) {
      packed.weights(chunk, row)[k] = whole_weight(levelled[k], peak);
    }
  }
}

}  // namespace

void op::mhc_pack::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  threads.for_each_range(problem.chunks(), mhc::kSliceChunks, [&](int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk) pack_chunk(problem, static_cast<int>(chunk));
  });
}

}  // namespace isobit
