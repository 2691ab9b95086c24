// A profile, summed by operator and plugin.
#include <fmt/format.h>
#include <tenon/profile.h>

#include <algorithm>
#include <map>

namespace tenon {

std::vector<Profile::Row> Profile::rows() const {
  using Kind = ProfileEvent::Kind;
  std::map<std::pair<std::string, std::string>, Row> by_name;
  std::vector<Row*> within;
  for (const ProfileEvent& event : events) {
    within.resize(event.depth);
    // A fallback's launches on the host are part of it.
    if (!within.empty() && within.back()->plugin == "host") {
      within.push_back(within.back());
      continue;
    }
    const std::string plugin = event.kind == Kind::Operator       ? "core"
                               : event.kind == Kind::HostFallback ? "host"
                                                                  : event.plugin;
    Row& row = by_name.try_emplace({event.op, plugin}, Row{event.op, plugin}).first->second;
    ++row.count;
    row.host_seconds += event.host.length;
    if (!within.empty()) within.back()->host_seconds -= event.host.length;
    if (event.on_device)
      row.device_seconds = row.device_seconds.value_or(0) + event.on_device->length;
    within.push_back(&row);
  }
  std::vector<Row> sorted;
  sorted.reserve(by_name.size());
  for (auto& [name, row] : by_name) sorted.push_back(std::move(row));
  std::ranges::stable_sort(sorted, std::greater(), [](const Row& row) {
    return std::max(row.host_seconds, row.device_seconds.value_or(0));
  });
  return sorted;
}

std::string Profile::table() const {
  constexpr std::string_view kLine = "{:<44} {:<14} {:>7} {:>10} {:>10}\n";
  std::string text = fmt::format(kLine, "operator", "plugin", "count", "host ms", "device ms");
  const auto milliseconds = [](double seconds) { return fmt::format("{:.3f}", seconds * 1e3); };
  for (const Row& row : rows()) {
    text += fmt::format(kLine, row.op, row.plugin == "host" ? "host fallback" : row.plugin,
                        row.count, milliseconds(row.host_seconds),
                        row.device_seconds ? milliseconds(*row.device_seconds) : "-");
  }
  return text;
}

}  // namespace tenon
