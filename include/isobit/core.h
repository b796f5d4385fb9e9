/* Contexts, status codes and the types that every operator shares. See docs/api.md. */
#ifndef ISOBIT_CORE_H
#define ISOBIT_CORE_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define ISOBIT_API __attribute__((visibility("default")))
#else
#define ISOBIT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Enumerations are 32-bit integers, so that their size is the same in every language and an
 * unknown value can be reported. */
typedef int32_t isobit_status;
enum {
  ISOBIT_OK = 0,
  ISOBIT_INVALID_ARGUMENT = 1,
  ISOBIT_NO_DEVICE = 2,    /* The back end or device that was asked for does not exist. */
  ISOBIT_UNSUPPORTED = 3,  /* This build has no code for the device, or for a newer argument. */
  ISOBIT_DEVICE_ERROR = 4, /* The GPU runtime or the simulator reported a fault. */
  ISOBIT_OUT_OF_MEMORY = 5,
  ISOBIT_INTERNAL_ERROR = 6
};

typedef int32_t isobit_backend;
enum {
  ISOBIT_BACKEND_AUTO = 0, /* The GPU if there is one, else the CPU. */
  ISOBIT_BACKEND_GPU = 1,
  ISOBIT_BACKEND_CPU = 2,
  ISOBIT_BACKEND_SIM32 = 3, /* The simulators exist in the isobit command and the tests only. */
  ISOBIT_BACKEND_SIM64 = 4
};

/* Zero is no type, so that a forgotten field is an error. */
typedef int32_t isobit_dtype;
enum {
  ISOBIT_F32 = 1,
  ISOBIT_F16 = 2,
  ISOBIT_BF16 = 3,
  ISOBIT_U16 = 4,
  ISOBIT_I32 = 5,
  ISOBIT_I64 = 6
};

/* A cudaStream_t or hipStream_t. Null is the default stream. The CPU back end ignores it. */
typedef void* isobit_stream;

/* Immutable once created, and safe to use from several threads. */
typedef struct isobit_context isobit_context;

/* A struct that is passed by pointer starts with its own size. Zero it, set struct_size to sizeof,
 * then fill in what you need: fields that later releases append default to zero. */
typedef struct isobit_context_options {
  size_t struct_size;
  isobit_backend backend;
  int32_t device;          /* The GPU's index. */
  int64_t cpu_threads;     /* An upper limit. 0 means one for each available core. */
  const char* tuning_file; /* Written by `isobit tune`. Null keeps the built-in table. */
  /* 1 keeps to integer matrix instructions, for a GPU whose float ones fail conformance. The bits
   * are the same, and the speed is less. */
  int32_t integer_route;
  int32_t reserved; /* Zero. */
} isobit_context_options;

/* The strings live as long as the context. */
typedef struct isobit_context_info {
  size_t struct_size;
  isobit_backend backend; /* Never ISOBIT_BACKEND_AUTO: this is what it chose. */
  int32_t device;
  int64_t cpu_threads;
  const char* device_name;
  const char* architecture;    /* The code that runs, such as "sm_90" or "gfx942". */
  const char* tuning;          /* Where the tuning table came from. */
  const char* tuning_warnings; /* One line for each entry of tuning_file that was not used. */
} isobit_context_info;

/* "major.minor.patch". */
ISOBIT_API const char* isobit_version(void);

/* Why this thread's latest failed call failed. Valid until its next failed call. */
ISOBIT_API const char* isobit_last_error(void);

/* The GPUs of this build's vendor: 0 if there are none, an error if they cannot be used. */
ISOBIT_API isobit_status isobit_gpu_count(int32_t* count);

/* Null options select the defaults. May allocate and synchronise. */
ISOBIT_API isobit_status isobit_context_create(const isobit_context_options* options,
                                               isobit_context** context);

/* No call may be using the context. Work already queued on a stream is unaffected. */
ISOBIT_API void isobit_context_destroy(isobit_context* context);

ISOBIT_API isobit_status isobit_context_get_info(const isobit_context* context,
                                                 isobit_context_info* info);

/* The name of operator `index`, or null past the last one. */
ISOBIT_API const char* isobit_operator_name(int64_t index);

/* Two builds that report the same revision give the same bits for that operator. */
ISOBIT_API isobit_status isobit_numerics_revision(const char* operator_name, int32_t* revision);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_CORE_H */
