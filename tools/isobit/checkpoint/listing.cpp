#include "checkpoint/listing.h"

#include <istream>
#include <ostream>
#include <set>

namespace isobit::tools {
namespace {

Json place_of(const SourceTensor& tensor) {
  return {{"file", tensor.shard->name},
          {"offset", tensor.offset},
          {"bytes", tensor.bytes},
          {"type", tensor.type},
          {"shape", tensor.shape}};
}

Json entry_of(const CodedMatrix& matrix) {
  Json entry = {{"format", matrix.format},
                {"bits", matrix.bits},
                {"block", {matrix.block_rows, matrix.block_columns}}};
  for (const auto& [role, tensor] : {std::pair{"codes", matrix.codes},
                                     {"scales", matrix.scales},
                                     {"zeros", matrix.zeros},
                                     {"g_idx", matrix.g_idx},
                                     {"nested_scales", matrix.nested_scales},
                                     {"nested_table", matrix.nested_table}}) {
    if (tensor != nullptr) entry["tensors"][role] = place_of(*tensor);
  }
  if (matrix.nested_block_size != 0) {
    entry["nested_block_size"] = matrix.nested_block_size;
    entry["nested_offset"] = matrix.nested_offset;
  }
  return entry;
}

Json entry_of(const Conversion& layer) {
  Json entry = {{"format", layer.format},
                {"type", type_name(layer.dtype)},
                {"shape", layer.shape},
                {"transposed", layer.transposed},
                {"matrices", Json::array()}};
  for (const CodedMatrix& matrix : layer.matrices) entry["matrices"].push_back(entry_of(matrix));
  return entry;
}

}  // namespace

Json list_tensors(const Checkpoint& checkpoint, const Layers& layers) {
  Json tensors = Json::object();
  std::set<const SourceTensor*> used(layers.dropped.begin(), layers.dropped.end());
  for (const Conversion& layer : layers.converted) {
    used.insert(layer.sources.begin(), layer.sources.end());
    tensors[layer.name] = entry_of(layer);
  }
  for (const auto& [name, tensor] : checkpoint.tensors()) {
    if (used.contains(&tensor)) continue;
    tensors[name] = place_of(tensor);
    tensors[name]["format"] = kPlainFormat;
  }
  return {{"isobit_listing_version", kListingVersion},
          {"folder", checkpoint.folder().string()},
          {"config", checkpoint.config().value_or(nullptr)},
          {"tensors", std::move(tensors)}};
}

void decode_named(const Context& context, const Layers& layers, std::istream& names,
                  std::ostream& out) {
  std::map<std::string_view, const Conversion*> converted;
  for (const Conversion& layer : layers.converted) converted[layer.name] = &layer;
  for (std::string name; out && std::getline(names, name);) {
    if (name.ends_with('\r')) name.pop_back();
    const auto found = converted.find(name);
    require(found != converted.end(), "the checkpoint has no tensor '", name, "' to decode");
    const Tensor plain = decode(context, *found->second);
    out.write(reinterpret_cast<const char*>(plain.bytes.data()), std::ssize(plain.bytes)).flush();
  }
}

}  // namespace isobit::tools
