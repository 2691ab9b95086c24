// Runs a kernel's CUDA source on the host, with a fiber for each thread of a block.
#pragma once

#include <cstdint>
#include <string>

namespace tenon::cuda {

class HostKernel {
 public:
  // Compiles it as C++. It traps at a misaligned access, an index past a shared or local array, or
  // a signed overflow.
  explicit HostKernel(const std::string& text);
  HostKernel(const HostKernel&) = delete;
  HostKernel& operator=(const HostKernel&) = delete;
  ~HostKernel();

  // Each warp runs alone from one barrier to the next, so a missing barrier gives wrong results.
  // Throws if threads disagree about reaching a barrier or a shuffle.
  void launch(int64_t blocks, int block_size, const int64_t* arguments) const;

 private:
  void* library_;
};

}  // namespace tenon::cuda
