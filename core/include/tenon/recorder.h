// The hook through which work is recorded instead of done. Internal.
#pragma once

#include <tenon/tensor.h>

#include <functional>

namespace tenon {

struct Task;

// Work that isn't a primitive: a copy between devices, or a plugin's own kernel.
struct OpaqueWork {
  std::vector<Tensor> tensors;
  std::vector<bool> written;
  // Given tensors laid out like those above. It must hold none of those itself.
  std::function<void(Tensors)> run;
  bool random = false;
  bool capturable = false;  // All it does is run plans that a device graph can hold.
};

// While `this_thread.recorder` is set nothing is computed, and new storages are placeholders.
class Recorder {
 public:
  virtual ~Recorder() = default;
  virtual void record(const Task& task) = 0;
  virtual void record(OpaqueWork work) = 0;
};

// Thrown during a recording by a call that needs a tensor's values on the host.
class Unrecordable : public ValueError {
 public:
  using ValueError::ValueError;
};

}  // namespace tenon
