// A device's memory as ggml's buffers. The plain type holds ggml's own layouts, and the packed type
// holds a product's weights as isobit_linear takes them.
#pragma once

#include "cell_order.h"
#include "tensors.h"

namespace isobit::ggml {

ggml_backend_buffer_type make_buffer_type(ggml_backend_dev_t device);

// Null unless the tensor is in one of our buffers.
ggml_backend_dev_t device_holding(const ggml_tensor* tensor);

bool is_packed(const ggml_tensor* tensor);

// Of the tensor that `view` is in, whose rows are the cells. Null if none of them has been written.
CellOrder* cell_order_of(const ggml_tensor* view);
// Null for a tensor that does not outlive its graph.
CellOrder* keep_cell_order(const ggml_tensor* view);

// For a write whose cells are not followed.
inline void note_change(const ggml_tensor* view) {
  if (CellOrder* order = cell_order_of(view)) order->change_all();
}

// The cell that a view starts in.
inline int64_t first_cell_of(const ggml_tensor* view) {
  return (bytes_of(view) - bytes_of(owner_of(view))) / owner_of(view)->nb[1];
}

}  // namespace isobit::ggml
