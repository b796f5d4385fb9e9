#include "moves.h"

#include "buffer.h"

namespace isobit::ggml {
namespace {

bool converts(const ggml_tensor* from, const ggml_tensor* to) {
  return (is_float(from) && is_float(to)) ||
         (from->type == GGML_TYPE_I32 && to->type == GGML_TYPE_I32);
}

// A copy in the shape of `shape`, between dense tensors until their strides are set.
isobit_copy_args dense_copy(const ggml_tensor* shape) {
  return {
      .batches = shape->ne[3], .planes = shape->ne[2], .rows = shape->ne[1], .width = shape->ne[0]};
}

// ggml copies between any shapes of one size, in the order of each.
void copy(Queue& queue, const ggml_tensor* from, const ggml_tensor* to) {
  isobit_copy_args args = dense_copy(ggml_is_contiguous(to) ? from : to);
  args.x_dtype = dtype_of(from);
  args.y_dtype = dtype_of(to);
  args.x = from->data;
  args.y = to->data;
  if (!ggml_is_contiguous(from)) ISOBIT_GGML_STRIDES(args, x, from);
  if (!ggml_is_contiguous(to)) ISOBIT_GGML_STRIDES(args, y, to);
  queue.call(isobit_copy, args);
}

// The fields that a gather and a scatter share. `rows` is the tensor that is not the table.
template <class Args>
Args indexing(const ggml_tensor* table, const ggml_tensor* ids, const ggml_tensor* rows) {
  Args args{.batches = rows->ne[3],
            .planes = rows->ne[2],
            .rows = rows->ne[1],
            .width = rows->ne[0],
            .table_rows = table->ne[1],
            .ids_batches = ids->ne[2],
            .ids_planes = ids->ne[1]};
  args.table_dtype = dtype_of(table);
  args.table = table->data;
  ISOBIT_GGML_STRIDES(args, table, table);
  args.ids_dtype = dtype_of(ids);
  args.ids = ids->data;
  args.ids_batch_stride = stride_of(ids, 2);
  args.ids_plane_stride = stride_of(ids, 1);
  args.ids_row_stride = stride_of(ids, 0);
  return args;
}

void gather(Queue& queue, const ggml_tensor* node) {
  auto args = indexing<isobit_gather_rows_args>(node->src[0], node->src[1], node);
  args.y_dtype = dtype_of(node);
  args.y = node->data;
  ISOBIT_GGML_STRIDES(args, y, node);
  queue.call(isobit_gather_rows, args);
}

void note_cells(Queue& queue, const ggml_tensor* node) {
  const ggml_tensor* ids = node->src[1];
  const ggml_tensor* owner = owner_of(node);
  if (!ggml_is_matrix(node) || node->nb[1] != owner->nb[1]) return note_change(node);
  CellOrder* order = keep_cell_order(node);
  if (order == nullptr) return;
  const char* bytes = queue.read(ids);
  const int64_t first = first_cell_of(node);
  for (int64_t row = 0; row < ids->ne[0]; ++row) {
    const void* id = bytes + row * ids->nb[0];
    const int64_t cell = ids->type == GGML_TYPE_I64 ? *static_cast<const int64_t*>(id)
                                                    : *static_cast<const int32_t*>(id);
    if (cell >= 0 && cell < node->ne[1]) order->write(first + cell);
  }
}

void scatter(Queue& queue, const ggml_tensor* node) {
  note_cells(queue, node);
  const ggml_tensor* x = node->src[0];
  auto args = indexing<isobit_scatter_rows_args>(node, node->src[1], x);
  args.x_dtype = dtype_of(x);
  args.x = x->data;
  ISOBIT_GGML_STRIDES(args, x, x);
  queue.call(isobit_scatter_rows, args);
}

}  // namespace

const char* obstacle_to_move(const ggml_tensor* node) {
  const ggml_tensor* from = node->src[0];
  if (!converts(from, node)) return "it takes f32, f16 and bf16, or i32 alone";
  const bool is_copy = node->op != GGML_OP_GET_ROWS && node->op != GGML_OP_SET_ROWS;
  if (is_copy && !ggml_are_same_shape(from, node) && !ggml_is_contiguous(from) &&
      !ggml_is_contiguous(node)) {
    return "it changes the shape between two strided tensors";
  }
  return nullptr;
}

void run_move(Queue& queue, const ggml_tensor* node) {
  if (node->op == GGML_OP_GET_ROWS) return gather(queue, node);
  if (node->op == GGML_OP_SET_ROWS) return scatter(queue, node);
  copy(queue, node->src[0], node);
}

void* make_dense(Queue& queue, const ggml_tensor* tensor, Memory& scratch) {
  isobit_copy_args args = dense_copy(tensor);
  args.x_dtype = args.y_dtype = dtype_of(tensor);
  args.x = tensor->data;
  ISOBIT_GGML_STRIDES(args, x, tensor);
  args.y = queue.reserve(scratch, ggml_nelements(tensor) * ggml_element_size(tensor));
  queue.call(isobit_copy, args);
  return args.y;
}

}  // namespace isobit::ggml
