/* Statuses, dtypes and tagged values: the vocabulary shared by plugins and callers. C99. */
#ifndef TENON_PLUGIN_TYPES_H
#define TENON_PLUGIN_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* Enumerations cross the ABI as these integers. A COUNT is of those that this header knows. */
typedef int32_t tenon_status;
typedef uint8_t tenon_dtype;

/* An error status comes with a message, given to `tenon_host.fail` on the same thread. */
enum {
  TENON_OK,
  TENON_DECLINED, /* Not an error: nothing was done, and the next candidate gets the call. */
  TENON_ERROR_VALUE,
  TENON_ERROR_TYPE,
  TENON_ERROR_INDEX,
  TENON_ERROR_NOT_IMPLEMENTED,
  TENON_ERROR_OUT_OF_MEMORY,
  TENON_ERROR_DEVICE,
  TENON_ERROR_PLUGIN,
  TENON_ERROR_FILE
};

enum {
  /* The only dtypes that formulas and sorts see in memory. A bool is one byte: any value but 0
   * loads as true, and true is stored as 1. */
  TENON_BOOL,
  TENON_UINT8,
  TENON_INT8,
  TENON_INT16,
  TENON_INT32,
  TENON_INT64,
  TENON_FLOAT16,
  TENON_BFLOAT16,
  TENON_FLOAT32,
  TENON_FLOAT64,
  /* The core presents these to primitives as one of the above. Operator kernels see them. */
  TENON_COMPLEX32,
  TENON_COMPLEX64,
  TENON_COMPLEX128,
  TENON_UINT16,
  TENON_UINT32,
  TENON_UINT64,
  TENON_FLOAT8_E4M3FN,
  TENON_FLOAT8_E5M2,
  TENON_FLOAT8_E4M3FNUZ,
  TENON_FLOAT8_E5M2FNUZ,
  TENON_DTYPE_COUNT,
  TENON_NO_DTYPE = 255
};

enum { TENON_MAX_RANK = 64 };

/* A tensor of the core's. `tenon_host.view` describes it. */
typedef struct tenon_tensor tenon_tensor;

/* The kinds of `tenon_value`, each with the member that holds it. */
enum {
  TENON_VALUE_NONE,
  TENON_VALUE_BOOL,          /* integer */
  TENON_VALUE_INT,           /* integer */
  TENON_VALUE_FLOAT,         /* real */
  TENON_VALUE_COMPLEX,       /* parts */
  TENON_VALUE_TENSOR,        /* tensor */
  TENON_VALUE_STRING,        /* text: `count` bytes of UTF-8, with no terminator */
  TENON_VALUE_DTYPE,         /* integer */
  TENON_VALUE_DEVICE,        /* integer: the index, plus 65536 times a number of the core's */
  TENON_VALUE_LAYOUT,        /* integer: 0 is strided */
  TENON_VALUE_MEMORY_FORMAT, /* integer: contiguous, preserve, channels_last, channels_last_3d */
  TENON_VALUE_INTS,          /* integers: `count` of them */
  TENON_VALUE_FLOATS,        /* reals */
  TENON_VALUE_BOOLS,         /* bytes */
  TENON_VALUE_TENSORS,       /* tensors: an absent one is NULL */
  TENON_VALUE_LIST,          /* values: for Scalar[] and str[] */
  TENON_VALUE_OBJECT         /* object: a generator, storage or stream of the core's */
};

/* An argument or result of an operator. Arguments are borrowed until the call returns. */
typedef struct tenon_value {
  int32_t kind;
  uint32_t count;
  union {
    int64_t integer;
    double real;
    double parts[2];
    tenon_tensor* tensor;
    const char* text;
    const int64_t* integers;
    const double* reals;
    const uint8_t* bytes;
    tenon_tensor* const* tensors;
    const struct tenon_value* values;
    const void* object;
  } as;
} tenon_value;

#endif
