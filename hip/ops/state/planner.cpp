// Checks a step's indices and orders its moves. It shares only the layout with the kernels.
#include "ops/state/planner.h"

#include <cstring>
#include <map>
#include <vector>

#include "base/error.h"
#include "numerics/indexing.h"
#include "ops/state/layout.h"

namespace isobit::state {
namespace {

using Args = isobit_state_plan_args;

// The step as a parallel assignment: where each place gets its bytes.
using Sources = std::map<int32_t, int32_t>;

PlanFault outside(const Args& args, const std::string& name, int64_t row) {
  return {ISOBIT_STATE_FAULT_ROW,
          concat(name, " is ", row, ", but the cache has ", args.rows, " rows")};
}

// A row outside the cache is reported ahead of a duplicate, wherever it is.
PlanFault read_entries(const Args& args, Sources& sources) {
  const auto is_pad = [&](int32_t index) { return args.has_pad != 0 && index == args.pad; };
  const auto is_row = [&](int64_t index) { return index >= 0 && index < args.rows; };
  int32_t zero_row = args.zero_row == nullptr ? -1 : load_unaligned<int32_t>(args.zero_row, 0);
  if (is_pad(zero_row)) zero_row = -1;
  if (zero_row != -1 && !is_row(zero_row)) return outside(args, "zero_row", zero_row);

  PlanFault duplicate;
  for (int32_t i = 0; i < args.count; ++i) {
    const bool is_main = i < args.gathered_count;
    const bool is_listed = !is_main && args.destination != nullptr;
    const auto from = load_unaligned<int32_t>(args.source, i);
    const int32_t to = is_main     ? flip_gathered(i)
                       : is_listed ? load_unaligned<int32_t>(args.destination, i)
                                   : static_cast<int32_t>(args.head + i);
    if (is_pad(from) || (is_listed && is_pad(to))) continue;
    const bool is_reset = args.reset != nullptr && args.reset[i] != 0;
    if (!is_reset && !is_row(from)) return outside(args, concat("source[", i, "]"), from);
    if (!is_main && !is_row(to)) {
      return outside(args, is_listed ? concat("destination[", i, "]") : concat("head + ", i), to);
    }
    if (!sources.emplace(to, is_reset || from == zero_row ? kZeros : from).second) {
      duplicate = {ISOBIT_STATE_FAULT_DUPLICATE,
                   concat("destination[", i, "] is ", to, ", and so is an earlier one")};
    }
  }
  if (zero_row != -1) sources.emplace(zero_row, kZeros);
  std::erase_if(sources, [](const auto& entry) { return entry.first == entry.second; });
  return duplicate;
}

std::vector<Move> take_free_moves(Sources& sources, const std::map<int32_t, int>& readers) {
  std::vector<Move> moves;
  for (const auto& [to, from] : sources) {
    if (!readers.contains(to) && !sources.contains(from)) moves.push_back({from, to});
  }
  for (const Move& move : moves) sources.erase(move.to);
  return moves;
}

std::vector<Move> order_moves(Sources& sources, std::map<int32_t, int>& readers) {
  std::vector<Move> moves;
  std::vector<int32_t> unread;
  for (const auto& [to, from] : sources) {
    if (!readers.contains(to)) unread.push_back(to);
  }
  while (!unread.empty()) {
    const int32_t to = unread.back();
    unread.pop_back();
    const int32_t from = sources.extract(to).mapped();
    moves.push_back({from, to});
    if (--readers[from] == 0 && sources.contains(from)) unread.push_back(from);
  }
  // Every row that is left has exactly one reader, so they form cycles.
  while (!sources.empty()) {
    const int32_t parked = sources.begin()->first;
    moves.push_back({parked, kSpare});
    for (int32_t to = parked; to != kSpare; to = moves.back().from) {
      const int32_t from = sources.extract(to).mapped();
      moves.push_back({from == parked ? kSpare : from, to});
    }
  }
  return moves;
}

}  // namespace

PlanFault write_plan(const Args& args) {
  Sources sources;
  PlanFault fault = read_entries(args, sources);
  if (fault.kind >= 0) return fault;
  std::map<int32_t, int> readers;
  for (const auto& [to, from] : sources) ++readers[from];
  const std::vector<Move> free = take_free_moves(sources, readers);
  const std::vector<Move> ordered = order_moves(sources, readers);

  std::memset(args.plan, 0, args.plan_bytes);
  store_unaligned(
      args.plan, 0,
      PlanHeader{kPlanMagic, static_cast<int32_t>(args.rows),
                 static_cast<int32_t>(args.gathered_count), static_cast<int32_t>(free.size()),
                 static_cast<int32_t>(ordered.size())});
  int64_t at = sizeof(PlanHeader) / sizeof(Move);
  for (const Move& move : free) store_unaligned(args.plan, at++, move);
  for (const Move& move : ordered) store_unaligned(args.plan, at++, move);
  return {};
}

}  // namespace isobit::state
