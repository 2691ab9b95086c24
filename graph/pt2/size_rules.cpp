#include "size_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "../files/context.h"
#include "../files/file_limits.h"

namespace tenon::pt2 {
namespace {

using files::Json;

constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

std::string quoted_start(const char* what, const std::string& code) {
  constexpr size_t kLongest = 200;
  return fmt::format("{} `{}{}`", what, code.substr(0, kLongest),
                     code.size() > kLongest ? "..." : "");
}

// Gives the symbol the value at which a * symbol + b is `size`, or one beside it if there is none.
void solve(const Expression& expression, size_t symbol, int64_t size, std::vector<Scalar>& values) {
  const auto at = [&](int64_t value) {
    values[symbol] = value;
    return expression.evaluate(values).integer();
  };
  const int64_t minus_offset = checked_multiply(at(0), -1);
  const int64_t slope = checked_add(at(1), minus_offset);
  if (slope > 0) values[symbol] = checked_add(size, minus_offset) / slope;
}

bool is_about_memory(const std::string& key) {
  return key == "_base" || key == "stride()" || key == "storage_offset()";
}

}  // namespace

std::string mismatch_text(const Port& port, const Value& given) {
  return fmt::format("input '{}' is {}, but the model takes {}", port.name, given, port.type);
}

// The limit is on the sum, since any number of inputs and outputs can name one size.
Expression SizeRules::parse(const char* what, const std::string& code, const Resolver& resolve) {
  parsed_bytes_ += code.size();
  return in_context(quoted_start(what, code), [&] {
    files::require_at_most(parsed_bytes_, files::kMaxExpressionBytes,
                           "the length of all the sizes and guards");
    return parse_expression(code, resolve);
  });
}

Expression SizeRules::parse_size(const Json& size) {
  const Json& choice = size.choice();
  if (choice.key() == "as_int") return Expression(choice.integer());
  return parse("size", choice["expr_str"].string(), [&](const Path& path) {
    const auto [symbol, is_new] = symbols_.try_emplace(path[0], names_.size());
    if (is_new) names_.push_back(path[0]);
    return Expression::variable(symbol->second);
  });
}

std::string SizeRules::describe(const Json& size) {
  try {
    const Expression expression = parse_size(size);
    return expression.text(names_);
  } catch (const Error&) {
    if (parsed_bytes_ > files::kMaxExpressionBytes) throw;
    return "?";  // Only an input's size has to be understood, and `add_size` insists on that.
  }
}

void SizeRules::add_size(size_t input, std::string_view name, std::optional<int64_t> axis,
                         const Json* size) {
  const size_t variable = names_.size();
  names_.push_back(axis ? fmt::format("{}.shape[{}]", name, *axis) : fmt::format("'{}'", name));
  size_variables_[{input, axis ? std::to_string(*axis) : ""}] = variable;
  sizes_.push_back({input, axis, variable,
                    size != nullptr ? parse_size(*size) : Expression::variable(variable)});
}

void SizeRules::plan_solving() {
  std::vector<Size> given = std::exchange(sizes_, {});
  std::vector<std::set<size_t>> unknowns(given.size());
  std::vector<std::vector<size_t>> users(names_.size());
  // Checks come as early as they can, and a bare symbol is read before anything is solved.
  const auto by_difficulty = [&](size_t i) {
    return std::pair(unknowns[i].size() * (given[i].expected.is_variable() ? 1 : 2), i);
  };
  std::set<std::pair<size_t, size_t>> waiting;
  for (size_t i = 0; i < given.size(); ++i) {
    for (const size_t symbol : given[i].expected.variables()) {
      if (symbol == given[i].variable) continue;
      unknowns[i].insert(symbol);
      users[symbol].push_back(i);
    }
    waiting.insert(by_difficulty(i));
  }
  while (!waiting.empty()) {
    const size_t next = waiting.extract(waiting.begin()).value().second;
    Size& size = sizes_.emplace_back(std::move(given[next]));
    if (unknowns[next].empty()) continue;
    if (unknowns[next].size() > 1) {
      fail<NotImplementedError>("{} is {}, which can't be solved for its symbols",
                                names_[size.variable], size.expected.text(names_));
    }
    const size_t symbol = *unknowns[next].begin();
    size.solves = symbol;
    sources_[symbol] = sizes_.size() - 1;
    for (const size_t user : users[symbol]) {
      if (user == next) continue;
      waiting.erase(by_difficulty(user));
      unknowns[user].erase(symbol);
      waiting.insert(by_difficulty(user));
    }
  }
}

// The ranges of expressions follow from their symbols', and the graph asserts those of symbols that
// depend on data.
void SizeRules::add_ranges(const Json& range_constraints) {
  for (const Size& size : sizes_) {
    const Json* bounds = size.solves ? range_constraints.find(names_[*size.solves]) : nullptr;
    if (bounds == nullptr) continue;
    const auto bound = [&](std::string_view key, int64_t otherwise) {
      const Json* value = bounds->find(key);
      return value != nullptr && value->is_integer() ? value->integer() : otherwise;
    };
    Range range{*size.solves, bound("min_val", -kUnbounded), bound("max_val", kUnbounded)};
    // Tracing assumes that sizes are at least 2, but PyTorch runs the result on 0 and 1.
    if (range.least <= 2) range.least = std::min<int64_t>(range.least, 0);
    ranges_.push_back(range);
    if (range.least > 0 || range.most != kUnbounded) conditions_.push_back(text(range));
  }
}

std::string SizeRules::text(const Range& range) const {
  const std::string& name = names_[range.symbol];
  if (range.most == kUnbounded) return fmt::format("{} >= {}", name, range.least);
  return fmt::format("{} <= {} <= {}", range.least, name, range.most);
}

Expression SizeRules::guarded_size(size_t input, const std::optional<std::string>& axis,
                                   const Value& literal) const {
  const auto found = size_variables_.find({input, axis.value_or("")});
  if (found != size_variables_.end()) return Expression::variable(found->second);
  require<FileError>(!axis && literal.is_scalar(), "it reads a size that the input doesn't have");
  return Expression(literal.scalar());
}

void SizeRules::add_guard(const std::string& code,
                          const std::function<std::optional<size_t>(const Path&)>& find,
                          Span<Value> literals) {
  // Where the example lay in memory says nothing about an input, which is laid out afresh if need
  // be.
  bool about_memory = false;
  const auto resolve = [&](Path path) {
    if (std::ranges::any_of(path, is_about_memory)) {
      about_memory = true;
      return Expression::variable(0);
    }
    std::optional<std::string> axis;
    if (path.size() > 2 && path[path.size() - 2] == "size()") {
      axis = path.back();
      path.resize(path.size() - 2);
    }
    const auto input = path[0] == "L" ? find(Path(path.begin() + 1, path.end())) : std::nullopt;
    if (!input) fail<NotImplementedError>("it reads something other than an input's size");
    return guarded_size(*input, axis, literals[*input]);
  };
  Expression guard = parse("guard", code, resolve);
  if (about_memory) return;
  std::string condition = guard.text(names_);
  if (!guard_texts_.insert(condition).second) return;
  conditions_.push_back(std::move(condition));
  guards_.push_back(std::move(guard));
}

std::string SizeRules::values_text(const Expression& expression, Span<Scalar> values) const {
  std::string text;
  for (const size_t variable : expression.variables()) {
    text += fmt::format("{}{} = {}", text.empty() ? ", where " : " and ", names_[variable],
                        values[variable]);
    const auto source = sources_.find(variable);
    if (source != sources_.end()) text += " from " + names_[sizes_[source->second].variable];
  }
  return text;
}

void SizeRules::check(Span<Value> inputs, Span<Port> ports) const {
  const auto mismatch = [&](const Size& size) {
    return mismatch_text(ports[size.input], inputs[size.input]);
  };
  std::vector<Scalar> values(names_.size());
  for (const Size& size : sizes_) {
    const Value& input = inputs[size.input];
    const Scalar given = size.axis ? Scalar(input.tensor().size(*size.axis)) : input.scalar();
    values[size.variable] = given;
    if (!given.is_integral()) continue;
    if (size.solves) solve(size.expected, *size.solves, given.integer(), values);
    if (size.expected.evaluate(values).integer() == given.integer()) continue;
    if (size.solves) fail("{} for a whole number {}", mismatch(size), names_[*size.solves]);
    fail("{}{}", mismatch(size), values_text(size.expected, values));
  }
  for (const Range& range : ranges_) {
    const int64_t value = values[range.symbol].integer();
    if (value >= range.least && value <= range.most) continue;
    fail("{} with {}", mismatch(sizes_[sources_.at(range.symbol)]), text(range));
  }
  for (const Expression& guard : guards_) {
    const auto complaint = [&] {
      return fmt::format("the model was exported for inputs with {}, which fails here{}",
                         guard.text(names_), values_text(guard, values));
    };
    const Scalar holds = in_context(complaint, [&] { return guard.evaluate(values); });
    if (!holds.to<bool>()) fail("{}", complaint());
  }
}

}  // namespace tenon::pt2
