// The operations on elements and on rows.
#pragma once

#include <array>

#include "products.h"
#include "queue.h"

namespace isobit::ggml {

// Also for an operation that nothing here knows.
const char* obstacle_to_step(const ggml_tensor* node);

// RMS_NORM, with the ADD before it and the MUL after it that can share its call and keep their
// bits.
struct NormNodes {
  const ggml_tensor* add = nullptr;
  const ggml_tensor* norm = nullptr;
  const ggml_tensor* multiply = nullptr;
};

class Steps {
 public:
  Steps(Queue& queue, Products& products) : queue_(queue), products_(products) {}

  // `next` is the node that will run next, if there is one.
  void run(const ggml_tensor* node, const ggml_tensor* next);
  // False if ggml has laid the nodes' tensors over each other in a way that one call cannot take.
  bool run_together(const NormNodes& nodes, const ggml_tensor* next);

 private:
  void normalize(const NormNodes& nodes, const ggml_tensor* next);
  void activate(const ggml_tensor* node, const ggml_tensor* next);
  // The fields that most calls on rows share.
  template <class Args>
  Args on_rows(const ggml_tensor* node);

  Queue& queue_;
  Products& products_;
  std::array<Memory, 2> operands_;
};

}  // namespace isobit::ggml
