#include <tenon/contiguous_map.h>
#include <tenon/lazy_signs.h>
#include <tenon/pointwise.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace tenon {
namespace {

struct PointwiseDefinition {
  std::string tag;
  PointwiseRule rule;
  Formula formula;
};

// What a pointwise formula is traced for, beside its inputs' dtypes, packed as one option.
struct Variant {
  DType dtype;
  uint8_t count;
  int8_t condition;
  uint8_t exact;  // Bit i: argument i is not rounded to the dtype.
};

const Tensor* tensor_in(const Value& value) {
  return value.is_tensor() && !value.tensor().is_number() ? &value.tensor() : nullptr;
}

DType result_dtype(PointwiseRule rule, DType dtype) {
  if (rule.result == PointwiseRule::Bool) return DType::Bool;
  return rule.result == PointwiseRule::Real ? real_dtype(dtype) : dtype;
}

void check_coefficient(const Value& coefficient, DType dtype) {
  if (!coefficient.is_scalar()) return;
  const DType given = coefficient.scalar().dtype();
  require<TypeError>(is_integral(given) || can_cast_dtype(given, dtype),
                     "{} can't be a coefficient for tensors of {}", coefficient, dtype);
  require_fits(coefficient.scalar(), is_half(dtype) ? DType::Float32 : dtype);
}

uint8_t exact_arguments(PointwiseRule rule, Span<Value> arguments) {
  if (rule.exact == PointwiseRule::Nothing || rule.result == PointwiseRule::Bool) return 0;
  unsigned exact = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor* tensor = tensor_in(arguments[i]);
    if (tensor == nullptr ||
        (rule.exact == PointwiseRule::Scalars && i + 1 == arguments.size() && tensor->dim() == 0)) {
      exact |= 1U << i;
    }
  }
  return static_cast<uint8_t>(exact);
}

// Any strides will do for the caller's tensor, and it may be one of the inputs.
const Tensor* usable_destination(const Results& results, Ints sizes, DType dtype, Device device) {
  if (results.destinations() == nullptr) return nullptr;
  const Tensor& out = results.destinations()->tensors[0].tensor();
  if (out.sizes() != sizes || out.dtype() != dtype || out.device() != device) return nullptr;
  return signs_of(out) == 0 ? &out : nullptr;
}

void run_defined(const Operator& op, const Value* arguments, Results& results) {
  const auto& [tag, rule, formula] = *static_cast<const PointwiseDefinition*>(op.data);
  PointwiseRule complete = rule;
  const Span<Argument> declared = op.schema->arguments;
  while (rule.operands == 0 && complete.operands < declared.size() &&
         declared[complete.operands].type == ArgumentType::Tensor) {
    ++complete.operands;
  }
  results.values()->put_tensor(
      run_pointwise(results, tag.c_str(), complete, {arguments, declared.size()}, formula));
}

void run_on_values(const Operator& op, const Value* arguments, Results& results) {
  const auto function = reinterpret_cast<ValuesFunction>(const_cast<void*>(op.data));
  results.values()->put_tensor(function(results, {arguments, op.schema->arguments.size()}));
}

}  // namespace

void trace_pointwise(Trace& t, PointwiseFormula formula) {
  const auto variant = std::bit_cast<Variant>(static_cast<uint32_t>(t.option(0)));
  Exprs arguments;
  for (int i = 0; i < variant.count; ++i) {
    if (i == variant.condition) {
      arguments.push_back(t.input(i, DType::Bool));
      continue;
    }
    const Expr value = t.input(i, variant.dtype);
    const bool rounds =
        value.defined() && t.input_dtype(i) != variant.dtype && (variant.exact >> i & 1) == 0;
    arguments.push_back(rounds ? convert(value, variant.dtype) : value);
  }
  t.output(0, formula(variant.dtype, arguments.data()));
}

Shape strides_like(Ints sizes, Span<Value> tensors) {
  const auto rank = static_cast<int64_t>(sizes.size());
  const auto stride_at = [&](const Tensor& tensor, int64_t axis) {
    const int64_t own = axis - (rank - tensor.dim());
    return own >= 0 && tensor.sizes()[own] == sizes[axis] ? tensor.strides()[own] : 0;
  };
  // Positive if `a` should be the slower axis. The first tensor that can tell decides.
  const auto compare = [&](int64_t a, int64_t b) {
    for (const Value& value : tensors) {
      const Tensor* tensor = tensor_in(value);
      const int64_t x = tensor != nullptr ? stride_at(*tensor, a) : 0;
      const int64_t y = tensor != nullptr ? stride_at(*tensor, b) : 0;
      if (x == 0 || y == 0) continue;
      if (x != y) return x > y ? 1 : -1;
      if (sizes[a] > sizes[b]) return 1;
    }
    return 0;
  };
  // An insertion sort from the fastest axis, which steps over axes that no tensor can place.
  Shape order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  for (int64_t next = rank - 2; next >= 0; --next) {
    int64_t moving = next;
    for (int64_t faster = next + 1; faster < rank; ++faster) {
      const int verdict = compare(order[faster], order[moving]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[faster], order[std::exchange(moving, faster)]);
    }
  }
  return strides_in_order(sizes, order);
}

Shape strides_as(const Tensor& tensor, MemoryFormat format) {
  if (format != MemoryFormat::Preserve) return strides_for(tensor.sizes(), format);
  if (tensor.is_contiguous() || is_dense(tensor.sizes(), tensor.strides())) return tensor.strides();
  return strides_like(tensor.sizes(), {tensor});
}

Tensor map_result(const Results& results, Ints sizes, Ints strides, DType dtype, Device device) {
  const Tensor* destination = usable_destination(results, sizes, dtype, device);
  return destination != nullptr ? *destination : results.make(0, sizes, strides, dtype, device);
}

std::optional<Scalar> number_in(const Value& value) {
  if (value.is_scalar()) return value.scalar();
  if (value.is_tensor() && value.tensor().is_number()) return value.tensor().number();
  return std::nullopt;
}

Tensor run_pointwise(Results& results, const char* tag, PointwiseRule rule, Span<Value> arguments,
                     Formula formula) {
  const size_t operand_count = rule.operands != 0 ? rule.operands : arguments.size();
  Shape broadcast;
  Ints sizes;
  Device device;
  DType dtype = DType::Bool;
  bool first = true;
  bool contiguous = true;
  bool one_dtype = rule.condition < 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor* tensor = tensor_in(arguments[i]);
    if (tensor == nullptr) {
      one_dtype &= i >= operand_count;
      continue;
    }
    contiguous &= tensor->is_contiguous();
    if (device.is_cpu()) device = tensor->device();
    if (std::exchange(first, false)) {
      sizes = tensor->sizes();
      dtype = tensor->dtype();
      continue;
    }
    one_dtype &= tensor->dtype() == dtype;
    if (tensor->sizes() != sizes) sizes = broadcast = broadcast_sizes(sizes, tensor->sizes());
  }
  if (rule.condition >= 0) {
    const Value& condition = arguments[rule.condition];
    require<TypeError>(promoted_dtype(condition) == DType::Bool,
                       "the condition must be bool, but is {}", condition);
    SmallVector<Value, 4> operands(arguments.first(operand_count));
    operands[rule.condition] = Value();
    dtype = promoted_dtype(operands);
  } else if (!one_dtype) {
    dtype = promoted_dtype(arguments.first(operand_count));
  }
  require_dtype(dtype, rule.accepts);
  if (rule.result == PointwiseRule::Float && is_integral(dtype)) dtype = DType::Float32;
  for (const Value& coefficient : arguments.from(operand_count))
    check_coefficient(coefficient, dtype);

  const DType out_dtype = result_dtype(rule, dtype);
  const Tensor* destination = usable_destination(results, sizes, out_dtype, device);
  Tensor result = destination != nullptr ? *destination
                  : contiguous
                      ? results.make(0, sizes, out_dtype, device)
                      : results.make(0, sizes, strides_like(sizes, arguments), out_dtype, device);
  const Variant variant{dtype, static_cast<uint8_t>(arguments.size()), rule.condition,
                        is_half(dtype) ? exact_arguments(rule, arguments) : uint8_t{0}};
  const auto option = std::bit_cast<uint32_t>(variant);
  if (contiguous && map_contiguous(tag, formula, arguments, option, result)) return result;
  Launch launch(sizes);
  launch.borrowing();
  for (const Value& argument : arguments) launch.input(argument);
  launch.option(option).output(result).map(tag, formula);
  return result;
}

Defined define_pointwise_formula(Definitions& d, std::string_view name, PointwiseRule rule,
                                 Formula formula, bool unary) {
  // By name, so that a catalogue which ran out of memory and is built again leaks none.
  static auto& definitions = *new std::map<std::string, PointwiseDefinition>;
  const auto* definition =
      &definitions
           .try_emplace(std::string(name), std::string(name.substr(0, name.find('.'))), rule,
                        formula)
           .first->second;
  return d.define_boxed(name, run_defined, definition, true)
      .samples(unary ? kUnarySamples : kBinarySamples);
}

Defined define_on_values(Definitions& d, std::string_view name, ValuesFunction function) {
  return d.define_boxed(name, run_on_values, reinterpret_cast<void*>(function), true);
}

}  // namespace tenon
