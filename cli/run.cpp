#include <fmt/ranges.h>
#include <tenon/plugins.h>
#include <tenon/printable.h>
#include <tenon/profile.h>
#include <tenon/tensor_files.h>

#include <algorithm>
#include <chrono>

#include "input_files.h"

namespace tenon::cli {
namespace {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Call {
  std::vector<Tensor> outputs;
  double milliseconds;
  Profile profile;
};

void print_line(std::string_view label, std::string_view text) {
  fmt::print("{:<10} {}\n", label, printable(text));
}

std::string output_key(size_t index) { return fmt::format("output_{}", index); }

// The first few of a list that may be long.
std::string abridged(std::vector<std::string> items, size_t total) {
  if (total > items.size()) items.emplace_back("...");
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string state_text(const Model& model) {
  const std::vector<std::string>& names = model.state();
  return abridged({names.begin(), names.begin() + std::min<ptrdiff_t>(4, std::ssize(names))},
                  names.size());
}

void print_signature(const Model& model) {
  for (const Port& port : model.inputs()) {
    print_line("input",
               fmt::format("{}: {}{}", port.name, port.frozen ? "fixed at " : "", port.type));
  }
  for (const std::string& condition : model.conditions()) print_line("requires", condition);
  for (const Port& port : model.outputs()) print_line("output", port.name + ": " + port.type);
  if (!model.state().empty()) print_line("state", state_text(model));
  fmt::print("To run it, give these inputs with --input.\n");
}

std::string number_text(const Scalar& number) {
  if (number.is_integral()) return to_string(number);
  if (number.is_floating()) return fmt::format("{:.6g}", number.real());
  return fmt::format("{:.6g}{:+.6g}j", number.real(), number.imag());
}

std::string output_text(const Port& port, const Tensor& output) {
  if (!output.defined()) return port.type;
  if (port.kind != Port::Kind::Tensor) return number_text(output.item());
  if (output.device().is_meta()) return describe(output);
  const Tensor flat = output.to(Device::cpu()).reshape({output.numel()});
  std::vector<std::string> values;
  for (int64_t i = 0; i < std::min<int64_t>(flat.numel(), 6); ++i) {
    values.push_back(number_text(flat[i].item()));
  }
  return fmt::format("{}  [{}]", output, abridged(values, flat.numel()));
}

std::string counts_text(const std::vector<UsageScope::Count>& counts) {
  std::vector<std::string> items;
  items.reserve(counts.size());
  for (const auto& [name, count] : counts) items.push_back(fmt::format("{} ({})", name, count));
  return items.empty() ? "none" : fmt::format("{}", fmt::join(items, ", "));
}

std::string accuracy_text(Tensors outputs, const Tensor& labels) {
  require(!outputs.empty() && outputs[0].defined() && outputs[0].dim() > 0,
          "--labels needs a first output with a score for each class");
  const auto guesses = outputs[0].to(Device::cpu()).argmax(-1).to_vector<int64_t>();
  const auto truths = labels.to_vector<int64_t>();
  require(guesses.size() == truths.size() && !truths.empty(),
          "the labels are {}, but the first output is {}", labels, outputs[0]);
  size_t right = 0;
  for (size_t i = 0; i < truths.size(); ++i) right += guesses[i] == truths[i] ? 1 : 0;
  return fmt::format("{:.2f}% top-1 ({} of {})",
                     100.0 * static_cast<double>(right) / static_cast<double>(truths.size()), right,
                     truths.size());
}

// Every call starts from the files' inputs and state, which the model may write.
Call timed_call(Instance& instance, std::vector<NamedInput> inputs, Device device,
                const RunOptions& options, bool profiled = false) {
  instance.reset();
  for (NamedInput& input : inputs) {
    if (!input.value.is_tensor()) continue;
    const Tensor& tensor = input.value.tensor();
    input.value = Boxed(device.is_cpu() ? tensor.clone() : tensor.to(device));
  }
  synchronize(device);
  std::optional<LayerScope> layer;
  if (!options.layer.empty()) layer.emplace(options.layer);
  std::optional<ProfileScope> profiler;
  if (profiled) profiler.emplace();
  const Stopwatch watch;
  std::vector<Tensor> outputs = instance.run(inputs);
  synchronize(device);
  return {std::move(outputs), watch.milliseconds(), profiled ? profiler->profile() : Profile()};
}

double steady_milliseconds(Instance& instance, const std::vector<NamedInput>& inputs, Device device,
                           const RunOptions& options) {
  const int count = options.repeat;
  timed_call(instance, inputs, device, options);  // The second call records.
  std::vector<double> times(count);
  for (double& time : times) time = timed_call(instance, inputs, device, options).milliseconds;
  std::ranges::sort(times);
  return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

// The first call's outputs; nothing if it only listed the inputs.
std::optional<std::vector<Tensor>> run_on(Device device, const RunOptions& options) {
  const Stopwatch loading;
  const Model model = load_model(options.path, device, options.model);
  Instance instance = model.instance();
  const double load_time = loading.milliseconds();
  const bool wants_results = !options.inputs.empty() || !options.output.empty();
  if (!wants_results && !std::ranges::all_of(model.inputs(), &Port::frozen)) {
    print_signature(model);
    return std::nullopt;
  }
  const std::vector<NamedInput> inputs = read_inputs(model, options);
  const Tensor labels = options.labels.empty() ? Tensor() : read_labels(options.labels);

  const bool profiled = !options.profile.empty();
  Call first;
  std::string served;
  std::string fallbacks;
  std::string times;
  {
    const StrictScope strict(options.strict);
    {
      const UsageScope usage;
      first = timed_call(instance, inputs, device, options, profiled && options.repeat == 0);
      served = counts_text(usage.launches);
      fallbacks = counts_text(usage.host_fallbacks);
    }
    times = fmt::format("load {:.1f} ms, first call {:.2f} ms", load_time, first.milliseconds);
    if (options.repeat > 0) {
      times += fmt::format(", steady {:.3f} ms (median of {})",
                           steady_milliseconds(instance, inputs, device, options), options.repeat);
      if (profiled) first.profile = timed_call(instance, inputs, device, options, true).profile;
    }
  }
  const std::string accuracy = labels.defined() ? accuracy_text(first.outputs, labels) : "";

  const int threads = thread_count();
  print_line("device",
             fmt::format("{}, {} host thread{}", device, threads, threads == 1 ? "" : "s"));
  print_line("served by", served);
  if (!device.is_cpu()) print_line("on host", fallbacks);
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    const Port& port = model.outputs()[i];
    const std::string key = port.name == output_key(i) ? "" : port.name + ": ";
    print_line(output_key(i), key + output_text(port, first.outputs[i]));
  }
  if (!accuracy.empty()) print_line("accuracy", accuracy);
  if (!model.state().empty()) {
    print_line("state",
               state_text(model) + (options.repeat > 0 ? " (reset before each call)" : ""));
  }
  print_line("time", times);
  if (profiled) {
    fmt::print("\n{}", first.profile.table());
    first.profile.save_trace(options.profile);
  }
  return first.outputs;
}

std::vector<std::string> chosen_devices(const std::string& choice) {
  if (choice != "all") return {choice};
  std::vector<std::string> names{"cpu"};
  for (const PluginInfo& plugin : discover_plugins()) {
    for (const auto& [name, description] : plugin.devices) {
      if (name != "cpu") names.push_back(name);
    }
  }
  return names;
}

void save_outputs(const std::string& path, Tensors outputs) {
  std::vector<NamedTensor> named;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].defined()) named.push_back({output_key(i), outputs[i]});
  }
  save_safetensors(path, named);
}

}  // namespace

void run_model(const RunOptions& options) {
  require(!options.output.ends_with(".npy") && !options.output.ends_with(".pt2"),
          "{}: outputs are saved as safetensors, so name a .safetensors file", options.output);
  if (options.threads > 0) set_thread_count(options.threads);
  require(options.profile.empty() || options.device != "all", "--profile takes one device");
  require(options.profile.empty() || options.profile.ends_with(".json"),
          "{}: a trace is saved as JSON, so name a .json file", options.profile);
  if (!options.layer.empty()) discover_plugins();
  std::optional<std::vector<Tensor>> kept;
  for (const std::string& device : chosen_devices(options.device)) {
    if (kept) fmt::print("\n");
    auto outputs = run_on(device, options);
    if (!outputs) return;
    if (!kept) kept = std::move(outputs);
  }
  // Last, so that nothing can fail once an existing file has been replaced.
  if (kept && !options.output.empty()) save_outputs(options.output, *kept);
}

}  // namespace tenon::cli
