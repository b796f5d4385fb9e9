// MUL_MAT and MUL_MAT_ID. Products that read one tensor in turn share its rounded form.
#pragma once

#include "queue.h"
#include "weights.h"

namespace isobit::ggml {

const char* obstacle_to_product(const ggml_tensor* node);

class Products {
 public:
  explicit Products(Queue& queue) : queue_(queue) {}

  void run(const ggml_tensor* node);

  // Has the call that writes `x` write its rounded form too, if `next` is a product of it.
  template <class Args>
  void ask_to_round(Args& args, const ggml_tensor* x, const ggml_tensor* next) {
    if (next == nullptr || next->op != GGML_OP_MUL_MAT || next->src[1] != x) return;
    const isobit_linear_weight* weight = describe_weight(next->src[0]);
    if (weight == nullptr) return;
    args.precision = weight->precision;
    args.rounded_bytes = reserve_rounded(x, weight->precision);
    args.rounded = rounded_.get();
  }
  void note_rounded(const ggml_tensor* x, isobit_precision precision) {
    rounded_from_ = x;
    rounded_precision_ = precision;
  }

  // A node that works in place changes a tensor without replacing it.
  void before_writing(const ggml_tensor* node) {
    if (rounded_from_ != nullptr && overlap(node, rounded_from_)) forget_rounded();
  }
  void forget_rounded() { rounded_from_ = nullptr; }

 private:
  int64_t reserve_rounded(const ggml_tensor* x, isobit_precision precision);
  const void* rounded_form(const ggml_tensor* x, isobit_precision precision);
  void add_experts(const ggml_tensor* node, const isobit_linear_weight& weight,
                   isobit_linear_args& args);

  Queue& queue_;
  Memory packed_;
  Memory x_;
  Memory ids_;
  Memory rounded_;
  const ggml_tensor* rounded_from_ = nullptr;
  isobit_precision rounded_precision_ = ISOBIT_PRECISION_STANDARD;
};

}  // namespace isobit::ggml
