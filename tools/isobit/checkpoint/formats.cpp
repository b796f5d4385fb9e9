#include "checkpoint/formats.h"

#include <algorithm>

#include "checkpoint/layers/steps.h"

namespace isobit::tools {

Layers find_layers(const Checkpoint& checkpoint, const FormatOptions& options) {
  const Settings settings(checkpoint, options);
  Layers layers;
  for (const auto find : {find_float4, find_bitsandbytes, find_gptq, find_scaled}) {
    find(settings, layers.converted);
  }
  check_neighbours(settings, layers);
  fold_activation_scales(settings, layers.converted);
  restore_conv1d(settings, layers.converted);
  restore_experts(settings, layers.converted);
  check_leftovers(settings, layers);
  // One shard of a quantized model may well be all plain.
  if (layers.converted.empty() && !checkpoint.is_single_file()) {
    for (const QuantizationConfig& config : checkpoint.quantization_configs()) {
      require(config.values.empty(), config.place,
              " says that the model is quantized, but no layer is in a supported format with its "
              "companion tensors");
    }
  }
  return layers;
}

Tensor decode(const Context& context, const Conversion& layer, isobit_dtype dtype) {
  if (dtype == 0) dtype = layer.dtype;
  require(dtype == ISOBIT_F32 || dtype == ISOBIT_F16 || dtype == ISOBIT_BF16,
          "dtype is not f32, f16 or bf16");
  Tensor tensor = Tensor::make(type_name(dtype), layer.shape);
  Stage stage(context);
  const Stage::Sink store = [&](int64_t offset, Stage::Bytes piece) {
    std::ranges::copy(piece, tensor.bytes.begin() + offset);
  };
  stage.collect(std::ssize(tensor.bytes), store, [&] { layer.write(stage, dtype); });
  return tensor;
}

}  // namespace isobit::tools
