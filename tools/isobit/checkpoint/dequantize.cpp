#include "checkpoint/dequantize.h"

#include "checkpoint/side_files.h"

namespace isobit::tools {
namespace {

NewLayer plain_layer(const Conversion& plain) {
  return {plain.sources,
          {{plain.name, {type_name(plain.dtype), plain.shape}}},
          [plain](Stage& stage, const File& file, const Header& header) {
            stage.write_tensor(file, header.tensors.at(plain.name), plain.transposed,
                               [&] { plain.write(stage, plain.dtype); });
          }};
}

}  // namespace

RewriteSummary dequantize_checkpoint(const Context& context, const RewriteRequest& request,
                                     isobit_dtype dtype, isobit_gptq_format gptq_zeros) {
  return rewrite_checkpoint(context, request, [&](const Checkpoint& checkpoint) {
    Rewrite rewrite;
    for (Conversion& plain : find_conversions(checkpoint, {gptq_zeros, request.warn})) {
      if (dtype != 0) plain.dtype = dtype;
      rewrite.layers[plain.name] = plain_layer(plain);
    }
    if (checkpoint.config()) rewrite.config = plain_config(*checkpoint.config(), dtype);
    return rewrite;
  });
}

}  // namespace isobit::tools
