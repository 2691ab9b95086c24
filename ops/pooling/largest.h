// The largest element of a window as output 0, and its place as output 1.
#pragma once

#include "window.h"

namespace tenon {

// As WindowTrace::fold, for a window that lies wholly in input 0.
inline Exprs fold_inside(Trace& t, Span<Expr> starts, Span<Expr> sizes, Span<Expr> initial,
                         const WindowTrace::Step& step, bool backwards) {
  Exprs origins(starts);
  for (size_t axis = 0; backwards && axis < sizes.size(); ++axis) {
    origins[axis] = starts[axis] + (sizes[axis] - 1);
  }
  return fold_box(sizes, initial, [&](Span<Expr> point, Span<Expr> values) {
    Exprs indices;
    Expr place = 0;
    for (int axis = 0; axis < point.ssize(); ++axis) {
      indices.push_back(backwards ? origins[axis] - point[axis] : origins[axis] + point[axis]);
      place = place * t.input_size(0, axis) + indices.back();
    }
    return step({t.input_at(0, indices, true), true, place}, values);
  });
}

// The largest value doesn't depend on its place, so that finding the place can be left out. Of
// equal values the first is chosen, and of NaNs the last. The fold must go backwards, so that even
// the lowest value wins a tie.
template <class Fold>
void trace_largest(Trace& t, const Fold& fold) {
  const DType type = compute_dtype(t.input_dtype(0));
  const Expr lowest = constant(lowest_value(type), type);
  Exprs initial{lowest};
  if (t.has_output(1)) initial.push_back(constant(-1, DType::Int64));
  const Exprs found = fold(initial, [&](const auto& x, Span<Expr> best) {
    const bool is_certain = x.is_inside.is_literal();
    if (best.size() == 1) {
      return Exprs{maximum(best[0], is_certain ? x.value : where(x.is_inside, x.value, lowest))};
    }
    const Expr is_better = !(x.value < best[0] || isnan(best[0]));
    const Expr wins = is_certain ? is_better : x.is_inside && is_better;
    return Exprs{where(wins, x.value, best[0]), where(wins, x.place, best[1])};
  });
  for (int n = 0; n < found.ssize(); ++n) t.output(n, found[n]);
}

}  // namespace tenon
