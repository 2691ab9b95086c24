// What a recorded function does to the gradients that leaves keep. Internal.
//
// Those that it reads become further arguments of the recording, and those that it sets further
// results. So a replay does to them what a call would.
#pragma once

#include <tenon/value.h>

#include <functional>

namespace tenon {

namespace autograd {
class GradSlot;
}

class GradientEffects {
 public:
  using Function = std::function<std::vector<Boxed>(Span<Value>)>;

  // Whether a backward pass from inside a call could reach a history made before it.
  static bool have_history(Span<Value> arguments);

  // Within a recording, calls the function on the stand-ins for the arguments and for `read`'s
  // gradients, which follow them. Afterwards no kept gradient has changed.
  std::vector<Boxed> record(const Function& function, Span<Value> arguments, Span<Value> stand_ins);
  // It read a gradient that it had no stand-in for, and must be recorded again.
  bool is_incomplete() const { return is_incomplete_; }
  // It leaves a history that a later backward pass could follow, which a replay wouldn't.
  bool leaves_history() const { return leaves_history_; }

  // The kept gradients that a call would read, as they are now.
  std::vector<Tensor> read(Span<Value> arguments) const;
  // Takes the gradients off the end of a replay's results, and keeps them.
  void keep(Span<Value> arguments, std::vector<Boxed>& results) const;

 private:
  friend class autograd::GradSlot;
  class Log;

  // The slot of an argument, by its place among the tensors, or else that of a captured leaf.
  struct Place {
    std::shared_ptr<autograd::GradSlot> captured;
    size_t argument = 0;
  };

  static std::shared_ptr<autograd::GradSlot> slot_at(const Place& place, Tensors arguments);

  std::vector<Place> reads_;
  std::vector<Place> writes_;
  bool is_incomplete_ = false;
  bool leaves_history_ = false;
};

}  // namespace tenon
