#include "files/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "files/header_parser.h"
#include "files/json.h"
#include "files/located.h"
#include "files/staged_output.h"

namespace isobit::tools {
namespace {

constexpr int64_t kPrefixBytes = sizeof(uint64_t);
constexpr std::string_view kGgufAdvice =
    "a GGUF file, llama.cpp's format, and not safetensors. Download the model's safetensors "
    "version, or load this one in transformers with from_pretrained(FOLDER, gguf_file=NAME), which "
    "dequantizes it, and call save_pretrained";
constexpr std::string_view kPickleAdvice =
    "a PyTorch pickle, which can run code and is never opened here. Download the model's "
    "safetensors version, or convert it in Python with "
    "safetensors.torch.save_file(torch.load(FILE, "
    "weights_only=True), 'model.safetensors')";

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
  require(!magic.starts_with("GGUF"), "this is ", kGgufAdvice);
  require(!magic.starts_with("PK\3\4") && !magic.starts_with("\x80\2\x8a\n"), "this is ",
          kPickleAdvice);
  const auto length = std::bit_cast<uint64_t>(prefix);
  require(length <= kMaxHeaderBytes, "the header's length is ", length,
          " bytes, over the limit of 100 MB; is this a safetensors file?");
  require(static_cast<int64_t>(length) <= size - kPrefixBytes,
          "the file is truncated: its header needs ", length + kPrefixBytes, " bytes and it has ",
          size);
  std::string text(length, '\0');
  file.read(kPrefixBytes, {reinterpret_cast<uint8_t*>(text.data()), text.size()});
  return text;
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
  Header header = parse_header_text(text, data_start, file.size() - data_start);
  check_no_overlap(header);
  return header;
}

// Written directly, because a tree of JSON values takes ten times the memory of its text.
std::string entry_text(const std::string& name, const StoredTensor& tensor, int64_t begin,
                       int64_t end) {
  std::string shape;
  for (const int64_t extent : tensor.shape) shape += concat(shape.empty() ? "" : ",", extent);
  return concat(json_string(name), R"(:{"data_offsets":[)", begin, ",", end, R"(],"dtype":")",
                tensor.type, R"(","shape":[)", shape, "]}");
}

std::string metadata_text(const Metadata& metadata) {
  return concat("\"", kMetadataKey, "\":", Json(metadata).dump());
}

// The members are in the order of their keys.
void append_members(const Header& header, std::string& text) {
  const auto append = [&](const std::string& entry) {
    text.append(text.back() == '{' ? "" : ",").append(entry);
  };
  const auto append_tensors = [&](auto first, auto last) {
    for (; first != last; ++first) {
      const auto& [name, tensor] = *first;
      append(entry_text(name, tensor, tensor.offset, tensor.offset + tensor.bytes));
    }
  };
  const auto middle = header.tensors.lower_bound(kMetadataKey);
  append_tensors(header.tensors.begin(), middle);
  if (!header.metadata.empty()) append(metadata_text(header.metadata));
  append_tensors(middle, header.tensors.end());
}

}  // namespace

Header read_header(const File& file) {
  return located(file.path().string(), [&] { return parse_header(file); });
}

std::string lay_out(Header& header) {
  require(!header.tensors.contains(kMetadataKey), "a tensor cannot be named ", kMetadataKey);
  require(std::ssize(header.metadata) < kMaxJsonValues, "the metadata has too many entries");
  // The format allows no padding between tensors, so the widest types go first.
  std::vector<Named*> order = listed(header);
  std::ranges::sort(order, {}, [](const Named* named) {
    return std::pair(-type_bits(named->second.type), std::string_view(named->first));
  });
  int64_t end = 0;
  for (Named* named : order) {
    auto& [name, tensor] = *named;
    require(tensor.shape.size() <= 64, "tensor '", name, "' has over 64 extents");
    tensor.offset = end;
    tensor.bytes = byte_count(tensor.type, tensor.shape);
    require(!__builtin_add_overflow(end, tensor.bytes, &end), "the tensors' sizes overflow");
  }
  std::string text = std::string(kPrefixBytes, '\0') + "{";
  append_members(header, text);
  text += '}';
  text.append(-text.size() % kPrefixBytes, ' ');
  const uint64_t length = text.size() - kPrefixBytes;
  require(length <= kMaxHeaderBytes, "the header of ", header.tensors.size(),
          " tensors would have ", length, " bytes, over the limit of 100 MB");
  std::memcpy(text.data(), &length, kPrefixBytes);
  for (Named* named : order) named->second.offset += std::ssize(text);
  return text;
}

int64_t header_bytes_for(const std::string& name, const StoredTensor& tensor) {
  return std::ssize(entry_text(name, tensor, INT64_MAX, INT64_MAX)) + 1;
}

int64_t header_bytes_for(const Metadata& metadata) {
  return std::ssize(metadata_text(metadata)) + 2 + kPrefixBytes;
}

std::string_view advice_on_other_format(const Path& name) {
  const std::string ending = lower_case(name.extension().string());
  if (ending == ".gguf") return kGgufAdvice;
  const bool pickle = ending == ".bin" || ending == ".pt" || ending == ".pth" || ending == ".ckpt";
  return pickle ? kPickleAdvice : "";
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
