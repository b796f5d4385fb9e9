// The runtime's graphs, with no vendor's header in sight.
#pragma once

#include "platform/device.h"

namespace isobit::platform {

void begin_capture(const Device& device, isobit_stream stream);
// Gives a graph that is ready to launch. The capture ends even if this fails.
void* end_capture(const Device& device, isobit_stream stream);
void launch_graph(const Device& device, void* graph, isobit_stream stream);
void destroy_graph(const Device& device, void* graph);

}  // namespace isobit::platform
