// The variants of the n-gram kernels. These lists drive dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/ngram/table.h"
#include "runtime/call.h"

namespace isobit::ngram {

struct HashVariant : VariantBase {
  int threads;
};

inline constexpr std::array kHashVariants{
    HashVariant{{"generic"}, 256},
    HashVariant{{"aligned-256"}, 256},
};

struct EmbedVariant : VariantBase {
  int threads;
  int loads;   // In flight for each thread.
  int passes;  // A block takes about threads * loads * passes pieces of rows.
  bool streaming_stores;
  bool reads_once = false;  // The table's rows, which leaves the cache to the signs.
};

inline constexpr int kEmbedSharedBytes = 256 * 16;

inline constexpr std::array kEmbedVariants{
    EmbedVariant{{"generic", kEmbedSharedBytes}, 256, 4, 4, false},
    EmbedVariant{{"vector-128x1", kEmbedSharedBytes}, 128, 1, 1, false},
    EmbedVariant{{"vector-128x2", kEmbedSharedBytes}, 128, 2, 1, false},
    EmbedVariant{{"vector-128x3x2-stream", kEmbedSharedBytes}, 128, 3, 2, true},
    EmbedVariant{{"vector-256x3-stream", kEmbedSharedBytes}, 256, 3, 1, true},
    EmbedVariant{{"vector-256x3-stream-once", kEmbedSharedBytes}, 256, 3, 1, true, true},
    EmbedVariant{{"vector-256x3-once", kEmbedSharedBytes}, 256, 3, 1, false, true},
};

inline constexpr std::array kCommitVariants{VariantBase{"generic"}};

}  // namespace isobit::ngram
