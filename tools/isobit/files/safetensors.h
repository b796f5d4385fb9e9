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
std::string lay_out(Header& header);

struct TensorFile {
  Tensors tensors;
  Metadata metadata;
};

TensorFile read_tensors(const Path& path);
void write_tensors(const Path& path, const Tensors& tensors, const Metadata& metadata);

}  // namespace isobit::tools
