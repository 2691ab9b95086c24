#include <tenon/generated/functions.h>

#include <algorithm>

#include "autocast_lists.h"

namespace tenon {
namespace {

constinit thread_local Autocast setting;

constexpr DispatchKeys kKey = key_bit(DispatchKey::Autocast);

bool is_eligible(const Tensor& tensor) {
  return tensor.defined() && !tensor.is_number() &&
         (tensor.dtype() == DType::Float32 || is_half(tensor.dtype()));
}

template <class Predicate>
bool any_eligible(Span<Value> arguments, const Predicate& predicate) {
  return std::ranges::any_of(arguments, [&](const Value& argument) {
    return std::ranges::any_of(argument.tensors(), [&](const Tensor& tensor) {
      return is_eligible(tensor) && predicate(tensor);
    });
  });
}

bool differs_from(DType dtype, Span<Value> arguments) {
  return any_eligible(arguments, [&](const Tensor& tensor) { return tensor.dtype() != dtype; });
}

Precision precision_for(const Operator& op, Span<Value> arguments) {
  if (std::ranges::count(arguments, TENON_VALUE_DTYPE, &Value::kind) > 0) return Precision::AsGiven;
  if (setting.list != AutocastList::OfDevice) return precision_of(op, setting.list);
  const bool elsewhere =
      any_eligible(arguments, [](const Tensor& x) { return !x.device().is_cpu(); });
  return precision_of(op, elsewhere ? AutocastList::Accelerator : AutocastList::Cpu);
}

}  // namespace

Autocast current_autocast() {
  return (this_thread.keys_on & ~this_thread.keys_off & kKey) != 0 ? setting : Autocast();
}

AutocastScope::AutocastScope(std::optional<DType> dtype, AutocastList list)
    : setting_(setting, Autocast{dtype, list}),
      keys_(this_thread.keys_on, dtype ? this_thread.keys_on | kKey : this_thread.keys_on & ~kKey) {
  if (dtype) {
    require<TypeError>(is_half(*dtype), "autocast takes bfloat16 or float16, not {}", *dtype);
  }
}

void call_with_autocast(const Operator& op, const Value* arguments, Results& results) {
  const Span<Value> given = op.all_of(arguments);
  const Precision precision = precision_for(op, given);
  if (precision == Precision::OfParts) return redispatch(op, arguments, results);

  const KeyOff off(DispatchKey::Autocast);
  if (precision == Precision::AsGiven) return pass_on(op, arguments, results);
  const DType lower = setting.dtype.value_or(DType::Float32);
  Span<Value> deciding = given;
  if (precision == Precision::OfFirst) deciding = given.first(1);
  if (precision == Precision::OfSecond) deciding = given.from(1).first(1);
  const bool lowers = precision == Precision::Lower ||
                      (precision != Precision::Float32 && !differs_from(lower, deciding));
  const DType dtype = lowers ? lower : DType::Float32;
  if (!differs_from(dtype, given)) return pass_on(op, arguments, results);

  std::vector<Boxed> converted;
  converted.reserve(given.size());
  for (const Value& argument : given) {
    converted.push_back(
        map_tensors(argument, [&](const Tensor& x) { return is_eligible(x) ? to(x, dtype) : x; }));
  }
  pass_on(op, as_values(converted).data(), results);
}

}  // namespace tenon
