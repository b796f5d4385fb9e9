// ROPE, with frequencies from isobit, since ggml's come from the host's powf.
#pragma once

#include <span>
#include <vector>

#include "queue.h"

namespace isobit::ggml {

const char* obstacle_to_rotation(const ggml_tensor* node);

class Rotations {
 public:
  explicit Rotations(Queue& queue) : queue_(queue) {}

  void run(const ggml_tensor* node);

  // The positions by which a query was turned, or none if it was not.
  [[nodiscard]] std::span<const int32_t> positions_of(const ggml_tensor* query) const;

 private:
  struct Frequencies {
    std::vector<int32_t> recipe;  // The node's parameters, and the bits of its factors.
    Memory memory;
    float gain = 1;
  };
  const Frequencies& frequencies_of(const ggml_tensor* node);

  Queue& queue_;
  std::vector<Frequencies> known_;
  // A copy, since ggml may reuse the tensor's memory before attention runs.
  const ggml_tensor* positions_from_ = nullptr;
  std::vector<int32_t> positions_;
};

}  // namespace isobit::ggml
