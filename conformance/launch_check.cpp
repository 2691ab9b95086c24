#include "launch_check.h"

#include <deque>
#include <future>
#include <tenon/plugin/evaluator.hpp>

#include "device_buffer.h"
#include "launch_text.h"

namespace tenon::conformance {
namespace {

namespace evaluator = plugin::evaluator;

constexpr size_t kGuardBytes = 256;
// Around inputs, a NaN spoils whatever reads it. Outputs have another, so that its copy shows.
constexpr std::byte kInputGuard{0xff};
constexpr std::byte kOutputGuard{0xa5};

struct Outcome {
  tenon_status status = TENON_OK;
  std::string message;
  std::vector<Array> arrays;
  bool stopped_early = false;  // It may have, since `run` itself failed.
};

bool is_product(const Case& test) { return test.primitive >= TENON_MATMUL; }

size_t first_output(const Case& test) {
  if (is_product(test)) return test.arrays.size() - 1;
  return test.primitive == TENON_SORT ? 1 : test.program.input_count;
}

Case with_guards(Case test) {
  for (size_t index = 0; index < test.arrays.size(); ++index) {
    Array& array = test.arrays[index];
    if (array.bytes.empty()) continue;
    const std::byte guard = index < first_output(test) ? kInputGuard : kOutputGuard;
    array.bytes.insert(array.bytes.begin(), kGuardBytes, guard);
    array.bytes.insert(array.bytes.end(), kGuardBytes, guard);
    array.offset += kGuardBytes;
  }
  return test;
}

// A case as the ABI's structs, which point into this.
struct Description {
  explicit Description(const Case& source) : test(source), problem(source.options) {
    for (const Array& array : test.arrays) {
      layouts.push_back({array.dtype, static_cast<uint32_t>(array.sizes.size()), array.sizes.data(),
                         array.strides.data()});
      operands.push_back(
          {nullptr, array.offset, is_product(test) ? nullptr : array.strides.data()});
    }
    problem.size = sizeof problem;
    problem.primitive = test.primitive;
    if (is_product(test)) {
      problem.layout_count = static_cast<uint32_t>(layouts.size());
      problem.layouts = layouts.data();
    }
    launch = {.size = sizeof launch,
              .rank = static_cast<uint32_t>(test.sizes.size()),
              .row_rank = test.row_rank,
              .sizes = test.sizes.data(),
              .operands = operands.data(),
              .parameters = test.parameters.data(),
              .threads = problem.threads};
  }
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const Program* program() const { return test.program.code.empty() ? nullptr : &test.program; }

  // Spoils all that lasts only until `run` returns, for a plugin that reads it later.
  void expire() {
    std::ranges::fill(test.sizes, 0);
    std::ranges::fill(test.parameters, 0);
    for (Array& array : test.arrays) std::ranges::fill(array.strides, 0);
    for (tenon_operand& operand : operands) operand.offset = 0;
  }

  Case test;
  tenon_problem problem;
  std::vector<tenon_layout> layouts;
  std::vector<tenon_operand> operands;
  tenon_launch launch{};
};

Outcome evaluate(const Case& test) {
  Description host(test);
  const plugin::FormulaView formula(host.test.program);
  host.problem.formula = host.program() != nullptr ? formula.get() : nullptr;
  for (size_t index = 0; index < test.arrays.size(); ++index) {
    host.operands[index].buffer = host.test.arrays[index].bytes.data();
  }
  try {
    plugin::EvaluatorPlan(host.problem).run(host.launch);
  } catch (const plugin::Failure& failure) {
    return {failure.status(), failure.what(), std::move(host.test.arrays)};
  }
  return {.arrays = std::move(host.test.arrays)};
}

// Memory whose contents are the plugin's own business, up to its end.
class Workspace {
 public:
  Workspace(const Stream& stream, size_t size)
      : size_(size), buffer_(stream, Bytes(size + kGuardBytes, kInputGuard)) {}

  void* handle() const { return size_ != 0 ? buffer_.handle() : nullptr; }
  void expect_intact(const Stream& stream, std::string_view name) const {
    Bytes guard(kGuardBytes);
    buffer_.download(guard, size_, stream);
    require(guard == Bytes(kGuardBytes, kInputGuard), "it wrote past the plan's {} {}", size_,
            name);
  }

 private:
  size_t size_;
  DeviceBuffer buffer_;
};

void pack(const Plan& plan, const Stream& stream, const Description& queued, void* packed) {
  require(queued.problem.b_is_constant != 0, "its plan asks for b packed, but b isn't constant");
  require(plan.provider.api.pack != nullptr, "its plan asks for b packed, but it has no pack");
  const Workspace scratch(stream, plan.prepared.scratch_bytes);
  const tenon_operand operands[] = {queued.operands[1], {packed}};
  const tenon_launch launch{.size = sizeof launch,
                            .operands = operands,
                            .stream = handle_of(stream),
                            .scratch = scratch.handle(),
                            .threads = queued.launch.threads};
  check_status(plan.provider.api.pack(plan.prepared.handle, &launch));
  scratch.expect_intact(stream, "scratch_bytes");
}

// Its share of the plan is let go while the work may still be pending. If there is a `packer`, that
// packs b instead.
Outcome execute(Device device, std::shared_ptr<const Plan> plan, const Case& test,
                const Plan* packer = nullptr) {
  const Stream stream(device);
  Description queued(test);
  std::deque<DeviceBuffer> buffers;
  for (size_t index = 0; index < test.arrays.size(); ++index) {
    const Bytes& bytes = test.arrays[index].bytes;
    if (!bytes.empty())
      queued.operands[index].buffer = buffers.emplace_back(stream, bytes).handle();
  }
  if (packer == nullptr) packer = plan.get();
  const Workspace scratch(stream, plan->prepared.scratch_bytes);
  const Workspace packed(stream, packer->prepared.packed_bytes);
  queued.launch.stream = handle_of(stream);
  queued.launch.scratch = scratch.handle();
  if (packed.handle() != nullptr) {
    pack(*packer, stream, queued, packed.handle());
    queued.operands[1] = {packed.handle()};
  }

  Outcome outcome{.arrays = test.arrays, .stopped_early = true};
  try {
    check_status(plan->provider.api.run(plan->prepared.handle, &queued.launch));
    outcome.stopped_early = false;
    queued.expire();
    plan.reset();
    stream.synchronize();
  } catch (const Error& error) {
    outcome.status = error.status();
    outcome.message = error.what();
  }
  try {
    stream.synchronize();
  } catch (const Error& error) {
    fail("the stream reported an error for a second time: {}", error.what());
  }
  auto buffer = buffers.begin();
  for (Array& array : outcome.arrays) {
    if (!array.bytes.empty()) array.bytes = buffer++->contents();
  }
  scratch.expect_intact(stream, "scratch_bytes");
  packed.expect_intact(stream, "packed_bytes");
  return outcome;
}

bool is_close(const std::byte* actual, const std::byte* expected, tenon_dtype dtype,
              Tolerance tolerance) {
  if (std::memcmp(actual, expected, plugin::dtype_size(dtype)) == 0) return true;
  if (!plugin::is_float(dtype)) return false;
  const double got = real_at(actual, dtype);
  const double wanted = real_at(expected, dtype);
  if (std::isnan(wanted)) return std::isnan(got);
  if (got == wanted) return tolerance.either_zero || tolerance.ulps > 0;
  const double epsilon = dtype == TENON_FLOAT64   ? 0x1p-52
                         : dtype == TENON_FLOAT32 ? 0x1p-23
                         : dtype == TENON_FLOAT16 ? 0x1p-10
                                                  : 0x1p-7;
  const double least_normal = dtype == TENON_FLOAT64 ? 0x1p-1022 : 0x1p-126;
  const double scale = std::max({std::abs(wanted), tolerance.least_scale, least_normal});
  return std::isfinite(wanted) && std::abs(got - wanted) <= tolerance.ulps * epsilon * scale;
}

void compare(const Case& test, const Outcome& actual, const Outcome& expected,
             Tolerance tolerance) {
  if (actual.status != expected.status ||
      actual.message.find(expected.message) == std::string::npos) {
    const auto text = [](const Outcome& outcome) {
      return outcome.status == TENON_OK
                 ? "success"
                 : fmt::format("status {} ({})", outcome.status, outcome.message);
    };
    fail_with_lines(fmt::format("expected {}, actual {}\n{}", text(expected), text(actual),
                                describe_launch(test)));
  }
  if (actual.stopped_early) return;
  const std::string rule =
      actual.status == TENON_OK
          ? ""
          : "a launch whose failed check is reported later must run to its end\n";
  for (size_t operand = 0; operand < test.arrays.size(); ++operand) {
    const Array& got = actual.arrays[operand];
    const Array& wanted = expected.arrays[operand];
    const size_t size = plugin::dtype_size(wanted.dtype);
    for (size_t byte = 0; byte < wanted.bytes.size(); byte += size) {
      const bool is_computed = operand >= first_output(test) && byte >= kGuardBytes &&
                               byte < wanted.bytes.size() - kGuardBytes;
      if (is_computed ? is_close(&got.bytes[byte], &wanted.bytes[byte], wanted.dtype, tolerance)
                      : std::memcmp(&got.bytes[byte], &wanted.bytes[byte], size) == 0) {
        continue;
      }
      fail_with_lines(rule +
                      describe_difference(test, operand, static_cast<int64_t>(byte), got, wanted));
    }
  }
}

Case ready_to_run(Trial& trial, const Case& test) {
  Case ready = with_guards(test);
  ready.options.threads = static_cast<int32_t>(between(trial.random, 1, 3));
  return ready;
}

}  // namespace

std::unique_ptr<Plan> prepare_case(const Subject& subject, const Case& test) {
  const PrimitiveProvider* provider = subject.provider(test.primitive);
  const char* name = primitive_name(test.primitive);
  if (provider == nullptr) throw NotRun{Status::Absent, fmt::format("the plugin has no {}", name)};
  const Description description(test);
  auto plan = prepare(*provider, subject.device, description.problem, description.program());
  if (!plan) throw NotRun{Status::Declined, fmt::format("its {} doesn't take this problem", name)};
  return plan;
}

void check_launch(Trial& trial, const Case& test, Tolerance tolerance, const Case* equivalent) {
  const Case ready = ready_to_run(trial, test);
  const Outcome actual = execute(trial.subject.device, prepare_case(trial.subject, ready), ready);
  if (equivalent == nullptr) return compare(ready, actual, evaluate(ready), tolerance);
  Outcome expected{.arrays = ready.arrays};
  expected.arrays.back() = evaluate(with_guards(*equivalent)).arrays.back();
  compare(ready, actual, expected, tolerance);
}

void check_launch_with_shared_packing(Trial& trial, const Case& test, Case other) {
  const Case ready = ready_to_run(trial, test);
  other.options = ready.options;
  std::unique_ptr<Plan> plan = prepare_case(trial.subject, ready);
  const std::unique_ptr<Plan> packer = prepare_case(trial.subject, other);
  if (plan->prepared.packed_bytes == 0 || packer->prepared.packed_bytes == 0 ||
      plan->prepared.packed_format != packer->prepared.packed_format) {
    throw NotRun{Status::Absent, "the two plans have no packed format in common"};
  }
  const Outcome actual = execute(trial.subject.device, std::move(plan), ready, packer.get());
  compare(ready, actual, evaluate(ready), {.either_zero = true});
}

void check_launch_in_threads(Trial& trial, const Case& test) {
  const Case ready = ready_to_run(trial, test);
  const std::shared_ptr<const Plan> plan = prepare_case(trial.subject, ready);
  const Outcome expected = evaluate(ready);
  std::array<std::future<void>, 4> threads;
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (int round = 0; round < 3; ++round) {
        compare(ready, execute(trial.subject.device, plan, ready), expected,
                {.either_zero = is_product(test)});
      }
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

Array as_array(const GuardedArray& array) {
  const auto bytes = std::as_bytes(std::span(array.bytes));
  return {array.strides,
          GuardedArray::kGuardBytes,
          {bytes.begin(), bytes.end()},
          array.dtype,
          array.sizes};
}

void set_element(Array& array, int64_t index, int64_t bits) {
  evaluator::store(&array.bytes.at(array.offset + index * plugin::dtype_size(array.dtype)),
                   array.dtype, evaluator::value_from_bits(bits, plugin::value_type(array.dtype)));
}

void fill(Array& array, const std::function<double()>& next) {
  const int64_t count = (std::ssize(array.bytes) - array.offset) / plugin::dtype_size(array.dtype);
  for (int64_t index = 0; index < count; ++index) {
    const double value = next();
    set_element(array, index,
                plugin::is_float(array.dtype) ? plugin::bits_from_real(value)
                                              : static_cast<int64_t>(value));
  }
}

}  // namespace tenon::conformance
