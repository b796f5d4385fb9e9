// The host-side steps that differ between vendors: nvidia/vendor.cpp or amd/vendor.cpp.
#pragma once

#include <string>

#include "platform/gpu.h"
#include "platform/runtime.h"

namespace isobit::platform::vendor {

// Whether this failure to count GPUs means only that the machine has none.
bool means_no_gpu(hipError_t error);

// What the current GPU is, such as "sm_86".
std::string hardware_architecture(const hipDeviceProp_t& properties);

// Which of this build's code it runs, such as "sm_80", or nothing.
std::string code_architecture(const hipDeviceProp_t& properties);

std::string driver_version();

// The most shared memory that a block can be given.
int shared_limit(const hipDeviceProp_t& properties);

// Loads a kernel on the device, which is the current GPU.
void prepare_kernel(const GpuKernel& kernel, const Device& device);

// How many clusters of `blocks` the current GPU runs at once. It also permits their launch.
int resident_clusters(const GpuKernel& kernel, int blocks);

hipError_t launch_kernel(const Device& device, isobit_stream stream, const GpuKernel& kernel,
                         dim3 grid, bool in_clusters, void** arguments);

}  // namespace isobit::platform::vendor
