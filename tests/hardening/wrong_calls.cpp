#include "wrong_calls.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tenon/families.h>

#include <algorithm>
#include <limits>
#include <random>

namespace tenon::testing {
namespace {

using Sizes = std::vector<int64_t>;
using Type = ArgumentType;

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// A recurrence takes as many steps as its order says, in no memory, so a huge one is honest work.
bool counts_steps(const Operator& op) {
  const std::string_view name = op.name();
  return name.find("_polynomial_") != std::string_view::npos;
}

Tensor tensor_from(std::string_view name, Span<Value> arguments) {
  return call(fmt::format("aten::{}", name), arguments)[0].take_tensor();
}

// The same values, repeated or cut short, so that indices stay plausible.
Tensor with_sizes(const Tensor& tensor, const Sizes& sizes) {
  const int64_t item = item_size(tensor.dtype());
  std::vector<char> bytes(std::max<int64_t>(tensor.numel(), 1) * item);
  if (!tensor.device().is_meta()) tensor.contiguous().read(bytes.data());
  const size_t period = bytes.size();
  bytes.resize(std::max<size_t>(element_count(sizes) * item, period));
  for (size_t i = period; i < bytes.size(); ++i) bytes[i] = bytes[i - period];
  return Tensor::from_host(bytes.data(), sizes, tensor.dtype(), tensor.device());
}

class Mutator {
 public:
  Mutator(const Operator& op, uint64_t seed) : op_(op), random_(seed) {}

  std::optional<WrongCall> make(const std::vector<Sample>& samples, bool unchanged) {
    const Span<Argument> schema = op_.schema->arguments;
    dtype_ = one_in(3) ? any_dtype() : DType::Float32;
    if (one_in(6)) device_ = other_device();
    if (samples.empty()) {
      for (const Argument& argument : schema) arguments_.push_back(plausible(argument));
    } else {
      const Sample& sample = samples[below(samples.size())];
      auto arguments = sample.arguments(dtype_, device_);
      if (!arguments) return std::nullopt;
      arguments_ = std::move(*arguments);
      notes_ = "from " + sample.text();
    }
    const int changes = unchanged || schema.empty() ? 0 : pick({1, 1, 2});
    for (int change = 0; change < changes; ++change) {
      size_t i = below(schema.size());
      if (schema[i].type == Type::Bool || schema[i].keyword_only) i = below(schema.size());
      notes_ += fmt::format("; changed {}", schema[i].name);
      arguments_[i] = schema[i].optional && !arguments_[i].is_none() && one_in(5)
                          ? Boxed()
                          : wrong(schema[i].type, arguments_[i]);
    }
    return WrongCall{arguments_,
                     fmt::format("{}({}) on {}, {}", op_.name(),
                                 fmt::join(as_values(arguments_), ", "), device_, notes_)};
  }

 private:
  int64_t below(size_t count) { return static_cast<int64_t>(random_() % count); }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  DType any_dtype() {
    // A negative order would be a huge one in the wide unsigned types.
    return static_cast<DType>(below(counts_steps(op_) ? TENON_UINT16 : TENON_DTYPE_COUNT));
  }
  Device other_device() { return pick({"meta", "mock"}); }

  // Either small, or too large for any allocation to succeed. A list's items multiply.
  int64_t wrong_integer(int64_t old, int64_t moderate = 65) {
    if (one_in(3) && !counts_steps(op_)) {
      return pick<int64_t>(
          {kMost, kMost - 1, -kMost - 1, -kMost, 1LL << 62, 1LL << 40, 1LL << 32, -(1LL << 40)});
    }
    old %= 100;
    return pick<int64_t>({0, 0, -1, -1, 1, 2, 3, -2, -7, old + 1, old - 1, 9, moderate});
  }

  double wrong_real() {
    if (counts_steps(op_)) return pick({0.0, -1.0, 0.5, kNaN, -1e300, 65.0});
    return pick({0.0, -1.0, 0.5, 2.0, 1e-300, 1e18, 1e300, -1e300, kInfinity, -kInfinity, kNaN});
  }

  Scalar wrong_scalar() {
    if (one_in(6)) return pick<Scalar>({true, Scalar::complex(1, -2)});
    return one_in(2) ? Scalar(wrong_integer(1)) : Scalar(wrong_real());
  }

  Tensor drawn(const Sizes& sizes, DType dtype, std::string_view values) {
    const std::string text = fmt::format("t{}{}", Ints(sizes), values);
    const auto made =
        parse_samples(operator_named("aten::alias"), text)[0].arguments(dtype, device_);
    if (!made) fail("{} can't hold {}", dtype, text);
    return (*made)[0].tensor();
  }

  Tensor in_layout(const Tensor& tensor, std::string_view layout) {
    notes_ += fmt::format(" ({})", layout);
    if (layout == "quantized") {
      return tensor_from("quantize_per_tensor", {tensor, 0.5, 1, DType::UInt8});
    }
    if (layout == "nested") {
      const Tensors members = tensor;
      return tensor_from("_nested_tensor_from_tensor_list",
                         {one_in(2) ? members : tensor.unbind()});
    }
    const Sizes block{1, 1};
    const bool blocked = layout.starts_with("sparse_b");
    return call("aten::to_sparse", {tensor},
                {{"layout", layout}, {"blocksize", blocked ? Value(Ints(block)) : Value()}})[0]
        .take_tensor();
  }

  std::string_view sparse_layout() {
    return pick({"sparse_coo", "sparse_coo", "sparse_coo", "sparse_csr", "sparse_csr", "sparse_csc",
                 "sparse_bsr", "sparse_bsc"});
  }

  Tensor plausible_tensor(std::string_view name, bool first) {
    const auto has = [&](const char* part) { return name.find(part) != std::string_view::npos; };
    if (has("ind") || has("offset") || has("size") || has("stride") || has("zero_point")) {
      return drawn(pick<Sizes>({{3}, {3}, {4}, {2, 3}, {3, 1}}), DType::Int64, ":0..4:sorted");
    }
    Tensor dense = drawn(one_in(6)    ? Sizes{2, 3, 3}
                         : has("val") ? Sizes{3}
                                      : Sizes{3, 3},
                         dtype_, "");
    const std::string_view family = family_of(op_);
    if (one_in(first ? 4 : 2) || has("val")) return dense;
    if (family == "sparse") return in_layout(dense, sparse_layout());
    return family == "quantized" || family == "nested" ? in_layout(dense, family) : dense;
  }

  Boxed plausible(const Argument& argument) {
    if (argument.has_default && !one_in(4)) return Boxed(Value(argument.default_value));
    if (argument.optional && !one_in(3)) return {};
    switch (argument.type) {
      case Type::Tensor: return Boxed(plausible_tensor(argument.name, arguments_.empty()));
      case Type::Tensors:
      case Type::OptionalTensors:
        return Boxed(Value(Tensors{plausible_tensor("", true), plausible_tensor("", true)}));
      case Type::Int: return Boxed(Value(below(3)));
      case Type::Float:
      case Type::Scalar: return Boxed(Value(0.5));
      case Type::Ints: return Boxed(Value(Ints(pick<Sizes>({{3, 3}, {3, 3}, {1, 1}, {0}, {1}}))));
      case Type::Device: return Boxed(Value(device_));
      case Type::DType: return Boxed(Value(dtype_));
      default: return wrong(argument.type, {});
    }
  }

  Sizes wrong_sizes(Sizes sizes) {
    if (sizes.empty() || one_in(5)) {
      sizes.insert(sizes.begin() + below(sizes.size() + 1), below(3));
      if (one_in(4)) sizes.resize(TENON_MAX_RANK, 1);
    } else if (one_in(3)) {
      sizes.erase(sizes.begin() + below(sizes.size()));
      if (one_in(2)) sizes.resize(below(sizes.size() + 1));
    } else {
      int64_t& size = sizes[below(sizes.size())];
      size = pick<int64_t>({0, 0, 1, size + 1, std::max<int64_t>(size - 1, 0)});
    }
    return sizes;
  }

  Tensor wrong_tensor(const Tensor& given) {
    const auto is_vast = [](int64_t size) { return size > INT32_MAX; };
    const bool is_plain =
        given.defined() && given.keys() == 0 && std::ranges::none_of(given.sizes(), is_vast);
    const Tensor tensor = is_plain ? given : drawn({3, 3}, dtype_, "");
    const Sizes sizes(tensor.sizes().begin(), tensor.sizes().end());
    switch (below(17)) {
      case 0:
      case 1: return tensor.to(one_in(2) ? any_dtype() : pick({DType::Int64, DType::Float64}));
      case 2:
      case 3: {
        const char* huge =
            counts_steps(op_) ? ":30..70" : ":4000000000000000000..9000000000000000000";
        const char* values = pick({":-3..0", ":0..1", ":0..70", ":special", huge,
                                   ":-9000000000000000000..-4000000000000000000"});
        notes_ += values;
        return drawn(sizes, tensor.dtype(), values);
      }
      case 4: {
        const Device device = tensor.device().is_cpu() ? other_device() : Device::cpu();
        notes_ += fmt::format(" (on {})", device);
        return tensor.device().is_meta() ? Tensor::from_number(1) : tensor.to(device);
      }
      case 5: return in_layout(tensor, one_in(2) ? sparse_layout() : pick({"quantized", "nested"}));
      case 6: notes_ += " (expanded)"; return with_sizes(tensor, {}).expand(sizes);
      case 7: {
        const Value& other = arguments_[below(arguments_.size())];
        notes_ += " (another argument, or a number)";
        return other.is_tensor() ? other.tensor() : Tensor::from_number(wrong_scalar());
      }
      case 8: {
        const char* view = pick({"_conj", "_neg_view", "requires_grad_"});
        notes_ += fmt::format(" ({})", view);
        return tensor_from(view, {with_sizes(tensor, sizes)});
      }
      case 9: {
        Sizes vast = sizes;
        vast.resize(std::max<size_t>(vast.size(), 2));
        const int64_t axis = below(vast.size());
        vast[axis] = pick<int64_t>({1LL << 32, 1LL << 40, kMost / 64});
        vast[(axis + 1 + below(vast.size() - 1)) % vast.size()] = 0;
        return with_sizes(tensor, vast);
      }
      default: return with_sizes(tensor, wrong_sizes(sizes));
    }
  }

  // Changes one item or all of them, or the length.
  template <class Change>
  Boxed wrong_list(const Value& old, const Change& change) {
    std::vector<Boxed> items;
    const auto take = [&](auto list) {
      for (const auto& item : list) items.emplace_back(Value(item));
    };
    if (old.kind == TENON_VALUE_INTS) take(old.list<int64_t>());
    if (old.kind == TENON_VALUE_FLOATS) take(old.list<double>());
    if (old.kind == TENON_VALUE_TENSORS) take(old.list<Tensor>());
    if (old.kind == TENON_VALUE_LIST) take(old.list<Value>());
    switch (items.empty() ? 0 : below(9)) {
      case 0: items.resize(items.size() + 1 + below(3), change(Value())); break;
      case 1: items.clear(); break;
      case 2: items.pop_back(); break;
      case 3: items.resize(pick<size_t>({items.size() + 1, 70}), Boxed(items.back())); break;
      case 4: items.assign(items.size(), change(items[0])); break;
      default: {
        Boxed& item = items[below(items.size())];
        item = change(item);
      }
    }
    return Boxed(Value(as_values(items)));
  }

  Boxed wrong(Type type, const Value& old) {
    const auto list_of = [&](Type item) {
      return wrong_list(old, [&](const Value& value) {
        if (item == Type::Int) return Boxed(Value(wrong_integer(value.integer(), 5)));
        return type == Type::OptionalTensors && one_in(4) ? Boxed() : wrong(item, value);
      });
    };
    switch (type) {
      case Type::Tensor:
      case Type::Storage: return Boxed(wrong_tensor(old.is_tensor() ? old.tensor() : Tensor()));
      case Type::Int: return Boxed(Value(wrong_integer(old.integer())));
      case Type::Float: return Boxed(Value(wrong_real()));
      case Type::Bool: return Boxed(Value(old.is_none() ? one_in(2) : old.integer() == 0));
      case Type::Scalar: return Boxed(Value(wrong_scalar()));
      case Type::String:
        return Boxed(Value(pick({"", "a", "b", "*", "...", "sum", "mean", "amax", "same", "L", "->",
                                 "ii...,->i", "{}", "\xff"})));
      case Type::DType: return Boxed(Value(any_dtype()));
      case Type::Layout: return Boxed(Value(static_cast<Layout>(below(7))));
      case Type::MemoryFormat: return Boxed(Value(static_cast<MemoryFormat>(below(4))));
      case Type::Device: return Boxed(Value(one_in(3) ? Device::cpu() : other_device()));
      case Type::Generator: return Boxed(Value(Generator(random_())));
      case Type::Stream: return Boxed(Value(Stream::current(pick({"cpu", "mock"}))));
      case Type::Tensors:
      case Type::OptionalTensors: return list_of(Type::Tensor);
      case Type::Ints: return list_of(Type::Int);
      case Type::Floats: return list_of(Type::Float);
      case Type::Scalars: return list_of(Type::Scalar);
      case Type::Strings: return list_of(Type::String);
      case Type::Bools: {
        const std::array flags{one_in(2), one_in(2), one_in(2), one_in(2)};
        return Boxed(Value(Span<bool>(flags.data(), old.is_none() ? 2 + below(2) : old.count)));
      }
    }
    return {};
  }

  const Operator& op_;
  std::mt19937_64 random_;
  DType dtype_ = DType::Float32;
  Device device_;
  std::vector<Boxed> arguments_;
  std::string notes_ = "from its types";
};

}  // namespace

std::optional<WrongCall> make_wrong_call(const Operator& op, const std::vector<Sample>& samples,
                                         uint64_t seed, bool unchanged) {
  try {
    return Mutator(op, seed).make(samples, unchanged);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace tenon::testing
