#include "conformance/digest.h"

#include "base/error.h"
#include "files/sha256.h"

namespace isobit::tools {

std::string digest_of(const Tensors& tensors) {
  Sha256 hash;
  for (const auto& [name, tensor] : tensors) {
    hash.add(concat(name, " ", tensor.type, " ", to_string(tensor.shape), "\n")).add(tensor.bytes);
  }
  return hash.finish();
}

}  // namespace isobit::tools
