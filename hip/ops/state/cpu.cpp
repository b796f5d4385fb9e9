// The recurrent-state family on the CPU. It shares only the layout with the kernels.
#include <algorithm>
#include <array>
#include <cstring>

#include "base/thread_pool.h"
#include "numerics/indexing.h"
#include "ops/state/operators.h"
#include "ops/state/planner.h"

namespace isobit {
namespace {

using namespace state;

constexpr int64_t kTilesPerPiece = 8;

// Runs every move, in the plan's order, on one tile of the layer's rows.
void move_tile(const char* moves, int64_t count, const Layer& layer, int64_t tile) {
  const int64_t begin = (tile - layer.first_tile) * kTileBytes;
  const int64_t bytes = std::min(kTileBytes, layer.row_bytes - begin);
  std::array<char, kTileBytes> spare;
  const auto address = [&](int32_t place) {
    if (place == kSpare) return spare.data();
    if (place >= 0) return layer.states + place * layer.row_stride + begin;
    return layer.gathered + flip_gathered(place) * layer.gathered_stride + begin;
  };
  for (int64_t i = 0; i < count; ++i) {
    const auto move = load_unaligned<Move>(moves, i);
    if (move.from == kZeros) {
      std::memset(address(move.to), 0, bytes);
    } else {
      std::memcpy(address(move.to), address(move.from), bytes);
    }
  }
}

}  // namespace

void op::state_gather::run_on_cpu(ThreadPool& threads, const Problem& problem) {
  const auto plan = load_unaligned<PlanHeader>(problem.plan, 0);
  const bool has_table = problem.table != nullptr;
  const auto table = has_table ? load_unaligned<TableHeader>(problem.table, 0) : problem.header;
  if (!problem.can_run(plan, table)) {
    if (problem.faults != nullptr) problem.faults[ISOBIT_STATE_FAULT_PLAN] = 1;
    return;
  }
  const int64_t count = int64_t{plan.free_moves} + plan.ordered_moves;
  if (count == 0) return;
  const char* moves = static_cast<const char*>(problem.plan) + sizeof plan;
  const void* layers = &problem.layer;
  if (has_table) layers = static_cast<const char*>(problem.table) + sizeof table;

  threads.for_each_range(table.tiles, kTilesPerPiece, [&](int64_t begin, int64_t end) {
    int64_t next = 0;
    Layer layer{};
    for (int64_t tile = begin; tile < end; ++tile) {
      while ((tile - layer.first_tile) * kTileBytes >= layer.row_bytes) {
        layer = load_unaligned<Layer>(layers, next++);
      }
      move_tile(moves, count, layer, tile);
    }
  });
}

void op::state_plan::run_on_cpu(ThreadPool& /*threads*/, const Problem& problem) {
  const PlanFault fault = write_plan(problem);
  if (fault.kind < 0) return;
  store_unaligned(problem.plan, 0, PlanHeader{kPlanMagic});
  if (problem.faults != nullptr) problem.faults[fault.kind] = 1;
}

}  // namespace isobit
