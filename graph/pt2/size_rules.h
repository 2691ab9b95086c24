// What the inputs' sizes must satisfy: fixed sizes, symbols, their ranges, and guards.
#pragma once

#include <tenon/model.h>

#include <map>

#include "../files/json.h"
#include "expression.h"

namespace tenon::pt2 {

// It is built by the functions below in their order, and then only checks.
class SizeRules {
 public:
  // From a SymInt, as text for a Port.
  std::string describe(const files::Json& size);
  // An input's axis, or with no axis the number that it is, must equal this SymInt, if there is
  // one.
  void add_size(size_t input, std::string_view name, std::optional<int64_t> axis,
                const files::Json* size);
  // Orders the sizes so that each brings at most one new symbol.
  void plan_solving();
  void add_ranges(const files::Json& range_constraints);
  // `find` gives the input that a path names. `literals` has the frozen inputs' values.
  void add_guard(const std::string& code,
                 const std::function<std::optional<size_t>(const Path&)>& find,
                 Span<Value> literals);

  const std::vector<std::string>& conditions() const { return conditions_; }
  // The inputs have the right kinds and ranks.
  void check(Span<Value> inputs, Span<Port> ports) const;

 private:
  struct Size {
    size_t input;
    std::optional<int64_t> axis;
    size_t variable;
    Expression expected;
    std::optional<size_t> solves;  // The symbol that takes its value from this size.
  };
  struct Range {
    size_t symbol;
    int64_t least;
    int64_t most;
  };

  Expression parse(const char* what, const std::string& code, const Resolver& resolve);
  Expression parse_size(const files::Json& size);
  Expression guarded_size(size_t input, const std::optional<std::string>& axis,
                          const Value& literal) const;
  std::string text(const Range& range) const;
  std::string values_text(const Expression& expression, Span<Scalar> values) const;

  std::vector<std::string> names_;  // Of the variables, which are the symbols and the sizes.
  std::map<std::string, size_t> symbols_;
  // The variables of the sizes, by input and axis. A number has the axis "".
  std::map<std::pair<size_t, std::string>, size_t> size_variables_;
  std::vector<Size> sizes_;
  std::map<size_t, size_t> sources_;  // For each symbol, which of the sizes solves it.
  std::vector<Range> ranges_;
  std::vector<Expression> guards_;
  std::vector<std::string> conditions_;
  std::set<std::string> guard_texts_;
  size_t parsed_bytes_ = 0;
};

// "input 'x' is float32[3, 5], but the model takes float32[s77, 4]"
std::string mismatch_text(const Port& port, const Value& given);

}  // namespace tenon::pt2
