// Hashing and gathering in one kernel.
//
// A block owns consecutive rows of the output. First one thread hashes each row, and leaves where
// it comes from in shared memory. Then all threads copy the rows, as one run of pieces.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "device/vectors.h"
#include "ops/ngram/hashes.h"
#include "ops/ngram/variants.h"
#include "platform/memory.h"
#include "runtime/launch.h"

namespace isobit::ngram {
inline namespace ISOBIT_TARGET {

// Stands in for a float format where there are no signs, and rows are only copied.
struct Bytes {
  using Bits = uint8_t;
};

struct Embedding {
  const void* table;
  int64_t table_rows;
  int64_t row_bytes;
  const void* signs;
  int32_t sign_rows;
  void* out;
};

template <class Format>
ISOBIT_DEVICE typename Format::Bits multiply(typename Format::Bits a, typename Format::Bits b) {
  return device::round_to<Format>(device::widen<Format>(a) * device::widen<Format>(b));
}

template <class Format>
ISOBIT_DEVICE platform::Vector multiply(const platform::Vector& a, const platform::Vector& b) {
  using Bits = typename Format::Bits;
  constexpr int kPerWord = 4 / sizeof(Bits);
  float products[device::kPerVector<Format>];
  ISOBIT_UNROLL
  for (int k = 0; k < device::kPerVector<Format>; ++k) {
    const int shift = k % kPerWord * 16;
    products[k] = device::widen<Format>(static_cast<Bits>(a.word[k / kPerWord] >> shift)) *
                  device::widen<Format>(static_cast<Bits>(b.word[k / kPerWord] >> shift));
  }
  return device::round_to_vector<Format>(products);
}

// A piece is 16 bytes, or in the generic kernel one element at any address.
template <template <bool> class Hash, class Format, int kVariant>
struct EmbedKernel {
  static constexpr int kThreads = kEmbedVariants[kVariant].threads;
  static constexpr int kLoads = kEmbedVariants[kVariant].loads;
  static constexpr int kPiecesPerBlock = kThreads * kLoads * kEmbedVariants[kVariant].passes;
  static constexpr bool kAligned = kVariant != kGeneric;
  static constexpr int kMinBlocks = Hash<kAligned>::kMinThreads / kThreads;
  static constexpr bool kHasSigns = !std::is_same_v<Format, Bytes>;
  static constexpr bool kMayLeaveTable = Hash<kAligned>::kMayLeaveTable;
  static constexpr auto kReuse =
      kEmbedVariants[kVariant].streaming_stores ? platform::Reuse::kNone : platform::Reuse::kLikely;
  using Piece = std::conditional_t<kAligned, platform::Vector, typename Format::Bits>;

  struct Params {
    Hash<kAligned> hash;
    Embedding embedding;
    int64_t rows;
    uint32_t rows_per_block;
    uint32_t pieces_per_row;
    uint32_t row_reciprocal;  // 2^31 / pieces_per_row rounded up, or 0 if a block has one row.
  };

  // For each of the block's rows, what to add to a piece's number to find it in its table.
  struct Shared {
    int64_t table[kThreads];
    int64_t signs[kHasSigns ? kThreads : 1];
  };
  static constexpr int64_t kNoRow = INT64_MIN;

  // A division here would cost more than the copy. This is exact while piece * pieces_per_row is
  // below 2^31.
  ISOBIT_DEVICE static uint32_t row_of(const Params& params, uint32_t piece) {
    static_assert(kPiecesPerBlock <= 1 << 15);
    return static_cast<uint32_t>(uint64_t{2 * piece} * params.row_reciprocal >> 32);
  }

  ISOBIT_DEVICE static void locate_row(const Params& params, int64_t position, Shared& shared) {
    const Hashed hashed = params.hash(position);
    const int64_t own = threadIdx.x;
    if (kMayLeaveTable && (hashed.id < 0 || hashed.id >= params.embedding.table_rows)) {
      params.hash.batch.report(ISOBIT_NGRAM_FAULT_ROW);
      shared.table[own] = kNoRow;
    } else {
      shared.table[own] = (hashed.id - own) * params.pieces_per_row;
    }
    if constexpr (kHasSigns) {
      const int64_t row = floor_mod<uint32_t>(hashed.pair, params.embedding.sign_rows);
      shared.signs[own] = (row - own) * params.pieces_per_row;
    }
  }

  ISOBIT_DEVICE static Piece read_table(const Params& params, int64_t index) {
    if constexpr (kEmbedVariants[kVariant].reads_once) {
      return platform::load_vector<platform::Reuse::kNone>(
          static_cast<const platform::Vector*>(params.embedding.table) + index);
    } else {
      return device::read_array<Piece, kAligned>(params.embedding.table, index);
    }
  }

  // Pieces first, first + kThreads and so on of the block's rows, with all loads before any store.
  ISOBIT_DEVICE static void copy_pieces(const Params& params, const Shared& shared, uint32_t first,
                                        uint32_t pieces, char* out) {
    Piece values[kLoads] = {};
    Piece signs[kLoads] = {};
    ISOBIT_UNROLL
    for (int k = 0; k < kLoads; ++k) {
      // Past the end a thread rereads the last piece, which keeps branches out of this loop.
      const uint32_t piece = first + k * kThreads < pieces ? first + k * kThreads : pieces - 1;
      const uint32_t row = row_of(params, piece);
      const int64_t shift = shared.table[row];
      if (!kMayLeaveTable || shift != kNoRow) {
        values[k] = read_table(params, shift + piece);
      }
      if constexpr (kHasSigns) {
        signs[k] =
            device::read_array<Piece, kAligned>(params.embedding.signs, shared.signs[row] + piece);
      }
    }
    ISOBIT_UNROLL
    for (int k = 0; k < kLoads; ++k) {
      const uint32_t piece = first + k * kThreads;
      if (piece >= pieces) continue;
      if constexpr (kHasSigns) values[k] = multiply<Format>(values[k], signs[k]);
      if constexpr (kAligned) {
        platform::store_vector<kReuse>(out + piece * sizeof(Piece), values[k]);
      } else {
        store_unaligned(out, piece, values[k]);
      }
    }
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const int64_t first_row = int64_t{blockIdx.x} * params.rows_per_block;
    const int64_t left = params.rows - first_row;
    const auto rows =
        left < params.rows_per_block ? static_cast<uint32_t>(left) : params.rows_per_block;
    if (threadIdx.x < rows) locate_row(params, first_row + threadIdx.x, shared);
    __syncthreads();

    char* out = static_cast<char*>(params.embedding.out) + first_row * params.embedding.row_bytes;
    const uint32_t pieces = rows * params.pieces_per_row;
    for (uint32_t first = threadIdx.x; first < pieces; first += kThreads * kLoads) {
      copy_pieces(params, shared, first, pieces, out);
    }
    params.hash.batch.check_sequences();
  }
};

// Launches the variant, unless it cannot take these arguments.
template <class Op, template <bool> class Hash, class Format, int kVariant>
bool try_embed(const Call& call, const typename Op::Problem& problem, const Embedding& embedding) {
  using Kernel = EmbedKernel<Hash, Format, kVariant>;
  constexpr int64_t kPiece = sizeof(typename Kernel::Piece);
  const Hash<Kernel::kAligned> hash{{problem.batch, problem.faults}, problem.rule};
  const bool aligned = hash.is_aligned() && embedding.row_bytes % kPiece == 0 &&
                       is_aligned(embedding.table, kPiece) && is_aligned(embedding.signs, kPiece) &&
                       is_aligned(embedding.out, kPiece);
  if (Kernel::kAligned && !aligned) return false;
  const auto pieces_per_row = static_cast<uint32_t>(embedding.row_bytes / kPiece);
  const auto rows_per_block =
      std::clamp<uint32_t>(Kernel::kPiecesPerBlock / pieces_per_row, 1, Kernel::kThreads);
  const uint32_t reciprocal = rows_per_block == 1 ? 0 : ceil_div(1U << 31, pieces_per_row);
  platform::launch<Op, kVariant, Kernel>(
      call, {ceil_div(hash.id_count(), rows_per_block)},
      {hash, embedding, hash.id_count(), rows_per_block, pieces_per_row, reciprocal});
  return true;
}

template <class Op, template <bool> class Hash, class Format>
void launch_embed(const Call& call, const typename Op::Problem& problem,
                  const Embedding& embedding) {
  platform::with_variant<Op>(call.variant, [&](auto variant) {
    if (try_embed<Op, Hash, Format, decltype(variant)::value>(call, problem, embedding)) return;
    try_embed<Op, Hash, Format, kGeneric>(call, problem, embedding);
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::ngram
