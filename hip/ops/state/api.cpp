// Tables, host plans and shape classes of the recurrent-state family.
#include "ops/state/api.h"

#include <vector>

#include "base/description/checker.h"
#include "numerics/indexing.h"
#include "ops/state/operators.h"
#include "ops/state/planner.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

constexpr int64_t kMaxLayers = 1 << 20;
constexpr int64_t kMaxTiles = INT32_MAX;

state::TableHeader empty_table() { return {state::kTableMagic, 0, INT32_MAX, INT32_MAX}; }

// Counts a checked layer, whose rows are not empty, in `header`.
state::Layer add_layer(const isobit_state_layer& given, state::TableHeader& header) {
  const state::Layer layer{static_cast<char*>(given.states),
                           static_cast<char*>(given.gathered),
                           given.row_bytes,
                           given.row_stride,
                           given.gathered_stride,
                           header.tiles};
  ++header.layers;
  header.rows = std::min(header.rows, static_cast<int32_t>(given.rows));
  header.gathered_rows = std::min(header.gathered_rows, static_cast<int32_t>(given.gathered_rows));
  header.tiles += ceil_div(given.row_bytes, state::kTileBytes);
  require(header.tiles <= kMaxTiles, "row_bytes takes one sequence's state to 32 TiB or more");
  return layer;
}

int64_t bytes_of_table(int64_t layer_count) {
  require_within(layer_count, 0, kMaxLayers, "layer_count");
  return int64_t{sizeof(state::TableHeader)} +
         layer_count *
             int64_t{sizeof(state::Layer) + state::kIndexEntriesPerLayer * sizeof(int32_t)};
}

void write_index(const std::vector<state::Layer>& layers, state::TableHeader& header, void* index) {
  while (header.tiles > (header.layers * state::kIndexEntriesPerLayer) << header.index_shift) {
    ++header.index_shift;
  }
  int32_t layer = 0;
  for (int64_t i = 0; i << header.index_shift < header.tiles; ++i) {
    while (layer + 1 < header.layers && layers[layer + 1].first_tile <= i << header.index_shift) {
      ++layer;
    }
    store_unaligned(index, i, layer);
  }
}

// The rows of a table's layers, of which no two may share a byte.
class TableRows {
 public:
  void add(int64_t index, const isobit_state_layer& layer) {
    add({index, "states"}, layer.states, layer.row_bytes, layer.rows, layer.row_stride);
    add({index, "gathered"}, layer.gathered, layer.row_bytes, layer.gathered_rows,
        layer.gathered_stride);
  }

  void require_apart() const {
    const auto pair = find_overlap(regions_);
    if (!pair) return;
    const Owner& a = owners_[pair->first];
    const Owner& b = owners_[pair->second];
    fail(ISOBIT_INVALID_ARGUMENT, "layers[", b.layer, "].", b.field, " overlaps layers[", a.layer,
         "].", a.field, "; it needs memory of its own");
  }

 private:
  struct Owner {
    int64_t layer;
    const char* field;
  };

  void add(Owner owner, const void* start, int64_t bytes, int64_t rows, int64_t stride) {
    if (rows == 0) return;
    regions_.push_back(region_at(start, bytes, rows, stride));
    owners_.push_back(owner);
  }

  std::vector<Region> regions_;
  std::vector<Owner> owners_;
};

void write_table(const isobit_state_layer* given, int64_t count, void* table, int64_t bytes) {
  const int64_t needed = bytes_of_table(count);
  require(bytes >= needed, "table_bytes is ", bytes, ", but ", count, " layers need ", needed);
  require_pointer(table, "table");
  if (count > 0) require_pointer(given, "layers");
  state::TableHeader header = empty_table();
  std::vector<state::Layer> layers;
  TableRows rows;
  static const CheckedStruct<isobit_state_layer> checks(state::describe_layer, "layer");
  for (int64_t i = 0; i < count; ++i) {
    // The caller's header may be older or newer than ours, so its array has its own stride.
    const auto* entry = reinterpret_cast<const isobit_state_layer*>(
        reinterpret_cast<const char*>(given) + i * given->struct_size);
    try {
      const isobit_state_layer layer = checks.read_with_tensors(entry);
      if (layer.row_bytes == 0) continue;
      layers.push_back(add_layer(layer, header));
      rows.add(i, layer);
    } catch (const Error& error) {
      fail(error.status(), "layers[", i, "]: ", error.what());
    }
  }
  rows.require_apart();
  std::memset(table, 0, needed);
  char* body = static_cast<char*>(table) + sizeof header;
  for (int64_t i = 0; i < header.layers; ++i) store_unaligned(body, i, layers[i]);
  write_index(layers, header, body + layers.size() * sizeof(state::Layer));
  store_unaligned(table, 0, header);
}

}  // namespace

void state::run_gather(const isobit_context& context, const isobit_state_gather_args& args,
                       isobit_stream stream) {
  Gather problem{args.plan, args.table, empty_table(), {}, args.in_place != 0};
  problem.most_moves = args.plan_bytes == 0 ? INT32_MAX : moves_that_fit(args.plan_bytes);
  problem.faults = args.faults;
  if (args.layer != nullptr) {
    problem.layer = add_layer(*args.layer, problem.header);
    if (args.layer->gathered_rows == 0) problem.in_place = true;
  }
  dispatch<op::state_gather>(context, problem, stream);
}

int op::state_gather::shape_class(const Problem& problem) {
  enum { kSmallLayer, kLargeLayer, kLayerInPlace, kTable, kTableInPlace };
  if (problem.table != nullptr) return problem.in_place ? kTableInPlace : kTable;
  if (problem.in_place) return kLayerInPlace;
  return problem.header.tiles * problem.header.gathered_rows < 1024 ? kSmallLayer : kLargeLayer;
}

}  // namespace isobit

isobit_status isobit_state_plan_bytes(int64_t capacity, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_within(capacity, 0, state::kMaxCapacity, "capacity");
    require_pointer(bytes, "bytes");
    *bytes = state::plan_bytes(capacity);
  });
}

isobit_status isobit_state_plan_write(const isobit_state_plan_args* args) {
  using namespace isobit;
  return guarded(__func__, [&] {
    static const CheckedStruct<isobit_state_plan_args> checks(state::describe_host_plan, "args");
    const state::PlanFault fault = state::write_plan(checks.read_with_tensors(args));
    require(fault.kind < 0, fault.message);
  });
}

isobit_status isobit_state_plan_workspace_bytes(int64_t capacity, int64_t rows, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_within(capacity, 0, state::kMaxCapacity, "capacity");
    require_within(rows, 0, INT32_MAX, "rows");
    require_pointer(bytes, "bytes");
    *bytes = state::workspace_bytes(capacity, rows);
  });
}

isobit_status isobit_state_table_bytes(int64_t layer_count, int64_t* bytes) {
  return isobit::guarded(__func__, [&] {
    isobit::require_pointer(bytes, "bytes");
    *bytes = isobit::bytes_of_table(layer_count);
  });
}

isobit_status isobit_state_table_write(const isobit_state_layer* layers, int64_t layer_count,
                                       void* table, int64_t table_bytes) {
  return isobit::guarded(__func__,
                         [&] { isobit::write_table(layers, layer_count, table, table_bytes); });
}
