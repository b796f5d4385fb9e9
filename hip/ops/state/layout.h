// The bytes of a plan and of a table of layers: what planners write and gathers read.
//
// A step is a parallel assignment of rows. A plan turns it into two lists of moves:
//   free      Nothing overwrites such a move's source or reads its destination: any order will do.
//   ordered   Each row is read before it is overwritten. A cycle parks one row in a spare.
// No byte changes its place within a row, so whoever owns some bytes of every row can run the
// ordered list alone, with those bytes of the spare in registers.
#pragma once

#include <cstdint>

#include "platform/qualifiers.h"

namespace isobit::state {

// A place is a row of the cache, from 0 up, or one of these.
inline constexpr int32_t kZeros = -1;
inline constexpr int32_t kSpare = -2;
inline constexpr int32_t kFirstGathered = -3;

// From a row of `gathered` to its place, and back.
ISOBIT_HOST_DEVICE constexpr int32_t flip_gathered(int32_t value) { return kFirstGathered - value; }

struct alignas(8) Move {
  int32_t from;
  int32_t to;
};

// The free moves follow it, then the ordered ones.
struct alignas(16) PlanHeader {
  uint32_t magic;
  int32_t rows;  // That every layer must have.
  int32_t gathered_rows;
  int32_t free_moves;
  int32_t ordered_moves;
  int32_t unused[3];
};

inline constexpr uint32_t kPlanMagic = 0x316e6c70;
inline constexpr uint32_t kTableMagic = 0x316c6274;
inline constexpr int64_t kMaxCapacity = 1 << 24;

// One move for each entry, one for each cycle, and one for zero_row.
constexpr int64_t plan_bytes(int64_t capacity) {
  return int64_t{sizeof(PlanHeader)} + (capacity + capacity / 2 + 1) * int64_t{sizeof(Move)};
}

constexpr int32_t moves_that_fit(int64_t bytes) {
  const int64_t moves = (bytes - int64_t{sizeof(PlanHeader)}) / int64_t{sizeof(Move)};
  return moves < INT32_MAX ? static_cast<int32_t>(moves) : INT32_MAX;
}

// The kernel that plans keeps this for each row of the cache, and then two lists.
struct RowUse {
  int32_t writer;  // An entry, or -1.
  int32_t is_read;
  int32_t waiting_readers;
};

constexpr int64_t workspace_bytes(int64_t capacity, int64_t rows) {
  return int64_t{alignof(Move)} + (capacity + 1) * int64_t{sizeof(Move) + sizeof(int32_t)} +
         rows * int64_t{sizeof(RowUse)};
}

// Rows are cut into tiles, which are numbered through all the layers of a table.
inline constexpr int64_t kTileBytes = 16 << 10;

struct alignas(16) Layer {
  char* states;
  char* gathered;
  int64_t row_bytes;
  int64_t row_stride;
  int64_t gathered_stride;
  int64_t first_tile;
};

// The layers follow it, and none is empty. Then comes an index, which spares a kernel a search:
// entry i is the layer that has tile i << index_shift.
struct alignas(16) TableHeader {
  uint32_t magic;
  int32_t layers;
  int32_t rows;  // The fewest that any layer has.
  int32_t gathered_rows;
  int64_t tiles;
  int64_t index_shift;
};

inline constexpr int64_t kIndexEntriesPerLayer = 32;

// A checked call. Without a table, `header` and `layer` are a table of one layer.
struct Gather {
  const void* plan;
  const void* table;
  TableHeader header;
  Layer layer;
  bool in_place;
  int32_t most_moves;  // That the plan's buffer holds.
  uint8_t* faults;

  // Whether these are the starts of a whole plan and of a table that it suits.
  [[nodiscard]] ISOBIT_HOST_DEVICE bool can_run(const PlanHeader& plan_header,
                                                const TableHeader& table_header) const {
    // All three are worked out before any is used, so that a kernel waits for memory only once.
    const bool is_whole = (plan_header.free_moves | plan_header.ordered_moves) >= 0 &&
                          plan_header.free_moves <= most_moves - plan_header.ordered_moves;
    const bool suits = plan_header.rows <= table_header.rows &&
                       plan_header.gathered_rows <= (in_place ? 0 : table_header.gathered_rows);
    const bool is_marked = plan_header.magic == kPlanMagic && table_header.magic == kTableMagic;
    return is_whole && suits && is_marked;
  }
};

}  // namespace isobit::state
