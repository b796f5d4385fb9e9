// Runs a graph's nodes in order. It joins some in one call, and never in a way that changes a bit.
#pragma once

#include "attention.h"
#include "products.h"
#include "rotations.h"
#include "steps.h"

namespace isobit::ggml {

class Runner {
 public:
  explicit Runner(Device& device) : queue_(device) {}

  Queue& queue() { return queue_; }
  void run(const ggml_cgraph* graph);

 private:
  void run_nodes(const ggml_cgraph* graph);
  // Gives the index of the last node that it ran.
  int run_from(const ggml_cgraph* graph, int index);

  Queue queue_;
  Products products_{queue_};
  Steps steps_{queue_, products_};
  Rotations rotations_{queue_};
  Attention attention_{queue_};
};

}  // namespace isobit::ggml
