// A prepared primitive: generated kernels, compiled for one device.
#pragma once

#include <tenon/plugin/source.hpp>

#include "stream.hpp"

namespace tenon::opencl {

namespace source = plugin::source;

class Plan {
 public:
  Plan(Device& device, const tenon_problem& problem);

  // Whether the device has the types that the kernel needs, and room for its arguments.
  bool fits_device() const;
  // The general kernel. Others are compiled when a launch first needs them.
  void compile() const { kernel_for(generator_->general()); }
  void run(const tenon_launch& launch) const;

 private:
  Kernel& kernel_for(const source::Variant& variant) const;

  Device& device_;
  std::unique_ptr<source::Generator> generator_;
  mutable source::VariantKernels<Kernel*> kernels_;
};

}  // namespace tenon::opencl
