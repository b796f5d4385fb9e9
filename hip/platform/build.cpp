#include "platform/build.h"

#include "config.h"

namespace isobit::platform {

std::string_view built_vendor() { return ISOBIT_GPU_VENDOR; }

std::string_view built_compiler() { return ISOBIT_GPU_COMPILER; }

std::string_view built_architectures() { return ISOBIT_ARCHITECTURES; }

}  // namespace isobit::platform
