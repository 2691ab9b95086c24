#include "sample_call.h"

#include <fmt/ranges.h>
#include <tenon/lazy_signs.h>
#include <tenon/plugins.h>

#include <algorithm>
#include <complex>
#include <cstring>

#include "cases/convolution.hpp"

namespace tenon::conformance {
namespace {

using Number = std::complex<double>;
using Problem = std::optional<std::string>;

constexpr size_t kValuesShown = 24;
constexpr int kGuardByte = 1;  // A valid bool, and a tiny float.

// The same view of a copy of the whole storage. It takes no kernel, so it can't hide one's fault.
Tensor transferred(const Tensor& tensor, Device device) {
  if (tensor.is_number() || tensor.device().is_meta()) return tensor;
  StorageBody& source = *tensor.storage();
  const Storage copy = StorageBody::allocate(source.bytes(), device);
  if (source.bytes() > 0) copy_bytes(*copy, 0, source, 0, source.bytes());
  return same_view_of(copy, tensor);
}

std::vector<Boxed> on_host(const std::vector<Boxed>& values) {
  std::vector<Boxed> copies;
  copies.reserve(values.size());
  for (const Boxed& value : values) {
    copies.push_back(map_tensors(
        value, [](const Tensor& tensor) { return transferred(tensor, Device::cpu()); }));
  }
  return copies;
}

Tensor spread_out(const Tensor& tensor) {
  if (tensor.is_number() || tensor.device().is_meta() || tensor.numel() == 0) return tensor;
  constexpr int64_t kOffset = 3;
  Shape strides;
  int64_t stride = 2;
  for (const int64_t size : tensor.sizes()) {
    strides.push_back(stride);
    stride = stride * size + 2;
  }
  const Storage storage =
      StorageBody::allocate((stride + 2 * kOffset) * item_size(tensor.dtype()), Device::cpu());
  std::memset(storage->buffer(), kGuardByte, storage->bytes());
  const Tensor spread =
      Tensor::on_storage(storage, tensor.dtype(), tensor.sizes(), strides, kOffset);
  call("aten::copy_", {spread, transferred(tensor, Device::cpu())});
  return transferred(spread, tensor.device());
}

double tolerance_of(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float64: return 1e-10;
    case DType::Float32: return 3e-5;
    case DType::Float16: return 4e-3;
    case DType::BFloat16: return 3e-2;
    default: return 0;
  }
}

// A result is only as precise as the coarsest dtype in the call.
double tolerance_of(const SampleCall& made) {
  double tolerance = 0;
  for (const auto* values : {&made.arguments, &made.results}) {
    for (const Boxed& value : *values) {
      for (const Tensor& tensor : value.tensors()) {
        if (tensor.defined()) tolerance = std::max(tolerance, tolerance_of(tensor.dtype()));
      }
    }
  }
  return tolerance;
}

bool is_close(Number actual, Number expected, double tolerance, double least_scale) {
  const auto finite = [](double part) { return std::isfinite(part) ? std::abs(part) : 0; };
  const double most =
      tolerance * std::max({finite(expected.real()), finite(expected.imag()), least_scale});
  const auto close = [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= most;
  };
  return close(actual.real(), expected.real()) && close(actual.imag(), expected.imag());
}

// An element that is small because its terms cancel has the rounding error of an ordinary one.
double ordinary_magnitude(const std::vector<Number>& values) {
  std::vector<double> magnitudes;
  for (const Number value : values) {
    if (std::isfinite(std::abs(value))) magnitudes.push_back(std::abs(value));
  }
  std::ranges::sort(magnitudes);
  return magnitudes.empty() ? 1 : std::max(1.0, magnitudes[magnitudes.size() / 2]);
}

std::vector<std::string> element_texts(const Tensor& tensor) {
  std::vector<std::string> texts;
  if (is_integral(tensor.dtype())) {
    for (const int64_t value : tensor.to_vector<int64_t>()) texts.push_back(fmt::to_string(value));
    return texts;
  }
  const int digits = real_dtype(tensor.dtype()) == DType::Float64 ? 16 : 8;
  for (const Number value : tensor.to_vector<Number>()) {
    texts.push_back(fmt::format("{:.{}g}", value.real(), digits));
    if (is_complex(tensor.dtype())) texts.back() += fmt::format("{:+.{}g}j", value.imag(), digits);
  }
  return texts;
}

std::string tensor_text(const Tensor& tensor) {
  if (!tensor.defined() || tensor.device().is_meta()) return to_string(Value(tensor));
  std::vector<std::string> texts = element_texts(tensor);
  if (texts.size() > kValuesShown) {
    texts.resize(kValuesShown);
    texts.emplace_back("...");
  }
  return fmt::format("{}, strides [{}], offset {}: [{}]", describe(tensor),
                     fmt::join(tensor.strides(), ", "), tensor.storage_offset(),
                     fmt::join(texts, ", "));
}

// The first element that differs, or the count of elements.
int64_t first_wrong(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (is_integral(expected.dtype())) {
    const auto got = actual.to_vector<int64_t>();
    const auto wanted = expected.to_vector<int64_t>();
    return std::ranges::mismatch(got, wanted).in1 - got.begin();
  }
  const auto got = actual.to_vector<Number>();
  const auto wanted = expected.to_vector<Number>();
  const double scale = ordinary_magnitude(wanted);
  const auto close = [&](Number a, Number b) { return is_close(a, b, tolerance, scale); };
  return std::ranges::mismatch(got, wanted, close).in1 - got.begin();
}

// With no tolerance, only dtypes and shapes are compared.
Problem tensor_difference(const Tensor& actual, const Tensor& expected,
                          std::optional<double> tolerance) {
  if (!tolerance || !expected.defined() || expected.device().is_meta()) return {};
  const int64_t index = first_wrong(actual, expected, *tolerance);
  if (index == expected.numel()) return {};
  return fmt::format("at {}: expected {}, actual {}\nexpected: {}\nactual: {}",
                     coordinates(index, {expected.sizes().begin(), expected.sizes().end()}),
                     element_texts(expected)[index], element_texts(actual)[index],
                     tensor_text(expected), tensor_text(actual));
}

Problem value_difference(const Value& actual, const Value& expected,
                         std::optional<double> tolerance) {
  const auto number = [](const Value& value) {
    return Number(value.scalar().real(), value.scalar().imag());
  };
  bool agree = to_string(actual) == to_string(expected) &&
               actual.tensors().size() == expected.tensors().size();
  if (actual.kind == expected.kind) {
    const bool is_inexact =
        expected.kind == TENON_VALUE_FLOAT || expected.kind == TENON_VALUE_COMPLEX;
    agree = agree || expected.kind == TENON_VALUE_DEVICE || (!tolerance && expected.is_scalar()) ||
            (is_inexact && is_close(number(actual), number(expected), *tolerance, 1));
  }
  if (!agree) return fmt::format("differs: expected {}, actual {}", expected, actual);
  for (size_t index = 0; index < expected.tensors().size(); ++index) {
    const Tensor& got = actual.tensors()[index];
    const Tensor& wanted = expected.tensors()[index];
    if (to_string(Value(got)) != to_string(Value(wanted))) {
      return fmt::format("item {} differs: expected {}, actual {}", index, Value(wanted),
                         Value(got));
    }
    if (Problem problem = tensor_difference(got, wanted, tolerance)) {
      return expected.is_tensor() ? problem : fmt::format("item {} {}", index, *problem);
    }
  }
  return {};
}

// Whether the storage changed between or around the elements of a tensor that kept its layout.
bool wrote_outside(const Tensor& before, const Tensor& after) {
  if (!before.defined() || before.is_number() || before.device().is_meta() || before.numel() == 0)
    return false;
  const int64_t bytes = before.storage()->bytes();
  if (after.storage()->bytes() != bytes || after.dtype() != before.dtype() ||
      after.sizes() != before.sizes() || after.strides() != before.strides() ||
      after.storage_offset() != before.storage_offset()) {
    return false;
  }
  const auto* original = static_cast<const char*>(before.storage()->buffer());
  std::string restored(static_cast<const char*>(after.storage()->buffer()), bytes);
  const Sizes sizes(before.sizes().begin(), before.sizes().end());
  const int64_t size = item_size(before.dtype());
  for (int64_t index = 0; index < before.numel(); ++index) {
    const Sizes at = coordinates(index, sizes);
    const int64_t byte = size * std::inner_product(at.begin(), at.end(), before.strides().begin(),
                                                   before.storage_offset());
    std::memcpy(&restored[byte], original + byte, size);
  }
  return restored != std::string_view(original, bytes);
}

Problem first_difference(const Operator& op, const SampleCall& actual, const SampleCall& expected,
                         bool compares_values) {
  if (!actual.errors.empty() || !expected.errors.empty()) {
    for (const Error& error : actual.errors) {
      if (std::ranges::count(expected.errors, error.status(), &Error::status) != 0) return {};
    }
    const auto text = [](const SampleCall& made) {
      return made.errors.empty()
                 ? "success"
                 : fmt::format("status {} ({})", made.errors[0].status(), made.errors[0].what());
    };
    return fmt::format("expected {}, actual {}", text(expected), text(actual));
  }
  std::optional<double> tolerance;
  if (compares_values) tolerance = tolerance_of(expected);
  for (size_t index = 0; index < expected.results.size(); ++index) {
    if (Problem problem =
            value_difference(actual.results[index], expected.results[index], tolerance)) {
      return fmt::format("result {} {}", index, *problem);
    }
  }
  for (size_t index = 0; index < expected.arguments.size(); ++index) {
    const Tensors before = actual.arguments[index].tensors();
    if (before.empty()) continue;
    const char* name = op.schema->arguments[index].name;
    const Boxed& after = actual.arguments_after[index];
    if (Problem problem = value_difference(after, expected.arguments_after[index], tolerance)) {
      return fmt::format("`{}` after the call {}", name, *problem);
    }
    for (size_t item = 0; item < before.size(); ++item) {
      if (wrote_outside(before[item], after.tensors()[item]) &&
          !wrote_outside(expected.arguments[index].tensors()[item],
                         expected.arguments_after[index].tensors()[item])) {
        return fmt::format("it wrote outside the elements of `{}`", name);
      }
    }
  }
  return {};
}

}  // namespace

SampleCall::SampleCall(const Operator& op, std::vector<Boxed> given, Device device, bool strided) {
  if (strided) {
    for (Boxed& argument : given) argument = map_tensors(argument, spread_out);
  }
  arguments = on_host(given);
  std::vector<Boxed> made(op.schema->results.size());
  manual_seed(0);
  {
    const UsageScope usage;
    const auto attempt = [&](const auto& step) {
      try {
        step();
      } catch (const Error& thrown) {
        errors.push_back(thrown);
      }
    };
    attempt([&] { dispatch(op, as_values(given).data(), made.data()); });
    attempt([&] { synchronize(device); });
    for (const UsageScope::Count& launches : usage.launches) plugins.push_back(launches.name);
    used_host = !usage.host_fallbacks.empty();
  }
  if (!errors.empty()) return;
  results = on_host(made);
  arguments_after = on_host(given);
}

Problem difference(const Operator& op, const SampleCall& actual, const SampleCall& expected,
                   bool compares_values) {
  Problem problem = first_difference(op, actual, expected, compares_values);
  for (size_t index = 0; problem && index < actual.arguments.size(); ++index) {
    for (const Tensor& tensor : actual.arguments[index].tensors()) {
      *problem += fmt::format("\n{}: {}", op.schema->arguments[index].name, tensor_text(tensor));
    }
  }
  return problem;
}

}  // namespace tenon::conformance
