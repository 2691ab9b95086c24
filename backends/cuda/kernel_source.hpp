// The shared generator's kernels in CUDA C++, and the arguments and grid that they are launched
// with. Nothing here calls the driver.
#pragma once

#include <tenon/plugin/source.hpp>

namespace tenon::cuda {

namespace source = plugin::source;

inline constexpr const char* kEntryPoint = "entry";

// A general kernel has room for this many axes. A launch with more needs a kernel of its own.
inline constexpr size_t kUsualRank = 8;

// For `tenon_primitive.computes`.
int computes(uint16_t op, tenon_dtype type);

source::Tuning tuning_for(int multiprocessors, int threads_per_multiprocessor);

std::unique_ptr<source::Generator> make_generator(const tenon_problem& problem,
                                                  const source::Tuning& tuning);

// A kernel has one parameter, an array of words: these, then the address of each operand's buffer,
// then the schedule's words. So shapes and scalars need no device memory and no copy.
enum ArgumentWord : uint8_t { kFailureWord, kScratchWord, kPassWord, kFirstBufferWord };

// The array's length, for launches of up to `rank` axes.
size_t argument_count(const plugin::Program& program, size_t rank);

// Fills in the buffers and the schedule's words. The array must be long enough for the launch's
// rank.
void write_arguments(std::span<int64_t> arguments, const plugin::Program& program,
                     const tenon_launch& launch, const source::Schedule& schedule);

// The kernel whose array has this length.
std::string kernel_text(const source::Generator& generator, const source::Variant& variant,
                        size_t argument_count);

struct Grid {
  unsigned width;
  unsigned height;
};

// It has at least this many blocks.
Grid grid_for(int64_t blocks);

}  // namespace tenon::cuda
