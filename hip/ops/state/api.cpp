// Argument checks and shape classes of the recurrent-state family.
#include <vector>

#include "numerics/indexing.h"
#include "ops/state/operators.h"
#include "ops/state/planner.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

constexpr int64_t kMaxLayers = 1 << 20;
constexpr int64_t kMaxTiles = INT32_MAX;

void require_at_most(int64_t value, int64_t most, const char* name) {
  require(value >= 0 && value <= most, name, " is ", value, "; it must be from 0 to ", most);
}

void check_plan(const isobit_state_plan_args& args) {
  require_at_most(args.rows, INT32_MAX, "rows");
  require_at_most(args.count, state::kMaxCapacity, "count");
  require_at_most(args.gathered_count, args.count, "gathered_count");
  require_at_most(args.head, INT32_MAX - args.count, "head");
  require(args.head == 0 || args.destination == nullptr,
          "head and destination are both set; give one of them");
  if (args.count > 0) require_pointer(args.source, "source");
  require_pointer(args.plan, "plan");
  require(args.plan_bytes >= state::plan_bytes(args.count), "plan_bytes is ", args.plan_bytes,
          ", but a plan of ", args.count, " entries needs ", state::plan_bytes(args.count));
}

state::TableHeader empty_table() { return {state::kTableMagic, 0, INT32_MAX, INT32_MAX}; }

int64_t checked_stride(int64_t stride, int64_t row_bytes, int64_t rows, const char* name) {
  if (stride == 0) stride = row_bytes;
  require(stride >= row_bytes, name, " is ", stride, ", less than row_bytes (", row_bytes, ")");
  require_product(rows, stride, name);
  return stride;
}

// Counts the layer in `header`, unless its rows are empty.
state::Layer add_layer(const isobit_state_layer& given, state::TableHeader& header) {
  require_at_most(given.rows, INT32_MAX, "rows");
  require_at_most(given.gathered_rows, INT32_MAX, "gathered_rows");
  require_size(given.row_bytes, "row_bytes");
  if (given.row_bytes == 0) return {};
  if (given.rows > 0) require_pointer(given.states, "states");
  if (given.gathered_rows > 0) require_pointer(given.gathered, "gathered");
  const state::Layer layer{
      static_cast<char*>(given.states),
      static_cast<char*>(given.gathered),
      given.row_bytes,
      checked_stride(given.row_stride, given.row_bytes, given.rows, "row_stride"),
      checked_stride(given.gathered_stride, given.row_bytes, given.gathered_rows,
                     "gathered_stride"),
      header.tiles};
  ++header.layers;
  header.rows = std::min(header.rows, static_cast<int32_t>(given.rows));
  header.gathered_rows = std::min(header.gathered_rows, static_cast<int32_t>(given.gathered_rows));
  header.tiles += ceil_div(given.row_bytes, state::kTileBytes);
  require(header.tiles <= kMaxTiles, "row_bytes takes one sequence's state to 32 TiB or more");
  return layer;
}

int64_t bytes_of_table(int64_t layer_count) {
  require_at_most(layer_count, kMaxLayers, "layer_count");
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

void write_table(const isobit_state_layer* given, int64_t count, void* table, int64_t bytes) {
  const int64_t needed = bytes_of_table(count);
  require(bytes >= needed, "table_bytes is ", bytes, ", but ", count, " layers need ", needed);
  require_pointer(table, "table");
  if (count > 0) require_pointer(given, "layers");
  state::TableHeader header = empty_table();
  std::vector<state::Layer> layers;
  for (int64_t i = 0; i < count; ++i) {
    // The caller's header may be older or newer than ours, so its array has its own stride.
    const auto* entry = reinterpret_cast<const isobit_state_layer*>(
        reinterpret_cast<const char*>(given) + i * given->struct_size);
    try {
      const state::Layer layer = add_layer(read_struct(entry, "layer"), header);
      if (layer.row_bytes > 0) layers.push_back(layer);
    } catch (const Error& error) {
      fail(error.status(), "layers[", i, "]: ", error.what());
    }
  }
  std::memset(table, 0, needed);
  char* body = static_cast<char*>(table) + sizeof header;
  for (int64_t i = 0; i < header.layers; ++i) store_unaligned(body, i, layers[i]);
  write_index(layers, header, body + layers.size() * sizeof(state::Layer));
  store_unaligned(table, 0, header);
}

void gather(const isobit_context& context, const isobit_state_gather_args& args,
            isobit_stream stream) {
  require(args.reserved == 0, "reserved must be zero");
  require((args.layer == nullptr) != (args.table == nullptr), "layer and table are both ",
          args.layer == nullptr ? "null" : "set", "; give one of them");
  state::Gather problem{args.plan, args.table, empty_table(), {}, args.in_place != 0, args.faults};
  if (args.layer != nullptr) {
    const isobit_state_layer layer = read_struct(args.layer, "layer");
    problem.layer = add_layer(layer, problem.header);
    if (layer.row_bytes == 0 || (layer.rows == 0 && layer.gathered_rows == 0)) return;
    if (layer.gathered_rows == 0) problem.in_place = true;
  }
  require_pointer(args.plan, "plan");
  dispatch<op::state_gather>(context, problem, stream);
}

}  // namespace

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
    require_at_most(capacity, state::kMaxCapacity, "capacity");
    require_pointer(bytes, "bytes");
    *bytes = state::plan_bytes(capacity);
  });
}

isobit_status isobit_state_plan_write(const isobit_state_plan_args* args) {
  using namespace isobit;
  return guarded(__func__, [&] {
    const isobit_state_plan_args given = read_struct(args);
    check_plan(given);
    const state::PlanFault fault = state::write_plan(given);
    require(fault.kind < 0, fault.message);
  });
}

isobit_status isobit_state_plan_workspace_bytes(int64_t capacity, int64_t rows, int64_t* bytes) {
  using namespace isobit;
  return guarded(__func__, [&] {
    require_at_most(capacity, state::kMaxCapacity, "capacity");
    require_at_most(rows, INT32_MAX, "rows");
    require_pointer(bytes, "bytes");
    *bytes = state::workspace_bytes(capacity, rows);
  });
}

// Even an empty step is planned: the buffer still holds the step before.
isobit_status isobit_state_plan(const isobit_context* context, const isobit_state_plan_args* args,
                                isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, const auto& given) {
    check_plan(given);
    require_pointer(given.workspace, "workspace");
    const int64_t needed = state::workspace_bytes(given.count, given.rows);
    require(given.workspace_bytes >= needed, "workspace_bytes is ", given.workspace_bytes, ", but ",
            needed, " are needed");
    dispatch<op::state_plan>(on, given, stream);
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

isobit_status isobit_state_gather(const isobit_context* context,
                                  const isobit_state_gather_args* args, isobit_stream stream) {
  return isobit::entry_point(__func__, context, args, [&](const isobit_context& on, auto given) {
    isobit::gather(on, given, stream);
  });
}
