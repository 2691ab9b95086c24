// What operators of other families do with sparse operands. Any that isn't here refuses them.
#pragma once

#include <tenon/typed_function.h>

#include <unordered_map>

namespace tenon::sparse {

class Overrides {
 public:
  // As for `Definitions::define`. At least one of the tensors is sparse, but it may be any.
  template <class Function>
  void define(std::string_view name, Function function) {
    define_checked(name, typed_function(+function));
  }
  void define_boxed(std::string_view name, Operator::Definition definition);
  // The usual definition does: it reads only sizes, dtypes and devices, or calls what is here.
  void allow(std::string_view name);

  // Returns false, having done nothing, if the operator has no entry.
  bool call(const Operator& op, const Value* arguments, Results& results) const;

 private:
  struct Entry {
    Operator::Definition run;
    const void* function = nullptr;  // A typed one's address.
  };

  void define_checked(std::string_view name, const TypedFunction& function);

  std::unordered_map<const Operator*, Entry> entries_;
};

void override_arithmetic(Overrides& o);
void override_copies(Overrides& o);
void override_products(Overrides& o);
void override_reductions(Overrides& o);
void override_shapes(Overrides& o);

// The handler of the Sparse key.
void handle_call(const Operator& op, const Value* arguments, Results& results);

}  // namespace tenon::sparse
