#include "profiler.h"

#include <tenon/device_state.h>
#include <tenon/key_handlers.h>
#include <tenon/observer.h>
#include <tenon/plugins.h>
#include <tenon/profile.h>
#include <tenon/timing.h>

#include <map>

namespace tenon {

class Profiler : public Observer {
 public:
  void begin_operator(const Operator& op) { open({ProfileEvent::Kind::Operator, op.name()}); }

  void begin(const Work& work) override {
    const bool is_launch = !work.plugin.empty();
    const Operator* op = this_thread.current_operator;
    if (is_launch && device_state(work.device).api.record_timed_event != nullptr) {
      const Stream stream = Stream::current(work.device);
      // The two clocks are lined up once for each device, when it is idle.
      if (!origins_.contains(work.device.code())) {
        Instant origin(stream);
        seconds_between(origin, origin);
        origins_.emplace(work.device.code(), Origin{std::move(origin), now()});
      }
      timed_.emplace(events_.size(), Timed{Instant(stream)});
    }
    open({is_launch ? ProfileEvent::Kind::Launch : ProfileEvent::Kind::HostFallback,
          op != nullptr ? op->name() : "", std::string(work.plugin), std::string(work.what),
          work.device});
  }

  void end() noexcept override {
    ProfileEvent& event = events_[open_.back()];
    event.host.length = now() - event.host.start;
    if (const auto timed = timed_.find(open_.back()); timed != timed_.end()) {
      try {
        timed->second.end.emplace(Stream::current(event.device));
      } catch (const std::exception&) {
        timed_.erase(timed);  // A device that has failed says so to whoever next waits for it.
      }
    }
    open_.pop_back();
  }

  Profile profile() const {
    Profile profile{events_};
    for (const auto& [place, timed] : timed_) {
      if (!timed.end) continue;
      ProfileEvent& event = profile.events[place];
      const Origin& origin = origins_.at(event.device.code());
      event.on_device = {origin.on_host + seconds_between(origin.instant, timed.start),
                         seconds_between(timed.start, *timed.end)};
    }
    return profile;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Origin {
    Instant instant;
    double on_host;
  };
  struct Timed {
    Instant start;
    std::optional<Instant> end{};
  };

  double now() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void open(ProfileEvent event) {
    event.depth = static_cast<int>(open_.size());
    events_.push_back(std::move(event));
    open_.push_back(events_.size() - 1);
    events_.back().host.start = now();
  }

  // Launches tell an observer only while one is open. An outer one goes on counting.
  std::unique_ptr<UsageScope> usage_{this_thread.usage == nullptr ? new UsageScope : nullptr};
  ScopedValue<Observer*> observing_{current, this};
  Clock::time_point start_ = Clock::now();
  std::vector<ProfileEvent> events_;
  std::vector<size_t> open_;
  std::map<int64_t, Origin> origins_;
  std::map<size_t, Timed> timed_;  // By event.
};

void call_profiled(const Operator& op, const Value* arguments, Results& results) {
  const KeyOff outermost_only(DispatchKey::Profile);
  if (this_thread.recorder != nullptr) return pass_on(op, arguments, results);
  auto* profiler = static_cast<Profiler*>(Observer::current);
  profiler->begin_operator(op);
  const std::unique_ptr<Profiler, void (*)(Profiler*)> ending(profiler,
                                                              [](Profiler* open) { open->end(); });
  pass_on(op, arguments, results);
}

ProfileScope::ProfileScope() {
  require(Observer::current == nullptr, "this thread is already being profiled");
  profiler_ = std::make_unique<Profiler>();
  this_thread.keys_on |= key_bit(DispatchKey::Profile);
}

ProfileScope::~ProfileScope() { this_thread.keys_on &= ~key_bit(DispatchKey::Profile); }

Profile ProfileScope::profile() const { return profiler_->profile(); }

}  // namespace tenon
