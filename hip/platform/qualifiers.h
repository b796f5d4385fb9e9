// Function qualifiers, for headers that kernels and plain host code both include.
#pragma once

#if defined(__CUDACC__) || defined(__HIP__)
#define ISOBIT_HOST_DEVICE __attribute__((host, device, always_inline)) inline
#define ISOBIT_DEVICE __attribute__((device, always_inline)) inline
#define ISOBIT_UNROLL _Pragma("unroll")
#define ISOBIT_NO_UNROLL _Pragma("unroll 1")
#else
#define ISOBIT_HOST_DEVICE inline
#define ISOBIT_DEVICE inline
#define ISOBIT_UNROLL
#define ISOBIT_NO_UNROLL
#endif
