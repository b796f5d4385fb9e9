// The quantized formats that `isobit dequantize` reads.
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
};

// One plain tensor, made from quantized ones.
struct Conversion {
  std::string name;
  Shape shape;
  isobit_dtype dtype = 0;  // Before quantizing, as far as the checkpoint says.
  // They are left out of the output. The first one's shard gets the plain tensor.
  std::vector<const SourceTensor*> sources;
  // Emits the tensor's bytes in order, in the given type. Not called for an empty tensor.
  std::function<void(Stage&, isobit_dtype)> write;
  bool transposed = false;  // `write` emits the transpose of a matrix of this shape.
};

// Each finds the layers of one format by their tensors. It checks them fully, so that a faulty
// checkpoint is refused before any long work.
std::vector<Conversion> find_float4(const Checkpoint& checkpoint);
std::vector<Conversion> find_bitsandbytes(const Checkpoint& checkpoint);
std::vector<Conversion> find_gptq(const Checkpoint& checkpoint, const FormatOptions& options);

// GPT-2 and its kin hold some weights as [inputs, outputs]. Quantizers store them as any other
// linear layer, the other way round.
bool is_conv1d(const Checkpoint& checkpoint, const std::string& name);

// Whether a tensor of that name and type belongs to a quantized layer, of any format.
bool looks_quantized(const std::string& name, const std::string& type);

// The layers of every format. Fails if anything else in the checkpoint looks quantized.
std::vector<Conversion> find_conversions(const Checkpoint& checkpoint,
                                         const FormatOptions& options);

}  // namespace isobit::tools
