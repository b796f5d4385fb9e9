#include "runner.h"

#include "buffer.h"
#include "support.h"

namespace isobit::ggml {
namespace {

bool computes(const ggml_tensor* node) {
  return (node->flags & GGML_TENSOR_FLAG_COMPUTE) != 0 && node->op != GGML_OP_NONE &&
         !is_view(node) && !ggml_is_empty(node);
}

// The first node after `index` that computes, or null.
const ggml_tensor* node_after(const ggml_cgraph* graph, int index) {
  while (++index < graph->n_nodes) {
    if (computes(graph->nodes[index])) return graph->nodes[index];
  }
  return nullptr;
}

// Any narrower type would round between the nodes.
bool is_plain(const ggml_tensor* node, ggml_op op) {
  return node->op == op && computes(node) && node->type == GGML_TYPE_F32 &&
         ggml_is_contiguous(node) && obstacle_to(node) == nullptr;
}

bool adds_a_residual(const ggml_tensor* add, const ggml_tensor* norm) {
  return is_plain(add, GGML_OP_ADD) && is_plain(norm, GGML_OP_RMS_NORM) && norm->src[0] == add &&
         add->src[0]->type == GGML_TYPE_F32 && add->src[1]->type == GGML_TYPE_F32 &&
         ggml_are_same_shape(add, add->src[1]);
}

bool applies_a_weight(const ggml_cgraph* graph, int index) {
  if (!ggml_can_fuse(graph, index, {GGML_OP_RMS_NORM, GGML_OP_MUL})) return false;
  const ggml_tensor* norm = graph->nodes[index];
  const ggml_tensor* multiply = graph->nodes[index + 1];
  const ggml_tensor* weight = multiply->src[1];
  return is_plain(norm, GGML_OP_RMS_NORM) && is_plain(multiply, GGML_OP_MUL) &&
         multiply->src[0] == norm && weight != norm && ggml_is_vector(weight) &&
         weight->ne[0] == norm->ne[0] && ggml_is_contiguous(weight);
}

// Prompts seldom repeat, and their launches hide behind their work.
bool has_few_tokens(const ggml_cgraph* graph) {
  constexpr int64_t kMostTokens = 64;
  return std::ranges::none_of(std::span(graph->nodes, graph->n_nodes), [](const ggml_tensor* node) {
    return node->op == GGML_OP_MUL_MAT && ggml_nrows(node) > kMostTokens;
  });
}

}  // namespace

int Runner::run_from(const ggml_cgraph* graph, int index) {
  const ggml_tensor* node = graph->nodes[index];
  NormNodes nodes;
  int last = index;
  if (index + 1 < graph->n_nodes && adds_a_residual(node, graph->nodes[index + 1])) {
    nodes.add = graph->nodes[last++];
  }
  nodes.norm = graph->nodes[last];
  if (applies_a_weight(graph, last)) nodes.multiply = graph->nodes[++last];
  for (const ggml_tensor* written : std::span(graph->nodes + index, graph->nodes + last + 1)) {
    products_.before_writing(written);
    if (written->view_src != nullptr && written->op != GGML_OP_SET_ROWS) note_change(written);
  }
  if (last > index && steps_.run_together(nodes, node_after(graph, last))) return last;

  switch (node->op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_MUL_MAT_ID:
      products_.run(node);
      break;
    case GGML_OP_ROPE:
      rotations_.run(node);
      break;
    case GGML_OP_FLASH_ATTN_EXT:
      attention_.run(node, rotations_.positions_of(node->src[0]));
      break;
    default:
      steps_.run(node, node_after(graph, index));
  }
  return index;
}

void Runner::run_nodes(const ggml_cgraph* graph) {
  for (int index = 0; index < graph->n_nodes; ++index) {
    const ggml_tensor* node = graph->nodes[index];
    if (!computes(node)) continue;
    try {
      if (const char* obstacle = obstacle_to(node)) throw std::invalid_argument(obstacle);
      queue_.start_node(node);
      index = run_from(graph, index);
    } catch (const NodeError&) {
      throw;
    } catch (const std::exception& error) {
      throw NodeError(node, error);
    }
  }
}

void Runner::run(const ggml_cgraph* graph) {
  queue_.device().check_reports();
  queue_.start_graph(has_few_tokens(graph));
  products_.forget_rounded();
  attention_.start_graph();
  try {
    run_nodes(graph);
    queue_.end_graph();
  } catch (...) {
    // Cells may count as rounded by calls that never ran.
    queue_.drop_calls();
    attention_.forget_pages();
    throw;
  }
}

}  // namespace isobit::ggml
