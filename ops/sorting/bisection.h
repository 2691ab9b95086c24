// Many searches of one sequence.
#pragma once

#include "indexing/selection.h"

namespace tenon {

// For a launch's option, where this many searches share a sequence of this length.
int64_t shared_halvings(int64_t length, int64_t searches);

// `count_leading`, with the same steps. The first `shared` of them choose among elements that all
// the searches read, which is far cheaper than reading one for each.
Expr bisect(const Trace& t, int input, int64_t shared,
            const std::function<Expr(const Expr&)>& holds);

}  // namespace tenon
