/* What the stand-in HIP runtime asks of an executor: a shared library, in any language, that
 * exports `isobit_executor`. docs/emulation.md says how to run with one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { ISOBIT_EXECUTOR_INTERFACE = 1 };

/* Within the limits of the target and of the kernel. Device addresses are host addresses. */
typedef struct isobit_executor_launch {
  size_t struct_size;      /* Fields may be appended. */
  const char* target;      /* Without features, such as "gfx942". */
  const void* code_object; /* The target's ELF file. It keeps its address from launch to launch. */
  size_t code_object_bytes;
  const char* kernel; /* Its symbol. That of its descriptor ends in ".kd". */
  uint32_t grid[3];   /* In blocks. */
  uint32_t block[3];
  uint64_t shared_bytes; /* Static and dynamic together. */
  const void* arguments; /* The kernel's argument segment, hidden arguments included. */
  size_t argument_bytes;
} isobit_executor_launch;

typedef struct isobit_executor_info {
  size_t interface_version; /* ISOBIT_EXECUTOR_INTERFACE. */
  const char* name;         /* Reports carry the name and the version. Neither may be empty. */
  const char* version;
  /* Runs the launch to its end, and is never called by two threads at once. Returns null, or a
   * message that lasts until the next call. */
  const char* (*run)(const isobit_executor_launch* launch);
} isobit_executor_info;

__attribute__((visibility("default"))) extern const isobit_executor_info isobit_executor;

#ifdef __cplusplus
}
#endif
