// The whole of a Philox block, of which `philox` is the first half.
#pragma once

#include <tenon/formula/expr.h>

namespace tenon {

// Each 32-bit word is an Int64.
using PhiloxWords = std::array<Expr, 4>;

// The key and the counter are Int64s.
PhiloxWords philox_words(const Expr& key, const Expr& counter);

}  // namespace tenon
