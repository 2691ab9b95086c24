// Where plugins are looked for, and what is known of them before they are opened.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tenon {

inline constexpr std::string_view kPluginPrefix = "libtenon_";

std::vector<std::filesystem::path> search_folders();
// By name. An earlier folder hides a later one.
std::map<std::string, std::filesystem::path> plugin_files();
// Whether TENON_SKIP_PLUGINS names it.
bool is_skipped(const std::string& name);

// A plugin that adds to another's device has a file libtenon_<name>.extends, which names the
// device, and then perhaps the only primitives that it adds, each as NAME or NAME:CONDITION.
struct Extension {
  explicit Extension(const std::filesystem::path& library);

  // With no condition, on any.
  bool adds(std::string_view primitive, std::optional<std::string_view> condition) const;

  std::filesystem::path file;
  std::string device;  // Empty if the plugin has no such file.
  std::vector<std::string> primitives;
};

}  // namespace tenon
