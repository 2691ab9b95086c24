// Each argument has a few candidates, by its type and name, and their combinations are tried.
#include "layout_calls.h"

#include <tenon/families.h>
#include <tenon/generated/functions.h>

#include <algorithm>

namespace tenon::cli {
namespace {

using Candidates = std::vector<Boxed>;

template <class... Items>
Candidates any_of(const Items&... items) {
  return {Boxed(Value(items))...};
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view one) { return name.starts_with(one); });
}

Tensor floats(Ints sizes, DType dtype = DType::Float32) { return ones(sizes, {.dtype = dtype}); }

Tensor integers(Ints values, Ints sizes) {
  return Tensor::from_host(values.data(), sizes, DType::Int64);
}

Tensor integers(Ints values) { return integers(values, {values.ssize()}); }

Candidates sparse_tensors(std::string_view name) {
  if (is_among(name, {"crow", "ccol", "compressed"})) return any_of(integers({0, 1, 2}));
  if (is_among(name, {"col_", "row_", "plain", "offset"})) return any_of(integers({0, 1}));
  if (is_among(name, {"ind", "arg_out", "bag_size"})) {
    return any_of(integers({0, 1, 0, 1}, {2, 2}), integers({1, 1}));
  }
  if (name == "values") return any_of(floats({2}), floats({2, 1, 1}));
  const Tensor dense = eye(2);
  if (name == "dense") return any_of(dense);
  // One that isn't coalesced comes first, since it needs more work.
  return any_of(_coalesced(to_sparse(dense, 2), false), to_sparse(dense, 2), to_sparse_csr(dense),
                to_sparse_csc(dense), dense, integers({0, 1}));
}

Candidates quantized_tensors(std::string_view name) {
  if (is_among(name, {"scale"})) return any_of(floats({2}), floats({}));
  if (is_among(name, {"zero_point"})) return any_of(integers({0, 0}), integers({0}, Ints()));
  if (is_among(name, {"mean", "var", "packed", "col_"})) return any_of(floats({2}));
  // A recurrent cell has one, three or four gates.
  if (is_among(name, {"b_"})) return any_of(floats({2}), floats({6}), floats({8}));
  if (is_among(name, {"w_"})) {
    return any_of(floats({2, 2}, DType::Int8), floats({6, 2}, DType::Int8),
                  floats({8, 2}, DType::Int8));
  }
  const auto quantized = [](Ints sizes) {
    return quantize_per_tensor(floats(sizes), 1.0, 0, DType::UInt8);
  };
  return any_of(floats({2, 2}), quantized({2, 2, 2}), quantized({2, 2, 2, 2}),
                quantize_per_channel(eye(2), floats({2}), integers({0, 0}), 0, DType::UInt8),
                floats({2, 2}, DType::UInt8), floats({2}));
}

Candidates nested_tensors(std::string_view name) {
  if (name == "offsets") return any_of(integers({0, 1, 2}), integers({0, 1}));
  if (is_among(name, {"nested_s", "cpu_nested"})) {
    return any_of(integers({1, 1}, {2, 1}), integers({1, 2, 1, 2}, {2, 2}));
  }
  if (name == "mask") return any_of(floats({2, 2}, DType::Bool));
  const Tensor rows = floats({2, 2});
  return any_of(_nested_tensor_from_tensor_list({rows, floats({1, 2})}),
                _nested_tensor_from_tensor_list({floats({2}), floats({2})}),
                _nested_view_from_jagged(rows, integers({0, 1, 2}), rows), rows, floats({2}),
                floats({2, 2, 2}), floats({2, 2, 2, 2}));
}

Candidates tensors_for(const Operator& op, std::string_view name) {
  const std::string_view family = family_of(op);
  if (family == "sparse") return sparse_tensors(name);
  return family == "nested" ? nested_tensors(name) : quantized_tensors(name);
}

Candidates candidates_for(const Operator& op, const Argument& argument) {
  using enum Layout;
  const Value fallback = argument.has_default ? Value(argument.default_value) : Value();
  if (argument.type == ArgumentType::Layout) {
    return any_of(fallback, SparseCoo, SparseCsr, SparseCsc, SparseBsr, SparseBsc);
  }
  if (argument.type == ArgumentType::DType) {
    return any_of(fallback, DType::Float32, DType::UInt8, DType::Int64);
  }
  if (argument.name == std::string_view("keepdim")) return any_of(true);
  if (argument.has_default) return any_of(fallback);
  switch (argument.type) {
    case ArgumentType::Tensor:
      return argument.optional ? any_of(fallback) : tensors_for(op, argument.name);
    case ArgumentType::Tensors: {
      Candidates lists;
      for (const Boxed& item : tensors_for(op, argument.name)) {
        lists.emplace_back(Value(Tensors{item.tensor(), item.tensor()}));
        lists.emplace_back(Value(item.tensors()));
      }
      return lists;
    }
    case ArgumentType::Ints: return any_of(Ints{2, 2}, Ints{1}, Ints{1, 1}, Ints());
    case ArgumentType::Int: return any_of(2, 0, 1);
    case ArgumentType::Scalar: return any_of(2);
    case ArgumentType::Float: return any_of(1.0);
    case ArgumentType::Bool: return any_of(false, true);
    case ArgumentType::Bools: return any_of(Span<bool>{true, true});
    case ArgumentType::String: return any_of("sum");
    default: return any_of(fallback);
  }
}

std::vector<Boxed> bound_on(Device device, const Operator& op, Span<Value> chosen) {
  std::vector<Boxed> values;
  std::vector<NamedValue> named;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Argument& argument = op.schema->arguments[i];
    const auto place = [&](const Tensor& tensor) {
      return argument.written || !device.is_cpu() ? _to_copy(tensor, {.device = device}) : tensor;
    };
    values.push_back(argument.type == ArgumentType::Device ? Boxed(Value(device))
                                                           : map_tensors(chosen[i], place));
    named.push_back({argument.name, values.back()});
  }
  return bind_arguments(op, {}, named);
}

bool is_valid(const Operator& op, Span<Value> chosen) try {
  std::vector<Boxed> results(op.schema->results.size());
  dispatch(op, as_values(bound_on(Device::cpu(), op, chosen)).data(), results.data());
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

bool takes_other_layouts(const Operator& op) {
  const std::string_view family = family_of(op);
  return family == "sparse" || family == "quantized" || family == "nested";
}

std::optional<std::vector<Boxed>> layout_call(const Operator& op, Device device) {
  std::vector<Candidates> candidates;
  size_t combinations = 1;
  for (const Argument& argument : op.schema->arguments) {
    combinations *= candidates.emplace_back(candidates_for(op, argument)).size();
  }
  std::vector<Value> chosen(candidates.size());
  for (size_t number = 0; number < combinations; ++number) {
    for (size_t i = 0, rest = number; i < chosen.size(); rest /= candidates[i++].size()) {
      chosen[i] = candidates[i][rest % candidates[i].size()];
    }
    if (is_valid(op, chosen)) return bound_on(device, op, chosen);
  }
  return std::nullopt;
}

}  // namespace tenon::cli
