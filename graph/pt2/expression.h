// Arithmetic on sizes, parsed from the text of an export and never executed as code.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "scalar_functions.h"

namespace tenon::pt2 {

// A number, a variable, or a function of other expressions. Its depth is bounded.
class Expression {
 public:
  explicit Expression(Scalar number = 0) : number_(number) {}
  static Expression variable(size_t index);
  static Expression call(std::string_view function, std::vector<Expression> operands);

  Scalar evaluate(Span<Scalar> variables) const;
  bool is_variable() const { return variable_.has_value(); }
  bool is_constant() const { return is_constant_; }
  // Each once.
  std::vector<size_t> variables() const;
  // "2*s40 + 1"
  std::string text(Span<std::string> names) const;

 private:
  void collect(std::vector<size_t>& found, std::set<size_t>& seen) const;
  void write(Span<std::string> names, std::string& text) const;
  std::string_view spelling() const;
  bool is_infix() const;

  Scalar number_;
  std::optional<size_t> variable_;
  const ScalarFunction* function_ = nullptr;
  std::vector<Expression> operands_;
  uint32_t depth_ = 0;
  bool is_constant_ = true;
};

// What a name and the accesses after it stand for. Symbol('s40') is {"s40"}, and
// L['x'].size()[0] is {"L", "x", "size()", "0"}.
using Path = std::vector<std::string>;
using Resolver = std::function<Expression(const Path&)>;

// Reads a Python expression on numbers, which SymPy's `srepr` text also is.
Expression parse_expression(std::string_view text, const Resolver& resolve);

}  // namespace tenon::pt2
