#include "rules.h"

#include <algorithm>
#include <ranges>

namespace tenon {
namespace {

using Term = ParsedDerivative::Term;

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0; (start = text.find_first_not_of(", ", start)) != std::string_view::npos;) {
    words.push_back(text.substr(start, text.find_first_of(", ", start) - start));
    start += words.back().size();
  }
  return words;
}

size_t place_in(Span<Argument> list, std::string_view name) {
  return std::ranges::find(list, name, &Argument::name) - list.begin();
}

size_t argument_named(const Schema& schema, std::string_view name) {
  if (name.starts_with('$')) name.remove_prefix(1);
  const size_t place = place_in(schema.arguments, name);
  require(place < schema.arguments.size(), "there is no argument '{}'", name);
  return place;
}

bool remove_suffix(std::string_view& word, std::string_view suffix) {
  const bool found = word.ends_with(suffix);
  if (found) word.remove_suffix(suffix.size());
  return found;
}

// "grad" is 0, and "grad2" is 2.
std::optional<size_t> numbered(const Schema& schema, std::string_view word, std::string_view stem) {
  if (!word.starts_with(stem) || word.size() > stem.size() + 1) return std::nullopt;
  const size_t place = word == stem ? 0 : static_cast<size_t>(word.back() - '0');
  return place < schema.results.size() ? std::optional(place) : std::nullopt;
}

Term parse_term(const Schema& schema, std::string_view word) {
  if (word == "needs") return {Term::Needs, 0};
  if (remove_suffix(word, ".sizes")) return {Term::Sizes, argument_named(schema, word)};
  if (remove_suffix(word, ".meta")) return {Term::Meta, argument_named(schema, word)};
  const bool or_none = remove_suffix(word, "?");
  if (const auto place = numbered(schema, word, "grad")) {
    return {or_none ? Term::GradOrNone : Term::Grad, *place};
  }
  if (const auto place = numbered(schema, word, "result")) return {Term::Result, *place};
  return {Term::Argument, argument_named(schema, word)};
}

bool fits(const Schema& schema, Term term, const TypedFunction::Parameter& parameter) {
  if (term.kind == Term::Needs) return parameter.type == ArgumentType::Bools;
  if (term.kind == Term::Sizes) return parameter.type == ArgumentType::Ints;
  const bool of_result = term.kind <= Term::Result;
  return parameter.width == 1 &&
         takes_argument(parameter, (of_result ? schema.results : schema.arguments)[term.place]);
}

std::unique_ptr<ParsedDerivative::Rule> parse_rule(const Schema& schema,
                                                   const Derivative::Rule& stated) {
  const std::string_view signature = stated.signature;
  const size_t arrow = signature.find("<-");
  require(arrow != std::string_view::npos, "it has no arrow");
  auto rule = std::make_unique<ParsedDerivative::Rule>();
  rule->function.definition = stated.function.run;
  rule->function.data = stated.function.address;
  for (const std::string_view name : words_of(signature.substr(0, arrow))) {
    rule->targets.push_back(argument_named(schema, name));
    rule->target_bits |= uint64_t{1} << rule->targets.back();
  }
  require(rule->targets.size() == stated.function.result_count, "its function returns {} gradients",
          stated.function.result_count);
  const std::vector<std::string_view> words = words_of(signature.substr(arrow + 2));
  require(words.size() == stated.function.parameters.size(), "its function has {} parameters",
          stated.function.parameters.size());
  for (size_t i = 0; i < words.size(); ++i) {
    rule->terms.push_back(parse_term(schema, words[i]));
    require(fits(schema, rule->terms[i], stated.function.parameters[i]),
            "the parameter for '{}' has another type", words[i]);
  }
  return rule;
}

std::unique_ptr<ParsedDerivative> parse(const Schema& schema, const Derivative& stated) {
  auto parsed = std::make_unique<ParsedDerivative>();
  if (stated.is_constant) parsed->constant = ~uint64_t{0};
  if (stated.constant_arguments != nullptr) {
    for (const std::string_view name : words_of(stated.constant_arguments)) {
      parsed->constant |= uint64_t{1} << argument_named(schema, name);
    }
  }
  for (const Derivative::Rule& rule : stated.rules) {
    try {
      parsed->rules.push_back(parse_rule(schema, rule));
    } catch (Error& error) {
      error.add_context(std::string("the rule '") + rule.signature + "' of " + schema.name);
      throw;
    }
    parsed->with_rule |= parsed->rules.back()->target_bits;
    for (const Term& term : parsed->rules.back()->terms) {
      if (term.kind <= Term::GradOrNone)
        parsed->differentiable_results |= uint64_t{1} << term.place;
    }
  }
  // A gradient of zeros needs no `grad`.
  if (!parsed->rules.empty() && parsed->differentiable_results == 0) {
    parsed->differentiable_results = 1;
  }
  return parsed;
}

}  // namespace

const ParsedDerivative& parsed_derivative(const Operator& op) {
  const ParsedDerivative* known = op.derivative->parsed.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto parsed = parse(*op.schema, *op.derivative);
  return op.derivative->parsed.compare_exchange_strong(known, parsed.get()) ? *parsed.release()
                                                                            : *known;
}

}  // namespace tenon
