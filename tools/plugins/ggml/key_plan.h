// From ggml's mask over cells to isobit's sequences in pages.
//
// isobit adds keys in tiles of neighbouring positions. So each query's cells are put in the order
// of their writing, and placed where its own position says that the tiles begin. A query's result
// then depends on its keys alone: not on their cells, nor on the other queries.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace isobit::ggml {

// Attention's tile. Moving all of a query's keys by a multiple of it changes nothing.
inline constexpr int64_t kPageSize = 128;

// Each stream has its own queries and its own cells.
struct Visibility {
  int64_t streams = 1;
  int64_t queries = 0;
  int64_t cells = 0;
  // f16: 0 where a query sees a cell, and -infinity elsewhere. Null if each sees all.
  const uint16_t* mask = nullptr;
  int64_t mask_query_stride = 0;
  int64_t mask_stream_stride = 0;
  // See CellOrder. Equal stamps, or none, leave cells in their own order.
  const uint64_t* stamps = nullptr;
  int64_t stream_cells = 0;  // From one stream's first cell to the next one's.
  // Of all streams' queries. Without them, each query's first key is taken to be at 0.
  std::span<const int32_t> positions;
  // If there are pages with a slot for every cell of the cache: that of the first cell. Else -1.
  int64_t first_slot = -1;
};

struct KeyPlan {
  // One isobit_attention_append, of neighbouring cells.
  struct Gather {
    int64_t stream;
    int64_t first_cell;
    int64_t cells;
    int64_t slots;  // Where they start in `slots`.
  };
  // One isobit_attention, of neighbouring queries.
  struct Call {
    int64_t first_query;
    int64_t queries;
    int64_t sequences;
    int64_t window;
    int64_t columns;
    int64_t q_offsets;  // Where each of these three starts in `words`.
    int64_t kv_lengths;
    int64_t page_table;
  };

  struct Span {
    int64_t first;
    int64_t end;
  };

  // Whether every cell lies in its tile already, so that the cache's own pages serve.
  bool in_place = false;
  std::vector<Span> seen;  // If so, the slots that are seen. They may overlap.
  // If not, the pages that the cells are gathered into.
  int64_t pages = 0;
  std::vector<Gather> gathers;
  std::vector<int64_t> slots;

  std::vector<Call> calls;
  std::vector<int32_t> words;
};

// Throws for a mask that holds a bias.
KeyPlan plan_keys(const Visibility& visibility);

}  // namespace isobit::ggml
