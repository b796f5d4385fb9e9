// The variants of the LUT kernel. This list drives dispatch, conformance and tuning.
#pragma once

#include <array>

#include "ops/lut/table.h"
#include "runtime/call.h"

namespace isobit::lut {

enum class Lookup {
  kDirect,   // The generic kernel: one element for each thread, straight from memory.
  kShared,   // The table is in shared memory.
  kShuffle,  // Each lane holds one entry of 16.
  kPermute,  // Each thread holds all 16, as bytes.
};

struct Variant : VariantBase {
  Lookup lookup;
  int threads;
  int vectors;  // 16-byte stores for each thread.
  bool streaming_stores;
};

inline constexpr int kTableBytes = 256 * sizeof(float);

inline constexpr std::array kVariants{
    Variant{{"generic"}, Lookup::kDirect, 256, 1, false},
    Variant{{"shared-256x1-stream", kTableBytes}, Lookup::kShared, 256, 1, true},
    Variant{{"shared-256x2", kTableBytes}, Lookup::kShared, 256, 2, false},
    Variant{{"shared-256x4", kTableBytes}, Lookup::kShared, 256, 4, false},
    Variant{{"shared-256x2-stream", kTableBytes}, Lookup::kShared, 256, 2, true},
    Variant{{"shared-128x2-stream", kTableBytes}, Lookup::kShared, 128, 2, true},
    Variant{{"shuffle-256x2-stream"}, Lookup::kShuffle, 256, 2, true},
    Variant{{"shuffle-128x2-stream"}, Lookup::kShuffle, 128, 2, true},
    Variant{{"permute-256x4-stream"}, Lookup::kPermute, 256, 4, true},
};

}  // namespace isobit::lut
