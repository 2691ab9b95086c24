#include <tenon/thread_state.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>

#include "../files/file_limits.h"
#include "expression.h"

namespace tenon::pt2 {
namespace {

struct Infix {
  std::string_view token;
  int precedence;
};

constexpr int kNot = 3;
constexpr int kComparison = 4;
constexpr int kSign = 11;

// Python's. A token comes before any other that starts it.
constexpr Infix kInfixes[] = {
    {"**", 12}, {"*", 10}, {"//", 10}, {"/", 10}, {"%", 10},  {"+", 9},  {"-", 9},
    {"<<", 8},  {">>", 8}, {"&", 7},   {"^", 6},  {"|", 5},   {"==", 4}, {"!=", 4},
    {"<=", 4},  {">=", 4}, {"<", 4},   {">", 4},  {"and", 2}, {"or", 1},
};

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }

// Bytes above ASCII belong to identifiers in other alphabets.
bool is_word(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return std::isalnum(code) != 0 || code == '_' || code > 127;
}

std::optional<Scalar> named_constant(std::string_view name) {
  if (name == "True" || name == "true") return true;
  if (name == "False" || name == "false") return false;
  if (name == "inf" || name == "math.inf" || name == "oo" || name == "int_oo") {
    return std::numeric_limits<double>::infinity();
  }
  if (name == "nan" || name == "math.nan") return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

template <class... Operands>
Expression call_of(std::string_view function, Operands... operands) {
  std::vector<Expression> list;
  (list.push_back(std::move(operands)), ...);
  return Expression::call(function, std::move(list));
}

class Parser {
 public:
  Parser(std::string_view text, const Resolver& resolve, size_t nesting)
      : rest_(text), resolve_(resolve), nesting_(nesting) {}

  Expression whole() {
    Expression result = conditional();
    skip_spaces();
    if (!rest_.empty()) unexpected();
    return result;
  }

 private:
  Expression conditional() {
    Expression value = binary(0);
    if (!take("if")) return value;
    Expression condition = binary(0);
    expect("else");
    const ScopedValue deeper(nesting_, nesting_ + 1);
    return call_of("ite", std::move(condition), std::move(value), conditional());
  }

  // Takes the operators that bind at least this tightly.
  Expression binary(int least) {
    files::require_at_most(nesting_, files::kMaxExpressionDepth, "its nesting");
    const ScopedValue deeper(nesting_, nesting_ + 1);
    Expression left = unary();
    bool compared = false;
    while (true) {
      const Infix* infix =
          std::ranges::find_if(kInfixes, [&](const Infix& next) { return sees(next.token); });
      if (infix == std::end(kInfixes) || infix->precedence < least) return left;
      require<NotImplementedError>(!compared || infix->precedence != kComparison,
                                   "chained comparisons are not supported");
      compared = infix->precedence == kComparison;
      expect(infix->token);
      Expression right = binary(infix->token == "**" ? kSign : infix->precedence + 1);
      left = call_of(infix->token, std::move(left), std::move(right));
    }
  }

  Expression unary() {
    if (take("not")) return call_of("not", binary(kNot));
    if (take("+")) return binary(kSign);
    if (take("-")) {
      Expression negated = call_of("neg", binary(kSign));
      return negated.is_constant() ? Expression(negated.evaluate({})) : negated;
    }
    if (take("(")) {
      Expression inner = conditional();
      expect(")");
      return inner;
    }
    return !rest_.empty() && is_digit(rest_[0]) ? Expression(number()) : named();
  }

  // An integer too large for 64 bits becomes a float.
  Scalar number() {
    const char* begin = rest_.data();
    const char* end = begin + rest_.size();
    int64_t integer = 0;
    double real = 0;
    const auto as_integer = std::from_chars(begin, end, integer);
    const auto as_real = std::from_chars(begin, end, real);
    if (as_real.ec != std::errc()) unexpected();
    rest_.remove_prefix(as_real.ptr - begin);
    if (as_integer.ec == std::errc() && as_integer.ptr == as_real.ptr) return integer;
    return real;
  }

  Expression named() {
    std::string name = word();
    if (name == "math" || name == "torch") {
      expect(".");
      name += "." + word();
    }
    if (const auto constant = named_constant(name)) return Expression(*constant);
    if (!take("(")) return resolve_(accesses(std::move(name)));
    if (name == "Symbol") return resolve_({quoted_argument()});
    if (name == "Float") return Parser(quoted_argument(), resolve_, nesting_).whole();
    std::vector<Expression> operands;
    do {
      operands.push_back(conditional());
    } while (take(","));
    expect(")");
    return Expression::call(name, std::move(operands));
  }

  // The rest of SymPy's Symbol('s0', integer=True) or Float('0.5', precision=53).
  std::string quoted_argument() {
    std::string text = quoted();
    while (take(",")) {
      word();
      expect("=");
      word();
    }
    expect(")");
    return text;
  }

  Path accesses(std::string name) {
    Path path{std::move(name)};
    while (true) {
      if (take(".")) {
        path.push_back(word());
        if (take("()")) path.back() += "()";
      } else if (take("[")) {
        path.push_back(sees("'") || sees("\"") ? quoted() : take("-") ? "-" + word() : word());
        expect("]");
      } else {
        return path;
      }
    }
  }

  std::string quoted() {
    const char quote = take("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    std::string text;
    while (!rest_.starts_with(quote)) {
      if (rest_.starts_with('\\')) rest_.remove_prefix(1);
      if (rest_.empty()) unexpected();
      text += rest_[0];
      rest_.remove_prefix(1);
    }
    rest_.remove_prefix(1);
    return text;
  }

  std::string word() {
    skip_spaces();
    std::string text(rest_.begin(), std::ranges::find_if_not(rest_, is_word));
    if (text.empty()) unexpected();
    rest_.remove_prefix(text.size());
    return text;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \n"), rest_.size()));
  }

  bool sees(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    return !is_word(token.back()) || rest_.size() == token.size() || !is_word(rest_[token.size()]);
  }

  bool take(std::string_view token) {
    const bool seen = sees(token);
    if (seen) rest_.remove_prefix(token.size());
    return seen;
  }

  void expect(std::string_view token) {
    if (!take(token)) unexpected();
  }

  [[noreturn]] void unexpected() const {
    require<FileError>(!rest_.empty(), "it ends too soon");
    fail<FileError>("it can't be read from '{}'", rest_.substr(0, 20));
  }

  std::string_view rest_;
  const Resolver& resolve_;
  size_t nesting_;
};

}  // namespace

Expression parse_expression(std::string_view text, const Resolver& resolve) {
  return Parser(text, resolve, 0).whole();
}

}  // namespace tenon::pt2
