// Writes a profile in Chrome's trace format: a track for the host, and one for each timed device.
#include <fmt/format.h>
#include <tenon/json_string.h>
#include <tenon/profile.h>

#include <algorithm>

#include "replace_file.h"

namespace tenon {
namespace {

std::string slice(const ProfileEvent& event, ProfileEvent::Interval interval, size_t track) {
  using Kind = ProfileEvent::Kind;
  const bool is_launch = event.kind == Kind::Launch;
  const std::string name = event.kind == Kind::Operator ? event.op
                           : is_launch
                               ? fmt::format("{}: {} ({})", event.plugin, event.what, event.op)
                               : fmt::format("host fallback ({})", event.op);
  std::string details;
  if (event.kind != Kind::Operator) {
    details = fmt::format(R"("device": {}, "{}": {})", json_string(to_string(event.device)),
                          is_launch ? "primitive" : "lacks", json_string(event.what));
  }
  return fmt::format(
      R"({{"ph": "X", "pid": 1, "tid": {}, "ts": {:.3f}, "dur": {:.3f}, "name": {}, "cat": "{}", )"
      R"("args": {{{}}}}})",
      track + 1, interval.start * 1e6, interval.length * 1e6, json_string(name),
      event.kind == Kind::Operator ? "operator" : (is_launch ? "launch" : "fallback"), details);
}

}  // namespace

void Profile::save_trace(const std::string& path) const {
  std::vector<std::string> tracks{"host"};
  std::string text = "{\"traceEvents\": [\n";
  for (const ProfileEvent& event : events) {
    text += slice(event, event.host, 0) + ",\n";
    if (!event.on_device) continue;
    const std::string device = to_string(event.device);
    const auto track = static_cast<size_t>(std::ranges::find(tracks, device) - tracks.begin());
    if (track == tracks.size()) tracks.push_back(device);
    text += slice(event, *event.on_device, track) + ",\n";
  }
  for (size_t track = 0; track < tracks.size(); ++track) {
    text += fmt::format(
        R"({{"ph": "M", "pid": 1, "tid": {}, "name": "thread_name", "args": {{"name": {}}}}}{})",
        track + 1, json_string(tracks[track]), track + 1 < tracks.size() ? ",\n" : "\n]}\n");
  }
  files::replace_file(path, {std::string_view(text)});
}

}  // namespace tenon
