#include "files/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "files/json.h"
#include "files/located.h"
#include "files/staged_output.h"

namespace isobit::tools {
namespace {

constexpr int64_t kPrefixBytes = sizeof(uint64_t);
constexpr const char* kMetadataKey = "__metadata__";

using Named = std::pair<const std::string, StoredTensor>;

std::vector<Named*> listed(Header& header) {
  std::vector<Named*> list;
  list.reserve(header.tensors.size());
  for (Named& named : header.tensors) list.push_back(&named);
  return list;
}

std::string read_header_text(const File& file) {
  const int64_t size = file.size();
  require(size >= kPrefixBytes, "the file is truncated: it has only ", size, " bytes");
  std::array<uint8_t, kPrefixBytes> prefix{};
  file.read(0, prefix);
  const std::string_view magic(reinterpret_cast<const char*>(prefix.data()), prefix.size());
  require(magic != "version ", "this is a Git LFS pointer, not the weights; run 'git lfs pull'");
  require(!magic.starts_with("GGUF\3") && !magic.starts_with("PK\3\4"),
          "this is a GGUF or PyTorch file, not safetensors");
  const auto length = std::bit_cast<uint64_t>(prefix);
  require(length <= kMaxHeaderBytes, "the header's length is ", length,
          " bytes, over the limit of 100 MB; is this a safetensors file?");
  require(static_cast<int64_t>(length) <= size - kPrefixBytes,
          "the file is truncated: its header "
          "needs ",
          length + kPrefixBytes, " bytes and it has ", size);
  std::string text(length, '\0');
  file.read(kPrefixBytes, {reinterpret_cast<uint8_t*>(text.data()), text.size()});
  return text;
}

StoredTensor parse_entry(const Json& entry, int64_t data_start, int64_t data_bytes) {
  StoredTensor tensor;
  tensor.type = as_text(member(entry, "dtype"), "dtype");
  tensor.shape = as_shape(member(entry, "shape"));
  tensor.bytes = byte_count(tensor.type, tensor.shape);

  const Json& offsets = member(entry, "data_offsets");
  require(offsets.is_array() && offsets.size() == 2, "data_offsets is not a pair");
  const int64_t begin = as_integer(offsets[0], "data_offsets[0]");
  const int64_t end = as_integer(offsets[1], "data_offsets[1]");
  require(begin >= 0 && begin <= end, "data_offsets [", begin, ", ", end, "] are not in order");
  require(end <= data_bytes, "data_offsets pass the end of the file by ", end - data_bytes,
          " bytes; the file is truncated or its header is wrong");
  require(end - begin == tensor.bytes, "shape ", to_string(tensor.shape), " of ", tensor.type,
          " needs ", tensor.bytes, " bytes, but data_offsets give ", end - begin);
  tensor.offset = data_start + begin;
  return tensor;
}

void check_no_overlap(Header& header) {
  std::vector<Named*> order = listed(header);
  std::erase_if(order, [](const Named* named) { return named->second.bytes == 0; });
  std::ranges::sort(order, {}, [](const Named* named) { return named->second.offset; });
  for (size_t i = 1; i < order.size(); ++i) {
    const auto& [name, before] = *order[i - 1];
    require(before.offset + before.bytes <= order[i]->second.offset,
            "the data_offsets of tensors '", name, "' and '", order[i]->first, "' overlap");
  }
}

Header parse_header(const File& file) {
  const std::string text = read_header_text(file);
  const int64_t data_start = kPrefixBytes + std::ssize(text);
  const int64_t data_bytes = file.size() - data_start;
  const Json json = parse_json_object(text);
  Header header;
  for (const auto& item : json.items()) {
    if (item.key() != kMetadataKey) {
      header.tensors[item.key()] = located(concat("tensor '", item.key(), "'"), [&] {
        return parse_entry(item.value(), data_start, data_bytes);
      });
    } else if (!item.value().is_null()) {
      require(item.value().is_object(), kMetadataKey, " is not an object");
      for (const auto& pair : item.value().items()) {
        header.metadata[pair.key()] = as_text(pair.value(), concat("metadata '", pair.key(), "'"));
      }
    }
  }
  check_no_overlap(header);
  return header;
}

}  // namespace

Header read_header(const File& file) {
  return located(file.path().string(), [&] { return parse_header(file); });
}

std::string lay_out(Header& header) {
  // The format allows no padding between tensors, so the widest types go first.
  std::vector<Named*> order = listed(header);
  std::ranges::sort(order, {}, [](const Named* named) {
    return std::pair(-type_bits(named->second.type), std::string_view(named->first));
  });
  Json json = Json::object();
  if (!header.metadata.empty()) json[kMetadataKey] = header.metadata;
  int64_t end = 0;
  for (Named* named : order) {
    auto& [name, tensor] = *named;
    tensor.offset = end;
    tensor.bytes = byte_count(tensor.type, tensor.shape);
    end += tensor.bytes;
    json[name] = {
        {"dtype", tensor.type}, {"shape", tensor.shape}, {"data_offsets", {tensor.offset, end}}};
  }
  std::string text = json.dump();
  text.append(-text.size() % kPrefixBytes, ' ');
  const uint64_t length = text.size();
  text.insert(0, reinterpret_cast<const char*>(&length), kPrefixBytes);
  for (Named* named : order) named->second.offset += std::ssize(text);
  return text;
}

TensorFile read_tensors(const Path& path) {
  const File file = File::open(path);
  const Header header = read_header(file);
  TensorFile result{{}, header.metadata};
  for (const auto& [name, stored] : header.tensors) {
    Tensor& tensor = result.tensors[name] = Tensor::make(stored.type, stored.shape);
    file.read(stored.offset, tensor.bytes);
  }
  return result;
}

void write_tensors(const Path& path, const Tensors& tensors, const Metadata& metadata) {
  Header header{{}, metadata};
  size_t data_bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    header.tensors[name] = {tensor.type, tensor.shape};
    data_bytes += tensor.bytes.size();
  }
  std::string content = lay_out(header);
  content.resize(content.size() + data_bytes);
  for (const auto& [name, tensor] : tensors) {
    const StoredTensor& stored = header.tensors[name];
    require(stored.bytes == std::ssize(tensor.bytes), "tensor '", name, "' does not fit its shape");
    std::ranges::copy(tensor.bytes, content.begin() + stored.offset);
  }
  write_file(path, content);
}

}  // namespace isobit::tools
