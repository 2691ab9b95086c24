// Distinct elements and slices, always in order. No NaN equals another.
#include <tenon/definitions.h>
#include <tenon/promotion.h>
#include <tenon/wants_gradient.h>

#include <bit>

#include "sorting/sorted_rows.h"
#include "views/axes.h"

namespace tenon {
namespace {

// The values, the value that each element has, and how many have each.
using Groups = std::tuple<Tensor, Tensor, Tensor>;

Tensor new_places(const Tensor& like, int64_t count) {
  return Tensor::allocate({count}, DType::Int64, like.device());
}

Tensor without_history(const Tensor& x) { return wants_gradient({x}) ? detach(x) : x; }

// Along the last axis: which run of equal elements each is in.
Tensor run_numbers(const Tensor& keys, DType dtype) {
  Tensor numbers = Tensor::allocate(keys.sizes(), dtype, keys.device());
  with_neighbours(Launch(keys.sizes(), axis_bit(keys.dim() - 1)), keys)
      .option(static_cast<int64_t>(place_dtype(keys.size(-1))))
      .output(numbers)
      .scan("unique", [](Trace& t) {
        t.output(0, t.sum(cast(starts_run(t), static_cast<DType>(t.option(0)))) - 1);
      });
  return numbers;
}

// From where the runs start: their lengths, and their keys if `values` is defined.
Tensor measure_runs(const Tensor& firsts, const Tensor& keys, const Tensor& values) {
  Tensor lengths = new_places(firsts, firsts.numel());
  with_neighbours(Launch(firsts.sizes()), firsts)
      .indexed_input(keys, axis_bit(0))
      .output(lengths)
      .output(values)
      .map("unique", [](Trace& t) {
        const Expr next = t.position(0) + 1;
        const Expr exists = next < t.input_size(1, 0);
        t.output(0, where(exists, t.input_at(1, {next}, exists), t.input_size(2, 0)) - t.input(0));
        if (t.has_output(1)) t.output(1, t.input_at(2, {t.input(0)}, true));
      });
  return lengths;
}

// A run's first element writes its key, its place and the place that it came from. Each element
// writes its run's number to the place that it came from.
void trace_runs(Trace& t) {
  const Expr number = t.input(2);
  const Expr source = t.input(3).defined() ? t.input(3) : t.position(0);
  const std::array firsts{t.input(0), t.position(0), source};
  for (int i = 0; i < 3; ++i) {
    if (t.has_output(i)) t.output_at(i, {number}, starts_run(t), firsts.at(i), TENON_SCATTER_SET);
  }
  if (t.has_output(3)) t.output_at(3, {source}, true, number, TENON_SCATTER_SET);
}

// There is a key for each slice, and equal ones are neighbours; they have places if sorting moved
// them. Without slices, the keys are the values.
Groups groups_of(const SortedRows& keys, const Tensor& slices, bool with_inverse,
                 bool with_counts) {
  const Tensor& like = keys.values;
  const int64_t total = like.numel();
  const bool unsorts = with_inverse && keys.places.defined();
  const Tensor numbers =
      run_numbers(like, with_inverse && !unsorts ? DType::Int64 : place_dtype(total));
  const int64_t count = total == 0 ? 0 : narrowed(numbers, 0, total - 1, 1).item<int64_t>() + 1;
  const Tensor values =
      slices.defined() ? Tensor() : Tensor::allocate({count}, like.dtype(), like.device());
  const Tensor firsts =
      with_counts ? Tensor::allocate({count}, place_dtype(total), like.device()) : Tensor();
  const Tensor sources = slices.defined() ? new_places(like, count) : Tensor();
  const Tensor inverse = with_inverse && !unsorts ? numbers : new_places(like, unsorts ? total : 0);
  with_neighbours(Launch(like.sizes()), like)
      .input(numbers)
      .input(keys.places)
      .indexed_output(with_counts ? Tensor() : values, axis_bit(0))
      .indexed_output(firsts, axis_bit(0))
      .indexed_output(sources, axis_bit(0))
      .indexed_output(unsorts ? inverse : Tensor(), axis_bit(0))
      .scatter("unique", trace_runs);
  const Tensor counts = with_counts ? measure_runs(firsts, like, values) : new_places(like, 0);
  return {slices.defined() ? index_select(slices, 0, sources) : values, inverse, counts};
}

Groups group_elements(const Tensor& self, bool sorts, bool with_inverse, bool with_counts) {
  require_dtype(self.dtype(), kOrdered);
  const Tensor flat = self.dim() == 1 ? self : flatten(self);
  const Tensor keys = without_history(flat);
  auto [values, inverse, counts] =
      groups_of(sorts ? sorted_rows(keys) : SortedRows{keys, Tensor()},
                wants_gradient({flat}) ? flat : Tensor(), with_inverse, with_counts);
  return {values, with_inverse ? inverse.view_contiguous(self.sizes()) : inverse, counts};
}

// One key for each column, in the columns' lexicographic order. Each round replaces the keys by
// their ranks, so that several rows fit into one.
Tensor column_keys(Tensor keys) {
  const int64_t count = keys.size(1);
  require(count <= INT32_MAX, "{} slices are too many to sort", count);
  const int64_t bits = std::bit_width<uint64_t>(count);
  const int64_t merged = 63 / bits;
  while (keys.size(0) > 1) {
    const SortedRows sorted = sorted_rows(keys);
    keys = new_zeros(sorted.places, {(keys.size(0) - 1) / merged + 1, count});
    Launch(sorted.places.sizes())
        .input(run_numbers(sorted.values, DType::Int32))
        .input(sorted.places)
        .coordinate(0)
        .parameter(bits)
        .parameter(merged)
        .indexed_output(keys, axis_range(0, 2))
        .scatter("unique", [](Trace& t) {
          const Expr row = t.position(0) / t.parameter(1);
          const Expr later = (row + 1) * t.parameter(1) - 1 - t.position(0);
          t.output_at(0, {row, t.input(1)}, true,
                      cast(t.input(0), DType::Int64) << later * t.parameter(0), TENON_SCATTER_ADD);
        });
  }
  return select(keys, 0, 0);
}

// Whether the rows of a matrix that have equal keys are equal throughout.
bool keys_tell_apart(const SortedRows& keys, const Tensor& matrix) {
  const int64_t pairs = matrix.size(0) - 1;
  const auto column = [&](const Tensor& x, int64_t first) {
    return with_trailing_axes(narrowed(x, 0, first, pairs), 1);
  };
  const Tensor differ = Tensor::allocate({}, DType::Bool, matrix.device());
  Launch({pairs, matrix.size(1)}, axis_range(0, 2))
      .input(column(keys.values, 0))
      .input(column(keys.values, 1))
      .input(column(keys.places, 0))
      .input(column(keys.places, 1))
      .indexed_input(matrix, axis_bit(0))
      .row_output(differ)
      .reduce("unique", [](Trace& t) {
        const Expr tie = t.input(0) == t.input(1);
        t.output(0, t.max(t.input_at(4, {t.input(2)}, tie) != t.input_at(4, {t.input(3)}, tie)));
      });
  return !differ.item<bool>();
}

// The first few columns usually settle the order.
SortedRows sorted_keys(const Tensor& matrix) {
  const int64_t width = matrix.size(1);
  for (int64_t depth = std::max<int64_t>(width / 32, 8);; depth *= 6) {
    SortedRows keys = sorted_rows(column_keys(t(narrowed(matrix, 1, 0, std::min(depth, width)))));
    if (depth >= width || keys_tell_apart(keys, matrix)) return keys;
  }
}

// Each row's key is how many times the rows have changed up to it.
SortedRows consecutive_keys(const Tensor& matrix) {
  const int64_t pairs = matrix.size(0) - 1;
  const Tensor changes = new_zeros(matrix, {pairs + 1}, {.dtype = DType::Bool});
  Launch({pairs, matrix.size(1)}, axis_bit(1))
      .input(narrowed(matrix, 0, 0, pairs))
      .input(narrowed(matrix, 0, 1, pairs))
      .row_output(narrowed(changes, 0, 1, pairs))
      .reduce("unique", [](Trace& t) { t.output(0, t.max(t.input(0) != t.input(1))); });
  return {cumsum(changes, 0), Tensor()};
}

// As in PyTorch on `cpu`, the inverse and the counts come whether or not they are asked for.
Groups group_slices(const Tensor& self, int64_t dim, bool sorts) {
  require_dtype(self.dtype(), kOrdered);
  const int64_t axis = axis_of(self, dim);
  for (int64_t other = 0; other < self.dim(); ++other) {
    require(other == axis || self.size(other) > 0, "the slices of {} along {} are empty", self,
            dim);
  }
  if (self.numel() == 0) return {clone(self), new_places(self, 0), new_places(self, 0)};
  // Slices that are taken in another order are read far faster from a contiguous copy.
  const Tensor slices = sorts ? contiguous(movedim(self, axis, 0)) : movedim(self, axis, 0);
  const Tensor matrix = reshape(without_history(slices), {self.size(axis), -1});
  auto [values, inverse, counts] =
      groups_of(sorts ? sorted_keys(matrix) : consecutive_keys(matrix), slices, true, true);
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
