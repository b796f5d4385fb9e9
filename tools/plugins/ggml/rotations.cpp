#include "rotations.h"

#include <algorithm>
#include <bit>

namespace isobit::ggml {
namespace {

// The places of a node's parameters.
enum RopeParameter {
  kDimensions = 1,
  kMode = 2,
  kNoTruncation = 3,  // 0 before version 3.
  kOriginalLength = 4,
  kBase = 5,
  kFrequencyScale = 6,
  kExtrapolation = 7,
  kAttentionFactor = 8,
  kBetaFast = 9,
  kBetaSlow = 10,
  kRopeParameters = 11
};

// A model has two or three.
constexpr size_t kMostKnownFrequencies = 16;

bool is_yarn(const ggml_tensor* node) { return float_parameter(node, kExtrapolation) != 0; }

int64_t pairs_of(const ggml_tensor* node) { return node->op_params[kDimensions] / 2; }

// For YaRN llama.cpp divides one result of logf by another, and mostly means 1. Its last bits
// depend on the C library and the compiler, so 16 bits are kept.
float attention_factor_of(const ggml_tensor* node) {
  const auto bits = static_cast<uint32_t>(node->op_params[kAttentionFactor]);
  return std::bit_cast<float>(is_yarn(node) ? (bits + 0x80) & ~0xffU : bits);
}

std::vector<float> compute_frequencies(const ggml_tensor* node, const float* factors, float& gain) {
  std::vector<float> values(pairs_of(node));
  rope_frequencies(
      {.pairs = pairs_of(node),
       .scaling = is_yarn(node) ? ISOBIT_ROPE_SCALING_YARN : ISOBIT_ROPE_SCALING_LINEAR,
       .theta = float_parameter(node, kBase),
       .original_max_position_embeddings = node->op_params[kOriginalLength],
       .factor = 1 / float_parameter(node, kFrequencyScale),
       .beta_fast = float_parameter(node, kBetaFast),
       .beta_slow = float_parameter(node, kBetaSlow),
       .truncate = node->op_params[kNoTruncation] == 0 ? 1 : 0,
       .inv_freq = values.data(),
       .gain = &gain});
  gain *= attention_factor_of(node);
  for (size_t pair = 0; factors != nullptr && pair < values.size(); ++pair) {
    values[pair] /= factors[pair];
  }
  return values;
}

}  // namespace

const char* obstacle_to_rotation(const ggml_tensor* node) {
  const int32_t mode = node->op_params[kMode];
  if (mode != GGML_ROPE_TYPE_NORMAL && mode != GGML_ROPE_TYPE_NEOX) {
    return "its positions have several dimensions";
  }
  if (!is_float(node)) return "it takes f32, f16 and bf16";
  // ggml has gained parameters before, and may again.
  if (std::any_of(node->op_params + kRopeParameters, std::end(node->op_params),
                  [](int32_t word) { return word != 0; })) {
    return "it has a parameter that isobit does not know";
  }
  if (!(float_parameter(node, kBase) > 1 && float_parameter(node, kFrequencyScale) > 0)) {
    return "its base or its scale is out of range";
  }
  if (is_yarn(node) &&
      !(float_parameter(node, kExtrapolation) == 1 && float_parameter(node, kFrequencyScale) <= 1 &&
        node->op_params[kOriginalLength] > 0 && float_parameter(node, kBetaFast) > 0 &&
        float_parameter(node, kBetaSlow) > 0)) {
    return "its YaRN is not the usual one";
  }
  const bool has_rows = stride_of(node, 0) <= 1 && stride_of(node->src[0], 0) <= 1;
  if (!has_rows || !ggml_is_contiguous(node->src[1])) return "it is strided";
  return node->ne[0] <= 2048 && node->ne[1] <= 1 << 14 ? nullptr : "its heads are too large";
}

const Rotations::Frequencies& Rotations::frequencies_of(const ggml_tensor* node) {
  std::vector<int32_t> recipe(node->op_params, node->op_params + kRopeParameters);
  const char* factors = node->src[2] != nullptr ? queue_.read(node->src[2]) : nullptr;
  if (factors != nullptr) {
    recipe.resize(kRopeParameters + pairs_of(node));
    std::memcpy(recipe.data() + kRopeParameters, factors, pairs_of(node) * sizeof(float));
  }
  const auto found = std::ranges::find(known_, recipe, &Frequencies::recipe);
  if (found != known_.end()) return *found;

  if (known_.size() == kMostKnownFrequencies) {
    queue_.wait();
    known_.clear();
  }
  Frequencies made{std::move(recipe)};
  queue_.upload(made.memory,
                compute_frequencies(node, reinterpret_cast<const float*>(factors), made.gain));
  return known_.emplace_back(std::move(made));
}

void Rotations::run(const ggml_tensor* node) {
  const ggml_tensor* x = node->src[0];
  const auto* positions = reinterpret_cast<const int32_t*>(queue_.read(node->src[1]));
  positions_.assign(positions, positions + node->ne[2]);
  positions_from_ = node->src[1];

  const Frequencies& frequencies = frequencies_of(node);
  const bool is_half = node->op_params[kMode] == GGML_ROPE_TYPE_NEOX;
  for (int64_t batch = 0; batch < node->ne[3]; ++batch) {
    queue_.call(isobit_rope, {.tokens = node->ne[2],
                              .heads = node->ne[1],
                              .width = node->ne[0],
                              .pairs = pairs_of(node),
                              .layout = is_half ? ISOBIT_ROPE_HALF : ISOBIT_ROPE_INTERLEAVED,
                              .gain = frequencies.gain,
                              .dtype = dtype_of(node),
                              .positions_dtype = ISOBIT_I32,
                              .x = bytes_of(x) + batch * x->nb[3],
                              .x_token_stride = stride_of(x, 2),
                              .x_head_stride = stride_of(x, 1),
                              .positions = node->src[1]->data,
                              .inv_freq = static_cast<const float*>(frequencies.memory.get()),
                              .y = bytes_of(node) + batch * node->nb[3],
                              .y_token_stride = stride_of(node, 2),
                              .y_head_stride = stride_of(node, 1)});
  }
}

std::span<const int32_t> Rotations::positions_of(const ggml_tensor* query) const {
  // A product before the rotation belongs to the layer's projection, and ends the search.
  while (query != nullptr && query->op != GGML_OP_ROPE && query->op != GGML_OP_MUL_MAT) {
    query = query->src[0];
  }
  const bool was_turned =
      query != nullptr && query->op == GGML_OP_ROPE && query->src[1] == positions_from_;
  return was_turned ? positions_ : std::span<const int32_t>();
}

}  // namespace isobit::ggml
