#include <fnmatch.h>
#include <tenon/choices.h>
#include <tenon/families.h>
#include <tenon/providers.h>
#include <tenon/samples.h>

#include <algorithm>
#include <map>

#include "commands.h"
#include "json_output.h"
#include "layout_calls.h"
#include "schema_json.h"

namespace tenon::cli {
namespace {

// A glob may leave out the namespace.
bool matches(const std::string& pattern, const std::string& name) {
  if (pattern.find_first_of("*?[") == std::string::npos)
    return name.find(pattern) != std::string::npos;
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch(("*::" + pattern).c_str(), name.c_str(), 0) == 0;
}

using Provider = ChoiceScope::Provider;

struct Explanation {
  std::string_view served;
  std::vector<Provider> providers;
  std::vector<std::string> lacks;
};

template <class T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

// In the order that they are tried.
std::vector<Provider> kernels_on(const Operator& op, Device device) {
  std::vector<Provider> found;
  if (const KernelList* kernels = op.kernels.load()) {
    for (const KernelList::Entry& entry : kernels->entries) {
      if (entry.device_key == device.key())
        found.push_back({entry.plugin, op.name(), entry.api.priority});
    }
  }
  return found;
}

// Adds what the call used. False if there are no arguments, or the call is an error.
template <class MakeArguments>
bool try_call(const Operator& op, const MakeArguments& make, Device device,
              Explanation& explanation) try {
  const std::optional<std::vector<Boxed>> arguments = make();
  if (!arguments) return false;
  std::vector<Boxed> results(op.schema->results.size());
  const ChoiceScope choices;
  dispatch(op, arguments->data(), results.data());
  synchronize(device);
  for (const Provider& provider : choices.providers) add_once(explanation.providers, provider);
  for (const auto& fallback : choices.fallbacks) add_once(explanation.lacks, fallback.lacking);
  return true;
} catch (const Error&) {
  return false;
}

// In the first dtype that it accepts.
bool try_sample(const Operator& op, const Sample& sample, Device device, Explanation& explanation) {
  constexpr std::array kDTypes{DType::Float32, DType::Int64, DType::Bool, DType::Complex64};
  return std::ranges::any_of(kDTypes, [&](DType dtype) {
    return try_call(op, [&] { return sample.arguments(dtype, device); }, device, explanation);
  });
}

// A backend may decline any primitive, so the only way to know is to try.
Explanation try_samples(const Operator& op, Device device) {
  constexpr int kSamples = 3;
  Explanation explanation;
  int tried = 0;
  for (const Sample& sample : samples_of(op)) {
    if (!sample.must_fail() && try_sample(op, sample, device, explanation) && ++tried == kSamples)
      break;
  }
  // An out= form, or one that takes names, does its work by calling its base.
  for (const Operator* form = &op; form != nullptr && tried == 0; form = form->base) {
    if (form->form == Form::Out || !takes_other_layouts(op)) continue;
    if (try_call(*form, [&] { return layout_call(*form, device); }, device, explanation)) ++tried;
  }
  explanation.served =
      device.is_cpu() || (tried > 0 && explanation.lacks.empty()) ? "composed" : "host";
  return explanation;
}

Explanation explain(const Operator& op, Device device) {
  if (!is_available(op, device)) return {op.refusal != nullptr ? "refused" : "missing"};
  if (auto kernels = kernels_on(op, device); !kernels.empty())
    return {"kernel", std::move(kernels)};
  if (!op.defined()) return {"host", kernels_on(op, Device::cpu()), {"a kernel for it"}};
  if (device.is_meta()) return {"composed"};
  return try_samples(op, device);
}

std::string reason_text(const Operator& op, const Explanation& explanation) {
  const auto& [served, providers, lacks] = explanation;
  if (served == "refused") return op.refusal;
  if (served == "host") {
    return lacks.empty() ? "no sample call runs" : fmt::format("lacks {}", fmt::join(lacks, "; "));
  }
  std::vector<std::string> items;
  items.reserve(providers.size());
  for (const auto& [plugin, provides, priority] : providers) {
    items.push_back(fmt::format("{} from {} (priority {})",
                                provides == op.name() ? "kernel" : provides, plugin, priority));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string operator_json(const Operator& op, const Explanation& explanation) {
  std::vector<std::string> providers;
  providers.reserve(explanation.providers.size());
  for (const auto& [plugin, provides, priority] : explanation.providers) {
    providers.push_back(fmt::format(R"({{"plugin": {}, "provides": {}, "priority": {}}})",
                                    json_string(plugin), json_string(provides), priority));
  }
  std::vector<std::string> lacks;
  lacks.reserve(explanation.lacks.size());
  for (const std::string& lack : explanation.lacks) lacks.push_back(json_string(lack));
  return fmt::format(
      R"({{"name": {}, "schema": {}, "family": "{}", "served": "{}", "refusal": {}, "providers": {}, "lacks": {}, {}}})",
      json_string(op.name()), json_string(op.schema->text), family_of(op), explanation.served,
      explanation.served == "refused" ? json_string(op.refusal) : "null", json_list(providers),
      json_list(lacks), schema_members(op));
}

}  // namespace

void list_operators(const OpsOptions& options) {
  const Device device(options.device);
  open_host_plugins();
  std::vector<std::string> items;
  std::map<std::string_view, int> counts;
  for (const Operator* op : all_operators()) {
    if (!matches(options.pattern, op->name())) continue;
    const Explanation explanation = explain(*op, device);
    ++counts[explanation.served];
    if (options.json) {
      items.push_back(operator_json(*op, explanation));
      continue;
    }
    fmt::print("{:<9} {}\n", explanation.served, op->schema->text);
    const std::string reason = reason_text(*op, explanation);
    if (!reason.empty()) fmt::print("{:<9}   {}\n", "", reason);
  }
  if (options.json) return print_json_list(items);
  require(!counts.empty(), "no operator matches '{}'", options.pattern);
  for (const auto& [served, count] : counts) items.push_back(fmt::format("{} {}", count, served));
  fmt::print("on {}: {}\n", device, fmt::join(items, ", "));
}

}  // namespace tenon::cli
