// Pieces of rows whose dtype is known only at run time. This is vector code: see cpu/vector.h.
#if defined(ISOBIT_CPU_ROWS_H) == defined(HWY_TARGET_TOGGLE)  // Once for each target.
#ifdef ISOBIT_CPU_ROWS_H
#undef ISOBIT_CPU_ROWS_H
#else
#define ISOBIT_CPU_ROWS_H
#endif

#include "cpu/vector.h"
#include "numerics/rows.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::simd::HWY_NAMESPACE {

// Widens `count` elements from `index` on. Zeros follow them, up to a multiple of kLanes.
HWY_NOINLINE inline void load_piece(const numerics::Rows& from, int64_t index, int count,
                                    float* to) {
  if (from.dtype == ISOBIT_F32) widen_values<numerics::F32>(from.at(index), count, to);
  if (from.dtype == ISOBIT_F16) widen_values<numerics::F16>(from.at(index), count, to);
  if (from.dtype == ISOBIT_BF16) widen_values<numerics::BF16>(from.at(index), count, to);
}

// It reads `from` up to a multiple of kLanes.
HWY_NOINLINE inline void store_piece(const float* from, int count, const numerics::Rows& to,
                                     int64_t index) {
  if (to.dtype == ISOBIT_F32) round_values<numerics::F32>(from, count, to.at(index));
  if (to.dtype == ISOBIT_F16) round_values<numerics::F16>(from, count, to.at(index));
  if (to.dtype == ISOBIT_BF16) round_values<numerics::BF16>(from, count, to.at(index));
}

// Leaves up to 128 values as they would be read back from `to`, and stores them if it is present.
inline void store_and_keep_piece(float* values, int count, const numerics::Rows& to,
                                 int64_t index) {
  if (to.is_present()) store_piece(values, count, to, index);
  if (to.dtype == ISOBIT_F32) return;
  if (to.is_present()) return load_piece(to, index, count, values);
  uint16_t halves[128];
  store_piece(values, count, {halves, 0, to.dtype}, 0);
  load_piece({halves, 0, to.dtype}, 0, count, values);
}

}  // namespace isobit::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
