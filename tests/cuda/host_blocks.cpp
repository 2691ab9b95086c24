#include "host_blocks.hpp"

#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace tenon::cuda {
namespace {

constexpr int kWarp = 32;

enum Stop : int { kAtBarrier, kAtShuffle, kDone };  // NOLINT(performance-enum-size)

// As the shim declares it.
struct Thread {
  unsigned index;
  unsigned block;
  void (*stop)(int);
};

constexpr const char* kShim = R"(
struct Thread { unsigned index, block; void (*stop)(int); };
static const Thread* thread;
struct Index { unsigned x, y; };
#define threadIdx (Index{thread->index})
#define blockIdx (Index{thread->block})
#define gridDim (Index{})
#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static
// Without __CUDA_ARCH__, the only assembly is the two conversions of float16.
#define asm(...) \
  if (__builtin_strstr(#__VA_ARGS__, "cvt.f32.f16")) value = __builtin_bit_cast(_Float16, bits); \
  else bits = __builtin_bit_cast(unsigned short, (_Float16)value)
#define __syncthreads() thread->stop(0)
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))
#define atomicCAS __sync_val_compare_and_swap
#define atomicAdd __sync_fetch_and_add
#define MATH(name) \
  template <class T, class... More> static T name(T x, More... more) { \
    return sizeof x == 4 ? __builtin_##name##f(x, more...) : __builtin_##name(x, more...); \
  }
MATH(exp) MATH(fabs) MATH(fma) MATH(sqrt) MATH(floor) MATH(ceil) MATH(trunc) MATH(rint)
template <class T> static T __shfl_sync(unsigned, T value, int source) {
  static T values[32];
  values[thread->index % 32] = value;
  thread->stop(1);
  value = values[source];
  thread->stop(1);
  return value;
}
)";

constexpr const char* kStart = R"(
extern "C" void start(const Thread* running, const Arguments* arguments) {
  thread = running;
  entry(*arguments);
}
)";

struct Fiber {
  static constexpr size_t kStackBytes = 64 << 10;

  ucontext_t context;
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  int stopped = kDone;
};

// The block that is running.
struct {
  ucontext_t scheduler;
  std::vector<Fiber> fibers;
  Thread thread;
  void (*start)(const Thread*, const int64_t*);
  const int64_t* arguments;
} block;

void stop(int reason) {
  Fiber& fiber = block.fibers[block.thread.index];
  fiber.stopped = reason;
  swapcontext(&fiber.context, &block.scheduler);
}

void run_thread() {
  block.start(&block.thread, block.arguments);
  stop(kDone);
}

int common_stop(std::span<const Fiber> fibers) {
  if (std::ranges::count(fibers, fibers[0].stopped, &Fiber::stopped) != std::ssize(fibers)) {
    throw std::logic_error("threads diverged at a barrier or a shuffle");
  }
  return fibers[0].stopped;
}

void run_warp(int first) {
  do {
    for (int index = first; index < first + kWarp; ++index) {
      block.thread.index = index;
      swapcontext(&block.scheduler, &block.fibers[index].context);
    }
  } while (common_stop(std::span(block.fibers).subspan(first, kWarp)) == kAtShuffle);
}

}  // namespace

HostKernel::HostKernel(const std::string& text) {
  static int count = 0;
  const std::string path =
      "./host_kernel_" + std::to_string(getpid()) + "_" + std::to_string(count++);
  std::ofstream(path + ".cpp") << kShim << text << kStart;
  const std::string command = TENON_HOST_COMPILER
                              " -std=c++17 -w -shared -fPIC -fno-strict-aliasing -ffp-contract=off "
                              "-fsanitize-undefined-trap-on-error"
                              " -fsanitize=alignment,bounds,signed-integer-overflow -o " +
                              path + ".so " + path + ".cpp";
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::system(command.c_str()) != 0) throw std::runtime_error("failed: " + command);
  library_ = dlopen((path + ".so").c_str(), RTLD_NOW);
  for (const char* suffix : {".cpp", ".so"}) std::filesystem::remove(path + suffix);
  if (library_ == nullptr) throw std::runtime_error(dlerror());
}

HostKernel::~HostKernel() { dlclose(library_); }

void HostKernel::launch(int64_t blocks, int block_size, const int64_t* arguments) const {
  block.start = reinterpret_cast<decltype(block.start)>(dlsym(library_, "start"));
  block.arguments = arguments;
  block.fibers.resize(block_size);
  for (block.thread = {0, 0, stop}; block.thread.block < blocks; ++block.thread.block) {
    for (Fiber& fiber : block.fibers) {
      getcontext(&fiber.context);
      fiber.context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_size = Fiber::kStackBytes};
      makecontext(&fiber.context, run_thread, 0);
    }
    do {
      for (int first = 0; first < block_size; first += kWarp) run_warp(first);
    } while (common_stop(block.fibers) == kAtBarrier);
  }
}

}  // namespace tenon::cuda
