#include "attention.h"

#include <cmath>

#include "buffer.h"
#include "moves.h"

namespace isobit::ggml {
namespace {

// q is [streams, heads, queries, width], k and v are [streams, heads, cells, width], and the result
// is [streams, queries, heads, width].
struct Operands {
  const ggml_tensor* q;
  const ggml_tensor* k;
  const ggml_tensor* v;
  const ggml_tensor* mask;
  const ggml_tensor* sinks;

  explicit Operands(const ggml_tensor* node)
      : q(node->src[0]),
        k(node->src[1]),
        v(node->src[2]),
        mask(node->src[3]),
        sinks(node->src[4]) {}
};

enum AttentionParameter { kScale = 0, kMostBias = 1, kSoftCap = 2 };

bool has_aligned_heads(const ggml_tensor* tensor) {
  const int64_t width = tensor->ne[0];
  bool is_aligned =
      width % 8 == 0 && width <= 256 && stride_of(tensor, 0) == 1 && tensor->view_offs % 16 == 0;
  for (int dimension = 1; dimension < GGML_MAX_DIMS; ++dimension) {
    is_aligned = is_aligned && stride_of(tensor, dimension) % 8 == 0;
  }
  return is_aligned;
}

}  // namespace

const char* obstacle_to_attention(const ggml_tensor* node) {
  const auto [q, k, v, mask, sinks] = Operands(node);
  if (!is_float(k) || v->type != k->type) return "the cache must be all f16, all bf16 or all f32";
  if (!has_aligned_heads(q) || !has_aligned_heads(k) || !has_aligned_heads(v)) {
    return "heads must be multiples of 8 elements, up to 256";
  }
  if (float_parameter(node, kMostBias) != 0) return "it has ALiBi";
  const float scale = float_parameter(node, kScale);
  if (!(scale > 0 && std::isfinite(scale) && float_parameter(node, kSoftCap) >= 0)) {
    return "its scale or its soft cap is out of range";
  }
  if (k->ne[3] != q->ne[3] || v->ne[3] != q->ne[3] || v->ne[2] != k->ne[2] || q->ne[2] > 1024) {
    return "its heads or streams are shared in an unusual way";
  }
  if (mask != nullptr && (mask->type != GGML_TYPE_F16 || mask->ne[2] != 1 ||
                          (mask->ne[3] != 1 && mask->ne[3] != q->ne[3]))) {
    return "its mask must be f16, and the same for all heads";
  }
  return nullptr;
}

const Attention::Plan& Attention::plan_for(const ggml_tensor* node,
                                           std::span<const int32_t> positions) {
  const auto [q, k, v, mask, sinks] = Operands(node);
  Visibility seen{.streams = q->ne[3], .queries = q->ne[1], .cells = k->ne[1]};
  if (std::ssize(positions) == seen.streams * seen.queries) seen.positions = positions;
  // llama.cpp casts an f32 cache to f16 first.
  const bool is_cast = k->op == GGML_OP_CPY && ggml_are_same_shape(k, k->src[0]);
  const ggml_tensor* cached = is_cast ? k->src[0] : k;
  CellOrder* order = order_of_cells(cached);
  if (order != nullptr) {
    order->holds_keys = true;
    seen.stamps = order->stamps().data() + first_cell_of(cached);
    seen.stream_cells = cached->nb[3] / cached->nb[1];
    if (pages_.can_keep(k, v)) seen.first_slot = first_cell_of(k);
  }
  const Premises premises{mask,
                          order != nullptr ? order->history() : 0,
                          seen.positions.data(),
                          {seen.streams, seen.queries, seen.cells, seen.stream_cells,
                           seen.first_slot, order != nullptr ? first_cell_of(cached) : -1}};
  for (size_t index = 0; index < planned_; ++index) {
    if (plans_[index].premises == premises) return plans_[index];
  }

  if (mask != nullptr) {
    seen.mask = reinterpret_cast<const uint16_t*>(queue_.read(mask));
    seen.mask_query_stride = stride_of(mask, 1);
    seen.mask_stream_stride = stride_of(mask, 3);
  }
  if (planned_ == plans_.size()) plans_.emplace_back();
  Plan& plan = plans_[planned_];
  plan.premises = premises;
  plan.keys = plan_keys(seen);
  queue_.upload(plan.slots, plan.keys.slots);
  queue_.upload(plan.words, plan.keys.words);
  ++planned_;
  return plan;
}

void Attention::run(const ggml_tensor* node, std::span<const int32_t> positions) {
  const auto [q, k, v, mask, sinks] = Operands(node);
  const Plan& plan = plan_for(node, positions);
  const Pages& pages =
      plan.keys.in_place
          ? pages_.refresh(k, v, plan.keys)
          : pages_.gather(k, v, plan.keys, static_cast<const int64_t*>(plan.slots.get()));

  // One stride has to lead through the queries of all streams.
  const char* queries = bytes_of(q);
  int64_t query_stride = stride_of(q, q->ne[1] > 1 ? 1 : 3);
  int64_t head_stride = stride_of(q, 2);
  if (q->ne[1] > 1 && q->ne[3] > 1 && q->nb[3] != q->ne[1] * q->nb[1]) {
    ggml_tensor by_query = *q;
    std::swap(by_query.ne[1], by_query.ne[2]);
    std::swap(by_query.nb[1], by_query.nb[2]);
    queries = static_cast<const char*>(make_dense(queue_, &by_query, queries_));
    head_stride = q->ne[0];
    query_stride = q->ne[2] * head_stride;
  }

  const auto* words = static_cast<const int32_t*>(plan.words.get());
  for (const KeyPlan::Call& call : plan.keys.calls) {
    isobit_attention_args args{
        .dtype = dtype_of(q),
        .out_dtype = dtype_of(node),
        .causal = 1,
        .scale = float_parameter(node, kScale),
        .softcap = float_parameter(node, kSoftCap),
        .window = call.window,
        .sequences = call.sequences,
        .tokens = call.queries,
        .heads = q->ne[2],
        .kv_heads = k->ne[2],
        .width = k->ne[0],
        .value_width = v->ne[0],
        .q = queries + call.first_query * query_stride * ggml_element_size(q),
        .q_token_stride = query_stride,
        .q_head_stride = head_stride,
        .q_offsets = words + call.q_offsets,
        .sinks = sinks != nullptr ? static_cast<const float*>(sinks->data) : nullptr,
        .out = bytes_of(node) + call.first_query * node->nb[2],
        .kv_lengths = words + call.kv_lengths,
        .pages = pages.count,
        .page_size = kPageSize,
        .cache = pages.cache.get(),
        .cache_steps = static_cast<const float*>(pages.steps.get()),
        .page_table = words + call.page_table,
        .table_columns = call.columns};
    args.workspace_bytes = attention_workspace_bytes(args);
    args.workspace = queue_.workspace(args.workspace_bytes);
    queue_.call(isobit_attention, args);
  }
}

}  // namespace isobit::ggml
