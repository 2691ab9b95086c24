// Each operator's sample calls, as written and on strided tensors, against another device.
#include <algorithm>

#include "sample_call.h"
#include "suite.h"

namespace tenon::conformance {
namespace {

// The default run gives each sample the first of these that is valid for it.
constexpr std::array kUsualDTypes{DType::Float32, DType::Int64, DType::Bool, DType::Complex64};
constexpr std::array kAllDTypes{DType::Bool,    DType::UInt8,     DType::Int8,
                                DType::Int16,   DType::Int32,     DType::Int64,
                                DType::Float16, DType::BFloat16,  DType::Float32,
                                DType::Float64, DType::Complex64, DType::Complex128};

// They give a backend no work, and their outcome names the device or goes to the terminal.
bool is_left_out(const Operator& op) {
  const std::string_view function = op.schema->function();
  return function == "get_device" || function == "from_file" || function == "_print";
}

// Such a call can't have the same outcome on two devices.
bool asserts_a_device(const Operator& op, const std::vector<Boxed>& arguments) {
  const std::string_view function = op.schema->function();
  return (function == "_assert_tensor_metadata" || function.starts_with("_resize_output")) &&
         std::ranges::count(arguments, TENON_VALUE_DEVICE, &Boxed::kind) != 0;
}

class OperatorCheck {
 public:
  OperatorCheck(const Subject& subject, const Operator& op)
      : subject_(subject),
        op_(op),
        reference_(subject.device.is_cpu() ? evaluator_device() : Device::cpu()) {}

  void run(std::span<const DType> dtypes) {
    const std::vector<Sample> samples = samples_of(op_);
    if (samples.empty()) throw NotRun{Status::Absent, "it has no sample calls"};
    for (const Sample& sample : samples) {
      // In a single dtype's case, these would only repeat the usual one.
      if (dtypes.size() == 1 && !sample.takes_dtype()) continue;
      for (const DType dtype : dtypes) {
        const bool is_valid = compare(sample, dtype, false);
        if (is_valid) compare(sample, dtype, true);
        if (is_valid || sample.must_fail() || !sample.takes_dtype()) break;
      }
    }
    if (valid_calls_ == 0) throw NotRun{Status::Absent, "no sample call is valid" + last_refusal_};
    if (subject_.is_extension && !reached_plugin_)
      throw NotRun{Status::Absent, "other plugins do all of its work"};
    if (host_calls_ > 0 && !subject_.is_extension) {
      throw NotRun{Status::Declined, fmt::format("right, but {} of {} calls used the host",
                                                 host_calls_, valid_calls_)};
    }
  }

 private:
  // Returns whether the call is a valid one.
  bool compare(const Sample& sample, DType dtype, bool strided) {
    auto arguments = sample.arguments(dtype, reference_);
    if (!arguments || asserts_a_device(op_, *arguments)) return false;
    const SampleCall expected(op_, std::move(*arguments), reference_, strided);
    for (const Error& error : expected.errors) {
      if (!sample.must_fail()) last_refusal_ = std::string(": ") + error.what();
      if (error.status() == TENON_ERROR_NOT_IMPLEMENTED) return false;
    }
    const SampleCall actual(op_, *sample.arguments(dtype, subject_.device), subject_.device,
                            strided);
    // One seed gives the same random numbers on every device, unless a kernel draws its own.
    const bool compares_values =
        !sample.unpredictable() || (op_.effects.random && !subject_.has_kernel(op_));
    if (const auto problem = difference(op_, actual, expected, compares_values)) {
      fail_with_lines(fmt::format("{}\ncall: {}({}) with t as {}{}, compared with {}", *problem,
                                  op_.name(), sample.text(), dtype, strided ? ", strided" : "",
                                  reference_));
    }
    if (!expected.errors.empty()) return false;
    ++valid_calls_;
    host_calls_ += actual.used_host ? 1 : 0;
    reached_plugin_ = reached_plugin_ || std::ranges::count(actual.plugins, subject_.plugin) != 0;
    return true;
  }

  const Subject& subject_;
  const Operator& op_;
  Device reference_;
  std::string last_refusal_;
  int valid_calls_ = 0;
  int host_calls_ = 0;
  bool reached_plugin_ = false;
};

}  // namespace

void add_operator_cases(Suite& suite) {
  for (const Operator* op : all_operators()) {
    const bool has_kernel = suite.subject().has_kernel(*op);
    if (!has_kernel && (!is_available(*op, Device::cpu()) || is_left_out(*op))) continue;
    // A derived form does its work through its base.
    if (!has_kernel && op->form != Form::Own && !suite.is_wide()) continue;
    std::string_view name = op->name();
    if (name.starts_with("aten::")) name.remove_prefix(std::string_view("aten::").size());
    const auto add = [&](const std::string& ending, std::span<const DType> dtypes) {
      suite.add(fmt::format("operator/{}/{}", name, ending),
                [=](Trial& trial) { OperatorCheck(trial.subject, *op).run(dtypes); });
    };
    add("usual", kUsualDTypes);
    // A kernel's code may differ for each dtype, and no primitive's case has run it.
    if ((!has_kernel && !suite.is_wide()) || (!op->defined() && *op->samples == 0)) continue;
    for (const DType& dtype : kAllDTypes) add(to_string(dtype), {&dtype, 1});
  }
}

}  // namespace tenon::conformance
