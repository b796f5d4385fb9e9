// What the mHC operators share on the CPU: rows taken a slice at a time, and the choice of
// instructions. Without hardware fma, std::fma is the C library's, which is slow but exact.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "base/thread_pool.h"
#include "cpu/avx2.h"
#include "numerics/formats.h"
#include "ops/mhc/problems.h"

// For functions with a hot loop, which must take on their caller's instruction set.
#define ISOBIT_INLINE __attribute__((always_inline)) inline

namespace isobit::mhc {

using Slice = std::array<float, kSliceColumns>;

#if ISOBIT_HAS_AVX2
template <auto kWork, class Problem>
ISOBIT_AVX2 void work_with_fma(const Problem& problem, int64_t item) {
  kWork(problem, item);
}
#endif

// Calls kWork(problem, item) for each item below `count`. An item costs about `cost` operations.
template <auto kWork, class Problem>
void for_each_item(ThreadPool& threads, const Problem& problem, int64_t count, int64_t cost) {
  void (*work)(const Problem&, int64_t) = kWork;
#if ISOBIT_HAS_AVX2
  if (platform::use_avx2()) work = work_with_fma<kWork, Problem>;
#endif
  threads.for_each_range(count, ceil_div(1 << 16, cost), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) work(problem, item);
  });
}

inline int slice_width(const Sizes& sizes, int slice) {
  return std::min(kSliceColumns, sizes.hidden - slice * kSliceColumns);
}

template <class Format>
ISOBIT_INLINE void read_values(const void* source, int count, Slice& values) {
  for (int h = 0; h < count; ++h) {
    values[h] = Format::widen(load_unaligned<typename Format::Bits>(source, h));
  }
}

ISOBIT_INLINE void read_values(isobit_dtype dtype, const void* source, int count, Slice& values) {
  if (dtype == ISOBIT_BF16) return read_values<numerics::BF16>(source, count, values);
  if (dtype == ISOBIT_F16) return read_values<numerics::F16>(source, count, values);
  read_values<numerics::F32>(source, count, values);
}

ISOBIT_INLINE void write_values(isobit_dtype dtype, const Slice& values, int count, void* target) {
  if (dtype == ISOBIT_BF16) {
    for (int h = 0; h < count; ++h) store_unaligned(target, h, numerics::BF16::round(values[h]));
  } else {
    for (int h = 0; h < count; ++h) store_unaligned(target, h, numerics::F16::round(values[h]));
  }
}

ISOBIT_INLINE void add_scaled(Slice& sums, float factor, const Slice& values, int count) {
  for (int h = 0; h < count; ++h) sums[h] = std::fma(factor, values[h], sums[h]);
}

}  // namespace isobit::mhc
