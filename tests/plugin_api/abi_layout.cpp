// Freezes the ABI. A plugin that was built against these numbers must keep loading, so a struct
// that starts with `size` may only gain lines here, and no line may change.
#include <tenon/plugin.h>

#include <algorithm>
#include <cstddef>
#include <initializer_list>

namespace {

// Whether the enumerators count up from `first`.
constexpr bool count_from(int first, std::initializer_list<int> enumerators) {
  return std::ranges::all_of(enumerators, [&](int enumerator) { return enumerator == first++; });
}

static_assert(count_from(0,
                         {TENON_OK, TENON_DECLINED, TENON_ERROR_VALUE, TENON_ERROR_TYPE,
                          TENON_ERROR_INDEX, TENON_ERROR_NOT_IMPLEMENTED, TENON_ERROR_OUT_OF_MEMORY,
                          TENON_ERROR_DEVICE, TENON_ERROR_PLUGIN, TENON_ERROR_FILE}));
static_assert(count_from(0, {TENON_BOOL,
                             TENON_UINT8,
                             TENON_INT8,
                             TENON_INT16,
                             TENON_INT32,
                             TENON_INT64,
                             TENON_FLOAT16,
                             TENON_BFLOAT16,
                             TENON_FLOAT32,
                             TENON_FLOAT64,
                             TENON_COMPLEX32,
                             TENON_COMPLEX64,
                             TENON_COMPLEX128,
                             TENON_UINT16,
                             TENON_UINT32,
                             TENON_UINT64,
                             TENON_FLOAT8_E4M3FN,
                             TENON_FLOAT8_E5M2,
                             TENON_FLOAT8_E4M3FNUZ,
                             TENON_FLOAT8_E5M2FNUZ}));
static_assert(TENON_NO_DTYPE == 255);
static_assert(TENON_MAX_RANK == 64);
static_assert(count_from(0, {TENON_VALUE_NONE, TENON_VALUE_BOOL, TENON_VALUE_INT, TENON_VALUE_FLOAT,
                             TENON_VALUE_COMPLEX, TENON_VALUE_TENSOR, TENON_VALUE_STRING,
                             TENON_VALUE_DTYPE, TENON_VALUE_DEVICE, TENON_VALUE_LAYOUT,
                             TENON_VALUE_MEMORY_FORMAT, TENON_VALUE_INTS, TENON_VALUE_FLOATS,
                             TENON_VALUE_BOOLS, TENON_VALUE_TENSORS, TENON_VALUE_LIST,
                             TENON_VALUE_OBJECT}));
static_assert(TENON_NO_VALUE == -1);
static_assert(count_from(0, {TENON_OP_CONST,    TENON_OP_PARAM,    TENON_OP_LOAD,   TENON_OP_GATHER,
                             TENON_OP_POSITION, TENON_OP_ARGUMENT, TENON_OP_STATE,  TENON_OP_ADD,
                             TENON_OP_SUB,      TENON_OP_MUL,      TENON_OP_DIV,    TENON_OP_REM,
                             TENON_OP_NEG,      TENON_OP_ABS,      TENON_OP_MIN,    TENON_OP_MAX,
                             TENON_OP_FMA,      TENON_OP_SQRT,     TENON_OP_FLOOR,  TENON_OP_CEIL,
                             TENON_OP_TRUNC,    TENON_OP_ROUND,    TENON_OP_EQ,     TENON_OP_NE,
                             TENON_OP_LT,       TENON_OP_LE,       TENON_OP_SELECT, TENON_OP_CAST,
                             TENON_OP_BITCAST,  TENON_OP_AND,      TENON_OP_OR,     TENON_OP_XOR,
                             TENON_OP_NOT,      TENON_OP_SHL,      TENON_OP_SHR,    TENON_OP_SHRU,
                             TENON_OP_LOOP,     TENON_OP_CARRY,    TENON_OP_NEXT,   TENON_OP_END,
                             TENON_OP_CHECK}));
static_assert(count_from(64, {TENON_OP_NARROW, TENON_OP_EXP, TENON_OP_EXPM1, TENON_OP_LOG,
                              TENON_OP_LOG1P, TENON_OP_POW, TENON_OP_FMOD, TENON_OP_SIN,
                              TENON_OP_COS, TENON_OP_TAN, TENON_OP_ATAN2, TENON_OP_TANH,
                              TENON_OP_ERF, TENON_OP_ERFC, TENON_OP_LGAMMA, TENON_OP_SIGMOID,
                              TENON_OP_GELU, TENON_OP_GELU_TANH, TENON_OP_PHILOX}));
static_assert(count_from(0, {TENON_SCATTER_SET, TENON_SCATTER_ADD, TENON_SCATTER_MUL,
                             TENON_SCATTER_MIN, TENON_SCATTER_MAX}));
static_assert(count_from(0, {TENON_MAP, TENON_REDUCE, TENON_SCAN, TENON_SCATTER, TENON_SORT,
                             TENON_MATMUL, TENON_CONVOLUTION, TENON_CONVOLUTION_INPUT_GRADIENT,
                             TENON_CONVOLUTION_WEIGHT_GRADIENT, TENON_ATTENTION, TENON_FFT,
                             TENON_FACTORIZATION}));
static_assert(count_from(0, {TENON_LOG_DEBUG, TENON_LOG_INFO, TENON_LOG_WARNING}));

static_assert(sizeof(tenon_value) == 24);
static_assert(offsetof(tenon_value, kind) == 0);
static_assert(offsetof(tenon_value, count) == 4);
static_assert(offsetof(tenon_value, as) == 8);

static_assert(sizeof(tenon_instruction) == 24);
static_assert(offsetof(tenon_instruction, op) == 0);
static_assert(offsetof(tenon_instruction, type) == 2);
static_assert(offsetof(tenon_instruction, reserved) == 3);
static_assert(offsetof(tenon_instruction, a) == 4);
static_assert(offsetof(tenon_instruction, b) == 8);
static_assert(offsetof(tenon_instruction, c) == 12);
static_assert(offsetof(tenon_instruction, imm) == 16);

static_assert(sizeof(tenon_store) == 16);
static_assert(offsetof(tenon_store, value) == 0);
static_assert(offsetof(tenon_store, offset) == 4);
static_assert(offsetof(tenon_store, mask) == 8);
static_assert(offsetof(tenon_store, rule) == 12);
static_assert(offsetof(tenon_store, per_row) == 13);
static_assert(offsetof(tenon_store, reserved) == 14);

static_assert(sizeof(tenon_check) == 16);
static_assert(offsetof(tenon_check, status) == 0);
static_assert(offsetof(tenon_check, message) == 8);

static_assert(offsetof(tenon_stage, size) == 0);
static_assert(offsetof(tenon_stage, state_count) == 8);
static_assert(offsetof(tenon_stage, values) == 16);
static_assert(offsetof(tenon_stage, identities) == 24);
static_assert(offsetof(tenon_stage, combine) == 32);

static_assert(offsetof(tenon_formula, size) == 0);
static_assert(offsetof(tenon_formula, tag) == 8);
static_assert(offsetof(tenon_formula, instruction_count) == 16);
static_assert(offsetof(tenon_formula, input_count) == 20);
static_assert(offsetof(tenon_formula, store_count) == 24);
static_assert(offsetof(tenon_formula, parameter_count) == 28);
static_assert(offsetof(tenon_formula, stage_count) == 32);
static_assert(offsetof(tenon_formula, check_count) == 36);
static_assert(offsetof(tenon_formula, instructions) == 40);
static_assert(offsetof(tenon_formula, operand_dtypes) == 48);
static_assert(offsetof(tenon_formula, stores) == 56);
static_assert(offsetof(tenon_formula, stages) == 64);
static_assert(offsetof(tenon_formula, checks) == 72);

static_assert(sizeof(tenon_layout) == 24);
static_assert(offsetof(tenon_layout, dtype) == 0);
static_assert(offsetof(tenon_layout, rank) == 4);
static_assert(offsetof(tenon_layout, sizes) == 8);
static_assert(offsetof(tenon_layout, strides) == 16);

static_assert(offsetof(tenon_problem, size) == 0);
static_assert(offsetof(tenon_problem, primitive) == 8);
static_assert(offsetof(tenon_problem, device_index) == 12);
static_assert(offsetof(tenon_problem, formula) == 16);
static_assert(offsetof(tenon_problem, key_dtype) == 24);
static_assert(offsetof(tenon_problem, descending) == 25);
static_assert(offsetof(tenon_problem, b_is_constant) == 26);
static_assert(offsetof(tenon_problem, threads) == 28);
static_assert(offsetof(tenon_problem, layout_count) == 32);
static_assert(offsetof(tenon_problem, layouts) == 40);
static_assert(offsetof(tenon_problem, groups) == 48);
static_assert(offsetof(tenon_problem, stride) == 56);
static_assert(offsetof(tenon_problem, padding) == 80);
static_assert(offsetof(tenon_problem, dilation) == 104);
static_assert(offsetof(tenon_problem, variant) == 128);
static_assert(offsetof(tenon_problem, scale) == 136);

static_assert(offsetof(tenon_plan, size) == 0);
static_assert(offsetof(tenon_plan, handle) == 8);
static_assert(offsetof(tenon_plan, scratch_bytes) == 16);
static_assert(offsetof(tenon_plan, packed_bytes) == 24);
static_assert(offsetof(tenon_plan, packed_format) == 32);
static_assert(offsetof(tenon_plan, capturable) == 40);

static_assert(sizeof(tenon_operand) == 24);
static_assert(offsetof(tenon_operand, buffer) == 0);
static_assert(offsetof(tenon_operand, offset) == 8);
static_assert(offsetof(tenon_operand, strides) == 16);

static_assert(offsetof(tenon_launch, size) == 0);
static_assert(offsetof(tenon_launch, rank) == 8);
static_assert(offsetof(tenon_launch, row_rank) == 12);
static_assert(offsetof(tenon_launch, sizes) == 16);
static_assert(offsetof(tenon_launch, operands) == 24);
static_assert(offsetof(tenon_launch, parameters) == 32);
static_assert(offsetof(tenon_launch, stream) == 40);
static_assert(offsetof(tenon_launch, scratch) == 48);
static_assert(offsetof(tenon_launch, threads) == 56);

static_assert(offsetof(tenon_primitive, size) == 0);
static_assert(offsetof(tenon_primitive, device) == 8);
static_assert(offsetof(tenon_primitive, primitive) == 16);
static_assert(offsetof(tenon_primitive, priority) == 20);
static_assert(offsetof(tenon_primitive, dtypes) == 24);
static_assert(offsetof(tenon_primitive, computes) == 32);
static_assert(offsetof(tenon_primitive, prepare) == 40);
static_assert(offsetof(tenon_primitive, run) == 48);
static_assert(offsetof(tenon_primitive, pack) == 56);
static_assert(offsetof(tenon_primitive, release) == 64);

static_assert(offsetof(tenon_device, size) == 0);
static_assert(offsetof(tenon_device, name) == 8);
static_assert(offsetof(tenon_device, count) == 16);
static_assert(offsetof(tenon_device, describe) == 24);
static_assert(offsetof(tenon_device, allocate) == 32);
static_assert(offsetof(tenon_device, deallocate) == 40);
static_assert(offsetof(tenon_device, upload) == 48);
static_assert(offsetof(tenon_device, download) == 56);
static_assert(offsetof(tenon_device, create_stream) == 64);
static_assert(offsetof(tenon_device, destroy_stream) == 72);
static_assert(offsetof(tenon_device, synchronize) == 80);
static_assert(offsetof(tenon_device, record_event) == 88);
static_assert(offsetof(tenon_device, wait_event) == 96);
static_assert(offsetof(tenon_device, destroy_event) == 104);
static_assert(offsetof(tenon_device, copy) == 112);
static_assert(offsetof(tenon_device, allocate_pinned) == 120);
static_assert(offsetof(tenon_device, deallocate_pinned) == 128);
static_assert(offsetof(tenon_device, queue_upload) == 136);
static_assert(offsetof(tenon_device, queue_download) == 144);
static_assert(offsetof(tenon_device, query_event) == 152);
static_assert(offsetof(tenon_device, record_timed_event) == 160);
static_assert(offsetof(tenon_device, seconds_between) == 168);
static_assert(offsetof(tenon_device, begin_graph) == 176);
static_assert(offsetof(tenon_device, finish_graph) == 184);
static_assert(offsetof(tenon_device, launch_graph) == 192);
static_assert(offsetof(tenon_device, destroy_graph) == 200);
static_assert(offsetof(tenon_device, dlpack_device_type) == 208);
static_assert(offsetof(tenon_device, dlpack_stream) == 216);
static_assert(offsetof(tenon_device, dlpack_lend) == 224);
static_assert(offsetof(tenon_device, dlpack_reclaim) == 232);

static_assert(offsetof(tenon_call, size) == 0);
static_assert(offsetof(tenon_call, name) == 8);
static_assert(offsetof(tenon_call, argument_count) == 16);
static_assert(offsetof(tenon_call, result_count) == 20);
static_assert(offsetof(tenon_call, arguments) == 24);
static_assert(offsetof(tenon_call, results) == 32);
static_assert(offsetof(tenon_call, device_index) == 40);
static_assert(offsetof(tenon_call, threads) == 44);
static_assert(offsetof(tenon_call, stream) == 48);

static_assert(offsetof(tenon_kernel, size) == 0);
static_assert(offsetof(tenon_kernel, device) == 8);
static_assert(offsetof(tenon_kernel, name) == 16);
static_assert(offsetof(tenon_kernel, priority) == 24);
static_assert(offsetof(tenon_kernel, run) == 32);

static_assert(offsetof(tenon_layer, size) == 0);
static_assert(offsetof(tenon_layer, name) == 8);
static_assert(offsetof(tenon_layer, run) == 16);

static_assert(offsetof(tenon_plugin, size) == 0);
static_assert(offsetof(tenon_plugin, abi_major) == 8);
static_assert(offsetof(tenon_plugin, abi_minor) == 12);
static_assert(offsetof(tenon_plugin, name) == 16);
static_assert(offsetof(tenon_plugin, description) == 24);
static_assert(offsetof(tenon_plugin, devices) == 32);
static_assert(offsetof(tenon_plugin, primitives) == 40);
static_assert(offsetof(tenon_plugin, schemas) == 48);
static_assert(offsetof(tenon_plugin, kernels) == 56);
static_assert(offsetof(tenon_plugin, layers) == 64);

static_assert(offsetof(tenon_view, size) == 0);
static_assert(offsetof(tenon_view, buffer) == 8);
static_assert(offsetof(tenon_view, offset) == 16);
static_assert(offsetof(tenon_view, layout) == 24);

static_assert(offsetof(tenon_host, size) == 0);
static_assert(offsetof(tenon_host, abi_major) == 8);
static_assert(offsetof(tenon_host, abi_minor) == 12);
static_assert(offsetof(tenon_host, fail) == 16);
static_assert(offsetof(tenon_host, log) == 24);
static_assert(offsetof(tenon_host, view) == 32);
static_assert(offsetof(tenon_host, allocate_result) == 40);
static_assert(offsetof(tenon_host, proceed) == 48);
static_assert(offsetof(tenon_host, read) == 56);

}  // namespace
