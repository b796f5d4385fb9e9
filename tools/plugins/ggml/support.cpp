#include "support.h"

#include "attention.h"
#include "buffer.h"
#include "products.h"
#include "rotations.h"
#include "settings.h"
#include "steps.h"
#include "weights.h"

namespace isobit::ggml {
namespace {

constexpr const char* kAllLayers =
    "; put every layer and the cache on isobit's devices, as with --device and -ngl 999";

bool is_product(const ggml_tensor* node) {
  return node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID;
}

bool is_on_host(const ggml_tensor* tensor) {
  ggml_backend_buffer_t buffer = owner_of(tensor)->buffer;
  return buffer != nullptr && ggml_backend_buffer_is_host(buffer);
}

// llama.cpp always looks tokens up on its own CPU. For these types every product is exact, and at
// most one addition rounds, so the values do not depend on the compiler or the processor.
bool is_exact_lookup(const ggml_tensor* node) {
  return node->op == GGML_OP_GET_ROWS && is_on_host(node->src[0]) &&
         node->src[0]->op == GGML_OP_NONE && has_format(node->src[0]->type);
}

// To find a place for a weight, llama.cpp asks of each buffer type in turn, with an empty buffer.
bool is_tried_as_plain(const ggml_tensor* weight) {
  return weight != nullptr && weight->view_src == nullptr && device_holding(weight) != nullptr &&
         weight->buffer->size == 0 && !is_packed(weight);
}

// llama.cpp tries attention with a list of rows, and does without if it is declined.
bool is_optional(const ggml_tensor* node) {
  return node->op == GGML_OP_FLASH_ATTN_EXT && node->src[5] != nullptr;
}

bool has_element_strides(const ggml_tensor* tensor) {
  for (int dimension = 0; dimension < GGML_MAX_DIMS; ++dimension) {
    const size_t stride = tensor->nb[dimension];
    if (tensor->ne[dimension] > 1 && (stride == 0 || stride % ggml_element_size(tensor) != 0)) {
      return false;
    }
  }
  return true;
}

// Later versions of ggml give operations further operands, which change their meaning.
int known_operands(ggml_op op) {
  if (op == GGML_OP_FLASH_ATTN_EXT) return 5;
  const bool has_three = op == GGML_OP_MUL_MAT_ID || op == GGML_OP_ROPE || op == GGML_OP_SET_ROWS ||
                         op == GGML_OP_SOFT_MAX;
  return has_three ? 3 : 2;
}

const char* obstacle_in_operands(const ggml_tensor* node) {
  if (!has_element_strides(node)) return "its strides are not whole elements";
  if (ggml_nelements(node) >= int64_t{1} << 31 && node->op != GGML_OP_SET_ROWS) {
    return "it has 2^31 elements or more";
  }
  for (int index = is_product(node) ? 1 : 0; index < GGML_MAX_SRC; ++index) {
    const ggml_tensor* operand = node->src[index];
    if (operand == nullptr) continue;
    if (index >= known_operands(node->op)) return "it has an operand that isobit does not know";
    if (is_packed(operand)) return "only a product can read a packed weight";
    if (!has_element_strides(operand)) return "an operand's strides are not whole elements";
  }
  return nullptr;
}

const char* obstacle_of_kind(const ggml_tensor* node) {
  if (is_product(node)) return obstacle_to_product(node);
  if (node->op == GGML_OP_ROPE) return obstacle_to_rotation(node);
  if (node->op == GGML_OP_FLASH_ATTN_EXT) return obstacle_to_attention(node);
  return obstacle_to_step(node);
}

// Its values cannot be seen until the graph runs, and by then it is too late to decline. What
// llama.cpp gives a graph as a mask says only which cells are seen, and that is checked then.
const char* obstacle_in_mask(const ggml_tensor* node) {
  const bool is_unknown =
      node->op == GGML_OP_FLASH_ATTN_EXT && node->src[3] != nullptr && !is_given(node->src[3]);
  return is_unknown ? "its mask is not an input of the graph, so it may hold a bias" : nullptr;
}

}  // namespace

const char* obstacle_to(const ggml_tensor* node) {
  if (node->op == GGML_OP_NONE || is_view(node)) return nullptr;
  const char* obstacle = obstacle_of_kind(node);
  return obstacle != nullptr ? obstacle : obstacle_in_operands(node);
}

std::string name_of_operation(const ggml_tensor* node) {
  const bool is_attention = node->op == GGML_OP_FLASH_ATTN_EXT;
  const ggml_tensor* typed = node->op == GGML_OP_SET_ROWS ? node : node->src[is_attention ? 1 : 0];
  return ggml_op_desc(node) + std::string(" of ") +
         ggml_type_name((typed != nullptr ? typed : node)->type);
}

bool claims(Device& device, const ggml_tensor* node) {
  if (is_exact_lookup(node) || is_optional(node)) return false;
  // Such a trial of RoPE's factors has no real parameters.
  if (node->op == GGML_OP_ROPE && is_tried_as_plain(node->src[2])) return true;
  const char* obstacle = obstacle_to(node);
  if (obstacle == nullptr && is_product(node) && is_tried_as_plain(node->src[0])) return false;
  if (settings().strict) return true;
  if (obstacle == nullptr) obstacle = obstacle_in_mask(node);
  if (obstacle == nullptr) return true;
  device.report(name_of_operation(node) + " is left to ggml: " + obstacle);
  return false;
}

bool claims_from_host(Device& device, const ggml_tensor* node) {
  // When the weight is handed over, inspect_import stops the graph.
  if (settings().strict) return true;
  device.report(name_of_operation(node) + " is left to ggml, which holds its weight" + kAllLayers);
  return false;
}

void inspect_import(Device& device, const ggml_tensor* tensor) {
  if (device_holding(tensor) != nullptr || is_given(tensor)) return;
  while (is_view(tensor)) tensor = tensor->src[0];
  if (is_exact_lookup(tensor)) return;
  const std::string what = tensor->op == GGML_OP_NONE
                               ? std::string("a weight or a cache is in ")
                               : name_of_operation(tensor) + " was computed in ";
  device.report(what + ggml_backend_buffer_name(owner_of(tensor)->buffer) + kAllLayers);
}

}  // namespace isobit::ggml
