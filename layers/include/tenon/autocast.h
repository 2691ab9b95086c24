// Mixed precision: products and convolutions in a half type, and delicate operators in float32.
#pragma once

#include <tenon/dtype.h>
#include <tenon/thread_state.h>

#include <optional>

namespace tenon {

// PyTorch has one list of operators for the CPU, and another for CUDA.
enum class AutocastList : uint8_t {
  OfDevice,  // The first for tensors on `cpu`, and the second for those on any other device.
  Cpu,
  Accelerator,
};

struct Autocast {
  std::optional<DType> dtype;  // None while it is off.
  AutocastList list = AutocastList::OfDevice;
};

// This thread's setting.
Autocast current_autocast();

// While it exists, this thread's calls convert their floating-point arguments, other than float64,
// as `torch.autocast` does. In-place and out= calls, and those given a dtype, are left alone. The
// conversions are ordinary calls, so gradients pass through them.
class [[nodiscard]] AutocastScope {
 public:
  // BFloat16 or Float16; or nullopt, which turns it off.
  explicit AutocastScope(std::optional<DType> dtype, AutocastList list = AutocastList::OfDevice);

 private:
  ScopedValue<Autocast> setting_;
  ScopedValue<DispatchKeys> keys_;
};

}  // namespace tenon
