#include "overrides.h"

namespace tenon::sparse {

void handle_call(const Operator& op, const Value* arguments, Results& results) {
  // Never destroyed, so that the destructors of statics can call operators.
  static const Overrides* const overrides = [] {
    Overrides made("sparse");
    for (const auto add : {override_arithmetic, override_copies, override_products,
                           override_reductions, override_shapes}) {
      add(made);
    }
    return new Overrides(std::move(made));
  }();
  overrides->handle(op, arguments, results);
}

}  // namespace tenon::sparse
