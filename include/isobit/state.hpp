// C++ wrappers over state.h.
#pragma once

#include <vector>

#include "isobit/core.hpp"
#include "isobit/state.h"

namespace isobit {

inline int64_t state_plan_bytes(int64_t capacity) {
  int64_t bytes = 0;
  check(isobit_state_plan_bytes(capacity, &bytes));
  return bytes;
}

inline int64_t state_plan_workspace_bytes(int64_t capacity, int64_t rows) {
  int64_t bytes = 0;
  check(isobit_state_plan_workspace_bytes(capacity, rows, &bytes));
  return bytes;
}

inline void state_plan_write(isobit_state_plan_args args) {
  args.struct_size = sizeof args;
  check(isobit_state_plan_write(&args));
}

inline void state_plan(const Context& context, const isobit_state_plan_args& args,
                       isobit_stream stream = nullptr) {
  call(isobit_state_plan, context, args, stream);
}

// The bytes to upload.
inline std::vector<uint8_t> state_table(std::vector<isobit_state_layer> layers) {
  for (isobit_state_layer& layer : layers) layer.struct_size = sizeof layer;
  const auto count = static_cast<int64_t>(layers.size());
  int64_t bytes = 0;
  check(isobit_state_table_bytes(count, &bytes));
  std::vector<uint8_t> table(static_cast<size_t>(bytes));
  check(isobit_state_table_write(layers.data(), count, table.data(), bytes));
  return table;
}

inline void state_gather(const Context& context, isobit_state_gather_args args,
                         isobit_stream stream = nullptr) {
  isobit_state_layer layer{};
  if (args.layer != nullptr) {
    layer = *args.layer;
    layer.struct_size = sizeof layer;
    args.layer = &layer;
  }
  call(isobit_state_gather, context, args, stream);
}

}  // namespace isobit
