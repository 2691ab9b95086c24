// What operators of other families do with sparse, quantized or nested operands. Any that isn't in
// the key's table refuses them.
#pragma once

#include <tenon/typed_function.h>

#include <unordered_map>

namespace tenon {

class Overrides {
 public:
  // The operators of this family take such operands themselves. The table starts with `detach`,
  // `to` by way of `_to_copy`, and questions about metadata.
  explicit Overrides(std::string_view family);

  // As for `Definitions::define`. At least one of the tensors has the key, but it may be any.
  template <class Function>
  void define(std::string_view name, Function function) {
    define_checked(name, typed_function(+function));
  }
  void define_boxed(std::string_view name, Operator::Definition definition);
  // The usual definition does: it reads only sizes, dtypes and devices, or calls what is here.
  void allow(std::string_view name);

  // What the key's handler does. It goes straight to definitions, so no plugin's kernel gets a
  // shell.
  void handle(const Operator& op, const Value* arguments, Results& results) const;

 private:
  struct Entry {
    Operator::Definition run;
    const void* function = nullptr;  // A typed one's address.
  };

  void define_checked(std::string_view name, const TypedFunction& function);

  std::string_view family_;
  std::unordered_map<const Operator*, Entry> entries_;
};

}  // namespace tenon
