// The list `llm_int8_skip_modules`, which tells transformers which linear layers are not quantized.
//
// transformers builds the model before it reads a weight. It keeps a layer plain if an entry, as a
// regular expression, matches the start of the layer's name, or, as text, is the end of it. That
// name is the model's own, and its start often differs from the checkpoint's: Gemma 3 stores
// model.language_model.layers.0 as language_model.model.layers.0.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace isobit::tools {

// Whether every list covers this layer, so that it must stay plain.
bool is_always_listed(std::string_view layer);

// Entries that cover each of `plain` and none of `quantized`, however their starts are renamed.
// `expert_lists` are modules named `experts` whose numbered members are plain.
std::set<std::string> skip_list(const std::vector<std::string_view>& plain,
                                const std::vector<std::string_view>& expert_lists,
                                const std::vector<std::string_view>& quantized);

// What follows the last layer number, such as mlp.gate. The whole name if there is no such thing.
std::string_view tail_of(std::string_view layer);

}  // namespace isobit::tools
