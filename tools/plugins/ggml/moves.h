// The operations that only move elements, and the copies that other operations need.
#pragma once

#include "queue.h"

namespace isobit::ggml {

const char* obstacle_to_move(const ggml_tensor* node);

// CPY, CONT, DUP, GET_ROWS or SET_ROWS.
void run_move(Queue& queue, const ggml_tensor* node);

// Writes the elements to `scratch` in ggml's order, with no gaps.
void* make_dense(Queue& queue, const ggml_tensor* tensor, Memory& scratch);

struct Rows {
  const void* data;
  int64_t stride;
};

// In place if one stride leads through them, and otherwise from a copy.
inline Rows rows_of(Queue& queue, const ggml_tensor* tensor, Memory& scratch) {
  if (const std::optional stride = row_stride_of(tensor)) return {tensor->data, *stride};
  return {make_dense(queue, tensor, scratch), tensor->ne[0]};
}

}  // namespace isobit::ggml
