// Which of ggml's operations the back end takes, and what it says of the rest.
#pragma once

#include <string>

#include "device.h"

namespace isobit::ggml {

// Why the node cannot be computed, or null if it can.
const char* obstacle_to(const ggml_tensor* node);

// Such as "MUL_MAT of q3_K".
std::string name_of_operation(const ggml_tensor* node);

// ggml's supports_op. It gives what is not claimed to its own code, which this reports. The strict
// setting claims everything, so that the graph fails where it would have left us.
bool claims(Device& device, const ggml_tensor* node);

// ggml's offload_op, which it asks of a node whose weight is in its own memory.
bool claims_from_host(Device& device, const ggml_tensor* node);

// Reports a tensor that is handed to us, if another back end has rounded it.
void inspect_import(Device& device, const ggml_tensor* tensor);

}  // namespace isobit::ggml
