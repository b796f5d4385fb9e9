// Cases and their outputs as safetensors files. docs/formats.md describes them.
#pragma once

#include <string>

#include "files/file.h"
#include "harness/case.h"

namespace isobit::tools {

Case read_case(const Path& path);
void write_case(const Path& path, const Case& given);
void write_outputs(const Path& path, const std::string& op, const Tensors& outputs);

}  // namespace isobit::tools
