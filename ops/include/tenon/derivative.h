// An operator's derivative, as its family states it. `layers/autograd` reads it. Internal.
#pragma once

#include <tenon/typed_function.h>

namespace tenon {

struct Derivative {
  struct Rule {
    const char* signature;  // As for `Defined::derivative`.
    TypedFunction function;
  };

  std::vector<Rule> rules;
  const char* constant_arguments = nullptr;
  bool is_constant = false;
  // The signatures, parsed when a gradient is first wanted.
  std::atomic<const struct ParsedDerivative*> parsed{nullptr};
};

// Whether a function's parameter can be given the argument's values.
inline bool takes_argument(const TypedFunction::Parameter& parameter, const Argument& argument) {
  ArgumentType wanted = argument.type;
  if (wanted == ArgumentType::OptionalTensors) wanted = ArgumentType::Tensors;
  if (wanted == ArgumentType::Strings) wanted = ArgumentType::Scalars;
  return parameter.type == wanted &&
         (parameter.optional == argument.optional || wanted == ArgumentType::Tensor);
}

// Whether a function can be the schema's definition.
inline bool fits_schema(const TypedFunction& function, const Schema& schema) {
  size_t next = 0;
  for (const TypedFunction::Parameter& parameter : function.parameters) {
    if (next >= schema.arguments.size() || !takes_argument(parameter, schema.arguments[next])) {
      return false;
    }
    next += parameter.width;
  }
  return next == schema.arguments.size() && function.result_count == schema.results.size();
}

}  // namespace tenon
