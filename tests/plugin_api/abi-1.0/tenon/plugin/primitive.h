/* Primitives: the few computations that put the whole catalogue on a device. C99.
 *
 * A primitive is prepared (problem to plan) and then run any number of times. One that is absent or
 * declines passes to the next plugin on the device, then to its default, then to the host. */
#ifndef TENON_PLUGIN_PRIMITIVE_H
#define TENON_PLUGIN_PRIMITIVE_H

#include <tenon/plugin/formula.h>

enum {
  /* The first five are prepared with no shapes: one plan serves every launch. */

  /* The formula at each element. An output either overlaps no other operand, or has exactly the
   * place and strides of an input that only LOAD reads; so do an element's loads before its stores.
   */
  TENON_MAP,
  /* A row is the last `row_rank` axes. Each stage combines a row to one tuple, in any order that
   * keeps rounding error from growing with its length; then the stores are made. CHECKs apply to
   * each element. Outputs overlap nothing. A row may be empty. */
  TENON_REDUCE,
  /* One stage along the last axis. STATE is the combination of the row up to and including this
   * element. Outputs overlap nothing. */
  TENON_SCAN,
  /* A map whose stores have an offset, a mask and a rule. Outputs overlap no input. */
  TENON_SCATTER,
  /* A stable sort along the last axis, with NaN above all else and the two zeros equal. Operands:
   * the keys, then the first `parameters[0]` sorted keys of each row, then their INT64 places. */
  TENON_SORT,

  /* The next four are products, prepared for one set of `layouts`. Operands: a, b, the epilogue's
   * inputs if there is one, and the result, which overlaps nothing. The epilogue is a formula over
   * the result's index space with one store, no loops, gathers or checks, and its operands numbered
   * from the third. a and b have one dtype. Half types accumulate in FLOAT32, and the result may be
   * that. */

  /* a[..., m, k] times b[..., k, n], with k > 0. All layouts have the result's rank, 2 or more. */
  TENON_MATMUL,
  /* a[batch, channels, ...] correlated with b[filters, channels / groups, ...], over 1 to 3 spatial
   * axes with zeros as padding. Its default is a map and a matmul. */
  TENON_CONVOLUTION,
  /* A convolution's two gradients, with its geometry. The defaults are maps and matmuls.
   * a is the gradient of its result and b its weights; this is also the transposed convolution. */
  TENON_CONVOLUTION_INPUT_GRADIENT,
  /* a is its input, and b the gradient of its result. */
  TENON_CONVOLUTION_WEIGHT_GRADIENT,

  /* <tenon/plugin/variants.h> gives these three's operands. They have no formula. The first two
   * have defaults made of the primitives above, and factorizations run on the host. */
  TENON_ATTENTION,
  TENON_FFT,
  TENON_FACTORIZATION,
  TENON_PRIMITIVE_COUNT
};

/* Strides count elements and are never negative. A broadcast axis has stride 0. */
typedef struct tenon_layout {
  tenon_dtype dtype;
  uint32_t rank;
  const int64_t* sizes;
  const int64_t* strides;
} tenon_layout;

/* What to prepare. It and all it points to, the formula too, last until `prepare` returns. */
typedef struct tenon_problem {
  size_t size;
  int32_t primitive;
  int32_t device_index;
  const tenon_formula* formula; /* NULL for a sort, and for a product with no epilogue. */

  tenon_dtype key_dtype; /* sort */
  uint8_t descending;    /* sort */

  uint8_t b_is_constant; /* products: the plan may ask for b packed. */
  int32_t threads;       /* From matmul on: as in every launch of this plan. */
  uint32_t layout_count; /* From matmul on: one for each operand. */
  const tenon_layout* layouts;

  int64_t groups; /* convolutions, as are the next three, which have an entry per spatial axis */
  int64_t stride[3];
  int64_t padding[3];
  int64_t dilation[3]; /* 1 is none. */

  int32_t variant; /* attention, fft, factorization */
  double scale;    /* attention, fft */
} tenon_problem;

/* What `prepare` fills in. The core zeroes it and sets `size`. */
typedef struct tenon_plan {
  size_t size;
  void* handle;
  size_t scratch_bytes; /* Device memory that each launch needs. */
  /* Not 0: launches get b packed, in a buffer of this size. A constant is packed once for each
   * `packed_format`, and shared among this plugin's plans that name the same one. */
  size_t packed_bytes;
  uint64_t packed_format;
  uint8_t capturable; /* A launch's stream may be a graph, from `tenon_device.begin_graph`. */
} tenon_plan;

typedef struct tenon_operand {
  void* buffer;   /* From `tenon_device.allocate`; on `cpu`, an address. NULL for a POSITION. */
  int64_t offset; /* Bytes, a multiple of the dtype's size. For a POSITION, its first value. */
  const int64_t* strides; /* One for each axis of the launch. NULL where `layouts` gave them. */
} tenon_operand;

/* One run of a plan. It and its arrays last until `run` returns, and the buffers until the stream
 * has done the work. The core has broadcast the operands, merged axes where it could and sorted
 * them with the fastest last, the row's apart from the others. Only a reduce's row can be empty. */
typedef struct tenon_launch {
  size_t size;
  uint32_t rank;     /* At least 1; 0 where `layouts` gave the shapes. */
  uint32_t row_rank; /* reduce: 1 to `rank`; scan and sort: 1; otherwise 0. */
  const int64_t* sizes;
  const tenon_operand* operands;
  const int64_t* parameters; /* As CONST bits. */
  void* stream;
  void* scratch;   /* A buffer of the plan's `scratch_bytes`; on `cpu`, aligned to 64. */
  int32_t threads; /* The most host threads to use. */
} tenon_launch;

/* Any thread may call any of these at any time; several may run one plan at once. */
typedef struct tenon_primitive {
  size_t size;
  const char* device; /* The device's name: this plugin's own, or another's. */
  int32_t primitive;
  int32_t priority; /* The highest is asked first. A device's own plugin uses 0. */
  /* Bit (1 << dtype) for each dtype that it handles, in memory and as a value; 0 means all. Other
   * problems aren't offered. Bit INT64 speaks of memory only: offsets are always INT64 values. */
  uint32_t dtypes;

  /* Optional: whether it computes a lowered instruction itself, at this type. Default: no. */
  int (*computes)(uint16_t op, tenon_dtype type);
  /* Required. May return TENON_DECLINED. */
  tenon_status (*prepare)(const tenon_problem* problem, tenon_plan* plan);
  /* Required. Queues the work on the launch's stream. It can't decline. */
  tenon_status (*run)(void* plan, const tenon_launch* launch);
  /* Required if a plan sets `packed_bytes`. Like `run`, from operand 0, which is b as the problem
   * laid it out, to operand 1. */
  tenon_status (*pack)(void* plan, const tenon_launch* launch);
  /* Optional. Work that `run` queued may still be pending. */
  void (*release)(void* plan);
} tenon_primitive;

#endif
