#include "plugin_files.h"

#define BOOST_DLL_USE_STD_FS
#include <dirent.h>

#include <algorithm>
#include <boost/dll/runtime_symbol_info.hpp>
#include <fstream>
#include <iterator>
#include <ranges>

#include "registry/plugin_folder.h"

namespace tenon {

namespace fs = std::filesystem;

namespace {

std::vector<std::string> split_variable(const char* variable, char separator) {
  const char* text = std::getenv(variable);
  std::vector<std::string> parts;
  for (const auto part : std::views::split(std::string_view(text ? text : ""), separator)) {
    if (!part.empty()) parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

// Resolved when the library is loaded, since its path may be relative to a directory that is then
// left.
const fs::path& own_folder() {
  static const auto* const folder =
      new fs::path(fs::weakly_canonical(boost::dll::this_line_location()).parent_path());
  return *folder;
}
[[gnu::constructor]] void find_own_folder() { own_folder(); }

// `fs::directory_iterator` ends the process if it runs out of memory.
std::vector<std::string> names_in(const fs::path& folder) {
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(folder.c_str()));
  if (!listing && errno == ENOMEM) throw std::bad_alloc();
  std::vector<std::string> names;
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    names.emplace_back(entry->d_name);
  }
  return names;
}

}  // namespace

std::vector<fs::path> search_folders() {
  std::vector<fs::path> folders;
  for (const auto& folder : split_variable("TENON_PLUGIN_PATH", ':'))
    folders.push_back(fs::absolute(folder));
  folders.push_back(own_folder() / TENON_PLUGIN_FOLDER);
  return folders;
}

std::map<std::string, fs::path> plugin_files() {
  std::map<std::string, fs::path> files;
  for (const fs::path& folder : search_folders()) {
    for (const std::string& name : names_in(folder)) {
      if (!name.starts_with(kPluginPrefix) || !name.ends_with(".so")) continue;
      files.emplace(name.substr(0, name.rfind('.')).substr(kPluginPrefix.size()), folder / name);
    }
  }
  return files;
}

bool is_skipped(const std::string& name) {
  return std::ranges::count(split_variable("TENON_SKIP_PLUGINS", ','), name) != 0;
}

Extension::Extension(const fs::path& library) : file(library) {
  const fs::path list = fs::path(library).replace_extension(".extends");
  std::error_code missing;
  if (!fs::is_regular_file(list, missing)) return;
  std::ifstream words(list);
  words.exceptions(std::ios::badbit);  // Or running out of memory would look like the file's end.
  words >> device;
  primitives.assign(std::istream_iterator<std::string>(words), {});
}

bool Extension::adds(std::string_view primitive, std::optional<std::string_view> condition) const {
  return std::ranges::any_of(primitives, [&](std::string_view word) {
    const size_t colon = word.find(':');
    return word.substr(0, colon) == primitive &&
           (colon == std::string_view::npos || !condition || word.substr(colon + 1) == condition);
  });
}

}  // namespace tenon
