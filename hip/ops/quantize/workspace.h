// What the kernels leave in the workspace for later launches.
#pragma once

#include <cstdint>

#include "numerics/indexing.h"

namespace isobit::quantize {

inline constexpr int kMostEntries = 256;

// A table of N entries as a search tree. Node 1 is the root. From node i, a value above bounds[i]
// goes to node 2i + 1 and any other to node 2i. Node N + k is a leaf with codes[k].
struct SearchTree {
  float bounds[kMostEntries];
  uint8_t codes[kMostEntries];
};

// The node whose bound lies between leaves k - 1 and k, for k from 1 to entries - 1.
ISOBIT_HOST_DEVICE constexpr int node_before_leaf(int k, int entries) {
  return (entries + k) / (2 * (k & -k));
}

// Each launch of the sum leaves one value for this many. A power of two.
inline constexpr int64_t kSummedPerBlock = 4096;

// Room for one launch's sums, such that the next launch's are aligned too.
constexpr int64_t room_for_sums(int64_t terms) { return 4 * ceil_div(terms, 4 * kSummedPerBlock); }

struct Workspace {
  static constexpr int64_t kAlignment = 16;

  explicit Workspace(void* memory)
      : tree(reinterpret_cast<SearchTree*>(static_cast<char*>(memory) +
                                           -reinterpret_cast<uintptr_t>(memory) % kAlignment)),
        sums(reinterpret_cast<float*>(tree + 1)) {}

  static constexpr int64_t bytes(int64_t blocks) {
    int64_t sums = 0;
    for (int64_t terms = blocks; terms > 1; terms = ceil_div(terms, kSummedPerBlock)) {
      sums += room_for_sums(terms);
    }
    return blocks == 0 ? 0 : kAlignment + int64_t{sizeof(SearchTree)} + 4 * sums;
  }

  SearchTree* tree;  // Of `table`, and later of `nested_table`.
  float* sums;
};

}  // namespace isobit::quantize
