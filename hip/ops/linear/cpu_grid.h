// Loads a chunk of floats on the CPU, as quarter.h does in a kernel.
#include <algorithm>

#include "cpu/vector.h"
#include "formats/rounded_cpu.h"
#include "ops/linear/cpu.h"

HWY_BEFORE_NAMESPACE();
namespace isobit::linear::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

inline void load_chunk(const FloatRows& rows, int64_t row, int chunk, Chunk& values) {
  const int32_t first = chunk * kChunk;
  const int32_t count = row < 0 ? 0 : std::min(kChunk, rows.inputs - first);
  if (count < kChunk) values.fill(0);
  if (count == 0) return;
  const int64_t start = row * rows.stride;
  if (rows.order != nullptr) {
    for (int k = 0; k < count; ++k) {
      const int32_t input = rows.input_of(first + k);
      values[k] = input < 0 ? 0 : numerics::load_float(rows.start, rows.dtype, start + input);
    }
    return;
  }
  const void* from =
      static_cast<const char*>(rows.start) + (start + first) * numerics::float_bytes(rows.dtype);
  if (rows.dtype == ISOBIT_F32) widen_values<numerics::F32>(from, count, values.data());
  if (rows.dtype == ISOBIT_F16) widen_values<numerics::F16>(from, count, values.data());
  if (rows.dtype == ISOBIT_BF16) widen_values<numerics::BF16>(from, count, values.data());
}

}  // namespace isobit::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
