// The order in which a cache's cells were written, and which have changed since they were rounded.
//
// llama.cpp puts a token in any free cell, and tells a back end only which cells a query sees. But
// it writes each sequence from first token to last, so this order is that of their positions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace isobit::ggml {

class CellOrder {
 public:
  explicit CellOrder(int64_t cells) : stamps_(cells), rounded_(cells) {}

  void write(int64_t cell) {
    if (cell < 0 || cell >= std::ssize(stamps_)) return;
    stamps_[cell] = ++clock_;
    rounded_[cell] = 0;
    record(cell);
    last_read_ = -1;
  }

  // A sequence that is copied keeps its order.
  void copy(int64_t to, int64_t from, int64_t count) {
    std::copy_n(stamps_.begin() + from, count, stamps_.begin() + to);
    std::fill_n(rounded_.begin() + to, count, 0);
    for (const int64_t number : {int64_t{-1}, to, from, count}) record(number);
  }

  // Their values change and their order stays, as in a context shift.
  void change_all() { std::ranges::fill(rounded_, 0); }

  // A flag for each cell, which `keeper` sets when it has rounded the cell, and a change clears.
  std::span<uint8_t> rounded_by(uint64_t keeper) {
    if (std::exchange(keeper_, keeper) != keeper) change_all();
    return rounded_;
  }

  // A state is saved, and restored, by rising cell. Tells whether that keeps the order, given that
  // each `stream_cells` cells hold sequences of their own.
  bool read_in_order(int64_t cell, int64_t stream_cells) {
    const bool continues =
        last_read_ >= 0 && last_read_ < cell && last_read_ / stream_cells == cell / stream_cells;
    const bool in_order = !continues || stamps_[last_read_] <= stamps_[cell];
    last_read_ = cell;
    return in_order;
  }

  // Larger for a later write, and 0 for none.
  [[nodiscard]] std::span<const uint64_t> stamps() const { return stamps_; }
  // A hash of the writes. A model's layers have the same one, and so can share a plan.
  [[nodiscard]] uint64_t history() const { return history_; }

  bool holds_keys = false;  // Attention has read it.

 private:
  void record(int64_t number) {
    history_ = (history_ + static_cast<uint64_t>(number) + 2) * 0x9e3779b97f4a7c15;
    history_ ^= history_ >> 29;
  }

  std::vector<uint64_t> stamps_;
  std::vector<uint8_t> rounded_;
  uint64_t keeper_ = 0;
  uint64_t clock_ = 0;
  uint64_t history_ = 0;
  int64_t last_read_ = -1;
};

}  // namespace isobit::ggml
