// Quantizes to 16 entries, 32 elements at a time.
#include "cpu/avx2.h"
#include "ops/quantize/cpu.h"

#if ISOBIT_HAS_AVX2
namespace isobit::quantize::cpu {
namespace {

template <class Format>
ISOBIT_AVX2 __m256 load_eight(const void* array, int64_t first) {
  const char* address = static_cast<const char*>(array) + first * sizeof(typename Format::Bits);
  if constexpr (std::is_same_v<Format, numerics::F32>) {
    return _mm256_castsi256_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(address)));
  } else {
    const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(address));
    if constexpr (std::is_same_v<Format, numerics::F16>) return _mm256_cvtph_ps(bits);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
  }
}

template <class Format>
ISOBIT_AVX2 uint32_t largest_magnitude(const void* x, int64_t begin, int64_t end) {
  __m256i eight = _mm256_setzero_si256();
  for (int64_t i = begin; i < end; i += 8) {
    const __m256 magnitudes = _mm256_andnot_ps(_mm256_set1_ps(-0.F), load_eight<Format>(x, i));
    eight = _mm256_max_epu32(eight, _mm256_castps_si256(magnitudes));
  }
  __m128i four = _mm_max_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
  four = _mm_max_epu32(four, _mm_srli_si128(four, 8));
  return _mm_cvtsi128_si32(_mm_max_epu32(four, _mm_srli_si128(four, 4)));
}

// A bisection in which each step's bounds fit in a register.
class Bisection {
 public:
  ISOBIT_AVX2 explicit Bisection(const Ladder& ladder)
      : codes_(_mm256_broadcastsi128_si256(
            _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(ladder.codes.data())))) {
    for (int step = 0; step < 4; ++step) {
      float bounds[8] = {};
      for (int k = 0; k < 1 << step; ++k) bounds[k] = ladder.bounds[(2 * k + 1) * (8 >> step) - 1];
      steps_[step] = _mm256_loadu_ps(bounds);
    }
  }

  [[nodiscard]] ISOBIT_AVX2 __m256i positions(__m256 values) const {
    __m256i found = _mm256_setzero_si256();
    for (const __m256& bounds : steps_) {
      const __m256 above =
          _mm256_cmp_ps(values, _mm256_permutevar8x32_ps(bounds, found), _CMP_GT_OQ);
      found = _mm256_sub_epi32(_mm256_add_epi32(found, found), _mm256_castps_si256(above));
    }
    return found;
  }

  [[nodiscard]] ISOBIT_AVX2 __m128i packed_codes(const __m256i (&found)[4]) const {
    // Packing works within each half of a register, which the permute undoes.
    const __m256i bytes =
        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(_mm256_packus_epi32(found[0], found[1]),
                                                        _mm256_packus_epi32(found[2], found[3])),
                                    _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    const __m256i pairs =
        _mm256_maddubs_epi16(_mm256_shuffle_epi8(codes_, bytes), _mm256_set1_epi16(0x0110));
    return _mm_packus_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
  }

 private:
  __m256i codes_;
  __m256 steps_[4];
};

template <class Format>
ISOBIT_AVX2 void quantize_blocks(const Job& job, int64_t begin, int64_t end) {
  const Bisection bisection(job.ladder);
  for (int64_t block = begin; block < end; ++block) {
    const int64_t first = block * job.block_size;
    const int64_t last = first + job.block_size;
    const __m256 reciprocal =
        _mm256_set1_ps(job.set_scale(block, largest_magnitude<Format>(job.x, first, last)));
    const __m256 keep = _mm256_cmp_ps(reciprocal, _mm256_setzero_ps(), _CMP_NEQ_OQ);
    for (int64_t i = first; i < last; i += 32) {
      __m256i found[4];
      for (int64_t k = 0; k < 4; ++k) {
        const __m256 values = _mm256_mul_ps(load_eight<Format>(job.x, i + 8 * k), reciprocal);
        found[k] = bisection.positions(_mm256_and_ps(values, keep));
      }
      _mm_storeu_si128(reinterpret_cast<__m128i_u*>(job.codes + i / 2),
                       bisection.packed_codes(found));
    }
  }
}

}  // namespace

void quantize_with_avx2(const Job& job, int64_t begin, int64_t end) {
  numerics::with_float_format(
      job.dtype, [&]<class Format>(Format) { quantize_blocks<Format>(job, begin, end); });
}

}  // namespace isobit::quantize::cpu
#endif
