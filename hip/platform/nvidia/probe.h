#pragma once

namespace isobit::platform {

// An empty kernel, built like the others, whose attributes say which code the driver loads.
const void* probe_kernel();

}  // namespace isobit::platform
