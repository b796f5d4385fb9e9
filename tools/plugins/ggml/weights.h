// ggml's matrices as isobit_linear's weights.
#pragma once

#include "tensors.h"

namespace isobit::ggml {

// Whether isobit_linear takes weights of this type.
bool has_format(ggml_type type);

// Null for a tensor that cannot be packed. A third dimension counts experts. Each kind and shape
// has one description, which stays until the process ends.
const isobit_linear_weight* describe_weight(const ggml_tensor* tensor);

// `source` has the tensor's bytes as ggml lays them out, in the context's memory.
void pack(const Context& context, const ggml_tensor* tensor, const void* source, void* packed,
          isobit_stream stream);

}  // namespace isobit::ggml
