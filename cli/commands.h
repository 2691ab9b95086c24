// The subcommands. Each prints its results to standard output, and throws when it fails.
#pragma once

#include <string>
#include <vector>

namespace tenon::cli {

struct RunOptions {
  std::string path;
  std::string model;
  std::string device = "cpu";
  std::vector<std::string> inputs;
  std::string output;
  std::string labels;
  std::string profile;
  std::string layer;
  int threads = 0;
  int repeat = 0;
  bool strict = false;
};

struct OpsOptions {
  std::string pattern;
  std::string device = "cpu";
  bool json = false;
};

void run_model(const RunOptions& options);
void list_operators(const OpsOptions& options);
void list_backends(bool json);
void new_backend(const std::string& name, const std::string& folder);

}  // namespace tenon::cli
