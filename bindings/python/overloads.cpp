#include "overloads.h"

#include <fmt/format.h>
#include <tenon/autograd.h>

#include "coercion.h"
#include "long_calls.h"
#include "tensor_object.h"

namespace tenon::python {
namespace {

bool is_self(const Argument& argument) {
  return argument.name == std::string_view("self") && argument.type == ArgumentType::Tensor &&
         !argument.optional;
}

bool is_out(const Argument& argument) { return argument.keyword_only && argument.written; }

// What a call gives for each of an overload's arguments; null where it gives nothing.
struct Placement {
  SmallVector<const Value*, 16> values;
  bool requires_grad = false;
};

const Value* spread(Span<Value> items, Arguments& given) {
  auto* sizes = given.allocate<int64_t>(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].kind != TENON_VALUE_INT) return nullptr;
    sizes[i] = items[i].integer();
  }
  return new (given.allocate<Value>(1)) Value(Ints(sizes, items.size()));
}

// The keywords that PyTorch's functions have, and their schemas don't.
bool place_extra(const Overload& overload, const NamedValue& item, Arguments& given,
                 Placement& placed) {
  if (overload.calling == Calling::Exact) return false;
  if (item.name == "requires_grad" && overload.is_factory && item.value.kind == TENON_VALUE_BOOL) {
    placed.requires_grad = item.value.integer() != 0;
    return true;
  }
  if (item.name != "out") return false;
  if (item.value.is_none()) return true;
  const Tensors outs = item.value.tensors();
  if (outs.empty() || outs.size() != placed.values.size() - overload.first_out) return false;
  for (size_t i = 0; i < outs.size(); ++i) {
    placed.values[overload.first_out + i] = new (given.allocate<Value>(1)) Value(outs[i]);
  }
  return true;
}

bool place(const Overload& overload, Arguments& given, Placement& placed) {
  const Span<Value> positional = given.positional();
  const size_t most = overload.positions.size();
  const bool spreads =
      overload.spreads && positional.size() >= most && positional[most - 1].kind == TENON_VALUE_INT;
  if (positional.size() > most && !spreads) return false;
  auto& values = placed.values;
  values.resize(overload.op->schema->arguments.size());
  for (size_t i = 0; i < std::min(most, positional.size()); ++i) {
    values[overload.positions[i]] = &positional[i];
  }
  if (spreads) {
    const Value* sizes = values[overload.positions.back()] =
        spread(positional.from(most - 1), given);
    if (sizes == nullptr) return false;
  }
  for (const NamedValue& item : given.named()) {
    // The first of several may itself be named `out`.
    const bool is_tuple_of_outs = item.value.kind == TENON_VALUE_TENSORS && item.name == "out" &&
                                  overload.first_out + 1 < values.size();
    const size_t index = is_tuple_of_outs ? values.size() : overload.find(item.name);
    if (index < values.size() && values[index] == nullptr) {
      values[index] = &item.value;
    } else if (index < values.size() || !place_extra(overload, item, given, placed)) {
      return false;
    }
  }
  return true;
}

bool all_fit(Span<Argument> arguments, const Placement& placed, Fit fit, bool takes_numbers) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    const Value* value = placed.values[i];
    const bool is_strict = argument.type == ArgumentType::Tensor && !takes_numbers;
    if (value != nullptr ? !fits(argument, *value, is_strict ? Fit::Strict : fit)
                         : !argument.has_default && !(argument.optional && fit == Fit::Loose)) {
      return false;
    }
  }
  return true;
}

// Whether a number in a tensor's place may be meant as something else, as the 1 of `max(x, 1)` is.
bool contests_a_tensor(const Overload& rival, const Overload& overload) {
  const auto type_at = [](const Overload& of, size_t position) {
    return of.op->schema->arguments[of.positions[position]].type;
  };
  for (size_t i = 0; i < std::min(rival.positions.size(), overload.positions.size()); ++i) {
    const ArgumentType other = type_at(rival, i);
    if (type_at(overload, i) == ArgumentType::Tensor && other != ArgumentType::Tensor &&
        other != ArgumentType::Scalar) {
      return true;
    }
  }
  return false;
}

nb::object result_object(const Overload& overload, Boxed& result, const Arguments& given) {
  if (result.is_tensor()) {
    PyObject* argument = given.object_of(result.tensor());
    return argument != nullptr ? nb::borrow(argument) : wrap(result.take_tensor());
  }
  const bool is_tuple = result.kind == TENON_VALUE_TENSORS && overload.calling != Calling::Exact;
  return is_tuple ? nb::tuple(to_python(result)) : to_python(result);
}

nb::object new_result_tuple(const Overload& overload) {
  const Span<Argument> results = overload.op->schema->results;
  if (!overload.has_named_results()) return nb::steal(PyTuple_New(results.ssize()));
  if (!overload.named_tuple.is_valid()) {
    std::vector<PyStructSequence_Field> fields;
    for (const Argument& result : results) fields.push_back({result.name, nullptr});
    fields.emplace_back();
    PyStructSequence_Desc description{"tenon.results", nullptr, fields.data(),
                                      static_cast<int>(results.size())};
    overload.named_tuple =
        nb::steal(reinterpret_cast<PyObject*>(PyStructSequence_NewType(&description)));
    if (!overload.named_tuple.is_valid()) throw nb::python_error();
  }
  return nb::steal(
      PyStructSequence_New(reinterpret_cast<PyTypeObject*>(overload.named_tuple.ptr())));
}

nb::object run(const Overload& overload, Span<Value> values, const Arguments& given,
               bool requires_grad) {
  const size_t count = overload.op->schema->results.size();
  SmallVector<Boxed, 4> results;
  for (size_t i = 0; i < count; ++i) results.emplace_back();
  unlocked_if(may_be_long(values), [&] { dispatch(*overload.op, values.data(), results.data()); });
  if (requires_grad) results[0].tensor().requires_grad_();
  if (count <= 1) return count == 0 ? nb::none() : result_object(overload, results[0], given);
  nb::object tuple = new_result_tuple(overload);
  if (!tuple.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < count; ++i) {
    PyTuple_SetItem(tuple.ptr(), static_cast<Py_ssize_t>(i),
                    result_object(overload, results[i], given).release().ptr());
  }
  return tuple;
}

nb::object run(const Overload& overload, const Placement& placed, Arguments& given) {
  const Span<Argument> arguments = overload.op->schema->arguments;
  SmallVector<Value, 16> values;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (placed.values[i] != nullptr) {
      values.push_back(coerce(*overload.op, arguments[i], *placed.values[i], given));
    } else {
      values.push_back(arguments[i].has_default ? Value(arguments[i].default_value) : Value());
    }
  }
  return run(overload, values, given, placed.requires_grad);
}

}  // namespace

bool is_offered(const Operator& op, Calling calling) {
  const Span<Argument> arguments = op.schema->arguments;
  return calling != Calling::Method ||
         (!op.schema->function().starts_with('_') && std::ranges::any_of(arguments, is_self) &&
          !is_out(arguments.back()));
}

Overload::Overload(const Operator& op, Calling calling)
    : op(&op), calling(calling), first_out(op.schema->arguments.size()) {
  const Span<Argument> arguments = op.schema->arguments;
  for (size_t i = 0; i < arguments.size() && !arguments[i].keyword_only; ++i) {
    positions.insert(calling == Calling::Method && is_self(arguments[i]) ? 0 : i, i);
  }
  if (calling == Calling::Exact) return;
  while (first_out > 0 && is_out(arguments[first_out - 1])) --first_out;
  // No schema of `to` takes a device alone by position.
  if (op.name() == std::string_view("aten::to.dtype_layout")) positions.push_back(find("device"));
  spreads = positions.size() == (calling == Calling::Method ? 2 : 1) &&
            arguments[positions.back()].type == ArgumentType::Ints &&
            arguments[positions.back()].length <= 1;
  is_factory = find("pin_memory") < arguments.size() && op.schema->results.size() == 1;
}

size_t Overload::find(std::string_view keyword) const {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kSynonyms{
      {{"input", "self"}, {"axis", "dim"}, {"keepdims", "keepdim"}, {"from_", "from"}}};
  const Span<Argument> arguments = op->schema->arguments;
  size_t index = 0;
  while (index < arguments.size() && arguments[index].name != keyword) ++index;
  if (index < arguments.size() || calling == Calling::Exact) return index;
  for (const auto& [synonym, name] : kSynonyms) {
    if (keyword == synonym) return find(name);
  }
  return index;
}

bool Overload::has_named_results() const {
  return calling != Calling::Exact && op->schema->results.size() > 1 &&
         std::ranges::all_of(op->schema->results, [](const Argument& result) {
           return result.type == ArgumentType::Tensor && *result.name != 0;
         });
}

Overloads::Overloads(const Operator& op) : name_(op.name()), all_{{op, Calling::Exact}} {}

Overloads::Overloads(std::string name, Calling calling) : name_(std::move(name)) {
  for (const Operator* op : all_operators()) {
    const std::string_view full = op->name();
    if (full.substr(0, full.find('.')) == name_ && is_offered(*op, calling)) {
      all_.emplace_back(*op, calling);
    }
  }
  // A tensor is taken for a number only when no overload takes it as a tensor.
  std::ranges::stable_sort(all_, {}, [](const Overload& overload) {
    const Span<Argument> arguments = overload.op->schema->arguments;
    return std::tuple(!overload.op->defined(), overload.first_out < arguments.size(),
                      -std::ranges::count(arguments, ArgumentType::Tensor, &Argument::type),
                      arguments.size());
  });
  for (const Overload& overload : all_) {
    for (const Overload& rival : all_) takes_numbers_ &= !contests_a_tensor(rival, overload);
  }
}

nb::object Overloads::call(PyObject* const* objects, size_t count, PyObject* names) const {
  Arguments given(objects, count, names);
  for (const Fit fit : {Fit::Strict, Fit::Loose}) {
    for (const Overload& overload : all_) {
      if (fit == Fit::Loose && overload.calling == Calling::Exact) {
        const auto values = bind_arguments(*overload.op, given.positional(), given.named());
        return run(overload, as_values(values), given, false);
      }
      Placement placed;
      if (place(overload, given, placed) &&
          all_fit(overload.op->schema->arguments, placed, fit, takes_numbers_)) {
        return run(overload, placed, given);
      }
    }
  }
  fail_to_match(given);
}

void Overloads::fail_to_match(const Arguments& given) const {
  std::string passed;
  for (const Value& value : given.positional()) passed += fmt::format(", {}", value);
  for (const auto& [name, value] : given.named()) passed += fmt::format(", {}={}", name, value);
  std::string schemas;
  for (const Overload& overload : all_) schemas += fmt::format("\n  {}", overload.op->schema->text);
  fail<TypeError>("{}: no overload takes ({}); there are:{}", name_, passed.erase(0, 2), schemas);
}

}  // namespace tenon::python
