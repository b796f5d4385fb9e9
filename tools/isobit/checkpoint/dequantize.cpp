#include "checkpoint/dequantize.h"

#include "checkpoint/side_files.h"

namespace isobit::tools {
namespace {

NewLayer plain_layer(Conversion& plain, isobit_dtype dtype) {
  return {std::move(plain.sources),
          {{plain.name, {type_name(dtype), std::move(plain.shape)}}},
          [name = plain.name, write = std::move(plain.write), dtype](Stage& stage, const File& file,
                                                                     const Header& header) {
            stage.write_tensor(file, header.tensors.at(name), [&] { write(stage, dtype); });
          }};
}

}  // namespace

RewriteSummary dequantize_checkpoint(const Context& context, const RewriteRequest& request,
                                     isobit_dtype dtype, isobit_gptq_format gptq_zeros,
                                     const std::vector<std::string>& harmless) {
  return rewrite_checkpoint(context, request, [&](const Checkpoint& checkpoint) {
    Layers layers = find_layers(checkpoint, {gptq_zeros, request.warn, harmless});
    Rewrite rewrite{.dropped = std::move(layers.dropped)};
    for (Conversion& plain : layers.converted) {
      NewLayer layer =
          plain_layer(plain, dtype == 0 || plain.format == kPlainFormat ? plain.dtype : dtype);
      rewrite.layers[std::move(plain.name)] = std::move(layer);
    }
    if (checkpoint.config()) rewrite.config = plain_config(*checkpoint.config(), dtype);
    return rewrite;
  });
}

}  // namespace isobit::tools
