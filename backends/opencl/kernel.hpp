// A compiled kernel, with the arguments that tenon/plugin/source/frame.hpp lists.
#pragma once

#include <atomic>
#include <mutex>

#include "hardware.hpp"

namespace tenon::opencl {

struct KernelArguments {
  cl_mem words;
  cl_mem failure;
  cl_mem scratch;
  cl_int pass;
  std::vector<cl_mem> buffers;
};

class Kernel {
 public:
  static constexpr size_t kFixedArguments = 4;

  // From the disk cache, or else compiled and put there.
  Kernel(cl_context context, const Hardware& hardware, const std::string& text, int group_size);

  // At least this many groups run.
  void enqueue(cl_command_queue queue, const KernelArguments& arguments, int64_t groups);

 private:
  Owned<cl_kernel, clReleaseKernel> kernel_;
  int group_size_;
  std::mutex mutex_;  // Arguments are set on the kernel itself.
  std::atomic<bool> has_run_ = false;
};

}  // namespace tenon::opencl
