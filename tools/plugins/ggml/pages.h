// The rounded keys and values that isobit_attention reads. The cache itself stays in ggml's layout,
// which llama.cpp saves, copies and shifts.
#pragma once

#include <array>
#include <map>

#include "cell_order.h"
#include "key_plan.h"
#include "queue.h"

namespace isobit::ggml {

// Null unless the cells of attention's k or v are the rows of a tensor whose writes are followed.
CellOrder* order_of_cells(const ggml_tensor* view);

struct Pages {
  int64_t count = 0;
  Memory cache;
  Memory steps;
};

class PageKeeper {
 public:
  explicit PageKeeper(Queue& queue) : queue_(queue) {}

  // Whether this cache has pages of its own. It gets them at first sight, if memory is to spare.
  bool can_keep(const ggml_tensor* k, const ggml_tensor* v);
  // Rounds the cells that have changed, for a plan that leaves them in place.
  const Pages& refresh(const ggml_tensor* k, const ggml_tensor* v, const KeyPlan& plan);
  // Rounds every cell that is seen, into pages that all layers share.
  const Pages& gather(const ggml_tensor* k, const ggml_tensor* v, const KeyPlan& plan,
                      const int64_t* slots);
  // The next batch rounds every cell again.
  void forget() {
    for (auto& [cache, kept] : kept_) kept.shape = {};
    slots_.clear();
  }

 private:
  struct Kept {
    std::array<int64_t, 4> shape{};
    uint64_t id = 0;
    Pages pages;  // None if there was no room.
  };

  // The cells of `slots_` as dense rows. They are neighbours unless `first` is negative.
  const void* rows_for_slots(const ggml_tensor* view, int64_t first, Memory& scratch);

  Queue& queue_;
  std::map<const void*, Kept> kept_;
  Pages shared_;
  std::vector<int64_t> slots_;  // Every layer has the same, so they are uploaded once.
  Memory slots_on_device_;
  std::array<Memory, 2> scratch_;
};

}  // namespace isobit::ggml
