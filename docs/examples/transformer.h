// A whole transformer on the public API: it reads two prompts in one batch, and then samples from a
// paged cache. Nothing waits for the device, so `generate` can be one graph. `isobit conform` runs
// this same code.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>

#include "isobit/isobit.hpp"
#include "seeded_model.h"

namespace example {

// Memory of the context's device, aligned to 16 bytes, that outlives the transformer.
struct Allocator {
  std::function<const void*(const void* host, int64_t bytes)> upload;
  std::function<void*(int64_t bytes)> weights;
  std::function<void*(int64_t bytes)> scratch;
};

// Each is [kNewTokens, kSequences], and `logits` has the vocabulary after that.
struct Generated {
  int32_t* tokens;
  float* logprobs;
  float* logits;
};

class Transformer {
 public:
  using M = SeededModel;

  // Packs the weights on the default stream.
  Transformer(const isobit::Context& context, const M& model, Allocator memory)
      : memory_(std::move(memory)), experts_(model.experts) {
    const auto pack = [&](const M::Values& values, int outputs, int experts = 0,
                          isobit_precision precision = ISOBIT_PRECISION_STANDARD) {
      const int64_t inputs = std::ssize(values) / outputs / std::max(experts, 1);
      return packed(context, values,
                    {.format = ISOBIT_LINEAR_DENSE,
                     .precision = precision,
                     .outputs = outputs,
                     .inputs = inputs,
                     .experts = experts});
    };
    for (size_t i = 0; i < M::kWindows.size(); ++i) {
      const M::Layer& from = model.layers[i];
      layers_.push_back(
          {upload(from.attention_norm), upload(from.q_norm), upload(from.k_norm),
           upload(from.mlp_norm), pack(from.qkv, M::kQkv), pack(from.output, M::kHidden),
           experts_ == 0 ? Matrix{} : pack(from.router, experts_, 0, ISOBIT_PRECISION_HIGH),
           pack(from.gate_up, 2 * M::kInner, experts_), pack(from.down, M::kHidden, experts_),
           M::kWindows[i], scratch<uint16_t>(kSlots * 2 * M::kHeadWidth),
           scratch<float>(kSlots * 2)});
    }
    head_ = pack(model.head, M::kVocabulary);
    embedding_ = upload(model.embedding);
    final_norm_ = upload(model.final_norm);
    prompts_ = upload(model.prompts);
    M::Values frequencies(M::kHeadWidth / 2);
    isobit::rope_frequencies(
        {.pairs = M::kHeadWidth / 2, .theta = M::kTheta, .inv_freq = frequencies.data()});
    frequencies_ = upload(frequencies);
    for (int step = 0; step < M::kNewTokens; ++step) batches_.push_back(batch_of(step));
    workspace_bytes_ =
        std::max({workspace_bytes_, isobit::sampling_workspace_bytes(M::kSequences, M::kVocabulary),
                  isobit::attention_workspace_bytes(attention_args(layers_[0], batches_.front())),
                  isobit::attention_workspace_bytes(attention_args(layers_[0], batches_.back()))});
    workspace_ = memory_.scratch(workspace_bytes_);
  }

  void generate(const isobit::Context& context, isobit_stream stream, const Generated& out) const {
    const int32_t* ids = prompts_;
    for (int64_t step = 0; step < M::kNewTokens; ++step) {
      const Pass pass{context, stream, batches_[step]};
      const int64_t first = step * M::kSequences;
      embed(pass, ids, embedding_, M::kVocabulary, pass.batch.tokens, stream_);
      const float* update = nullptr;
      for (const Layer& layer : layers_) {
        normalize(pass, update, layer.attention_norm);
        attend(pass, layer);
        normalize(pass, update_, layer.mlp_norm);
        feed_forward(pass, layer);
        update = update_;
      }
      normalize(pass, update_, final_norm_);
      sample(pass, {out.tokens + first, out.logprobs + first, out.logits + first * M::kVocabulary});
      ids = out.tokens + first;
    }
  }

 private:
  static constexpr int64_t kPageSize = 16;
  static constexpr int64_t kPagesEach = 2;
  static constexpr std::array<int32_t, M::kSequences * kPagesEach> kPageTable{3, 0, 1, 2};
  static constexpr int64_t kSlots = kPageSize * kPageTable.size();
  static constexpr int64_t kMostTokens =
      std::accumulate(M::kPromptLengths.begin(), M::kPromptLengths.end(), 0);
  static constexpr int64_t kMostRows = kMostTokens * M::kExpertsPerToken;

  struct Matrix {
    isobit_linear_weight weight;
    void* packed;
  };

  struct Layer {
    const float *attention_norm, *q_norm, *k_norm, *mlp_norm;
    Matrix qkv, output, router, gate_up, down;
    int window;
    void* cache;
    float* cache_steps;
  };

  // The tokens of one step: both prompts, or a new token of each sequence.
  struct Batch {
    int64_t tokens;
    const int64_t* slots;
    const int32_t *positions, *offsets, *lengths, *last_rows;
  };

  struct Pass {
    const isobit::Context& context;
    isobit_stream stream;
    const Batch& batch;
  };

  template <class Values>
  [[nodiscard]] const Values::value_type* upload(const Values& values) const {
    return static_cast<const Values::value_type*>(
        memory_.upload(values.data(), std::ssize(values) * sizeof(values[0])));
  }

  template <class T>
  [[nodiscard]] T* scratch(int64_t count) const {
    return static_cast<T*>(memory_.scratch(count * sizeof(T)));
  }

  Matrix packed(const isobit::Context& context, const M::Values& values,
                const isobit_linear_weight& weight) {
    const int64_t bytes = isobit::linear_packed_bytes(weight);
    const Matrix matrix{weight, memory_.weights(bytes)};
    const float* source = upload(values);
    for (int64_t expert = 0; expert < std::max<int64_t>(weight.experts, 1); ++expert) {
      isobit::linear_pack(context, weight,
                          {.expert = expert,
                           .values = source + expert * weight.outputs * weight.inputs,
                           .values_dtype = ISOBIT_F32,
                           .packed = matrix.packed,
                           .packed_bytes = bytes});
    }
    workspace_bytes_ =
        std::max(workspace_bytes_, isobit::linear_workspace_bytes(weight, {.rows = kMostRows}));
    return matrix;
  }

  [[nodiscard]] Batch batch_of(int step) const {
    std::vector<int64_t> slots;
    std::vector<int32_t> positions;
    std::vector<int32_t> offsets{0};
    std::vector<int32_t> lengths;
    std::vector<int32_t> last_rows;
    for (int sequence = 0; sequence < M::kSequences; ++sequence) {
      const int length = lengths.emplace_back(M::kPromptLengths[sequence] + step);
      for (int position = step == 0 ? 0 : length - 1; position < length; ++position) {
        const int32_t page = kPageTable[sequence * kPagesEach + position / kPageSize];
        slots.push_back(page * kPageSize + position % kPageSize);
        positions.push_back(position);
      }
      last_rows.push_back(offsets.emplace_back(static_cast<int32_t>(slots.size())) - 1);
    }
    return {std::ssize(slots), upload(slots),   upload(positions),
            upload(offsets),   upload(lengths), upload(last_rows)};
  }

  // y[r] = table[ids[r]].
  static void embed(const Pass& pass, const int32_t* ids, const float* table, int64_t table_rows,
                    int64_t rows, float* y) {
    isobit::embedding(pass.context,
                      {.rows = rows,
                       .width = M::kHidden,
                       .vocabulary = table_rows,
                       .scale = 1,
                       .ids_dtype = ISOBIT_I32,
                       .table_dtype = ISOBIT_F32,
                       .y_dtype = ISOBIT_F32,
                       .ids = ids,
                       .table = table,
                       .y = y},
                      pass.stream);
  }

  // Adds any update to the stream, and writes its norm to normed_.
  void normalize(const Pass& pass, const float* update, const float* weight) const {
    const bool adds = update != nullptr;
    isobit::rms_norm(pass.context,
                     {.rows = pass.batch.tokens,
                      .width = M::kHidden,
                      .eps = M::kEps,
                      .x_dtype = ISOBIT_F32,
                      .residual_dtype = ISOBIT_F32,
                      .sum_dtype = ISOBIT_F32,
                      .weight_dtype = ISOBIT_F32,
                      .y_dtype = ISOBIT_F32,
                      .x = stream_,
                      .residual = update,
                      .weight = weight,
                      .sum = adds ? stream_ : nullptr,
                      .y = normed_},
                     pass.stream);
  }

  // The wide activations are bf16, and those of the stream's width f32.
  static isobit_dtype dtype_of(const uint16_t* /*values*/) { return ISOBIT_BF16; }
  static isobit_dtype dtype_of(const float* /*values*/) { return ISOBIT_F32; }

  // With experts, each row of x goes to `top_k` of them.
  void multiply(const Pass& pass, const auto* x, const Matrix& matrix, auto* y, int64_t rows,
                int64_t top_k = 1) const {
    isobit::linear_product(pass.context, matrix.weight,
                           {.packed = matrix.packed,
                            .x_dtype = dtype_of(x),
                            .y_dtype = dtype_of(y),
                            .rows = rows,
                            .x = x,
                            .y = y,
                            .expert_ids = matrix.weight.experts == 0 ? nullptr : expert_ids_,
                            .top_k = top_k,
                            .workspace = workspace_,
                            .workspace_bytes = workspace_bytes_},
                           pass.stream);
  }

  [[nodiscard]] isobit_attention_args attention_args(const Layer& layer, const Batch& batch) const {
    return {.dtype = ISOBIT_BF16,
            .causal = 1,
            .scale = 0.125F,
            .window = layer.window,
            .sequences = M::kSequences,
            .tokens = batch.tokens,
            .heads = M::kHeads,
            .kv_heads = 1,
            .width = M::kHeadWidth,
            .q = queries_,
            .q_offsets = batch.offsets,
            .out = attended_,
            .kv_lengths = batch.lengths,
            .pages = kPageTable.size(),
            .page_size = kPageSize,
            .cache = layer.cache,
            .cache_steps = layer.cache_steps,
            .page_table = page_table_,
            .table_columns = kPagesEach,
            .workspace = workspace_,
            .workspace_bytes = workspace_bytes_};
  }

  void attend(const Pass& pass, const Layer& layer) const {
    const Batch& batch = pass.batch;
    multiply(pass, normed_, layer.qkv, qkv_, batch.tokens);
    const uint16_t* keys = qkv_ + int64_t{M::kHeads} * M::kHeadWidth;
    isobit::attention_append(pass.context,
                             {.dtype = ISOBIT_BF16,
                              .norm_dtype = ISOBIT_F32,
                              .tokens = batch.tokens,
                              .kv_heads = 1,
                              .width = M::kHeadWidth,
                              .k = keys,
                              .k_token_stride = M::kQkv,
                              .v = keys + M::kHeadWidth,
                              .v_token_stride = M::kQkv,
                              .slots = batch.slots,
                              .pages = kPageTable.size(),
                              .page_size = kPageSize,
                              .cache = layer.cache,
                              .cache_steps = layer.cache_steps,
                              .heads = M::kHeads,
                              .q = qkv_,
                              .q_token_stride = M::kQkv,
                              .q_out = queries_,
                              .k_norm = layer.k_norm,
                              .q_norm = layer.q_norm,
                              .eps = M::kEps,
                              .inv_freq = frequencies_,
                              .pairs = M::kHeadWidth / 2,
                              .positions = batch.positions,
                              .layout = ISOBIT_ROPE_HALF,
                              .gain = 1},
                             pass.stream);
    isobit::attend(pass.context, attention_args(layer, batch), pass.stream);
    multiply(pass, attended_, layer.output, update_, batch.tokens);
  }

  void gated(const Pass& pass, const Layer& layer, int64_t top_k, float* y) const {
    const int64_t rows = pass.batch.tokens * top_k;
    constexpr int kBoth = 2 * M::kInner;
    multiply(pass, normed_, layer.gate_up, gate_up_, rows, top_k);
    isobit::activation(pass.context,
                       {.rows = rows,
                        .width = M::kInner,
                        .kind = ISOBIT_ACTIVATION_SILU,
                        .x_dtype = ISOBIT_BF16,
                        .up_dtype = ISOBIT_BF16,
                        .y_dtype = ISOBIT_BF16,
                        .x = gate_up_,
                        .x_stride = kBoth,
                        .up = gate_up_ + M::kInner,
                        .up_stride = kBoth,
                        .y = inner_},
                       pass.stream);
    multiply(pass, inner_, layer.down, y, rows);
  }

  void feed_forward(const Pass& pass, const Layer& layer) const {
    if (experts_ == 0) return gated(pass, layer, 1, update_);
    multiply(pass, normed_, layer.router, scores_, pass.batch.tokens);
    isobit::route(pass.context,
                  {.dtype = ISOBIT_F32,
                   .score = ISOBIT_ROUTE_SOFTMAX,
                   .normalize = 1,
                   .tokens = pass.batch.tokens,
                   .experts = experts_,
                   .top_k = M::kExpertsPerToken,
                   .logits = scores_,
                   .expert_ids = expert_ids_,
                   .weights = shares_},
                  pass.stream);
    gated(pass, layer, M::kExpertsPerToken, experts_out_);
    isobit::expert_sum(pass.context,
                       {.x_dtype = ISOBIT_F32,
                        .tokens = pass.batch.tokens,
                        .top_k = M::kExpertsPerToken,
                        .hidden = M::kHidden,
                        .x = experts_out_,
                        .weights = shares_,
                        .y = update_},
                       pass.stream);
  }

  void sample(const Pass& pass, const Generated& out) const {
    embed(pass, pass.batch.last_rows, normed_, pass.batch.tokens, M::kSequences, update_);
    multiply(pass, update_, head_, out.logits, M::kSequences);
    isobit::sample(pass.context,
                   {.dtype = ISOBIT_F32,
                    .rows = M::kSequences,
                    .vocabulary = M::kVocabulary,
                    .logits = out.logits,
                    .seeds = seeds_,
                    .positions = pass.batch.lengths,
                    .temperature = temperatures_,
                    .top_p = top_p_,
                    .tokens = out.tokens,
                    .logprob = out.logprobs,
                    .workspace = workspace_,
                    .workspace_bytes = workspace_bytes_},
                   pass.stream);
  }

  Allocator memory_;
  int experts_;
  std::vector<Layer> layers_;
  std::vector<Batch> batches_;
  Matrix head_{};
  const float* embedding_;
  const float* final_norm_;
  const float* frequencies_;
  const int32_t* prompts_;
  const int32_t* page_table_ = upload(kPageTable);
  const int64_t* seeds_ = upload(std::array<int64_t, M::kSequences>{1, 2});
  const float* temperatures_ = upload(std::array{0.8F, 1.F});
  const float* top_p_ = upload(std::array{0.95F, 0.9F});

  float* stream_ = scratch<float>(kMostTokens * M::kHidden);
  float* normed_ = scratch<float>(kMostTokens * M::kHidden);
  float* update_ = scratch<float>(kMostTokens * M::kHidden);
  uint16_t* qkv_ = scratch<uint16_t>(kMostTokens * M::kQkv);
  uint16_t* queries_ = scratch<uint16_t>(kMostTokens * M::kHeads * M::kHeadWidth);
  uint16_t* attended_ = scratch<uint16_t>(kMostTokens * M::kHeads * M::kHeadWidth);
  uint16_t* gate_up_ = scratch<uint16_t>(kMostRows * 2 * M::kInner);
  uint16_t* inner_ = scratch<uint16_t>(kMostRows * M::kInner);
  float* scores_ = scratch<float>(kMostTokens * std::max(experts_, 1));
  int32_t* expert_ids_ = scratch<int32_t>(kMostRows);
  float* shares_ = scratch<float>(kMostRows);
  float* experts_out_ = scratch<float>(kMostRows * M::kHidden);
  void* workspace_ = nullptr;
  int64_t workspace_bytes_ = 0;
};

}  // namespace example
