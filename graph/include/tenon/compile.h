// Recording a function once, and replaying it optimised.
#pragma once

#include <tenon/value.h>

#include <functional>

namespace tenon {

// Copies share their recordings, and any thread may call one.
//
// The function is recorded for each signature: the tensors' dtypes, devices, shapes, strides,
// offsets and aliasing, and all other values. Later calls only replay, so it must do the same for
// the same signature. It may write to its arguments and to tensors that it captures, and draw
// random numbers. Reading a tensor's values on the host is an error.
//
// It may run a backward pass and an optimiser. A call whose history a later pass could follow isn't
// replayed, but runs as it is.
class CompiledFunction {
 public:
  using Function = std::function<std::vector<Boxed>(Span<Value>)>;

  // When a signature is recorded. Until then the function runs as it is.
  enum class When : uint8_t { First, Repeated };

  explicit CompiledFunction(Function function, When when = When::Repeated);

  // When recording fails, with `Unrecordable` or any other error, none of the work has been done.
  std::vector<Boxed> call(Span<Value> arguments) const;
  std::vector<Tensor> operator()(Tensors arguments) const;

  struct Statistics {
    int64_t eager_calls = 0;
    int64_t recordings = 0;
    int64_t replays = 0;
    // Of the latest recording.
    int64_t recorded_nodes = 0;
    int64_t replayed_nodes = 0;
    int64_t workspace_bytes = 0;
  };
  Statistics statistics() const;

 private:
  class Cache;
  std::shared_ptr<Cache> cache_;
};

// Records on the first call.
CompiledFunction compile(std::function<std::vector<Tensor>(Tensors)> function);

}  // namespace tenon
