// The order of work in a stream and between streams. A slow map keeps a stream busy meanwhile.
#include <tenon/pinned_memory.h>
#include <tenon/timing.h>

#include <cstring>

#include "stepper.h"

namespace tenon::conformance {
namespace {

void require_streams(const Subject& subject) {
  if (subject.api().create_stream == nullptr)
    throw NotRun{Status::Absent, "the device has no streams"};
}

void check_order(Trial& trial) {
  Stepper stepper(trial.subject);
  const int64_t slow = stepper.slow_steps();
  stepper.enqueue(slow);
  stepper.expect_done(stepper.stream, "a download after a slow launch");
  stepper.enqueue(slow);
  stepper.set(7);
  for (int launch = 0; launch < 100; ++launch) stepper.enqueue(between(trial.random, 1, 50));
  stepper.expect_done(stepper.stream,
                      "a slow launch, an upload over its result, then 100 launches in place");
}

void check_synchronize(Trial& trial) {
  require_streams(trial.subject);
  const Stream other(trial.subject.device);
  Stepper stepper(trial.subject);
  stepper.enqueue(stepper.slow_steps());
  stepper.stream.synchronize();
  stepper.expect_done(other, "a download on another stream, after synchronize");
}

void check_events(Trial& trial) {
  if (trial.subject.api().record_event == nullptr)
    throw NotRun{Status::Absent, "the device has no events"};
  const Stream second(trial.subject.device);
  const Stream third(trial.subject.device);
  Stepper stepper(trial.subject);
  const int64_t slow = stepper.slow_steps();
  for (int round = 0; round < 2; ++round) {
    stepper.enqueue(slow);
    second.wait(stepper.stream);
    stepper.expect_done(second,
                        "a download on a stream that waits for an event after a slow launch");
    stepper.enqueue(slow);
    second.wait(stepper.stream);
    third.wait(second);
    stepper.expect_done(third,
                        "a download on a stream that waits for one that waits for a slow launch");
  }
}

void require_slot(auto* slot, const char* what) {
  if (slot == nullptr) throw NotRun{Status::Absent, fmt::format("the device has no {}", what)};
}

void check_copy(Trial& trial) {
  const tenon_device& api = trial.subject.api();
  require_slot(api.copy, "copies");
  Stepper stepper(trial.subject);
  const DeviceBuffer target(stepper.stream, Bytes(9));
  stepper.enqueue(stepper.slow_steps());
  check_status(api.copy(trial.subject.device.index(), handle_of(stepper.stream), target.handle(), 3,
                        stepper.buffer(), 0, sizeof(uint32_t)));
  const Bytes bytes = target.contents();
  uint32_t state = 0;
  std::memcpy(&state, &bytes[3], sizeof state);
  stepper.expect_state(state, "a copy to offset 3 after a slow launch");
  require(bytes[2] == std::byte() && bytes[7] == std::byte(), "a copy wrote outside its range");
}

void check_pinned(Trial& trial) {
  const tenon_device& api = trial.subject.api();
  require_slot(api.allocate_pinned, "pinned memory");
  const int32_t index = trial.subject.device.index();
  const Storage pinned = allocate_pinned(2 * sizeof(uint32_t), trial.subject.device);
  require(reinterpret_cast<uintptr_t>(pinned->buffer()) % 64 == 0, "it isn't aligned to 64");
  uint32_t* word = static_cast<uint32_t*>(pinned->buffer()) + 1;
  Stepper stepper(trial.subject);
  void* stream = handle_of(stepper.stream);

  stepper.enqueue(stepper.slow_steps());
  check_status(api.queue_download(index, stream, word, stepper.buffer(), 0, sizeof *word));
  const Event event(stepper.stream, Event::Plain);
  if (event.is_reached())
    stepper.expect_state(*word, "a queued download, once its event is reached");
  stepper.stream.synchronize();
  require(event.is_reached(), "an event isn't reached after synchronize");
  stepper.expect_state(*word, "a queued download after a slow launch");

  stepper.enqueue(stepper.slow_steps());
  check_status(api.queue_download(index, stream, word, stepper.buffer(), 0, sizeof *word));
  check_status(api.upload(index, stream, stepper.buffer(), 0, "junk", sizeof *word));
  check_status(api.queue_upload(index, stream, stepper.buffer(), 0, word, sizeof *word));
  stepper.expect_done(stepper.stream, "a queued download, an overwrite, and a queued upload");
}

void check_timing(Trial& trial) {
  require_slot(trial.subject.api().record_timed_event, "timed events");
  Stepper stepper(trial.subject);
  const int64_t slow = stepper.slow_steps();
  const Stopwatch stopwatch;
  const Instant before(stepper.stream);
  stepper.enqueue(slow);
  const Instant after(stepper.stream);
  const double seconds = seconds_between(before, after);
  const double waited = stopwatch.seconds();
  // A busy host can take any time to notice the end, so the lower bound only tests the unit.
  require(seconds > waited / 500 && seconds < 1.1 * waited,
          "the events are {} s apart, around a launch that the host waited {} s for", seconds,
          waited);
  stepper.expect_done(Stream(trial.subject.device), "a download on another stream, after timing");
}

void check_graph(Trial& trial) {
  require_slot(trial.subject.api().begin_graph, "graphs");
  constexpr int kLaunches = 5;
  Stepper stepper(trial.subject);
  const int64_t slow = stepper.slow_steps();
  stepper.enqueue(slow);
  auto graph = stepper.capture(kLaunches);
  stepper.expect_done(stepper.stream, "a slow launch, and a graph that isn't launched yet");
  stepper.enqueue(slow);
  stepper.set(7);
  for (int round = 0; round < 3; ++round) stepper.launch(*graph, kLaunches);
  stepper.expect_done(stepper.stream, "a slow launch, an upload, and a graph three times");
  stepper.enqueue(slow);
  stepper.launch(*graph, kLaunches);
  graph.reset();
  stepper.expect_done(stepper.stream, "a graph that was destroyed while it was queued");
}

}  // namespace

void add_stream_cases(Suite& suite) {
  suite.add("stream/order", check_order);
  suite.add("stream/synchronize", check_synchronize);
  suite.add("stream/events", check_events);
  suite.add("stream/copy", check_copy);
  suite.add("stream/pinned", check_pinned);
  suite.add("stream/timing", check_timing);
  suite.add("stream/graph", check_graph);
}

}  // namespace tenon::conformance
