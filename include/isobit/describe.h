/* What the library knows about each call's arguments, for bindings and tools. See docs/api.md.
 *
 * Everything here belongs to the library and lives as long as it does. Later releases append
 * members. A string that does not apply is null.
 *
 * An expression is a subset of Python's, over integers: numbers, names, + - * // % == != < <= > >=,
 * and, or, not, `a if c else b`, min(a, b), max(a, b) and ceil_div(a, b). A name is a field of the
 * same struct, or `field.member` of one within it. A pointer is true unless it is null, a choice is
 * compared as `format == 'nf4'`, and dividing by zero gives zero. */
#ifndef ISOBIT_DESCRIBE_H
#define ISOBIT_DESCRIBE_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A field's C type. */
typedef int32_t isobit_storage;
enum {
  ISOBIT_STORAGE_I32 = 1,
  ISOBIT_STORAGE_I64 = 2,
  ISOBIT_STORAGE_F32 = 3,
  ISOBIT_STORAGE_SIZE = 4,
  ISOBIT_STORAGE_POINTER = 5,
  ISOBIT_STORAGE_STRUCT = 6
};

typedef int32_t isobit_role;
enum {
  ISOBIT_ROLE_STRUCT_SIZE = 1,
  ISOBIT_ROLE_RESERVED = 2, /* Zero. */
  ISOBIT_ROLE_NUMBER = 3,   /* An attribute: an integer or a float. */
  ISOBIT_ROLE_FLAG = 4,     /* An attribute: 0 or 1. */
  ISOBIT_ROLE_CHOICE = 5,   /* An attribute: one of `choices`, which users give by name. */
  ISOBIT_ROLE_DTYPE = 6,    /* One of `types`. An attribute, unless an input has its type. */
  ISOBIT_ROLE_EXTENT = 7,   /* An integer that the shapes of tensors give. */
  ISOBIT_ROLE_STRIDE = 8,   /* In a tensor's `strides`. 0 means dense. */
  ISOBIT_ROLE_INPUT = 9,    /* A tensor that is read. */
  ISOBIT_ROLE_OUTPUT = 10,  /* One that is written. */
  ISOBIT_ROLE_UPDATED = 11, /* One that is changed in place. */
  ISOBIT_ROLE_WORKSPACE = 12,
  ISOBIT_ROLE_STRUCT = 13, /* `members`, in place or behind a pointer as `storage` says. */
  ISOBIT_ROLE_HANDLE = 14  /* An object that the library made, or null. */
};

enum {
  ISOBIT_FIELD_OPTIONAL = 1, /* The pointer may be null. */
  ISOBIT_FIELD_FLAT = 2,     /* Any shape will do that has as many elements as `shape`. */
  ISOBIT_FIELD_POWER_OF_TWO = 4,
  ISOBIT_FIELD_NOT_NEGATIVE = 8, /* Of a float, which must also be finite. */
  ISOBIT_FIELD_QUERIED = 16      /* isobit_buffer_bytes gives its size. `shape` names the field
                                    that says how many bytes it has, if there is one. */
};

typedef struct isobit_choice {
  const char* name;
  int64_t value;
} isobit_choice;

typedef struct isobit_layout isobit_layout;

typedef struct isobit_field {
  size_t struct_size;
  const char* name;
  int64_t offset;
  isobit_storage storage;
  isobit_role role;
  int32_t flags;
  int32_t alignment; /* That a tensor needs, in bytes. */
  const char* when;  /* An expression. While it is false, the call ignores the field. */

  /* An integer is from `low` to `high`, a multiple of `multiple`, and one of any `choices`. */
  int64_t low;
  int64_t high;
  int64_t multiple;
  const isobit_choice* choices;
  int64_t choice_count;
  const char* fallback; /* An expression for what 0 means. Other expressions see that value. */

  /* Some of "f32 f16 bf16 u16 i32 i64 u8 i8 bool e4m3 e8m0", or "any". The last extent of a tensor
   * of any type, and its strides, count bytes. */
  const char* types;
  const char* type_from; /* In place of `types`: a dtype field, or a tensor of the same type. */
  /* Expressions, separated by commas. A binding may spread a first one that starts with * over any
   * number of dimensions. */
  const char* shape;
  const char* strides; /* The fields with the stride of each dimension, or of all but the last. */
  /* An expression: the elements before this one are not read. If it is set, the tensor may also go
   * on past `shape`. */
  const char* first_read;

  const isobit_layout* members;
} isobit_field;

/* A struct of the API. */
struct isobit_layout {
  size_t struct_size;
  const char* name; /* Without "isobit_". */
  int64_t bytes;
  int64_t oldest_bytes; /* The least struct_size that is accepted. */
};

/* A function isobit_NAME(context, args, stream). */
typedef struct isobit_description {
  size_t struct_size;
  const char* name;
  const char* operator_name; /* Whose numerics revision and tuning it has. */
  const isobit_layout* args;
  /* The order and defaults of a binding's parameters, and its results, such as
   * "x, eps=1e-6, bias=None -> y". Null means the required inputs, the attributes and the optional
   * inputs, each in the struct's order, and then the required outputs. */
  const char* signature;
  const char* summary; /* One sentence, or null. */
} isobit_description;

/* Null past the last one. */
ISOBIT_API const isobit_description* isobit_describe(int64_t index);

/* Every field, in the order of their offsets, and then null. */
ISOBIT_API const isobit_field* isobit_layout_field(const isobit_layout* layout, int64_t index);

/* The bytes that a call needs in a field with ISOBIT_FIELD_QUERIED, such as "workspace". Of the
 * tensors in `args`, it matters only which are null. */
ISOBIT_API isobit_status isobit_buffer_bytes(const isobit_description* description,
                                             const char* field, const void* args, int64_t* bytes);

/* The status that isobit_NAME(context, args, stream) would give for its arguments, with the reason
 * in isobit_last_error. No tensor is read or written. One that is required may be null, so you can
 * ask before you allocate; an optional one counts as present if it is not null. An unknown `name`
 * gives ISOBIT_UNSUPPORTED. */
ISOBIT_API isobit_status isobit_supports(const isobit_context* context, const char* name,
                                         const void* args);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_DESCRIBE_H */
