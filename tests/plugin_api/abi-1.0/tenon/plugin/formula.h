/* Formulas: small typed scalar programs in SSA form, passed to backends as plain data. C99.
 *
 * A value is the index of the instruction that computes it, and is defined before it is used.
 * Values have one of five types: BOOL, INT32, INT64, FLOAT32 and FLOAT64. Loads widen (UINT8, INT8
 * and INT16 to INT32; FLOAT16 and BFLOAT16 to FLOAT32). Stores narrow: integers wrap, and floats
 * round to nearest even. No instruction traps, whatever its inputs. */
#ifndef TENON_PLUGIN_FORMULA_H
#define TENON_PLUGIN_FORMULA_H

#include <tenon/plugin/types.h>

enum { TENON_NO_VALUE = -1 };

/* Unless its line says otherwise, an instruction's inputs have the type of its result. */
enum {
  /* Sources. A scalar travels in 64 bits: integers and bools as int64, floats as double. */
  TENON_OP_CONST,  /* The scalar whose bits are `imm`. */
  TENON_OP_PARAM,  /* The launch's scalar number `imm`. */
  TENON_OP_LOAD,   /* Operand `imm` at this element. */
  TENON_OP_GATHER, /* Operand `imm`, a (INT64) elements on from where LOAD would read, if b (BOOL).
                      Otherwise 0, and no memory is touched. */
  TENON_OP_POSITION, /* INT64: the offset plus the sum of coordinate times stride of operand `imm`,
                        which has no memory. So coordinates survive merging and reordering axes. */
  TENON_OP_ARGUMENT, /* Argument `imm` of a combining formula; the product in an epilogue. */
  TENON_OP_STATE,    /* The combined value of state `imm`, numbered across all stages. */

  /* Arithmetic, on all types but BOOL. Integers wrap. Floats follow IEEE 754 with subnormals, and
   * are never contracted or reassociated. */
  TENON_OP_ADD,
  TENON_OP_SUB,
  TENON_OP_MUL,
  TENON_OP_DIV, /* Integers truncate, and give 0 when b is 0. */
  TENON_OP_REM, /* Integers only: a - DIV(a, b) * b. */
  TENON_OP_NEG,
  TENON_OP_ABS,
  TENON_OP_MIN, /* NaN if either is. Of zeros with different signs, either. */
  TENON_OP_MAX,

  /* Floats only. */
  TENON_OP_FMA, /* a * b + c, rounded once. */
  TENON_OP_SQRT,
  TENON_OP_FLOOR,
  TENON_OP_CEIL,
  TENON_OP_TRUNC,
  TENON_OP_ROUND, /* Ties go to even. */

  /* BOOL, from two inputs of one type other than BOOL. Only NE is true of a NaN. */
  TENON_OP_EQ,
  TENON_OP_NE,
  TENON_OP_LT,
  TENON_OP_LE,

  TENON_OP_SELECT,  /* b if a (BOOL), else c. */
  TENON_OP_CAST,    /* From any other type. To BOOL: a != 0. A float truncates to an integer; out of
                       range or NaN, it gives the type's minimum. */
  TENON_OP_BITCAST, /* Between the integer and the float of one width. */

  /* Integers and BOOL. */
  TENON_OP_AND,
  TENON_OP_OR,
  TENON_OP_XOR,
  TENON_OP_NOT,
  /* Integers. A count b outside [0, width) shifts every bit out. */
  TENON_OP_SHL,
  TENON_OP_SHR,  /* Fills with the sign. */
  TENON_OP_SHRU, /* Fills with zeros. */

  /* A loop is LOOP, its CARRYs, a body, one NEXT for each CARRY, and END. Loops nest. Afterwards
   * only its CARRYs can be used, and hold their last values. */
  TENON_OP_LOOP,  /* INT64: counts from 0 while below a, which may differ between elements. */
  TENON_OP_CARRY, /* Starts as a, which is defined before the LOOP. */
  TENON_OP_NEXT,  /* CARRY a becomes b. All of a loop's NEXTs take effect together, at END. */
  TENON_OP_END,   /* Closes LOOP a. The element then leaves early if b (BOOL, optional) is false. */

  /* If a (BOOL) is false, the launch fails with `checks[imm]`, now or at the stream's next
   * synchronisation. It guards no memory (masks do). A launch that fails now may stop early. One
   * that fails later runs to its end, since the launches queued behind it read what it writes. */
  TENON_OP_CHECK,

  /* The core lowers each of these to the ones above, unless `tenon_primitive.computes` claims it.
   * Those named as in <math.h> take floats, and have its special values. Instructions are only
   * ever added to these, so a plugin never meets one that it doesn't know. */
  TENON_OP_FIRST_LOWERED = 64,
  TENON_OP_NARROW = TENON_OP_FIRST_LOWERED, /* a, as if stored as dtype `imm` and loaded again. */
  TENON_OP_EXP,
  TENON_OP_EXPM1,
  TENON_OP_LOG,
  TENON_OP_LOG1P,
  TENON_OP_POW,
  TENON_OP_FMOD,
  TENON_OP_SIN,
  TENON_OP_COS,
  TENON_OP_TAN,
  TENON_OP_ATAN2,
  TENON_OP_TANH,
  TENON_OP_ERF,
  TENON_OP_ERFC,
  TENON_OP_LGAMMA,
  TENON_OP_SIGMOID,   /* 1 / (1 + exp(-a)) */
  TENON_OP_GELU,      /* a/2 * (1 + erf(a / sqrt(2))) */
  TENON_OP_GELU_TANH, /* a/2 * (1 + tanh(sqrt(2/pi) * (a + 0.044715 a^3))) */
  TENON_OP_PHILOX, /* INT64: words 0 (low) and 1 of Philox4x32-10, for key a and counter (b, 0). */
  TENON_OP_END_OF_LOWERED
};

/* Elements of arrays, like this struct and the next two, never change size. */
typedef struct tenon_instruction {
  uint16_t op;
  tenon_dtype type; /* Of the result; TENON_NO_DTYPE for NEXT, END and CHECK. */
  uint8_t reserved;
  int32_t a, b, c; /* Input values; TENON_NO_VALUE where unused. */
  int64_t imm;
} tenon_instruction;

/* How a scatter's write meets what is in memory. MIN and MAX keep NaN. */
enum {
  TENON_SCATTER_SET,
  TENON_SCATTER_ADD,
  TENON_SCATTER_MUL,
  TENON_SCATTER_MIN,
  TENON_SCATTER_MAX
};

/* What is written to one output. The value has the type that loading the output would give. */
typedef struct tenon_store {
  int32_t value;
  int32_t offset;  /* scatter: INT64 elements on from this element's place. Else TENON_NO_VALUE. */
  int32_t mask;    /* scatter: the write happens if this BOOL is true. Else TENON_NO_VALUE. */
  uint8_t rule;    /* scatter: TENON_SCATTER_*. With SET, any one of the duplicates may win. */
  uint8_t per_row; /* reduce: written once for each row, even an empty one. The value then depends
                      only on states, scalars and operands that don't vary along the row. */
  uint16_t reserved;
} tenon_store;

typedef struct tenon_check {
  tenon_status status;
  const char* message; /* Names the operator. */
} tenon_check;

typedef struct tenon_formula tenon_formula;

/* One pass along each row of a reduce or scan, with a tuple of n = `state_count` states. */
typedef struct tenon_stage {
  size_t size;
  uint32_t state_count;
  const int32_t* values; /* Each element's own tuple. It may use the states of earlier stages. */
  const int64_t* identities; /* The tuple that changes nothing when combined, as CONST bits. */
  /* ARGUMENTs 0 to n-1 are the earlier tuple and n to 2n-1 the later; its stores' values are the
   * combined one. It has no operands, parameters, loops or checks. It is associative, and for a
   * reduce also commutative. */
  const tenon_formula* combine;
} tenon_stage;

struct tenon_formula {
  size_t size;
  const char* tag; /* The operator that this computes ("add", "gelu"); "" once fused. */
  uint32_t instruction_count;
  uint32_t input_count; /* Operands are the inputs, then one output for each store. */
  uint32_t store_count;
  uint32_t parameter_count;
  uint32_t stage_count;
  uint32_t check_count;
  const tenon_instruction* instructions;
  const tenon_dtype* operand_dtypes; /* In memory; TENON_NO_DTYPE for one that POSITION reads. */
  const tenon_store* stores;
  const tenon_stage* const* stages;
  const tenon_check* checks;
};

#endif
