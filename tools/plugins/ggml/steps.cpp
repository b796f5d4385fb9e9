#include "steps.h"

#include <utility>

#include "moves.h"

namespace isobit::ggml {
namespace {

// 0 if the node is none.
isobit_arithmetic_kind arithmetic_of(const ggml_tensor* node) {
  switch (node->op) {
    case GGML_OP_ADD:
      return ISOBIT_ARITHMETIC_ADD;
    case GGML_OP_SUB:
      return ISOBIT_ARITHMETIC_SUBTRACT;
    case GGML_OP_MUL:
      return ISOBIT_ARITHMETIC_MULTIPLY;
    case GGML_OP_DIV:
      return ISOBIT_ARITHMETIC_DIVIDE;
    default:
      return 0;
  }
}

isobit_activation_kind activation_of(const ggml_tensor* node) {
  if (node->op == GGML_OP_UNARY) {
    switch (ggml_get_unary_op(node)) {
      case GGML_UNARY_OP_SILU:
        return ISOBIT_ACTIVATION_SILU;
      case GGML_UNARY_OP_GELU:
        return ISOBIT_ACTIVATION_GELU_TANH;
      case GGML_UNARY_OP_GELU_ERF:
        return ISOBIT_ACTIVATION_GELU;
      default:
        return 0;
    }
  }
  if (node->op != GGML_OP_GLU) return 0;
  switch (ggml_get_glu_op(node)) {
    case GGML_GLU_OP_SWIGLU:
      return ISOBIT_ACTIVATION_SILU;
    case GGML_GLU_OP_GEGLU:
      return ISOBIT_ACTIVATION_GELU_TANH;
    case GGML_GLU_OP_GEGLU_ERF:
      return ISOBIT_ACTIVATION_GELU;
    default:
      return 0;
  }
}

bool is_tanh(const ggml_tensor* node) {
  return node->op == GGML_OP_UNARY && ggml_get_unary_op(node) == GGML_UNARY_OP_TANH;
}

bool is_move(const ggml_tensor* node) {
  return node->op == GGML_OP_CPY || node->op == GGML_OP_CONT || node->op == GGML_OP_DUP ||
         node->op == GGML_OP_GET_ROWS || node->op == GGML_OP_SET_ROWS;
}

const char* unless_within(const ggml_tensor* node, int64_t width) {
  return node->src[0]->ne[0] <= width ? nullptr : "its rows are too long";
}

const char* obstacle_on_rows(const ggml_tensor* node) {
  switch (node->op) {
    case GGML_OP_RMS_NORM:
      return unless_within(node, 1 << 17);
    case GGML_OP_SUM_ROWS:
      return ggml_is_contiguous(node) ? unless_within(node, 1 << 24) : "it is strided";
    case GGML_OP_ARGSORT:
      return unless_within(node, 4096);
    case GGML_OP_SCALE:
      return float_parameter(node, 1) == 0 ? nullptr : "it has a bias";
    case GGML_OP_CLAMP:
      return float_parameter(node, 0) <= float_parameter(node, 1) ? nullptr : "its range is empty";
    case GGML_OP_SOFT_MAX:
      if (node->src[1] == nullptr && node->src[2] == nullptr) return unless_within(node, 1 << 24);
      return "it has a mask or sinks; turn flash attention on";
    default:
      return activation_of(node) != 0 || is_tanh(node) ? nullptr : "isobit lacks it";
  }
}

void run_arithmetic(Queue& queue, const ggml_tensor* node) {
  const ggml_tensor* x = node->src[0];
  const ggml_tensor* other = node->src[1];
  isobit_arithmetic_args args{.batches = node->ne[3],
                              .planes = node->ne[2],
                              .rows = node->ne[1],
                              .width = node->ne[0],
                              .other_batches = other->ne[3],
                              .other_planes = other->ne[2],
                              .other_rows = other->ne[1],
                              .other_width = other->ne[0],
                              .kind = arithmetic_of(node),
                              .x_dtype = dtype_of(x),
                              .other_dtype = dtype_of(other),
                              .y_dtype = dtype_of(node),
                              .x = x->data,
                              .other = other->data,
                              .y = node->data};
  ISOBIT_GGML_STRIDES(args, x, x);
  ISOBIT_GGML_STRIDES(args, other, other);
  ISOBIT_GGML_STRIDES(args, y, node);
  queue.call(isobit_arithmetic, args);
}

bool is_apart_or_in_place(const ggml_tensor* written, const ggml_tensor* read) {
  return !overlap(written, read) ||
         (written->data == read->data && read->type == written->type && ggml_is_contiguous(read));
}

// By isobit_rms_norm's rules on overlap. What is written is dense, and has the shape of the rows.
bool can_share_a_call(const NormNodes& nodes) {
  const ggml_tensor* y = nodes.multiply != nullptr ? nodes.multiply : nodes.norm;
  const ggml_tensor* weight = nodes.multiply != nullptr ? nodes.multiply->src[1] : nullptr;
  if (weight != nullptr && overlap(y, weight)) return false;
  const ggml_tensor* sum = nodes.add;
  if (sum == nullptr) return is_apart_or_in_place(y, nodes.norm->src[0]);
  if (overlap(y, sum) || (weight != nullptr && overlap(sum, weight))) return false;
  const auto suits = [&](const ggml_tensor* read) {
    return is_apart_or_in_place(y, read) && is_apart_or_in_place(sum, read);
  };
  return suits(sum->src[0]) && suits(sum->src[1]) &&
         !(overlap(y, sum->src[0]) && overlap(y, sum->src[1]));
}

}  // namespace

const char* obstacle_to_step(const ggml_tensor* node) {
  constexpr const char* kFloats = "it takes f32, f16 and bf16";
  if (is_move(node)) return obstacle_to_move(node);
  if (arithmetic_of(node) != 0) {
    return is_float(node) && is_float(node->src[0]) && is_float(node->src[1]) ? nullptr : kFloats;
  }
  if (const char* obstacle = obstacle_on_rows(node)) return obstacle;
  if (!is_float(node->src[0])) return kFloats;
  return row_stride_of(node) ? nullptr : "it writes rows that have no one stride";
}

template <class Args>
Args Steps::on_rows(const ggml_tensor* node) {
  const ggml_tensor* x = node->src[0];
  const Rows rows = rows_of(queue_, x, operands_[0]);
  Args args{.struct_size = sizeof args};
  args.rows = ggml_nrows(x);
  args.width = x->ne[0];
  args.x_dtype = dtype_of(x);
  args.x = rows.data;
  args.x_stride = rows.stride;
  if constexpr (requires { args.y; }) {
    args.y_dtype = dtype_of(node);
    args.y = node->data;
  }
  if constexpr (requires { args.y_stride; }) args.y_stride = *row_stride_of(node);
  return args;
}

void Steps::normalize(const NormNodes& nodes, const ggml_tensor* next) {
  const ggml_tensor* out = nodes.multiply != nullptr ? nodes.multiply : nodes.norm;
  auto args = on_rows<isobit_rms_norm_args>(nodes.add != nullptr ? nodes.add : nodes.norm);
  args.eps = float_parameter(nodes.norm, 0);
  args.y_dtype = dtype_of(out);
  args.y = out->data;
  args.y_stride = *row_stride_of(out);
  if (nodes.add != nullptr) {
    const Rows other = rows_of(queue_, nodes.add->src[1], operands_[1]);
    args.residual_dtype = args.sum_dtype = ISOBIT_F32;
    args.residual = other.data;
    args.residual_stride = other.stride;
    args.sum = nodes.add->data;
    if (args.y == args.residual) {  // It may only be x.
      std::swap(args.x, args.residual);
      std::swap(args.x_stride, args.residual_stride);
    }
  }
  if (nodes.multiply != nullptr) {
    args.weight_dtype = dtype_of(nodes.multiply->src[1]);
    args.weight = nodes.multiply->src[1]->data;
    args.weight_offset = -0.0F;  // Adding +0 would change a weight of -0.
  }
  products_.ask_to_round(args, out, next);
  queue_.call(isobit_rms_norm, args);
  if (args.rounded != nullptr) products_.note_rounded(out, args.precision);
}

bool Steps::run_together(const NormNodes& nodes, const ggml_tensor* next) {
  if (!can_share_a_call(nodes)) return false;
  normalize(nodes, next);
  return true;
}

void Steps::activate(const ggml_tensor* node, const ggml_tensor* next) {
  auto args = on_rows<isobit_activation_args>(node);
  args.width = node->ne[0];
  args.kind = activation_of(node);
  if (node->op == GGML_OP_GLU && node->src[1] != nullptr) {
    const Rows up = rows_of(queue_, node->src[1], operands_[1]);
    args.up_dtype = dtype_of(node->src[1]);
    args.up = up.data;
    args.up_stride = up.stride;
  } else if (node->op == GGML_OP_GLU) {
    args.up_dtype = args.x_dtype;
    args.up = static_cast<const char*>(args.x) + args.width * ggml_element_size(node->src[0]);
    args.up_stride = args.x_stride;
    if (ggml_get_op_params_i32(node, 1) != 0) std::swap(args.x, args.up);
  }
  products_.ask_to_round(args, node, next);
  queue_.call(isobit_activation, args);
  if (args.rounded != nullptr) products_.note_rounded(node, args.precision);
}

void Steps::run(const ggml_tensor* node, const ggml_tensor* next) {
  if (is_move(node)) return run_move(queue_, node);
  if (arithmetic_of(node) != 0) return run_arithmetic(queue_, node);
  if (activation_of(node) != 0) return activate(node, next);
  switch (node->op) {
    case GGML_OP_RMS_NORM:
      return normalize({.norm = node}, next);
    case GGML_OP_SUM_ROWS:
      return queue_.call(isobit_sum_rows, on_rows<isobit_sum_rows_args>(node));
    case GGML_OP_SCALE: {
      auto args = on_rows<isobit_multiply_args>(node);
      args.factor = float_parameter(node, 0);
      return queue_.call(isobit_multiply, args);
    }
    case GGML_OP_CLAMP: {
      auto args = on_rows<isobit_clamp_args>(node);
      args.low = float_parameter(node, 0);
      args.high = float_parameter(node, 1);
      return queue_.call(isobit_clamp, args);
    }
    case GGML_OP_SOFT_MAX: {
      auto args = on_rows<isobit_softmax_args>(node);
      args.scale = float_parameter(node, 0);
      return queue_.call(isobit_softmax, args);
    }
    case GGML_OP_ARGSORT: {
      auto args = on_rows<isobit_argsort_args>(node);
      args.descending = ggml_get_op_params_i32(node, 0) == GGML_SORT_ORDER_DESC ? 1 : 0;
      args.ids = static_cast<int32_t*>(node->data);
      args.ids_stride = *row_stride_of(node);
      return queue_.call(isobit_argsort, args);
    }
    default: {
      GGML_ASSERT(is_tanh(node));
      auto args = on_rows<isobit_soft_cap_args>(node);
      args.cap = 1;
      return queue_.call(isobit_soft_cap, args);
    }
  }
}

}  // namespace isobit::ggml
