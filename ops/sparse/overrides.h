// What operators of other families do with sparse operands. Any that isn't here refuses them.
#pragma once

#include "layouts/overrides.h"

namespace tenon::sparse {

void override_arithmetic(Overrides& o);
void override_copies(Overrides& o);
void override_products(Overrides& o);
void override_reductions(Overrides& o);
void override_shapes(Overrides& o);

// The handler of the Sparse key.
void handle_call(const Operator& op, const Value* arguments, Results& results);

}  // namespace tenon::sparse
