// How a family of operators gives its definitions. Internal.
//
// Each file `name.cpp` that a family lists has one function, `void define_name(Definitions& d)`.
#pragma once

#include <tenon/generated/functions.h>
#include <tenon/launch.h>
#include <tenon/typed_function.h>

namespace tenon {

// Adds what a schema doesn't say to an operator that has just been defined.
class Defined {
 public:
  explicit Defined(Operator& op) : op_(op) {}

  // Sample calls, one to a line.
  Defined& samples(const char* text);
  // It may write this argument, though the schema has no `!`.
  Defined& writes(std::string_view argument);
  Defined& random();
  Defined& data_dependent();
  Defined& returns_input();

  // The gradients of some arguments, as operator calls. Its derived forms inherit it.
  //
  //   .derivative("self <- grad, other", [](const Tensor& grad, const Tensor& other) { ... })
  //
  // Before the arrow are the arguments whose gradients the function returns: a Tensor (undefined
  // for zeros), a vector for a list, or a tuple of those. Each is then summed to its argument's
  // shape and converted to its dtype. After the arrow are the function's parameters:
  //
  //   grad, grad1, ...      A result's gradient; zeros if none came. With `?`, undefined instead.
  //   result, result1, ...  A result.
  //   NAME                  An argument. A number given for a tensor comes as one. One that is
  //                         itself called `grad` or `result` is written `$grad` or `$result`.
  //   NAME.sizes            Its sizes, as Ints.
  //   NAME.meta             It on `meta`: the dtype, shape and strides, with no elements kept.
  //   needs                 For each argument before the arrow, whether its gradient is wanted.
  //
  // Only what a wanted gradient names is saved. A result is differentiable if a rule names its
  // gradient. An operator with no rule differentiates through the calls that it makes.
  template <class Function>
  Defined& derivative(const char* signature, Function function) {
    return add_derivative(signature, typed_function(+function));
  }
  // No gradient flows to these arguments, with commas between; by default, to any.
  Defined& no_derivative(const char* arguments = nullptr);

 private:
  Defined& add_derivative(const char* signature, const TypedFunction& function);

  Operator& op_;
};

// Names leave out "aten::". Forms that aren't defined here are derived by rule.
class Definitions {
 public:
  // The function's parameters are the schema's, in order and with the generated functions' types. A
  // structured operator takes `Results&` before them, and gets its results' memory from it. Lambdas
  // will do.
  template <class Function>
  Defined define(std::string_view name, Function function) {
    return define_checked(name, typed_function(+function));
  }

  // Each overload of `name`, in-place ones too, is the overload of `target` with the same
  // arguments.
  void alias(std::string_view name, std::string_view target);

  // Each overload of `name` is an error that gives this reason, which says what to use instead.
  void refuse(std::string_view name, const char* reason);

  // For adding to an operator that this file has defined, or to one that is derived by rule.
  Defined operator[](std::string_view name);

  // For definitions that read their arguments as Values.
  Defined define_boxed(std::string_view name, Operator::Definition definition,
                       const void* data = nullptr, bool takes_numbers = false);

 private:
  Defined define_checked(std::string_view name, const TypedFunction& function);
};

}  // namespace tenon
