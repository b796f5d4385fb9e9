// Says what a kernel file is being compiled for, and brings in HIP's kernel language there.
//
// One program can hold a GPU's and the simulator's build of the same file, so kernel code lives in
// an inline namespace named ISOBIT_TARGET. ISOBIT_NVIDIA_CODE and ISOBIT_AMD_CODE are 1 in the
// device pass only: the host pass parses the portable branch of each primitive.
#pragma once

#include "platform/qualifiers.h"

#if defined(__CUDACC__)
#include "platform/nvidia/language.h"
#define ISOBIT_TARGET gpu
#define ISOBIT_SIMULATED 0
#elif defined(__HIP__)
#include "platform/amd/language.h"
#define ISOBIT_TARGET gpu
#define ISOBIT_SIMULATED 0
#else
#include "platform/sim/language.h"
#define ISOBIT_TARGET simulated
#define ISOBIT_SIMULATED 1
#endif

#if defined(__CUDA_ARCH__)
#define ISOBIT_NVIDIA_CODE 1
#else
#define ISOBIT_NVIDIA_CODE 0
#endif

#if defined(__HIP_DEVICE_COMPILE__)
#define ISOBIT_AMD_CODE 1
#else
#define ISOBIT_AMD_CODE 0
#endif
