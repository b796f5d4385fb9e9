// The vector decoder: eight columns of a row at a time. Zero points and scales are decoded again
// for every row, which costs less than the stores do and makes act-order free.
#include "cpu/avx2.h"
#include "ops/gptq/cpu.h"

#if ISOBIT_HAS_AVX2

namespace isobit::gptq {
namespace {

ISOBIT_AVX2 inline __m256i load_eight(const char* words) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(words));
}

ISOBIT_AVX2 inline __m256i repeat(uint32_t word) {
  return _mm256_set1_epi32(static_cast<int>(word));
}

// The processor's own prefetcher stops at each page. The address need not be valid.
[[gnu::always_inline]] inline void prefetch(const char* base, uintptr_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + offset), 0,
                     2);
}

// The classes below give eight fields from column n on, each with other bits still above it.

template <int kBits>
struct Gptq {
  static constexpr uint32_t kMask = (1 << kBits) - 1;

  class Codes {
   public:
    ISOBIT_AVX2 Codes(const Weight& weight, int64_t row)
        : row_bytes_(weight.columns * 4),
          low_(static_cast<const char*>(weight.qweight) + row * kBits / 32 * row_bytes_),
          high_(low_ + (row * kBits % 32 + kBits > 32 ? row_bytes_ : 0)),
          down_(repeat(row * kBits % 32)),
          up_(repeat(32 - row * kBits % 32)) {}

    [[nodiscard]] ISOBIT_AVX2 __m256i at(uint64_t n) const {
      const __m256i low = _mm256_srlv_epi32(load_eight(low_ + 4 * n), down_);
      if constexpr (kBits != 3) return low;
      return _mm256_or_si256(low, _mm256_sllv_epi32(load_eight(high_ + 4 * n), up_));
    }

    [[gnu::always_inline]] void prefetch_below(uint64_t n) const {
      prefetch(low_ + 4 * n, row_bytes_);
    }

   private:
    int64_t row_bytes_;
    const char* low_;
    const char* high_;
    __m256i down_;
    __m256i up_;
  };

  ISOBIT_AVX2 static __m256i zeros(const char* row, uint64_t n, __m256i word_addend) {
    const char* bytes = row + n / 8 * kBits;
    __m256i shifts = _mm256_setr_epi32(0, kBits, 2 * kBits, 3 * kBits, 4 * kBits, 5 * kBits,
                                       6 * kBits, 7 * kBits);
    if constexpr (kBits == 8) {
      const __m128i words = _mm_loadl_epi64(reinterpret_cast<const __m128i_u*>(bytes));
      return _mm256_cvtepu8_epi32(_mm_add_epi32(words, _mm256_castsi256_si128(word_addend)));
    } else if constexpr (kBits == 3) {
      const uint32_t third = load_unaligned<uint8_t>(bytes, 2);
      return _mm256_srlv_epi32(repeat(load_unaligned<uint16_t>(bytes, 0) | third << 16), shifts);
    } else {
      if constexpr (kBits == 2) shifts = _mm256_add_epi32(shifts, repeat(n % 16 * 2));
      const __m256i word = repeat(load_unaligned<uint32_t>(row, n / (32 / kBits)));
      return _mm256_srlv_epi32(_mm256_add_epi32(word, word_addend), shifts);
    }
  }
};

struct Awq {
  static constexpr uint32_t kMask = 15;

  ISOBIT_AVX2 static __m256i nibbles(const char* row, uint64_t n) {
    return _mm256_srlv_epi32(repeat(load_unaligned<uint32_t>(row, n / 8)),
                             _mm256_setr_epi32(0, 16, 4, 20, 8, 24, 12, 28));
  }

  class Codes {
   public:
    Codes(const Weight& weight, int64_t row)
        : row_bytes_(words_across(weight) * 4),
          words_(static_cast<const char*>(weight.qweight) + row * row_bytes_) {}

    [[nodiscard]] ISOBIT_AVX2 __m256i at(uint64_t n) const { return nibbles(words_, n); }

    // A row is one line of the cache in a narrow patch, so this looks eight rows on.
    [[gnu::always_inline]] void prefetch_below(uint64_t n) const {
      prefetch(words_ + n / 2, 8 * row_bytes_);
    }

   private:
    int64_t row_bytes_;
    const char* words_;
  };

  ISOBIT_AVX2 static __m256i zeros(const char* row, uint64_t n, __m256i /*word_addend*/) {
    return nibbles(row, n);
  }
};

template <class Scale>
ISOBIT_AVX2 inline __m256 load_scales(const char* row, uint64_t n) {
  if constexpr (std::is_same_v<Scale, numerics::F32>) {
    return _mm256_castsi256_ps(load_eight(row + 4 * n));
  } else {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(row + 2 * n));
    if constexpr (std::is_same_v<Scale, numerics::F16>) return _mm256_cvtph_ps(halves);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
  }
}

// The structs are copies, so that the compiler can see that no store changes them.
template <class Packing, class Scale, class Out>
ISOBIT_AVX2 void decode_rows(const Weight weight, const Patch patch) {
  const __m256i mask = repeat(Packing::kMask);
  const __m256i word_addend = repeat(zero_word_addend(weight));
  const __m256i field_addend = repeat(weight.format == ISOBIT_GPTQ_V1 ? 1 : 0);
  const uint64_t end = patch.first_column + patch.column_count;
  GroupsOfRows groups(weight, patch.first_row);
  for (int64_t i = 0; i < patch.row_count; ++i) {
    char* out = patch.out + i * patch.row_bytes;
    const int64_t group = groups.next();
    if (group < 0) {
      fill_with_nans<Out>(out, patch.column_count);
      continue;
    }
    const uintptr_t to_soon =
        patch.soon + i * patch.soon_row_bytes - reinterpret_cast<uintptr_t>(out);
    const typename Packing::Codes codes(weight, patch.first_row + i);
    const char* zeros = static_cast<const char*>(weight.qzeros) + group * words_across(weight) * 4;
    const char* scales = static_cast<const char*>(weight.scales) +
                         group * weight.columns * sizeof(typename Scale::Bits);
    for (uint64_t n = patch.first_column; n < end; n += 8, out += 8 * sizeof(typename Out::Bits)) {
      prefetch(out, to_soon);
      codes.prefetch_below(n);
      const __m256i zero = _mm256_add_epi32(Packing::zeros(zeros, n, word_addend), field_addend);
      const __m256i difference =
          _mm256_sub_epi32(_mm256_and_si256(codes.at(n), mask), _mm256_and_si256(zero, mask));
      platform::store_eight<Out>(
          out, _mm256_mul_ps(load_scales<Scale>(scales, n), _mm256_cvtepi32_ps(difference)));
    }
  }
}

template <class Packing>
void decode_packing(const Weight& weight, const Patch& patch) {
  numerics::with_float_format(weight.scale_dtype, [&]<class Scale>(Scale) {
    numerics::with_float_format(
        patch.dtype, [&]<class Out>(Out) { decode_rows<Packing, Scale, Out>(weight, patch); });
  });
}

}  // namespace

void decode_with_avx2(const Weight& weight, const Patch& patch) {
  if (weight.format == ISOBIT_GPTQ_AWQ) return decode_packing<Awq>(weight, patch);
  if (weight.bits == 2) return decode_packing<Gptq<2>>(weight, patch);
  if (weight.bits == 3) return decode_packing<Gptq<3>>(weight, patch);
  if (weight.bits == 4) return decode_packing<Gptq<4>>(weight, patch);
  decode_packing<Gptq<8>>(weight, patch);
}

}  // namespace isobit::gptq

#endif
