// AMD's instructions for planted.hip.
#pragma once

ISOBIT_DEVICE float approximate_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
ISOBIT_DEVICE float approximate_sqrt(float x) { return __builtin_amdgcn_sqrtf(x); }
ISOBIT_DEVICE float approximate_reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }

// Clears the subnormal bits of the MODE register.
ISOBIT_DEVICE void multiply_flushing(float* x) {
  __builtin_amdgcn_s_setreg(1 | 4 << 6 | 3 << 11, 0);
  x[0] *= x[1];
}

// No assembly: this is what clang does to a conversion that device::round_to does not guard.
ISOBIT_DEVICE void mixed_fma(float* x) {
  reinterpret_cast<_Float16*>(x)[0] = static_cast<_Float16>(x[1] * x[2]);
  x[3] = __builtin_fmaf(reinterpret_cast<_Float16*>(x)[8], x[5], x[6]);
}

template <class T, int kCount>
using Several = T __attribute__((ext_vector_type(kCount)));

template <class T, int kCount>
ISOBIT_DEVICE Several<T, kCount>& at(void* data) {
  return *static_cast<Several<T, kCount>*>(data);
}

ISOBIT_DEVICE void multiply_floats(float* x) {
#if defined(__GFX9__)
  auto& sums = at<float, 4>(x);
  sums = __builtin_amdgcn_mfma_f32_16x16x4f32(x[4], x[5], sums, 0, 0, 0);
#elif defined(__GFX11__)
  const auto halves = at<_Float16, 16>(x + 8);
  at<float, 8>(x) = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(halves, halves, at<float, 8>(x));
#elif defined(__GFX12__)
  const auto halves = at<_Float16, 8>(x + 8);
  auto& sums = at<float, 8>(x);
  sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(halves, halves, sums);
#endif
}

ISOBIT_DEVICE void multiply_integers(int* n) {
#if defined(__GFX9__)
  at<int, 4>(n) = __builtin_amdgcn_mfma_i32_4x4x4i8(n[4], n[5], at<int, 4>(n), 0, 0, 0);
  n[8] = __builtin_amdgcn_sdot4(n[9], n[10], n[11], false);
#elif defined(__GFX11__)
  const auto bytes = at<int, 4>(n + 8);
  auto& sums = at<int, 8>(n);
  sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, bytes, true, bytes, sums, false);
#elif defined(__GFX12__)
  const auto bytes = at<int, 2>(n + 8);
  auto& sums = at<int, 8>(n);
  sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, bytes, true, bytes, sums, false);
#endif
}

// A float instruction that no rule names.
PLANT(unknown, x[0] = __builtin_amdgcn_cubeid(x[1], x[2], x[3]));
