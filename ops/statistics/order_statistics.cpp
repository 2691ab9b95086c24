// One element of each row, chosen by its order. Of equal ones, they choose as a stable sort would.
#include <cmath>
#include <limits>

#include "pooling/lanes.h"
#include "reductions/reduction.h"
#include "sorting/sorted_rows.h"
#include "views/axes.h"

namespace tenon {
namespace {

using Chosen = std::tuple<Tensor, Tensor>;

enum Nans : uint8_t { kPropagate, kIgnore };

// Views with the reduced axis last. The places may be undefined.
struct Choice {
  Tensor rows;
  Tensor values;
  Tensor places;
};

template <class Choose>
Chosen choose_along(Results& results, const Tensor& self, int64_t dim, bool keepdim,
                    const Choose& choose) {
  const Reduction reduction(self, std::optional(dim), keepdim);
  reduction.require_elements();
  const int64_t axis = wrap_dim(dim, self.dim());
  const auto with_axis_last = [&](const Tensor& x) {
    if (x.dim() == 0 || x.dim() < self.dim()) return with_trailing_axes(x, 1);
    if (axis == x.dim() - 1) return x;
    ViewLayout layout(x);
    layout.erase(axis);
    layout.append(x.sizes()[axis], x.strides()[axis]);
    return layout.of(x);
  };
  Tensor values = reduction.make_result(results, self.dtype());
  Tensor places = reduction.make_result(results, DType::Int64, 1);
  choose(Choice{with_axis_last(self), with_axis_last(values), with_axis_last(places)});
  return {std::move(values), std::move(places)};
}

void choose_kth(const Choice& choice, int64_t k) {
  const SortedRows least = least_in_rows(choice.rows, k);
  const int64_t axis = choice.rows.dim() - 1;
  Launch(choice.values.sizes())
      .borrowing()
      .input(narrowed(least.values, axis, k - 1, 1))
      .input(narrowed(least.places, axis, k - 1, 1))
      .output(choice.values)
      .output(choice.places)
      .map("kthvalue", [](Trace& t) {
        t.output(0, t.input(0));
        t.output(1, t.input(1));
      });
}

Chosen kth_smallest(Results& results, const Tensor& self, int64_t k, int64_t dim, bool keepdim) {
  require_dtype(self.dtype(), kReals);
  return choose_along(results, self, dim, keepdim, [k](const Choice& choice) {
    const int64_t length = choice.rows.size(-1);
    require(k >= 1 && k <= length, "k is {}, but must be from 1 to {}", k, length);
    choose_kth(choice, k);
  });
}

// Its inputs are the rows, the same indexed, and the places of their lower halves in order.
template <Nans What>
void trace_median(Trace& t) {
  const auto type = static_cast<DType>(t.option(0));
  const Expr is_nan = isnan(t.input(0));
  const Expr length = t.input_size(1, 0);
  Expr place;
  if (What == kIgnore) {
    const Expr numbers = length - t.sum(cast(is_nan, type));
    place = t.input_at(2, {maximum(numbers - 1, 0) >> 1}, true);
  } else {
    const Expr first_nan = t.min(where(is_nan, cast(t.position(0), type), cast(length, type)));
    place = where(first_nan < length, first_nan, t.input_at(2, {(length - 1) >> 1}, true));
  }
  t.output(0, t.input_at(1, {place}, true));
  t.output(1, place);
}

// The lower of the two middle elements, or else the first NaN.
template <Nans What>
void choose_median(const Choice& choice) {
  const Tensor& rows = choice.rows;
  const int64_t half = (rows.size(-1) + 1) / 2;
  if (is_integral(rows.dtype())) return choose_kth(choice, half);
  const Axes row = axis_bit(rows.dim() - 1);
  Launch(rows.sizes(), row)
      .borrowing()
      .input(rows)
      .indexed_input(rows, row)
      .indexed_input(least_in_rows(rows, half).places, row)
      .coordinate(-1)
      .option(static_cast<int64_t>(place_dtype(rows.size(-1))))
      .row_output(choice.values)
      .row_output(choice.places)
      .reduce("median", trace_median<What>);
}

template <Nans What>
Chosen median_along(Results& results, const Tensor& self, int64_t dim, bool keepdim) {
  require_dtype(self.dtype(), kReals);
  return choose_along(results, self, dim, keepdim, choose_median<What>);
}

template <Nans What>
Tensor median_of_all(Results& results, const Tensor& self) {
  Tensor result = results.make(0, {}, self.dtype(), self.device());
  if (self.numel() > 0) {
    require_dtype(self.dtype(), kReals);
    // Looking for a NaN costs far less than the sort that it saves.
    if (What == kPropagate && is_floating(self.dtype()) && self.numel() >= kFewElements &&
        is_eager_host(self.device()) && std::isnan(amax_out(result, self).item<double>())) {
      return result;
    }
    choose_median<What>({flatten(self), with_an_axis(result), Tensor()});
    return result;
  }
  // PyTorch's NaN, as it comes out in each dtype.
  if (!is_integral(self.dtype()) || self.dtype() == DType::Bool)
    return fill_(result, std::numeric_limits<double>::quiet_NaN());
  return fill_(result, item_size(self.dtype()) < 4 ? Scalar(0) : lowest_value(self.dtype()));
}

// The smallest of the commonest values, and the last place that has it.
void choose_commonest(const Choice& choice) {
  const Ints sizes = choice.rows.sizes();
  const Axes row = axis_bit(choice.rows.dim() - 1);
  const SortedRows sorted = sorted_rows(choice.rows);
  const Tensor repeats = Tensor::allocate(sizes, place_dtype(sizes.back()), choice.rows.device());
  with_neighbours(Launch(sizes, row), sorted.values).output(repeats).scan("mode", [](Trace& t) {
    const Expr place = cast(t.position(0), t.output_dtype(0));
    t.output(0, place - t.max(where(starts_run(t), place, 0)));
  });
  Launch(sizes, row)
      .borrowing()
      .input(repeats)
      .indexed_input(sorted.values, row)
      .indexed_input(sorted.places, row)
      .coordinate(-1)
      .row_output(choice.values)
      .row_output(choice.places)
      .reduce("mode", [](Trace& t) {
        const Expr repeats = t.input(0);
        const Expr last =
            t.min(where(repeats == t.max(repeats), cast(t.position(0), repeats.type()),
                        cast(t.input_size(1, 0), repeats.type())));
        t.output(0, t.input_at(1, {last}, true));
        t.output(1, t.input_at(2, {last}, true));
      });
}

Chosen commonest(Results& results, const Tensor& self, int64_t dim, bool keepdim) {
  require_dtype(self.dtype(), kOrdered);
  return choose_along(results, self, dim, keepdim, choose_commonest);
}

constexpr const char* kToChosen = "self <- grad, dim, result1, self.sizes, keepdim";

Tensor to_chosen(const Tensor& grad, int64_t dim, const Tensor& places, Ints sizes, bool keepdim) {
  return value_selecting_reduction_backward(grad, dim, places, sizes, keepdim);
}

template <Nans What>
void define_medians(Definitions& d, const std::string& name) {
  d.define(name, median_of_all<What>)
      .derivative("self <- grad, self, result", shared_among_equals)
      .samples(R"(
    t[3,6]:0..4
    float32[4]:{1,nan,0,3}
    float32[2]:{nan,nan}
    float32[70,30]:special
    float32[70,30]
    t[]
    t[0])");
  d.define(name + ".dim", median_along<What>).derivative(kToChosen, to_chosen).samples(R"(
    t[3,8]:0..3, 1
    float32[4,3]:{1,nan,2,nan,nan,inf,0,nan,1,nan,nan,3}, 0, True
    float32[], 0
    float32[0,3], 1
    !t[0,3], 0)");
}

}  // namespace

void define_order_statistics(Definitions& d) {
  d.define("kthvalue", kth_smallest).derivative(kToChosen, to_chosen).samples(R"(
    t[3,9]:distinct, 4
    float32[5,1]:{1,nan,-inf,inf,0}, 5, 0, True
    float32[], 1
    !t[3], 0
    !t[3], 4)");
  d.define("mode", commonest).derivative(kToChosen, to_chosen).samples(R"(
    t[2,5]:{2,1,2,1,3,0,3,3,1,2}
    t[3,2]:{1,0,1,1,0,1}, 0, True
    float32[]
    !t[3,0])");
  define_medians<kPropagate>(d, "median");
  define_medians<kIgnore>(d, "nanmedian");
}

}  // namespace tenon
