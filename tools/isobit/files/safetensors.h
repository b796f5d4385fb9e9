// The safetensors format: a 64-bit length, a JSON header of that length, then the data.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "files/file.h"
#include "files/tensor.h"

namespace isobit::tools {

inline constexpr int64_t kMaxHeaderBytes = 100'000'000;

struct StoredTensor {
  std::string type;
  Shape shape;
  int64_t offset = 0;  // From the start of the file.
  int64_t bytes = 0;
};

struct Header {
  std::map<std::string, StoredTensor> tensors;
  Metadata metadata;
};

// Checks that every tensor has the size of its shape, lies in the file and overlaps no other.
Header read_header(const File& file);

// Sets each tensor's offset and size, aligned to its type, and returns the bytes before the data.
// Fails for a header that read_header would refuse.
std::string lay_out(Header& header);

// No less than what a tensor, or else a header with no tensors, adds to kMaxHeaderBytes' count.
int64_t header_bytes_for(const std::string& name, const StoredTensor& tensor);
int64_t header_bytes_for(const Metadata& metadata);

// What a file of weights with this name's ending is, and what to do with it. Empty if unknown.
std::string_view advice_on_other_format(const Path& name);

struct TensorFile {
  Tensors tensors;
  Metadata metadata;
};

TensorFile read_tensors(const Path& path);
void write_tensors(const Path& path, const Tensors& tensors, const Metadata& metadata);

}  // namespace isobit::tools
