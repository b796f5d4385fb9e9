// ggml's tensors in isobit's terms.
#pragma once

#include <ggml-backend-impl.h>
#include <ggml-impl.h>

#include <cstring>
#include <isobit/isobit.hpp>
#include <optional>

static_assert(GGML_BACKEND_API_VERSION == 2 || GGML_BACKEND_API_VERSION == 3,
              "this back end knows versions 2 and 3 of ggml's interface");

namespace isobit::ggml {

// 0 for a type that has no elements of its own.
inline isobit_dtype dtype_of(const ggml_tensor* tensor) {
  switch (tensor->type) {
    case GGML_TYPE_F32:
      return ISOBIT_F32;
    case GGML_TYPE_F16:
      return ISOBIT_F16;
    case GGML_TYPE_BF16:
      return ISOBIT_BF16;
    case GGML_TYPE_I32:
      return ISOBIT_I32;
    case GGML_TYPE_I64:
      return ISOBIT_I64;
    default:
      return 0;
  }
}

inline bool is_float(const ggml_tensor* tensor) {
  const isobit_dtype dtype = dtype_of(tensor);
  return dtype == ISOBIT_F32 || dtype == ISOBIT_F16 || dtype == ISOBIT_BF16;
}

// In elements. ggml leaves any stride on a dimension of one, where 0 is always valid for isobit.
inline int64_t stride_of(const ggml_tensor* tensor, int dimension) {
  return tensor->ne[dimension] == 1 ? 0 : tensor->nb[dimension] / ggml_element_size(tensor);
}

// Sets the four strides of the argument `name` in a struct of isobit/tensor.h.
#define ISOBIT_GGML_STRIDES(args, name, tensor)       \
  ((args).name##_batch_stride = stride_of(tensor, 3), \
   (args).name##_plane_stride = stride_of(tensor, 2), \
   (args).name##_row_stride = stride_of(tensor, 1),   \
   (args).name##_column_stride = stride_of(tensor, 0))

// The stride that leads through all of a tensor's rows, if their elements are neighbours.
inline std::optional<int64_t> row_stride_of(const ggml_tensor* tensor) {
  if (stride_of(tensor, 0) > 1) return std::nullopt;
  int64_t stride = tensor->ne[0];
  int64_t rows = 1;
  for (int dimension = 1; dimension < GGML_MAX_DIMS; ++dimension) {
    if (tensor->ne[dimension] == 1) continue;
    if (rows == 1) stride = stride_of(tensor, dimension);
    if (stride_of(tensor, dimension) != stride * rows) return std::nullopt;
    rows *= tensor->ne[dimension];
  }
  return stride >= tensor->ne[0] ? std::optional(stride) : std::nullopt;
}

inline bool is_view(const ggml_tensor* tensor) {
  return tensor->op == GGML_OP_VIEW || tensor->op == GGML_OP_RESHAPE ||
         tensor->op == GGML_OP_PERMUTE || tensor->op == GGML_OP_TRANSPOSE;
}

// The tensor that owns the memory.
inline const ggml_tensor* owner_of(const ggml_tensor* tensor) {
  return tensor->view_src != nullptr ? tensor->view_src : tensor;
}

inline char* bytes_of(const ggml_tensor* tensor) { return static_cast<char*>(tensor->data); }

inline bool overlap(const ggml_tensor* a, const ggml_tensor* b) {
  return bytes_of(a) < bytes_of(b) + ggml_nbytes(b) && bytes_of(b) < bytes_of(a) + ggml_nbytes(a);
}

inline float float_parameter(const ggml_tensor* node, int index) {
  return ggml_get_op_params_f32(node, index);
}

// Whether a tensor holds just what the program gave the graph, perhaps in another type.
inline bool is_given(const ggml_tensor* tensor) {
  while (is_view(tensor) || tensor->op == GGML_OP_CPY) tensor = tensor->src[0];
  return (tensor->flags & GGML_TENSOR_FLAG_INPUT) != 0;
}

}  // namespace isobit::ggml
