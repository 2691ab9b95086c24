// The signatures of an operator's derivative rules, parsed.
#pragma once

#include <tenon/derivative.h>

namespace tenon {

struct ParsedDerivative {
  // One parameter of a rule's function.
  struct Term {
    enum Kind : uint8_t { Grad, GradOrNone, Result, Argument, Sizes, Meta, Needs };

    Kind kind;
    size_t place;  // Among the schema's results or arguments.
  };

  struct Rule {
    Operator function;  // Only its definition and data are set.
    std::vector<size_t> targets;
    uint64_t target_bits = 0;
    std::vector<Term> terms;
  };

  // The arguments that have a rule, or that are declared to need none, by bits.
  uint64_t with_rule = 0;
  uint64_t constant = 0;
  uint64_t differentiable_results = 0;
  std::vector<std::unique_ptr<const Rule>> rules;
};

// The operator has a `derivative`. A rule that doesn't fit the schema is an error.
const ParsedDerivative& parsed_derivative(const Operator& op);

}  // namespace tenon
