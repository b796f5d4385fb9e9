#include "products.h"

#include "buffer.h"
#include "moves.h"

namespace isobit::ggml {

const char* obstacle_to_product(const ggml_tensor* node) {
  const ggml_tensor* weight = node->src[0];
  const ggml_tensor* x = node->src[1];
  if (!has_format(weight->type)) return "isobit lacks this type of weight";
  if (!is_float(x)) return "its activations are quantized";
  // From version 3 on, this parameter is the narrowest type that the activations may take.
  if (node->op_params[3] == GGML_PREC_F32 && weight->type != GGML_TYPE_F32) {
    return "it asks for the accuracy of f32, which only f32 weights get";
  }
  if (node->op == GGML_OP_MUL_MAT && !ggml_is_matrix(weight)) {
    return "it has a batch of matrices, as attention does unless flash attention is on";
  }
  if (node->op == GGML_OP_MUL_MAT_ID) {
    if (weight->ne[2] == 1) return "it has a single expert";
    if (x->ne[1] != 1 && x->ne[1] != node->ne[1]) return "only some experts share their input";
  }
  if (weight->view_src != nullptr && is_packed(weight)) return "it takes part of a packed weight";
  if (describe_weight(weight) == nullptr) return "its weight is strided or too large";
  return ggml_is_contiguous(node) ? nullptr : "it writes a strided tensor";
}

int64_t Products::reserve_rounded(const ggml_tensor* x, isobit_precision precision) {
  forget_rounded();
  const int64_t bytes =
      linear_rounded_bytes({.precision = precision, .rows = ggml_nrows(x), .inputs = x->ne[0]});
  queue_.reserve(rounded_, bytes);
  return bytes;
}

const void* Products::rounded_form(const ggml_tensor* x, isobit_precision precision) {
  if (x != rounded_from_ || precision != rounded_precision_) {
    const Rows rows = rows_of(queue_, x, x_);
    const int64_t bytes = reserve_rounded(x, precision);
    queue_.call(isobit_linear_round, {.x_dtype = dtype_of(x),
                                      .precision = precision,
                                      .rows = ggml_nrows(x),
                                      .inputs = x->ne[0],
                                      .x = rows.data,
                                      .x_stride = rows.stride,
                                      .rounded = rounded_.get(),
                                      .rounded_bytes = bytes});
    note_rounded(x, precision);
  }
  return rounded_.get();
}

void Products::add_experts(const ggml_tensor* node, const isobit_linear_weight& weight,
                           isobit_linear_args& args) {
  const ggml_tensor* x = node->src[1];
  const ggml_tensor* ids = node->src[2];
  const Rows rows = rows_of(queue_, x, x_);
  args.x_dtype = dtype_of(x);
  args.x = rows.data;
  args.x_stride = rows.stride;
  args.expert_ids = static_cast<const int32_t*>(
      ggml_is_contiguous(ids) ? ids->data : make_dense(queue_, ids, ids_));
  args.top_k = node->ne[1] / x->ne[1];
  args.workspace_bytes = linear_workspace_bytes(weight, args);
  args.workspace = queue_.workspace(args.workspace_bytes);
}

void Products::run(const ggml_tensor* node) {
  const ggml_tensor* matrix = node->src[0];
  const isobit_linear_weight& weight = *describe_weight(matrix);
  isobit_linear_args args{.weight = &weight,
                          .packed = matrix->data,
                          .y_dtype = dtype_of(node),
                          .rows = ggml_nrows(node),
                          .y = node->data};
  if (!is_packed(matrix)) {
    args.packed = queue_.reserve(packed_, linear_packed_bytes(weight));
    pack(queue_.context(), matrix, matrix->data, packed_.get(), queue_.stream());
  }
  if (node->op == GGML_OP_MUL_MAT_ID) {
    add_experts(node, weight, args);
  } else {
    args.rounded = rounded_form(node->src[1], weight.precision);
  }
  queue_.call(isobit_linear, args);
}

}  // namespace isobit::ggml
