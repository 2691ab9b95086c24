#include "lazy_signs.h"

#include <tenon/generated/functions.h>
#include <tenon/lazy_signs.h>

#include <algorithm>
#include <span>

namespace tenon {
namespace {

// Whether it must see the tensor itself, or can do without a copy. It's always safe for one that
// only calls operators and launches primitives on what it reads.
bool takes_lazy_views(const Operator& op) {
  const Span<Argument> results = op.schema->results;
  if (!op.defined()) return false;
  if (op.form == Form::InPlaceView || op.form == Form::ViewCopy) return true;
  if (op.effects.writes == 0) {
    const auto holds_tensors = [](const Argument& result) {
      return result.type == ArgumentType::Tensor || result.type == ArgumentType::Tensors;
    };
    const bool is_view = op.effects.returns_input || (!results.empty() && results[0].alias != 0);
    const bool is_metadata =
        !op.effects.data_dependent && std::ranges::none_of(results, holds_tensors);
    if (is_view || is_metadata) return true;
  }
  constexpr auto kNames = std::to_array<std::string_view>(
      {"_resize_output_", "_to_copy",      "clone",     "copy_",          "data",     "detach_",
       "empty_like",      "full_like",     "new_empty", "new_full",       "new_ones", "new_zeros",
       "ones_like",       "record_stream", "rename_",   "requires_grad_", "resize_",  "resize_as_",
       "retain_grad",     "set_",          "set_data",  "zeros_like"});
  return op.form != Form::Out && std::ranges::binary_search(kNames, op.schema->function());
}

bool holds_lazy_view(const Value& value) {
  return std::ranges::any_of(value.tensors(), [](const Tensor& tensor) {
    return tensor.defined() && signs_of(tensor) != 0;
  });
}

struct Resolved {
  Tensor view;
  Tensor copy;
  bool written;
};

}  // namespace

void call_resolved(const Operator& op, const Value* arguments, Results& results, KeyHandler next) {
  if (std::ranges::none_of(op.all_of(arguments), holds_lazy_view) || takes_lazy_views(op)) {
    return next(op, arguments, results);
  }
  std::vector<Resolved> resolved;
  std::vector<Boxed> plain;
  for (const Value& argument : op.all_of(arguments)) {
    const bool written = (op.effects.writes >> plain.size() & 1) != 0;
    plain.push_back(map_tensors(argument, [&](const Tensor& tensor) {
      if (signs_of(tensor) == 0) return tensor;
      return resolved.emplace_back(tensor, clone(tensor), written).copy;
    }));
  }
  next(op, as_values(plain).data(), results);

  for (const Resolved& one : resolved) {
    if (!one.written) continue;
    if (one.view.sizes() != one.copy.sizes()) {
      one.view.set_layout(one.copy.sizes(), one.copy.strides());
    }
    copy_(one.view, one.copy);
    for (Boxed& result : std::span(results.values(), op.schema->results.size())) {
      result = map_tensors(result, [&](const Tensor& tensor) {
        return tensor.is_same(one.copy) ? one.view : tensor;
      });
    }
  }
}

}  // namespace tenon
