#include "expression.h"

#include <tenon/small_vector.h>

#include <algorithm>
#include <cctype>

#include "../files/file_limits.h"

namespace tenon::pt2 {

Expression Expression::variable(size_t index) {
  Expression result;
  result.variable_ = index;
  result.is_constant_ = false;
  return result;
}

Expression Expression::call(std::string_view function, std::vector<Expression> operands) {
  Expression result;
  result.function_ = find_scalar_function(function);
  require<NotImplementedError>(result.function_ != nullptr, "the function '{}' is not supported",
                               function);
  if (result.spelling() == "pos" && operands.size() == 1) return std::move(operands[0]);
  for (const Expression& operand : operands) {
    result.depth_ = std::max(result.depth_, operand.depth_ + 1);
    result.is_constant_ &= operand.is_constant_;
  }
  files::require_at_most(result.depth_, files::kMaxExpressionDepth, "its nesting");
  result.operands_ = std::move(operands);
  return result;
}

Scalar Expression::evaluate(Span<Scalar> variables) const {
  if (variable_) return variables[*variable_];
  if (function_ == nullptr) return number_;
  // As in Python, an operand that can't matter isn't evaluated: it might divide by zero.
  if (spelling() == "ite" && operands_.size() == 3) {
    return operands_[operands_[0].evaluate(variables).to<bool>() ? 1 : 2].evaluate(variables);
  }
  SmallVector<Scalar, 4> values;
  for (const Expression& operand : operands_) {
    values.push_back(operand.evaluate(variables));
    if (spelling() == (values.back().to<bool>() ? "or" : "and")) return values.back();
  }
  return (*function_)(Span<Scalar>(values.data(), values.size()));
}

std::vector<size_t> Expression::variables() const {
  std::vector<size_t> found;
  std::set<size_t> seen;
  collect(found, seen);
  return found;
}

void Expression::collect(std::vector<size_t>& found, std::set<size_t>& seen) const {
  if (variable_ && seen.insert(*variable_).second) found.push_back(*variable_);
  for (const Expression& operand : operands_) operand.collect(found, seen);
}

std::string_view Expression::spelling() const {
  return function_->spellings.substr(0, function_->spellings.find(' '));
}

bool Expression::is_infix() const {
  if (function_ == nullptr) return false;
  return std::ispunct(spelling()[0]) != 0 || spelling() == "and" || spelling() == "or";
}

std::string Expression::text(Span<std::string> names) const {
  std::string result;
  write(names, result);
  return result;
}

void Expression::write(Span<std::string> names, std::string& text) const {
  if (function_ == nullptr) {
    text += variable_ ? names[*variable_] : to_string(number_);
    return;
  }
  const std::string name(spelling());
  const std::string separator = !is_infix() ? ", " : name == "*" ? name : " " + name + " ";
  if (!is_infix()) text += name + "(";
  for (const Expression& operand : operands_) {
    if (&operand != operands_.data()) text += separator;
    const bool bracketed = is_infix() && operand.is_infix();
    if (bracketed) text += '(';
    operand.write(names, text);
    if (bracketed) text += ')';
  }
  if (!is_infix()) text += ')';
}

}  // namespace tenon::pt2
