#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "commands.h"
#include "conformance/conformance.h"

namespace tenon::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App& run = *app.add_subcommand("run", "Run a model saved by torch.export.save");
  run.add_option("MODEL", options.path, "The .pt2 file")->required();
  run.add_option("--device", options.device, "cpu (the default), NAME:INDEX, or all: each in turn")
      ->type_name("D");
  run.add_option("--input", options.inputs,
                 "A .safetensors file whose keys are input names, a .npy file, NAME=FILE or "
                 "NAME=NUMBER. It may be repeated. With none, the model's inputs are listed")
      ->type_name("F")
      ->allow_extra_args(false);
  run.add_option("--output", options.output,
                 "Save the outputs to a .safetensors file, as output_0, output_1, ...")
      ->type_name("F");
  run.add_option("--labels", options.labels,
                 "A file of class indices; print the top-1 accuracy of the first output")
      ->type_name("F");
  run.add_option("--threads", options.threads, "Host threads; by default, all that are available")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  run.add_option("--repeat", options.repeat, "Time N more calls, and print their median")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000'000).description(""));
  run.add_flag("--strict", options.strict, "Fail rather than hand a device's work to the host");
  run.add_option("--profile", options.profile,
                 "Print time by operator and plugin, and save a Chrome trace: of a replay with "
                 "--repeat, and otherwise of the first call")
      ->type_name("TRACE.json");
  run.add_option("--layer", options.layer, "Turn on a plugin's layer")->type_name("NAME");
  run.add_option("--model", options.model, "Which model to run, if the file holds several")
      ->type_name("NAME");
  run.callback([&options] { run_model(options); });
}

void add_ops(CLI::App& app, OpsOptions& options) {
  CLI::App& ops = *app.add_subcommand("ops", "List operators, and how a device serves each");
  ops.add_option("PATTERN", options.pattern, "Part of a name, or a glob such as 'add*.out'");
  ops.add_option("--device", options.device, "cpu (the default), or NAME:INDEX")->type_name("D");
  ops.add_flag("--json", options.json, "Print JSON");
  ops.callback([&options] { list_operators(options); });
}

void add_backends(CLI::App& app, bool& json) {
  CLI::App& backends =
      *app.add_subcommand("backends", "List plugins, their devices, and why any was skipped");
  backends.add_flag("--json", json, "Print JSON");
  backends.callback([&json] { list_backends(json); });
}

void add_check(CLI::App& app, conformance::Options& options) {
  CLI::App& check = *app.add_subcommand("check", "Test a backend against the plugin contract");
  check.add_option("TARGET", options.target, "A device, a plugin's name, or a plugin's .so file")
      ->required();
  check
      .add_option("--filter", options.filters,
                  "Only the cases with this name, leading part or glob. It may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  check.add_flag("--all", options.all,
                 "Every operator form and dtype, and ten times the random cases");
  check.add_option("--part", options.part, "Only this fraction of the cases, chosen by the seed")
      ->type_name("F")
      ->check(CLI::Range(0.0, 1.0).description(""));
  check.add_option("--seed", options.seed, "For shapes, values and --part; 0 by default")
      ->type_name("N");
  check
      .add_option("--timeout", options.timeout_seconds,
                  "Seconds after which a case has hung; 60 by default")
      ->type_name("S")
      ->check(CLI::Range(0.001, 1e6).description(""));
  check.add_option("--max-failures", options.max_failures, "Stop after this many")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000'000).description(""));
  check.add_flag("--time", options.time, "Instead, time typical operators, and rank what to tune");
  check.add_flag("--verbose", options.verbose,
                 "Print every case, with the reason if it didn't run");
  check.add_flag("--in-process", options.in_process,
                 "For a debugger: no worker process, and no timeout");
  check.add_flag("--json", options.json, "Print JSON");
  check.add_option("--junit", options.junit_path, "Also write JUnit XML to this file")
      ->type_name("F");
  check.callback([&options] { conformance::check(options); });
}

void add_new_backend(CLI::App& app, std::string& name, std::string& folder) {
  CLI::App& command =
      *app.add_subcommand("new-backend", "Start a plugin project that already works");
  command.add_option("NAME", name, "The device's name: lower-case letters, digits and '_'")
      ->required();
  command.add_option("DIR", folder, "A new or empty folder")->required();
  command.callback([&] { new_backend(name, folder); });
}

int complain(const std::string& message, int code) {
  std::fflush(stdout);
  std::fprintf(stderr, "tenon: %s\n", message.c_str());
  return code;
}

int dispatch_command(int argc, char** argv) {
  CLI::App app("Run exported PyTorch models on any backend, with no Python.", "tenon");
  app.set_version_flag("--version", TENON_VERSION);
  app.require_subcommand(0, 1);
  RunOptions run;
  OpsOptions ops;
  bool backends_as_json = false;
  conformance::Options check;
  add_run(app, run);
  add_ops(app, ops);
  add_backends(app, backends_as_json);
  add_check(app, check);
  std::string backend_name;
  std::string backend_folder;
  add_new_backend(app, backend_name, backend_folder);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return complain(std::string(error.what()) + " (see --help)", kMisused);
  }
  if (app.get_subcommands().empty()) {
    return complain("name a command: run, ops, backends, check or new-backend (see --help)",
                    kMisused);
  }
  return std::fflush(stdout) == 0 ? 0 : complain("can't write to standard output", kFailed);
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file over the size limit is then a failed write.
  try {
    return tenon::cli::dispatch_command(argc, argv);
  } catch (const std::exception& error) {
    return tenon::cli::complain(error.what(), tenon::cli::kFailed);
  }
}
