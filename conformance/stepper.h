// Work that keeps a stream busy, and shows how much of it has been done.
#pragma once

#include "device_buffer.h"
#include "launch_check.h"
#include "stopwatch.h"

namespace tenon::conformance {

// Steps a random number generator in place, so that its state tells how much work has been done.
class Stepper {
 public:
  explicit Stepper(const Subject& subject)
      : stream(subject.device), plan_(prepare_case(subject, stepping())) {}

  void set(uint32_t state) {
    buffer_.upload(std::as_bytes(std::span(&state, 1)));
    state_ = state;
    owed_ = 0;
  }

  void enqueue(int64_t steps) {
    run_plan(steps);
    owed_ += steps;
  }

  // A graph of launches of one step each.
  std::unique_ptr<DeviceGraph> capture(int launches) {
    if (plan_->prepared.capturable == 0) throw NotRun{Status::Declined, "a map isn't capturable"};
    return std::make_unique<DeviceGraph>(stream, [&] {
      for (int launch = 0; launch < launches; ++launch) run_plan(1);
    });
  }

  void launch(const DeviceGraph& graph, int64_t steps) {
    graph.launch();
    owed_ += steps;
  }

  void* buffer() const { return buffer_.handle(); }

  // Enough that the host is far ahead of the device, if the stream is asynchronous.
  int64_t slow_steps() {
    constexpr int64_t kMost = int64_t{1} << 26;
    enqueue(1);  // The first launch may be slow for other reasons.
    for (int64_t steps = 1024;; steps *= 4) {
      stream.synchronize();
      const Stopwatch stopwatch;
      enqueue(steps);
      stream.synchronize();
      if (stopwatch.seconds() > 0.03 || steps >= kMost) return steps;
    }
  }

  // Downloads the state on that stream.
  void expect_done(const Stream& reader, std::string_view what) {
    uint32_t actual = 0;
    buffer_.download(std::as_writable_bytes(std::span(&actual, 1)), 0, reader);
    expect_state(actual, what);
  }

  void expect_state(uint32_t actual, std::string_view what) {
    for (; owed_ > 0; --owed_) state_ = (state_ * kFactor + 1) ^ kMask;
    require(actual == state_, "{}: expected {}, actual {}", what, state_, actual);
  }

  const Stream stream;

 private:
  static constexpr uint32_t kFactor = 1'664'525;
  static constexpr uint32_t kMask = 0x5a5a;

  void run_plan(int64_t steps) {
    const int64_t one = 1;
    const tenon_operand operand{buffer_.handle(), 0, &one};
    const tenon_operand operands[] = {operand, operand};
    tenon_launch launch{.size = sizeof(tenon_launch),
                        .rank = 1,
                        .sizes = &one,
                        .operands = operands,
                        .parameters = &steps,
                        .stream = handle_of(stream)};
    const StreamScope scope(stream);  // For the plan's scratch memory.
    plan_->run(launch, stream.device());
  }

  static Case stepping() {
    Builder code;
    const auto constant = [&](int64_t value) {
      return code.source(TENON_OP_CONST, TENON_INT32, value);
    };
    const int32_t start = code.load(TENON_INT32);
    const int32_t loop =
        code.emit(TENON_OP_LOOP, TENON_INT64,
                  code.source(TENON_OP_PARAM, TENON_INT64, code.parameter_count++));
    const int32_t state = code.emit(TENON_OP_CARRY, TENON_INT32, start);
    int32_t next = code.emit(TENON_OP_MUL, TENON_INT32, state, constant(kFactor));
    next = code.emit(TENON_OP_ADD, TENON_INT32, next, constant(1));
    next = code.emit(TENON_OP_XOR, TENON_INT32, next, constant(kMask));
    code.emit(TENON_OP_NEXT, TENON_NO_DTYPE, state, next);
    code.emit(TENON_OP_END, TENON_NO_DTYPE, loop);
    code.output(TENON_INT32, state);
    return {TENON_MAP, code};
  }

  std::unique_ptr<Plan> plan_;
  DeviceBuffer buffer_{stream, Bytes(sizeof(uint32_t))};
  uint32_t state_ = 0;
  int64_t owed_ = 0;  // Steps that the device has been given, and `state_` hasn't.
};

}  // namespace tenon::conformance
