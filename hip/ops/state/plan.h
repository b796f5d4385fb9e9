// The kernel that makes a plan from indices on the device. It is one block.
//
// A thread owns a run of entries; the entry after the caller's last stands for zero_row. Between
// barriers the threads record who writes and who reads each row that an entry names, and no other
// part of the workspace is read. One thread then orders the moves that depend on each other.
#pragma once

#include <cstdint>

#include "isobit/state.h"
#include "numerics/indexing.h"
#include "ops/state/layout.h"
#include "platform/scan.h"
#include "runtime/launch.h"

namespace isobit::state {
inline namespace ISOBIT_TARGET {

struct PlanKernel {
  static constexpr int kThreads = 256;
  using Scan = platform::BlockScan<uint64_t, kThreads>;
  using Params = isobit_state_plan_args;

  struct Counts {
    int free;
    int ordered;
  };

  struct Shared {
    Scan::Storage scan;
    int has_bad_row;
    int has_duplicate;
  };

  // Padding, or a move that is done or not needed.
  ISOBIT_DEVICE static Move no_move() { return {kSpare, kSpare}; }

  class Planner {
   public:
    ISOBIT_DEVICE Planner(const Params& args, Shared& shared)
        : args_(args), shared_(shared), count_(static_cast<int>(args.count)) {
      auto* start = static_cast<char*>(args.workspace);
      entries_ =
          reinterpret_cast<Move*>(start + -reinterpret_cast<uintptr_t>(start) % sizeof(Move));
      waiting_ = reinterpret_cast<int32_t*>(entries_ + count_ + 1);
      rows_ = reinterpret_cast<RowUse*>(waiting_ + count_ + 1);
      const int share = ceil_div(count_ + 1, kThreads);
      begin_ = static_cast<int>(threadIdx.x) * share;
      end_ = begin_ + share < count_ + 1 ? begin_ + share : count_ + 1;
    }

    ISOBIT_DEVICE void read_entries() const {
      int32_t zero_row =
          args_.zero_row == nullptr ? -1 : load_unaligned<int32_t>(args_.zero_row, 0);
      if (is_pad(zero_row)) zero_row = -1;
      for (int i = begin_; i < end_; ++i) {
        Move move = no_move();
        if (i < count_) {
          move = read_entry(i, zero_row);
        } else if (zero_row != -1) {
          move = {kZeros, checked_row(zero_row)};
        }
        entries_[i] = move;
        if (move.from >= 0) rows_[move.from] = {-1, 0, 0};
        if (move.to >= 0) rows_[move.to] = {-1, 0, 0};
      }
    }

    // Of two entries with one destination, either may win here. The other finds out next.
    ISOBIT_DEVICE void claim_destinations() const {
      for (int i = begin_; i < end_ && i < count_; ++i) {
        if (entries_[i].to >= 0) rows_[entries_[i].to].writer = i;
      }
    }

    ISOBIT_DEVICE void drop_idle_entries_and_mark_sources() const {
      for (int i = begin_; i < end_; ++i) {
        const Move move = entries_[i];
        const bool lost = move.to >= 0 && rows_[move.to].writer != (i < count_ ? i : -1);
        if (lost && i < count_) shared_.has_duplicate = 1;
        if (lost || move.from == move.to) {
          entries_[i] = no_move();
        } else if (move.from >= 0) {
          rows_[move.from].is_read = 1;
        }
      }
    }

    ISOBIT_DEVICE Counts count_moves() const {
      Counts counts{};
      for (int i = begin_; i < end_; ++i) {
        if (is_pending(i)) ++(is_ordered(entries_[i]) ? counts.ordered : counts.free);
      }
      return counts;
    }

    // Free moves go to the plan, and the others to a list, each after those of earlier threads.
    ISOBIT_DEVICE void sort_moves(Counts at) const {
      for (int i = begin_; i < end_; ++i) {
        if (!is_pending(i)) continue;
        if (is_ordered(entries_[i])) {
          waiting_[at.ordered++] = i;
        } else {
          emit(at.free, entries_[i]);
        }
      }
    }

    // Appends the listed moves from position `at`, and returns where they end.
    ISOBIT_DEVICE int order_moves(int listed, int at) const {
      for (int k = 0; k < listed; ++k) {
        const int32_t from = entries_[waiting_[k]].from;
        if (from >= 0) ++rows_[from].waiting_readers;
      }
      for (int k = 0; k < listed; ++k) emit_chain(waiting_[k], at);
      for (int k = 0; k < listed; ++k) {
        if (is_pending(waiting_[k])) emit_cycle(waiting_[k], at);
      }
      return at;
    }

   private:
    ISOBIT_DEVICE bool is_pad(int32_t index) const {
      return args_.has_pad != 0 && index == args_.pad;
    }

    ISOBIT_DEVICE int32_t checked_row(int32_t row) const {
      if (row >= 0 && row < args_.rows) return row;
      shared_.has_bad_row = 1;
      return kSpare;
    }

    ISOBIT_DEVICE Move read_entry(int i, int32_t zero_row) const {
      const auto from = load_unaligned<int32_t>(args_.source, i);
      if (is_pad(from)) return no_move();
      int32_t to = flip_gathered(i);
      if (i >= args_.gathered_count) {
        const bool is_listed = args_.destination != nullptr;
        to = is_listed ? load_unaligned<int32_t>(args_.destination, i)
                       : static_cast<int32_t>(args_.head + i);
        if (is_listed && is_pad(to)) return no_move();
        to = checked_row(to);
      }
      if (args_.reset != nullptr && args_.reset[i] != 0) return {kZeros, to};
      const int32_t row = checked_row(from);
      return {row == zero_row ? kZeros : row, to};
    }

    ISOBIT_DEVICE bool is_pending(int entry) const {
      return entry >= 0 && entries_[entry].to != kSpare;
    }

    ISOBIT_DEVICE bool is_ordered(Move move) const {
      return (move.from >= 0 && is_pending(rows_[move.from].writer)) ||
             (move.to >= 0 && rows_[move.to].is_read != 0);
    }

    ISOBIT_DEVICE void emit(int& at, Move move) const {
      store_unaligned(static_cast<char*>(args_.plan) + sizeof(PlanHeader), at++, move);
    }

    // A move may go once nothing waits to read its destination, and may free its source's writer.
    ISOBIT_DEVICE void emit_chain(int entry, int& at) const {
      while (is_pending(entry)) {
        const Move move = entries_[entry];
        if (move.to >= 0 && rows_[move.to].waiting_readers > 0) return;
        emit(at, move);
        entries_[entry] = no_move();
        if (move.from < 0) return;
        --rows_[move.from].waiting_readers;
        entry = rows_[move.from].writer;
      }
    }

    ISOBIT_DEVICE void emit_cycle(int entry, int& at) const {
      const int32_t parked = entries_[entry].to;
      emit(at, {parked, kSpare});
      while (is_pending(entry)) {
        const Move move = entries_[entry];
        emit(at, {move.from == parked ? kSpare : move.from, move.to});
        entries_[entry] = no_move();
        entry = rows_[move.from].writer;
      }
    }

    const Params& args_;
    Shared& shared_;
    int count_;
    int begin_;
    int end_;
    Move* entries_;
    int32_t* waiting_;
    RowUse* rows_;
  };

  // Leaves a plan that moves nothing.
  ISOBIT_DEVICE static void reject(const Params& args, int fault) {
    if (threadIdx.x != 0) return;
    store_unaligned(args.plan, 0, PlanHeader{kPlanMagic});
    if (args.faults != nullptr) args.faults[fault] = 1;
  }

  ISOBIT_DEVICE static void run(const Params& args, Shared& shared) {
    const Planner planner(args, shared);
    if (threadIdx.x == 0) shared.has_bad_row = shared.has_duplicate = 0;
    __syncthreads();
    planner.read_entries();
    __syncthreads();
    if (shared.has_bad_row != 0) return reject(args, ISOBIT_STATE_FAULT_ROW);
    planner.claim_destinations();
    __syncthreads();
    planner.drop_idle_entries_and_mark_sources();
    __syncthreads();
    if (shared.has_duplicate != 0) return reject(args, ISOBIT_STATE_FAULT_DUPLICATE);
    // The two counts share one scan: neither can carry into the other.
    const Scan::Sums sums =
        Scan::sum(__builtin_bit_cast(uint64_t, planner.count_moves()), shared.scan);
    planner.sort_moves(__builtin_bit_cast(Counts, sums.before));
    __syncthreads();

    if (threadIdx.x != 0) return;
    const auto total = __builtin_bit_cast(Counts, sums.total);
    const int end = planner.order_moves(total.ordered, total.free);
    store_unaligned(
        args.plan, 0,
        PlanHeader{kPlanMagic, static_cast<int32_t>(args.rows),
                   static_cast<int32_t>(args.gathered_count), total.free, end - total.free});
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::state
