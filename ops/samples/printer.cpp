#include <fmt/format.h>

#include "call.h"

namespace tenon::samples {
namespace {

template <class T, class Show>
std::string joined(const std::vector<T>& items, const Show& show) {
  std::string text;
  for (const T& item : items) text += (text.empty() ? "" : ",") + show(item);
  return text;
}

std::string show_number(const Scalar& number) { return to_string(number); }

std::string show_tensor(const TensorRecipe& tensor) {
  std::string text = fmt::format("{}[{}]", tensor.dtype ? to_string(*tensor.dtype) : "t",
                                 joined(tensor.sizes, show_number));
  if (tensor.range) text += fmt::format(":{}..{}", tensor.range->low, tensor.range->high);
  if (tensor.exact) text += ":{" + joined(*tensor.exact, show_number) + "}";
  if (tensor.distinct) text += ":distinct";
  if (tensor.sorted) text += ":sorted";
  if (tensor.special) text += ":special";
  if (tensor.channels_last) text += ":channels_last";
  if (tensor.transposed) text += ":transposed";
  if (tensor.named) text += ":named";
  return text;
}

std::string show_term(const Term& term) {
  switch (term.kind) {
    case Term::Kind::Number: return show_number(term.number);
    case Term::Kind::String: return "'" + term.string + "'";
    case Term::Kind::List: return "[" + joined(term.items, show_term) + "]";
    case Term::Kind::Tensor: return show_tensor(term.tensor);
    case Term::Kind::DrawnNumber: return "item(" + show_tensor(term.tensor) + ")";
    case Term::Kind::TestedDType: return "t";
    default: return "None";
  }
}

}  // namespace

std::string to_string(const Schema& schema, const Call& call) {
  std::string text;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if (const std::optional<Term>& term = call.arguments[i]) {
      text += fmt::format("{}{}={}", text.empty() ? "" : ", ", schema.arguments[i].name,
                          show_term(*term));
    }
  }
  return text;
}

}  // namespace tenon::samples
