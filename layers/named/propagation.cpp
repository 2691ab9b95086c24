// The names of a call's results. They are worked out first, so a mismatch changes nothing, and the
// operator then runs as if no tensor had any.
#include <fmt/format.h>
#include <tenon/families.h>

#include <algorithm>

#include "names.h"

namespace tenon::named {
namespace {

// An operator has the rule of the one that it is derived from.
enum class Rule : uint8_t {
  Drop,
  Broadcast,  // Those of all its tensors, lined up from the right.
  Expand,     // The first tensor's, after any new dimensions.
  Keep,       // The first tensor's.
  Reduce,     // The first tensor's, less the dimensions that it removes.
  Follow,     // Each name goes where its dimension does.
  Unsqueeze,
};

constexpr std::string_view kKeeping =
    " _conj _log_softmax _logcumsumexp _neg_view _prelu_kernel _safe_softmax _softmax"
    " _sparse_log_softmax _sparse_softmax _to_copy alias argsort bernoulli chunk clone conj"
    " contiguous cummax cummin cumprod cumsum data detach dropout empty_like fill flip full_like"
    " gather glu imag index_add index_copy index_fill index_select layer_norm log_softmax"
    " logcumsumexp narrow ones_like pin_memory prelu rand_like randn_like real resolve_conj"
    " resolve_neg rms_norm roll scatter scatter_add scatter_reduce slice softmax sort split"
    " split_with_sizes tensor_split to topk tril triu type_as zero zeros_like ";
constexpr std::string_view kFollowing =
    " adjoint mH mT matrix_H movedim numpy_T permute select squeeze t transpose unbind ";

const Operator& root_of(const Operator& op) {
  const Operator* root = &op;
  while (root->base != nullptr) root = root->base;
  return *root;
}

// Null if the operator has no such argument.
const Value* argument(const Operator& op, const Value* arguments, std::string_view name) {
  const auto* found = std::ranges::find(op.schema->arguments, name, &Argument::name);
  return found == op.schema->arguments.end() ? nullptr
                                             : arguments + (found - op.schema->arguments.begin());
}

Rule rule_of(const Operator& root, const Value* arguments) {
  std::string_view function = root.schema->function();
  if (function.ends_with('_') && !function.ends_with("__")) function.remove_suffix(1);
  const auto is_in = [word = fmt::format(" {} ", function)](std::string_view list) {
    return list.find(word) != std::string_view::npos;
  };
  if (!std::string_view(root.name()).starts_with("aten::")) return Rule::Drop;
  if (is_in(" cat concat concatenate copy ")) return Rule::Broadcast;
  const std::string_view family = family_of(root);
  const bool is_pointwise = (family == "pointwise" || family == "special") &&
                            !root.schema->results.empty() &&
                            root.schema->results[0].type == ArgumentType::Tensor;
  if (is_pointwise && !is_in(kKeeping)) return Rule::Broadcast;
  if (!arguments[0].is_tensor()) return Rule::Drop;
  if (is_in(kKeeping)) return Rule::Keep;
  if (is_in(kFollowing)) return Rule::Follow;
  if (is_in(" broadcast_to expand expand_as ")) return Rule::Expand;
  if (function == "unsqueeze") return Rule::Unsqueeze;
  const bool reduces =
      argument(root, arguments, "keepdim") != nullptr || function == "count_nonzero";
  return reduces && argument(root, arguments, "dim") != nullptr ? Rule::Reduce : Rule::Drop;
}

Names broadcast_names(const Operator& op, const Value* arguments) {
  std::vector<Tensor> operands;
  for (const Argument& one : op.schema->arguments) {
    for (const Tensor& tensor : (arguments++)->tensors()) {
      if (tensor.defined() && !(one.written && one.keyword_only)) operands.push_back(tensor);
    }
  }
  return unified(operands);
}

Names reduced_names(const Operator& root, const Value* arguments) {
  Names names = names_of(arguments[0].tensor());
  const Value* keeps = argument(root, arguments, "keepdim");
  if (keeps != nullptr && keeps->integer() != 0) return names;
  const Value& dim = *argument(root, arguments, "dim");
  Shape axes;
  if (dim.kind == TENON_VALUE_INT) axes.push_back(dim.integer());
  if (dim.kind == TENON_VALUE_INTS) axes.append(dim.list<int64_t>());
  Names kept;
  for (int64_t i = 0, rank = std::ssize(names); i < rank; ++i) {
    if (std::ranges::none_of(axes, [&](int64_t axis) { return axis == i || axis == i - rank; }))
      kept.push_back(names[i]);
  }
  return kept;
}

// It takes the same view of a tensor on `meta` whose strides number its dimensions.
Names followed_names(const Operator& root, const Value* arguments) {
  const Tensor& self = arguments[0].tensor();
  Shape numbers;
  for (int64_t axis = 0; axis < self.dim(); ++axis) numbers.push_back(axis + 1);
  const Tensor numbered = Tensor::allocate(self.sizes(), numbers, self.dtype(), Device::meta());
  SmallVector<Value, 4> values(root.all_of(arguments));
  values[0] = numbered;
  Boxed views;
  Results results(&views);
  root.definition(root, values.data(), results);
  const Names names = names_of(self);
  Names followed;
  for (const int64_t number : views.tensors().empty() ? Ints() : views.tensors()[0].strides()) {
    followed.push_back(names.at(number - 1));
  }
  return followed;
}

Names result_names(Rule rule, const Operator& op, const Value* arguments) {
  if (rule == Rule::Drop) return {};
  if (rule == Rule::Broadcast) return broadcast_names(op, arguments);
  if (rule == Rule::Reduce) return reduced_names(root_of(op), arguments);
  if (rule == Rule::Follow) return followed_names(root_of(op), arguments);
  Names names = names_of(arguments[0].tensor());
  if (rule == Rule::Unsqueeze) {
    names.insert(names.begin() + wrap_dim(arguments[1].integer(), std::ssize(names) + 1), kUnnamed);
  }
  return names;
}

bool is_only_read(const Operator& op, const Value* arguments, const Tensor& tensor) {
  bool found = false;
  for (const Argument& one : op.schema->arguments) {
    for (const Tensor& given : (arguments++)->tensors()) {
      if (given.is_same(tensor) && one.written) return false;
      found = found || given.is_same(tensor);
    }
  }
  return found;
}

}  // namespace

void carry_names(const Operator& op, const Value* arguments, Results& results) {
  // These read names themselves, or make calls that come back here.
  if (resolves_names(op) || op.form == Form::Foreach || family_of(op) == "named") {
    return op.definition(op, arguments, results);
  }
  const KeyOff unnamed(DispatchKey::Named);
  const Rule rule = rule_of(root_of(op), arguments);
  const Names names = result_names(rule, op, arguments);
  // An operator that only changes values in place leaves the names as they are.
  const bool updates = rule == Rule::Drop && op.form != Form::InPlaceView &&
                       op.schema->function().ends_with('_') && arguments[0].is_tensor();
  const Shape sizes_before(updates ? arguments[0].tensor().sizes() : Ints());
  redispatch(op, arguments, results);

  for (const Boxed& result : std::span(results.values(), op.schema->results.size())) {
    for (const Tensor& tensor : result.tensors()) {
      if (!tensor.defined() || is_only_read(op, arguments, tensor)) continue;
      if (updates && tensor.sizes() == sizes_before) continue;
      const size_t rank = tensor.sizes().size();
      Names own(rank, kUnnamed);
      if (rank == names.size() || (rule == Rule::Expand && rank > names.size())) {
        std::ranges::copy_backward(names, own.end());
      }
      set_names(tensor, std::move(own));
    }
  }
}

}  // namespace tenon::named
