// A digest of each kernel that a GPU compiler put into a program.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace isobit::tools {

struct KernelDigest {
  std::string architecture;
  std::string symbol;
  // Of its instructions, its settings and the constants that it may read. No name goes into it,
  // since nvcc derives those of anonymous namespaces from the file's path, and no address does,
  // since those depend on the kernel's neighbours.
  std::string sha256;
};

// `program` is an executable, a library or an object file. Fails if its code cannot be read.
std::vector<KernelDigest> kernel_digests(std::string_view program);

}  // namespace isobit::tools
