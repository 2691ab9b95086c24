#include "operator_node.h"

#include <tenon/generated/functions.h>

#include <algorithm>

namespace tenon::autograd {
namespace {

bool has_bit(uint64_t bits, size_t place) { return (bits >> place & 1) != 0; }

Tensor on_meta(const Tensor& tensor) {
  if (tensor.is_number()) return tensor;
  const ScopedValue pause(this_thread.recorder, nullptr);
  return Tensor::allocate(tensor.sizes(), tensor.strides(), tensor.dtype(), Device::meta());
}

}  // namespace

template <class Visit>
void OperatorNode::each_term(const Visit& visit) {
  size_t next = 0;
  for (const auto& rule : derivative_.rules) {
    if ((rule->target_bits & wanted_) == 0) continue;
    for (const Term& term : rule->terms) {
      if (next == kept_.size()) kept_.emplace_back();
      visit(term, kept_[next++]);
    }
  }
}

OperatorNode::OperatorNode(const Operator& op, const ParsedDerivative& derivative,
                           const Value* arguments, Tensors written)
    : op_(op), derivative_(derivative) {
  for (size_t i = 0; i < op.schema->arguments.size(); ++i) {
    first_input_.push_back(inputs.size());
    if (has_bit(derivative.constant, i)) continue;
    for (const Tensor& tensor : arguments[i].tensors()) {
      if (inputs.emplace_back(edge_of(tensor))) wanted_ |= uint64_t{1} << i;
    }
  }
  first_input_.push_back(inputs.size());
  each_term([&](Term term, Kept& kept) {
    if (term.kind < Term::Argument || term.kind == Term::Needs) return;
    Value value = arguments[term.place];
    Tensor number;
    if (value.is_scalar() && op.schema->arguments[term.place].type == ArgumentType::Tensor) {
      value = number = Tensor::from_number(value.scalar());
    }
    if (term.kind == Term::Sizes) {
      kept.plain = Boxed(Value(value.is_tensor() ? value.tensor().sizes() : Ints()));
    } else if (term.kind == Term::Meta) {
      kept.plain = map_tensors(value, on_meta);
    } else {
      keep_argument(kept, term.place, value, written);
    }
  });
}

void OperatorNode::keep_argument(Kept& kept, size_t place, const Value& value,
                                 Tensors written) const {
  if (value.tensors().empty()) {
    kept.plain = Boxed(value);
    return;
  }
  kept.is_list = !value.is_tensor();
  const bool is_input = first_input_[place + 1] != first_input_[place];
  size_t input = first_input_[place];
  for (const Tensor& tensor : value.tensors()) {
    const bool is_lost = tensor.defined() && std::ranges::any_of(written, [&](const Tensor& other) {
                           return other.storage().get() == tensor.storage().get();
                         });
    const NoGradScope untracked;
    kept.tensors.emplace_back(is_lost ? tensor.clone() : tensor,
                              is_input ? SavedTensor::Origin::Input : SavedTensor::Origin::Constant,
                              input++);
  }
}

void OperatorNode::finish(const Value* results) {
  for (size_t r = 0; r < op_.schema->results.size(); ++r) {
    first_output_.push_back(outputs.size());
    for (const Tensor& tensor : results[r].tensors()) outputs.emplace_back(tensor);
  }
  first_output_.push_back(outputs.size());
  each_term([&](Term term, Kept& kept) {
    if (term.kind == Term::Argument && has_bit(op_.effects.writes, term.place)) {
      for (SavedTensor& saved : kept.tensors) saved.exempt_if_written();
    }
    if (term.kind != Term::Result) return;
    const Value& value = results[term.place];
    if (value.tensors().empty()) kept.plain = Boxed(value);
    kept.is_list = !value.is_tensor();
    size_t output = first_output_[term.place];
    for (const Tensor& tensor : value.tensors()) {
      const bool tracked = has_bit(derivative_.differentiable_results, term.place) &&
                           tensor.defined() && is_differentiable(tensor.dtype());
      kept.tensors.emplace_back(
          tensor, tracked ? SavedTensor::Origin::Output : SavedTensor::Origin::Constant, output++);
    }
  });
}

Boxed OperatorNode::value_of(const Kept& kept) {
  if (kept.tensors.empty()) return kept.plain;
  if (released_) fail_released();
  if (!kept.is_list) return Boxed(kept.tensors[0].restore(*this));
  std::vector<Tensor> list;
  for (const SavedTensor& saved : kept.tensors) list.push_back(saved.restore(*this));
  return Boxed(Value(Tensors(list)));
}

Boxed OperatorNode::gradient_of(Term term, Tensors grads) const {
  SmallVector<Tensor, 1> list;
  for (size_t i = first_output_[term.place]; i < first_output_[term.place + 1]; ++i) {
    const bool fill = term.kind == Term::Grad && !grads[i].defined();
    list.push_back(fill ? outputs[i].zeros() : grads[i]);
  }
  if (op_.schema->results[term.place].type == ArgumentType::Tensors) {
    return Boxed(Value(Tensors(list)));
  }
  return list.empty() ? Boxed() : Boxed(list[0]);
}

std::vector<Tensor> OperatorNode::apply(Tensors grads, Span<bool> needed) {
  const auto is_needed = [&](size_t argument) {
    return std::any_of(needed.begin() + first_input_[argument],
                       needed.begin() + first_input_[argument + 1], std::identity());
  };
  for (size_t i = 0; i < op_.schema->arguments.size(); ++i) {
    require<NotImplementedError>(has_bit(derivative_.with_rule, i) || !is_needed(i),
                                 "it has no derivative with respect to '{}'",
                                 op_.schema->arguments[i].name);
  }
  std::vector<Tensor> gradients(inputs.size());
  const Kept* next = kept_.data();
  for (const auto& rule : derivative_.rules) {
    if ((rule->target_bits & wanted_) == 0) continue;
    const Kept* kept = std::exchange(next, next + rule->terms.size());
    SmallVector<bool, 8> needs;
    for (const size_t target : rule->targets) needs.push_back(is_needed(target));
    if (std::ranges::none_of(needs, std::identity())) continue;

    SmallVector<Boxed, 8> values;
    for (size_t i = 0; i < rule->terms.size(); ++i) {
      const Term term = rule->terms[i];
      values.push_back(term.kind <= Term::GradOrNone ? gradient_of(term, grads)
                       : term.kind == Term::Needs    ? Boxed(Value(Span<bool>(needs)))
                                                     : value_of(kept[i]));
    }
    SmallVector<Boxed, 3> computed(rule->targets.size());
    Results results(computed.data());
    rule->function.definition(rule->function, as_values(values).data(), results);
    for (size_t i = 0; i < rule->targets.size(); ++i) {
      const size_t first = first_input_[rule->targets[i]];
      const size_t count = first_input_[rule->targets[i] + 1] - first;
      const Tensors given = computed[i].tensors();
      if (!needs[i] || given.empty()) continue;
      require(given.size() == count, "its rule gave {} gradients for {} tensors", given.size(),
              count);
      std::ranges::copy(given, gradients.begin() + static_cast<ptrdiff_t>(first));
    }
  }
  return gradients;
}

void OperatorNode::release() {
  released_ = true;
  for (Kept& kept : kept_) {
    for (SavedTensor& saved : kept.tensors) saved = {{}, SavedTensor::Origin::Constant, 0};
  }
}

}  // namespace tenon::autograd
