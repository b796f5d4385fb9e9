// Finds the quantized layers of a checkpoint, and decodes them. A model loader needs only this:
//
//   const Checkpoint checkpoint(path);
//   for (const Conversion& layer : find_layers(checkpoint).converted) {
//     if (layer.format == "awq") keep_packed(layer.matrices);
//     else use(layer.name, decode(context, layer));
//   }
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "checkpoint/stage.h"
#include "isobit/gptq.h"

namespace isobit::tools {

// In the name of a bitsandbytes layer's state, between its weight's name and its type.
inline constexpr std::string_view kStateMarker = ".quant_state.bitsandbytes__";

struct FormatOptions {
  isobit_gptq_format gptq_zeros = 0;  // 0 follows the config.
  // Told of what is doubtful but does not stop the work.
  std::function<void(const std::string&)> warn = [](const std::string&) {};
  // Settings, header entries and tensors that the user knows to leave the weights as they are.
  std::vector<std::string> harmless;
};

// A matrix of [outputs, inputs] as it is stored, for a loader that keeps its codes.
struct CodedMatrix {
  std::string_view format;
  const SourceTensor* codes = nullptr;  // gpt-oss's hold every expert.
  const SourceTensor* scales = nullptr;
  const SourceTensor* zeros = nullptr;
  const SourceTensor* g_idx = nullptr;
  int bits = 4;
  // What shares a scale. bitsandbytes' blocks run on from row to row. GPTQ with a g_idx has 0.
  int64_t block_rows = 1;
  int64_t block_columns = 0;
  // Nested scales.
  const SourceTensor* nested_scales = nullptr;
  const SourceTensor* nested_table = nullptr;
  int64_t nested_block_size = 0;
  float nested_offset = 0;
};

// One tensor of the plain model, made from others. It points into its checkpoint.
struct Conversion {
  std::string name;
  Shape shape;
  isobit_dtype dtype = 0;  // Before quantizing, as far as the checkpoint says.
  // They are left out of the output. The first holds the codes, and its shard gets the plain
  // tensor.
  std::vector<const SourceTensor*> sources;
  // Emits the tensor's bytes in the given type. Not called for an empty tensor.
  std::function<void(Stage&, isobit_dtype)> write;
  // Such as "nf4", "gptq-v2" or "fp8-e4m3": see docs/checkpoints.md.
  std::string_view format;
  // The plain tensor is more than its sources decoded: it is transposed, stacked or rescaled too.
  bool rearranged = false;
  // One, or one for each expert. None for NVFP4, or if they alone do not give the plain tensor.
  std::vector<CodedMatrix> matrices;
  bool transposed = false;  // The plain tensor has its inputs before its outputs.
};

// The format of a tensor that was never quantized, but has another name or shape in the plain
// model.
inline constexpr std::string_view kPlainFormat = "plain";

// Any tensor that is in neither list, nor a source, belongs to the plain model as it is.
struct Layers {
  std::vector<Conversion> converted;
  std::vector<const SourceTensor*> dropped;  // They quantize activations or the attention's cache.
};

// Checks every layer fully, so that a faulty checkpoint is refused before any long work. Fails for
// a setting, a header mark or a tensor beside a quantized layer that it does not understand.
Layers find_layers(const Checkpoint& checkpoint, const FormatOptions& options = {});

// The whole tensor, on the host. A dtype of 0 gives the layer's own. To stream it instead, call its
// `write` within Stage::collect.
Tensor decode(const Context& context, const Conversion& layer, isobit_dtype dtype = 0);

// GPT-2 and its kin hold some weights as [inputs, outputs]. Quantizers store them as any other
// linear layer, the other way round.
bool is_conv1d(const Checkpoint& checkpoint, const std::string& name);

// Whether a tensor of that name and type belongs to a quantized layer, of any format.
bool looks_quantized(const std::string& name, const std::string& type);

}  // namespace isobit::tools
