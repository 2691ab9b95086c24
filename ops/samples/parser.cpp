#include <algorithm>
#include <cctype>
#include <charconv>

#include "call.h"

namespace tenon::samples {
namespace {

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

class LineParser {
 public:
  explicit LineParser(std::string_view line) : line_(line), rest_(line) {}

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    return rest_.empty();
  }

  Call call(const Schema& schema) {
    Call call;
    call.arguments.resize(schema.arguments.size());
    call.must_fail = accept("!");
    call.unpredictable = accept("~");
    if (accept("()")) check(at_end(), "this call has no arguments");
    for (size_t position = 0; !at_end(); ++position) {
      if (position > 0) expect(",");
      const std::optional<size_t> named = keyword(schema);
      const size_t index = named.value_or(position);
      check(index < call.arguments.size(), "there are too many arguments");
      check(named || !schema.arguments[index].keyword_only, "this argument needs its name");
      check(!call.arguments[index], "this argument is given twice");
      call.arguments[index] = term();
    }
    return call;
  }

 private:
  void check(bool condition, std::string_view problem) const {
    require(condition, "in the sample `{}`, at column {}: {}", line_,
            line_.size() - rest_.size() + 1, problem);
  }

  bool accept(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    check(accept(token), "expected `" + std::string(token) + "`");
  }

  // The name that comes next, which isn't consumed.
  std::string_view next_word() {
    if (at_end() || std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return {};
    return rest_.substr(0, std::ranges::find_if_not(rest_, is_word_character) - rest_.begin());
  }

  std::optional<size_t> keyword(const Schema& schema) {
    const std::string_view name = next_word();
    if (!rest_.substr(name.size()).starts_with('=')) return std::nullopt;
    const std::optional<size_t> index = find_argument(schema, name);
    check(index.has_value(), "the schema has no such argument");
    rest_.remove_prefix(name.size() + 1);
    return index;
  }

  template <class ReadItem>
  auto items_until(std::string_view close, const ReadItem& read_item) {
    std::vector<decltype(read_item())> items;
    while (!accept(close)) {
      if (!items.empty()) expect(",");
      items.push_back(read_item());
    }
    return items;
  }

  Scalar real_number() {
    accept("+");
    // In `0..10`, the first point isn't the number's.
    const char* start = std::to_address(rest_.begin());
    const char* end = start + std::min(rest_.find(".."), rest_.size());
    double real = 0;
    int64_t integer = 0;
    const auto as_real = std::from_chars(start, end, real);
    const auto as_integer = std::from_chars(start, end, integer);
    check(as_real.ec == std::errc(), "expected a value");
    rest_.remove_prefix(as_real.ptr - start);
    const bool whole = as_integer.ec == std::errc() && as_integer.ptr == as_real.ptr;
    return whole ? Scalar(integer) : Scalar(real);
  }

  Scalar number() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    const Scalar first = real_number();
    if (accept("j")) return Scalar::complex(0, first.real());
    if (!rest_.starts_with('+') && !rest_.starts_with('-')) return first;
    const Scalar second = real_number();
    expect("j");
    return Scalar::complex(first.real(), second.real());
  }

  void suffix(TensorRecipe& tensor) {
    if (accept("distinct")) {
      tensor.distinct = true;
    } else if (accept("sorted")) {
      tensor.sorted = true;
    } else if (accept("named")) {
      tensor.named = true;
    } else if (accept("special")) {
      tensor.special = true;
    } else if (accept("channels_last")) {
      check(tensor.sizes.size() == 4 || tensor.sizes.size() == 5, "the rank must be 4 or 5");
      tensor.channels_last = true;
    } else if (accept("transposed")) {
      check(tensor.sizes.size() >= 2, "the rank must be at least 2");
      tensor.transposed = true;
    } else if (accept("{")) {
      tensor.exact = items_until("}", [&] { return number(); });
      check(std::ssize(*tensor.exact) == element_count(tensor.sizes),
            "there must be one value for each element");
    } else {
      const double low = real_number().real();
      expect("..");
      tensor.range = {low, real_number().real()};
      check(low < tensor.range->high, "the range is empty");
    }
  }

  Term term() {
    using Kind = Term::Kind;
    if (accept("None")) return {};
    if (accept("[")) return {.kind = Kind::List, .items = items_until("]", [&] { return term(); })};
    if (accept("'")) {
      Term text{.kind = Kind::String, .string = std::string(rest_.substr(0, rest_.find('\'')))};
      rest_.remove_prefix(text.string.size());
      expect("'");
      return text;
    }
    const std::string_view word = next_word();
    if (word != "t" && !rest_.substr(word.size()).starts_with('[')) {
      return {.kind = Kind::Number, .number = number()};
    }
    rest_.remove_prefix(word.size());
    if (!accept("[")) return {.kind = Kind::TestedDType};
    TensorRecipe tensor;
    if (word != "t") tensor.dtype = parse_dtype(word);
    tensor.sizes = items_until("]", [&] { return real_number().integer(); });
    while (accept(":")) suffix(tensor);
    return {.kind = Kind::Tensor, .tensor = std::move(tensor)};
  }

  std::string_view line_;
  std::string_view rest_;
};

}  // namespace

std::vector<Call> parse_calls(const Schema& schema, std::string_view lines) {
  std::vector<Call> calls;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    if (LineParser parser(line); !parser.at_end()) calls.push_back(parser.call(schema));
  }
  return calls;
}

}  // namespace tenon::samples
