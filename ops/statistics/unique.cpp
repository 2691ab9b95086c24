// Distinct elements and slices, always in order. No NaN equals another.
#include <tenon/promotion.h>

#include "reductions/recurrence.h"
#include "views/axes.h"

namespace tenon {
namespace {

// The values, the value that each element has, and how many have each.
using Groups = std::tuple<Tensor, Tensor, Tensor>;

Tensor no_places(const Tensor& like) { return new_empty(like, {0}, {.dtype = DType::Int64}); }

// Along the last axis: whether each element begins a run of equal ones.
Tensor run_starts(const Tensor& x) {
  Tensor starts = Tensor::allocate(x.sizes(), DType::Bool, x.device());
  if (x.numel() == 0) return starts;
  const int64_t axis = x.dim() - 1;
  const int64_t rest = x.size(axis) - 1;
  narrowed(starts, axis, 0, 1).fill_(true);
  const Tensor later = narrowed(starts, axis, 1, rest);
  Launch(later.sizes())
      .input(narrowed(x, axis, 0, rest))
      .input(narrowed(x, axis, 1, rest))
      .output(later)
      .map("ne", [](Trace& t) { t.output(0, t.input(0) != t.input(1)); });
  return starts;
}

// Each element's run. `order`, if any, has the places that sorting took the elements from.
Tensor run_numbers(const Tensor& starts, const Tensor& order) {
  const Tensor runs = sub(cumsum(starts, -1), 1);
  return order.defined() ? scatter(runs, -1, order, runs) : runs;
}

Groups groups_of(const Tensor& slices, const Tensor& starts, const Tensor& order, bool with_inverse,
                 bool with_counts) {
  const Tensor firsts = squeeze(nonzero(starts), 1);
  return {index_select(slices, 0, order.defined() ? index_select(order, 0, firsts) : firsts),
          with_inverse ? run_numbers(starts, order) : no_places(slices),
          with_counts ? sub(shifted(firsts, 0, -1, starts.numel()), firsts) : no_places(slices)};
}

// Keys of 32 bits sort twice as fast, and most int64 values fit.
Tensor narrowest_keys(const Tensor& x) {
  constexpr int64_t kWorthReading = 4096;
  if (x.dtype() != DType::Int64 || x.numel() < kWorthReading) return x;
  const Tensor keys = to(x, DType::Int32);
  return equal(keys, x) ? keys : x;
}

Groups group_elements(const Tensor& self, bool sorts, bool with_inverse, bool with_counts) {
  require_dtype(self.dtype(), kOrdered);
  const Tensor flat = flatten(self);
  const auto [sorted, order] = sorts ? sort(narrowest_keys(flat)) : std::tuple(flat, Tensor());
  auto [values, inverse, counts] =
      groups_of(flat, run_starts(sorted), order, with_inverse, with_counts);
  return {values, with_inverse ? view(inverse, self.sizes()) : inverse, counts};
}

// One key for each column, in the columns' lexicographic order. Each round replaces the keys by
// their ranks, so that two rows fit into one.
Tensor column_keys(Tensor keys) {
  const int64_t count = keys.size(1);
  while (keys.size(0) > 1) {
    const auto [sorted, order] = sort(keys);
    const Tensor ranks =
        constant_pad_nd(run_numbers(run_starts(sorted), order), {0, 0, 0, keys.size(0) % 2});
    const Tensor pairs = reshape(ranks, {-1, 2, count});
    keys = add(select(pairs, 1, 1), select(pairs, 1, 0), count);
  }
  return squeeze(keys, 0);
}

// Where runs of equal columns start once they are sorted, and their order. The first few rows
// usually settle it.
std::tuple<Tensor, Tensor> sort_columns(const Tensor& columns) {
  for (int64_t depth = 8;; depth *= 16) {
    const auto [keys, order] = sort(column_keys(slice(columns, 0, 0, depth)));
    const Tensor starts = run_starts(keys);
    if (depth >= columns.size(0) || all(starts).item<bool>() ||
        equal(starts, any(run_starts(index_select(columns, 1, order)), 0))) {
      return {starts, order};
    }
  }
}

// As in PyTorch on `cpu`, the inverse and the counts come whether or not they are asked for.
Groups group_slices(const Tensor& self, int64_t dim, bool sorts) {
  require_dtype(self.dtype(), kOrdered);
  const int64_t axis = axis_of(self, dim);
  for (int64_t other = 0; other < self.dim(); ++other) {
    require(other == axis || self.size(other) > 0, "the slices of {} along {} are empty", self,
            dim);
  }
  if (self.numel() == 0) return {clone(self), no_places(self), no_places(self)};
  const Tensor slices = movedim(self, axis, 0);
  const Tensor columns = t(reshape(slices, {self.size(axis), -1}));
  const auto [starts, order] =
      sorts ? sort_columns(columns) : std::tuple(any(run_starts(columns), 0), Tensor());
  auto [values, inverse, counts] = groups_of(slices, starts, order, true, true);
  return {movedim(contiguous(values), 0, axis), inverse, counts};
}

}  // namespace

void define_unique(Definitions& d) {
  d.define("_unique",
           [](const Tensor& self, bool /*sorted*/, bool with_inverse) {
             auto [values, inverse, counts] = group_elements(self, true, with_inverse, false);
             return std::tuple(values, inverse);
           })
      .data_dependent()
      .samples(R"(
    t[2,3]:{1,0,3,1,0,1}
    int64[3,7]:0..5, True, True)");
  d.define("_unique2",
           [](const Tensor& self, bool /*sorted*/, bool with_inverse, bool with_counts) {
             return group_elements(self, true, with_inverse, with_counts);
           })
      .data_dependent()
      .samples(R"(
    t[3,7]:0..2, True, True, True
    float32[5]:{nan,1,nan,inf,1}, False, False, True
    float32[], True, True, True
    float32[0,3], True, True, True)");
  d.define("unique_consecutive",
           [](const Tensor& self, bool with_inverse, bool with_counts, std::optional<int64_t> dim) {
             const bool by_slices = dim && (*dim != 0 || self.dim() != 1);
             return by_slices ? group_slices(self, *dim, false)
                              : group_elements(self, false, with_inverse, with_counts);
           })
      .data_dependent()
      .samples(R"(
    t[2,3]:{1,1,0,0,1,0}, True, True
    int64[9]:0..2
    int64[2,9]:0..2, True, True, 1)");
  d.define("unique_dim", [](const Tensor& self, int64_t dim, bool /*sorted*/, bool /*with_inverse*/,
                            bool /*with_counts*/) { return group_slices(self, dim, true); })
      .data_dependent()
      .samples(R"(
    t[3,2]:{1,0,0,1,1,0}, 0, True, True, True
    int64[3,19,1]:0..2, -2
    int8[2,5,3]:-1..1, 1
    int64[60,10]:0..2, 0
    float32[0,3], 0
    !float32[0,3], 1)");
  d.define("unique_dim_consecutive",
           [](const Tensor& self, int64_t dim, bool /*with_inverse*/, bool /*with_counts*/) {
             return group_slices(self, dim, false);
           })
      .data_dependent()
      .samples(R"(
    t[3,2]:{1,0,1,0,1,1}, 0, True, True
    !float32[], 0)");
}

}  // namespace tenon
