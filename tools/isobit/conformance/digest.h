#pragma once

#include <string>

#include "files/tensor.h"

namespace isobit::tools {

// SHA-256, in hexadecimal, over each tensor in name order: the line "NAME TYPE [EXTENT, ...]\n",
// then its bytes.
std::string digest_of(const Tensors& tensors);

}  // namespace isobit::tools
