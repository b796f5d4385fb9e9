// The steps of find_layers, in their order.
#pragma once

#include <vector>

#include "checkpoint/settings/settings.h"

namespace isobit::tools {

using Conversions = std::vector<Conversion>;

// Each adds the layers of one family of formats, which it finds by their tensors.
void find_float4(const Settings& settings, Conversions& found);
void find_bitsandbytes(const Settings& settings, Conversions& found);
void find_gptq(const Settings& settings, Conversions& found);
void find_scaled(const Settings& settings, Conversions& found);

// Every tensor of a quantized layer is a source, its bias or known to be of no use to a plain
// model.
void check_neighbours(const Settings& settings, Layers& layers);

// Quantizers change some models' structure. These undo that, or fail.
void fold_activation_scales(const Settings& settings, Conversions& layers);
void restore_conv1d(const Settings& settings, Conversions& layers);
void restore_experts(const Settings& settings, Conversions& layers);

// Nothing that is left looks quantized, and no two tensors get one name.
void check_leftovers(const Settings& settings, Layers& layers);

// A bias of another length shows a weight that was padded, split or stored the other way round.
void check_bias(const Checkpoint& checkpoint, const Conversion& layer);

// f32, f16 or bf16.
bool is_wide_float(const SourceTensor& tensor);

}  // namespace isobit::tools
