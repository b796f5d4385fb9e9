// ggml's "backend": one stream of graphs on a device.
#pragma once

#include "device.h"

namespace isobit::ggml {

// Null if it fails, which it logs.
ggml_backend_t make_backend(Device& device);

void set_threads(ggml_backend_t backend, int threads);

}  // namespace isobit::ggml
