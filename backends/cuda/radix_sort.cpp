#include "radix_sort.hpp"

#include <tenon/plugin/source/sort.hpp>
#include <utility>

#include "cub.hpp"

namespace tenon::cuda {
namespace {

namespace source = plugin::source;

struct Cub {
  Library library{"libtenon-cub.so", "CUB sort library"};
  TENON_CUDA_IMPORT(tenon_cub_error_text);
  TENON_CUDA_IMPORT(tenon_cub_sort);
};

const Cub& cub() {
  static const auto* const api = new Cub;
  return *api;
}

}  // namespace

template <>
void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  throw Failure(
      status == cudaErrorMemoryAllocation ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_DEVICE,
      std::string("cuda: ") + call + " failed: " + cub().tenon_cub_error_text.unchecked(status) +
          " (CUDA runtime error " + std::to_string(status) + ")");
}

namespace {

constexpr int32_t kNone = TENON_NO_VALUE;

// Floats are read as integers, so that a NaN keeps its bits.
tenon_dtype bits_dtype(tenon_dtype dtype) {
  if (!plugin::is_float(dtype)) return dtype;
  const int size = plugin::dtype_size(dtype);
  return size == 2 ? TENON_INT16 : size == 4 ? TENON_INT32 : TENON_INT64;
}

int key_bits(tenon_dtype dtype) { return dtype == TENON_BOOL ? 1 : 8 * plugin::dtype_size(dtype); }

tenon_dtype encoded_dtype(tenon_dtype dtype) {
  return key_bits(dtype) > 32 ? TENON_INT64 : TENON_INT32;
}

// The highest of the key's bits and all above it, or 0 if it has no sign.
int64_t sign_mask(tenon_dtype dtype) {
  return dtype == TENON_BOOL || dtype == TENON_UINT8 ? 0 : int64_t{-1} << (key_bits(dtype) - 1);
}

// 0 for an integer.
int64_t infinity_bits(tenon_dtype dtype) {
  switch (dtype) {
    case TENON_FLOAT16: return 0x7c00;
    case TENON_BFLOAT16: return 0x7f80;
    case TENON_FLOAT32: return 0x7f80'0000;
    case TENON_FLOAT64: return 0x7ff0'0000'0000'0000;
    default: return 0;
  }
}

struct Map : plugin::Program {
  int32_t emit(uint16_t op, tenon_dtype type, int32_t a, int32_t b = kNone, int32_t c = kNone) {
    code.push_back({op, type, 0, a, b, c, 0});
    return static_cast<int32_t>(code.size()) - 1;
  }
  int32_t leaf(uint16_t op, tenon_dtype type, int64_t imm) {
    const int32_t value = emit(op, type, kNone);
    code.back().imm = imm;
    return value;
  }

  // With two inputs, and these two outputs.
  std::unique_ptr<Plan> plan(Device& device, int32_t first, int32_t second) {
    input_count = 2;
    stores = {{first, kNone, kNone}, {second, kNone, kNone}};
    const plugin::FormulaView formula(*this);
    return make_generated_plan(device, {.primitive = TENON_MAP, .formula = formula.get()});
  }
};

// From keys and their columns, to encoded keys and places. The parameters are the bits to flip, and
// those of infinity.
std::unique_ptr<Plan> make_encoding(Device& device, tenon_dtype dtype) {
  const tenon_dtype type = encoded_dtype(dtype);
  Map map;
  map.operand_dtypes = {bits_dtype(dtype), TENON_NO_DTYPE, type, TENON_INT32};
  map.parameter_count = 2;
  int32_t order = map.leaf(TENON_OP_LOAD, plugin::value_type(bits_dtype(dtype)), 0);
  if (dtype == TENON_BOOL) order = map.emit(TENON_OP_CAST, type, order);
  if (plugin::is_float(dtype)) {
    const auto constant = [&](int64_t value) { return map.leaf(TENON_OP_CONST, type, value); };
    const int32_t infinity = map.leaf(TENON_OP_PARAM, type, 1);
    const int32_t magnitude = map.emit(TENON_OP_AND, type, order, constant(~sign_mask(dtype)));
    const int32_t is_negative = map.emit(TENON_OP_LT, TENON_BOOL, order, constant(0));
    const int32_t is_nan = map.emit(TENON_OP_LT, TENON_BOOL, infinity, magnitude);
    const int32_t negated = map.emit(TENON_OP_NEG, type, magnitude);
    const int32_t number = map.emit(TENON_OP_SELECT, type, is_negative, negated, magnitude);
    order = map.emit(TENON_OP_SELECT, type, is_nan, constant(~sign_mask(dtype)), number);
  }
  const int32_t key = map.emit(TENON_OP_XOR, type, order, map.leaf(TENON_OP_PARAM, type, 0));
  const int32_t column = map.leaf(TENON_OP_POSITION, TENON_INT64, 1);
  return map.plan(device, key, map.emit(TENON_OP_CAST, TENON_INT32, column));
}

// From each row's first key and the sorted places, to a sort's outputs. The parameter is the stride
// of the keys along a row.
std::unique_ptr<Plan> make_gathering(Device& device, tenon_dtype dtype) {
  const tenon_dtype bits = bits_dtype(dtype);
  Map map;
  map.operand_dtypes = {bits, TENON_INT32, bits, TENON_INT64};
  map.parameter_count = 1;
  const int32_t place =
      map.emit(TENON_OP_CAST, TENON_INT64, map.leaf(TENON_OP_LOAD, TENON_INT32, 1));
  const int32_t offset =
      map.emit(TENON_OP_MUL, TENON_INT64, place, map.leaf(TENON_OP_PARAM, TENON_INT64, 0));
  const int32_t always = map.leaf(TENON_OP_CONST, TENON_BOOL, 1);
  return map.plan(device, map.emit(TENON_OP_GATHER, plugin::value_type(bits), offset, always),
                  place);
}

void run_map(Plan& map, Queue& queue, const std::vector<int64_t>& sizes,
             std::initializer_list<tenon_operand> operands,
             std::initializer_list<int64_t> parameters) {
  map.run(queue, {.size = sizeof(tenon_launch),
                  .rank = static_cast<uint32_t>(sizes.size()),
                  .sizes = sizes.data(),
                  .operands = operands.begin(),
                  .parameters = parameters.begin()});
}

}  // namespace

RadixSort::RadixSort(Device& device, const tenon_problem& problem)
    : hardware_(device.hardware()),
      dtype_(problem.key_dtype),
      descending_(problem.descending != 0),
      encoding_(make_encoding(device, dtype_)),
      gathering_(make_gathering(device, dtype_)) {}

// CUB gives a row a whole block at least, where the merge sort gives a short one a single thread.
bool RadixSort::suits(const tenon_launch& launch) const {
  const source::Geometry shape(launch, 1);
  return hardware_.architecture >= kOldestCubArchitecture && launch.parameters[0] > 0 &&
         shape.length > source::kSortSegment && shape.length <= kLongestCubRow &&
         shape.rows * shape.length >= hardware_.tuning.specialize_from;
}

void RadixSort::run(Queue& queue, const tenon_launch& launch) const {
  const source::Geometry shape(launch, 1);
  const size_t count = shape.rows * shape.length;
  const size_t key_bytes = count * plugin::dtype_size(encoded_dtype(dtype_));
  const Scratch keys(queue, key_bytes);
  const Scratch sorted_keys(queue, key_bytes);
  const Scratch places(queue, count * sizeof(uint32_t));
  const Scratch sorted_places(queue, count * sizeof(uint32_t));
  void* const keys_at = handle_of(keys.address());
  auto* const places_at = static_cast<uint32_t*>(handle_of(places.address()));
  const PairSort sort{.rows = shape.rows,
                      .length = shape.length,
                      .key_bits = key_bits(dtype_),
                      .keys = keys_at,
                      .places = places_at,
                      .sorted_keys = handle_of(sorted_keys.address()),
                      .sorted_places = static_cast<uint32_t*>(handle_of(sorted_places.address()))};
  size_t workspace_bytes = 0;
  cub().tenon_cub_sort(&sort, nullptr, &workspace_bytes, queue.handle());
  const Scratch workspace(queue, std::max<size_t>(workspace_bytes, 1));

  std::vector sizes(launch.sizes, launch.sizes + launch.rank);
  std::vector<int64_t> dense(launch.rank);
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), dense.rbegin(), int64_t{1}, std::multiplies());
  std::vector<int64_t> columns(launch.rank);
  columns.back() = 1;
  const tenon_operand& input = launch.operands[0];
  run_map(*encoding_, queue, sizes,
          {input,
           {nullptr, 0, columns.data()},
           {keys_at, 0, dense.data()},
           {places_at, 0, dense.data()}},
          {descending_ ? ~sign_mask(dtype_) : sign_mask(dtype_), infinity_bits(dtype_)});

  cub().tenon_cub_sort(&sort, handle_of(workspace.address()), &workspace_bytes, queue.handle());

  sizes.back() = launch.parameters[0];
  std::vector row_starts(input.strides, input.strides + launch.rank);
  const int64_t stride = std::exchange(row_starts.back(), 0);
  run_map(*gathering_, queue, sizes,
          {{input.buffer, input.offset, row_starts.data()},
           {sort.sorted_places, 0, dense.data()},
           launch.operands[1],
           launch.operands[2]},
          {stride});
}

}  // namespace tenon::cuda
