#include "kernel_source.hpp"

namespace tenon::cuda {
namespace {

// The frame's `run` is inlined into `kEntry`, which unpacks its arguments.
constexpr source::Dialect kCudaCpp{
    .header = "",
    .int64 = "long long",
    .kernel = "static __device__ __forceinline__",
    .function = "static __device__ __forceinline__",
    .global = "",
    .shared = "__shared__",
    .in_shared = "",
    .barrier = "__syncthreads()",
    .local_id = "threadIdx.x",
    .group_id = "(i64)blockIdx.y * gridDim.x + blockIdx.x",
    .float_from_bits = "__uint_as_float",
    .bits_from_float = "__float_as_uint",
    .double_from_bits = "__longlong_as_double",
    .bits_from_double = "(u64)__double_as_longlong",
    .fetch_add32 = "atomicAdd",
    .compare_swap32 = "atomicCAS",
    .compare_swap64 = "atomicCAS",
    .float_from_half =
        R"(float value; asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits)); return value;)",
    .half_from_float =
        R"(u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); return bits;)",
    .shuffle = "__shfl_sync(0xffffffffu, value, source)",
    // The conversion of a pair runs at the full rate.
    .quick_bfloat16 = R"(
#if __CUDA_ARCH__ >= 800
u32 pair; asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(value)); return (u16)pair;
#endif
)",
    .quick_min = R"(
#if __CUDA_ARCH__ >= 800
asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a;
#endif
)",
    .quick_max = R"(
#if __CUDA_ARCH__ >= 800
asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a;
#endif
)"};

// Without __grid_constant__, taking the array's address would copy it for each thread.
constexpr std::string_view kEntry = R"(
struct Arguments { i64 at[$count]; };
extern "C" __global__ void __launch_bounds__(GROUP_SIZE)
$name(const __grid_constant__ Arguments arguments) {
  run(arguments.at + $words, (u32*)arguments.at[$failure], (u64*)arguments.at[$scratch],
      (i32)arguments.at[$pass]$buffers);
}
)";

}  // namespace

// The hardware's exponential takes under half the instructions of the lowered one, which would
// keep a softmax of half types from saturating memory.
int computes(uint16_t op, tenon_dtype type) {
  return op == TENON_OP_EXP && type == TENON_FLOAT32 ? 1 : source::renders(op, type);
}

source::Tuning tuning_for(int multiprocessors, int threads_per_multiprocessor) {
  return {.group_size = 256,
          .grain = 4,
          .busy_items = int64_t{multiprocessors} * threads_per_multiprocessor,
          .shared_bytes = size_t{48} << 10,  // The most that a kernel may declare, on any GPU.
          .largest_group = 1024,
          .specialize_from = 256,
          .buffers_are_addresses = true};
}

std::unique_ptr<source::Generator> make_generator(const tenon_problem& problem,
                                                  const source::Tuning& tuning) {
  return source::make_generator(problem, kCudaCpp, tuning);
}

size_t argument_count(const plugin::Program& program, size_t rank) {
  return kFirstBufferWord + program.operand_dtypes.size() + source::word_count(program, rank);
}

void write_arguments(std::span<int64_t> arguments, const plugin::Program& program,
                     const tenon_launch& launch, const source::Schedule& schedule) {
  const size_t operands = program.operand_dtypes.size();
  for (size_t operand = 0; operand < operands; ++operand) {
    arguments[kFirstBufferWord + operand] =
        reinterpret_cast<int64_t>(launch.operands[operand].buffer);
  }
  std::ranges::copy(schedule.words, &arguments[kFirstBufferWord + operands]);
}

std::string kernel_text(const source::Generator& generator, const source::Variant& variant,
                        size_t argument_count) {
  const std::vector<tenon_dtype>& dtypes = generator.program().operand_dtypes;
  std::string buffers;
  for (size_t operand = 0; operand < dtypes.size(); ++operand) {
    if (dtypes[operand] == TENON_NO_DTYPE) continue;
    buffers += source::fill(", ($M*)arguments.at[$n]", {{"M", source::memory_type(dtypes[operand])},
                                                        {"n", kFirstBufferWord + operand}});
  }
  return generator.text(variant) +
         source::fill(kEntry, {{"count", argument_count},
                               {"name", kEntryPoint},
                               {"words", kFirstBufferWord + dtypes.size()},
                               {"failure", +kFailureWord},
                               {"scratch", +kScratchWord},
                               {"pass", +kPassWord},
                               {"buffers", buffers}});
}

Grid grid_for(int64_t blocks) {
  constexpr int64_t kWidest = INT32_MAX;
  constexpr int64_t kHighest = UINT16_MAX;
  if (blocks > kWidest * kHighest) {
    throw plugin::Failure(TENON_ERROR_VALUE, "cuda: too many elements for one launch");
  }
  const int64_t height = source::divide_up(blocks, kWidest);
  return {static_cast<unsigned>(source::divide_up(blocks, height)), static_cast<unsigned>(height)};
}

}  // namespace tenon::cuda
