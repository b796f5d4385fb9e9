// FLASH_ATTN_EXT.
#pragma once

#include <deque>
#include <span>
#include <tuple>

#include "key_plan.h"
#include "pages.h"

namespace isobit::ggml {

const char* obstacle_to_attention(const ggml_tensor* node);

class Attention {
 public:
  explicit Attention(Queue& queue) : queue_(queue) {}

  void start_graph() { planned_ = 0; }
  void forget_pages() { pages_.forget(); }
  void run(const ggml_tensor* node, std::span<const int32_t> positions);

 private:
  // What a plan follows from, within one graph.
  using Premises = std::tuple<const ggml_tensor*, uint64_t, const int32_t*, std::array<int64_t, 6>>;
  struct Plan {
    Premises premises;
    KeyPlan keys;
    Memory slots;
    Memory words;
  };

  const Plan& plan_for(const ggml_tensor* node, std::span<const int32_t> positions);

  Queue& queue_;
  std::deque<Plan> plans_;  // Those past `planned_` are kept for their memory.
  size_t planned_ = 0;
  PageKeeper pages_{queue_};
  Memory queries_;
};

}  // namespace isobit::ggml
