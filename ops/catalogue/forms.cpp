// The definitions of derived forms, each in terms of its base.
#include <tenon/definitions.h>

#include <algorithm>

#include "layouts/shell.h"
#include "sparse/parts.h"
#include "strict_outs.h"
#include "table.h"

namespace tenon {
namespace {

using Values = SmallVector<Value, 12>;

Tensor call_base(const Operator& op, const Value* arguments) {
  Boxed result;
  Results results(&result);
  redispatch(*op.base, arguments, results);
  return result.take_tensor();
}

void write_result(const Tensor& to, const Tensor& result, bool resizable) {
  if (result.is_same(to) || !result.defined()) return;
  require<TypeError>(can_cast_dtype(result.dtype(), to.dtype()),
                     "the result is {}, which can't be written to a tensor of {}", result.dtype(),
                     to.dtype());
  require<DeviceError>(result.device() == to.device(),
                       "the result is on {}, but its tensor is on {}", result.device(),
                       to.device());
  require(resizable || to.sizes() == result.sizes(),
          "the result is {}, which can't be written in place to {}", result, to);
  if (is_sparse(to) || is_sparse(result)) return sparse::overwrite(to, result);
  if (resizable && (is_shell(to) || is_shell(result))) return take_parts(to, result);
  if (to.sizes() != result.sizes()) {
    const bool dense = is_dense(result.sizes(), result.strides());
    to.set_layout(result.sizes(),
                  dense ? Shape(result.strides()) : contiguous_strides(result.sizes()));
  }
  if ((to.keys() | result.keys()) != 0) {
    to.copy_(result);
  } else {
    launch_copy(to, result);
  }
}

void write_results(Tensors outs, Tensors computed) {
  require(computed.size() == outs.size(), "there are {} results for {} out tensors",
          computed.size(), outs.size());
  for (size_t k = 0; k < computed.size(); ++k) write_result(outs[k], computed[k], true);
}

void alias_form(const Operator& op, const Value* arguments, Results& results) {
  redispatch(*op.base, arguments, results);
}

void scalar_form(const Operator& op, const Value* arguments, Results& results) {
  if (op.base->takes_numbers && op.base->kernels.load(std::memory_order_relaxed) == nullptr) {
    return redispatch(*op.base, arguments, results);
  }
  Values values(op.all_of(arguments));
  SmallVector<Tensor, 4> numbers;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_scalar() && op.base->schema->arguments[i].type == ArgumentType::Tensor) {
      values[i] = numbers.emplace_back(Tensor::from_number(values[i].scalar()));
    }
  }
  redispatch(*op.base, values.data(), results);
}

void in_place_form(const Operator& op, const Value* arguments, Results& results) {
  const Results::Destinations self{arguments, op.all_of(arguments), false};
  Boxed& result = *results.values();
  Results in_place(&result, &self);
  redispatch(*op.base, arguments, in_place);
  if (result.tensor().is_same(arguments[0].tensor())) return;
  write_result(arguments[0].tensor(), result.tensor(), false);
  result = Boxed(arguments[0]);
}

void in_place_view_form(const Operator& op, const Value* arguments, Results& results) {
  const Tensor& self = arguments[0].tensor();
  self.become(call_base(op, arguments));
  results.values()->put_tensor(self);
}

void out_form(const Operator& op, const Value* arguments, Results& results) {
  const size_t out_count = op.base->schema->results.size();
  const Span<Value> inputs = op.all_of(arguments).first(op.schema->arguments.size() - out_count);
  const Value* outs = inputs.end();
  const auto* strict = static_cast<const StrictOut*>(op.data);
  if (strict != nullptr) strict->check_memory(inputs, {outs, out_count});
  Values with_options;
  if (const Span<Argument> wanted = op.base->schema->arguments; wanted.size() != inputs.size()) {
    const auto at = static_cast<size_t>(
        std::ranges::find(wanted, ArgumentType::DType, &Argument::type) - wanted.begin());
    with_options.append(inputs.first(at));
    with_options.append({outs->tensor().dtype(), Value(), outs->tensor().device(), Value()});
    with_options.append(inputs.from(at));
    arguments = with_options.data();
  }
  const Results::Destinations destinations{outs, inputs, true};
  // Forms that write lists return nothing.
  SmallVector<Boxed, 3> unreturned(op.schema->results.empty() ? out_count : 0);
  Boxed* values = unreturned.empty() ? results.values() : unreturned.data();
  Results into_outs(values, &destinations);
  redispatch(*op.base, arguments, into_outs);
  for (size_t r = 0; r < out_count; ++r) {
    if (outs[r].is_tensor() && values[r].tensor().is_same(outs[r].tensor())) continue;
    if (strict != nullptr) strict->check_result(inputs, outs[r].tensor(), values[r].tensor());
    if (!values[r].is_none()) write_results(outs[r].tensors(), values[r].tensors());
    values[r] = Boxed(outs[r]);
  }
}

// The base is functional, and returns a copy of each argument that its own base writes. As in
// PyTorch, only the first is kept.
void first_out_form(const Operator& op, const Value* arguments, Results& results) {
  SmallVector<Boxed, 5> values(op.base->schema->results.size());
  Results computed(values.data());
  redispatch(*op.base, arguments, computed);
  const Value& out = op.all_of(arguments).back();
  write_results(out.tensors(), values[0].tensors());
  if (!op.schema->results.empty()) *results.values() = Boxed(out);
}

// Returns a copy of each argument that the base writes.
void functional_form(const Operator& op, const Value* arguments, Results& results) {
  Values values(op.all_of(arguments));
  Boxed* copy = results.values();
  for (size_t i = 0; i < values.size(); ++i) {
    if (!op.base->schema->arguments[i].written) continue;
    *copy = map_tensors(values[i], [](const Tensor& tensor) { return clone(tensor); });
    values[i] = *copy++;
  }
  call_base(op, values.data());
}

void view_copy_form(const Operator& op, const Value* arguments, Results& results) {
  Boxed views;
  Results base_results(&views);
  redispatch(*op.base, arguments, base_results);
  *results.values() =
      map_tensors(views, [](const Tensor& view) { return clone(view, MemoryFormat::Contiguous); });
}

void foreach_form(const Operator& op, const Value* arguments, Results& results) {
  const Span<Value> given = op.all_of(arguments);
  const auto is_list = [](const Value& value) {
    return value.kind == TENON_VALUE_TENSORS || value.kind == TENON_VALUE_LIST;
  };
  const uint32_t count = std::ranges::find_if(given, is_list)->count;
  require(count > 0, "the list of tensors is empty");
  for (const Value& value : given) {
    require(!is_list(value) || value.count == count, "the lists have lengths {} and {}", count,
            value.count);
  }
  Values values(given);
  for (const Argument& rest : op.base->schema->arguments.from(given.size())) {
    values.push_back(Value(rest.default_value));
  }
  std::vector<Tensor> computed;
  for (uint32_t k = 0; k < count; ++k) {
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].kind == TENON_VALUE_TENSORS) values[i] = given[i].list<Tensor>()[k];
      if (given[i].kind == TENON_VALUE_LIST) values[i] = given[i].list<Value>()[k];
    }
    computed.push_back(call_base(op, values.data()));
  }
  if (!op.schema->results.empty()) boxing::put(results.values(), computed);
}

}  // namespace

void derive(Operator& op, Form form, const Operator& base) {
  // In Form's order.
  constexpr std::array<Operator::Definition, 9> kDefinitions{
      nullptr,  alias_form,      scalar_form,    in_place_form, in_place_view_form,
      out_form, functional_form, view_copy_form, foreach_form};
  op.definition = kDefinitions.at(static_cast<size_t>(form));
  if (form == Form::Out && base.schema->results.size() > 1 && base.form == Form::Functional) {
    op.definition = first_out_form;
  }
  if (form == Form::Out) op.data = strictness_of(op.schema->function());
  op.form = form;
  op.base = &base;
  op.effects.writes |= base.effects.writes & ~written_arguments(*base.schema);
  op.effects.random = base.effects.random;
  op.effects.data_dependent = base.effects.data_dependent;
  op.effects.returns_input = base.effects.returns_input && form != Form::Out;
}

}  // namespace tenon
