// The largest and the smallest elements, and their places. NaN is both.
#include "reduction.h"

namespace tenon {
namespace {

enum Extreme : uint8_t { kLargest, kSmallest };

Expr extreme_of(Trace& t, Extreme which, const Expr& x) {
  return which == kLargest ? t.max(x) : t.min(x);
}

void require_comparable(const Reduction& reduction, DTypes dtypes = kOrdered) {
  require_dtype(reduction.self().dtype(), dtypes);
  reduction.require_elements();
}

template <Extreme Which>
Tensor extreme_value(Results& results, const Reduction& reduction) {
  require_comparable(reduction);
  return reduction.run(results, reduction.self().dtype(), Which == kLargest ? "amax" : "amin",
                       [](Trace& t) { t.output(0, extreme_of(t, Which, t.input(0))); });
}

// The second stage finds the first place that has the first stage's value.
template <Extreme Which>
void find_extreme(const Reduction& reduction, const Tensor& values, const Tensor& places) {
  Launch(reduction.self().sizes(), reduction.axes())
      .input(reduction.self())
      .position(reduction.place_strides())
      .row_output(values)
      .row_output(places)
      .reduce(Which == kLargest ? "argmax" : "argmin", [](Trace& t) {
        const Expr x = t.input(0);
        const Expr extreme = extreme_of(t, Which, x);
        const Expr nowhere = constant(highest_value(DType::Int64), DType::Int64);
        t.output(0, extreme);
        t.output(1, t.min(where(x == extreme || isnan(x), t.position(0), nowhere)));
      });
}

template <Extreme Which>
std::tuple<Tensor, Tensor> value_and_place(Results& results, const Tensor& self, int64_t dim,
                                           bool keepdim) {
  const Reduction reduction(self, std::optional(dim), keepdim);
  require_comparable(reduction);
  Tensor values = reduction.make_result(results, self.dtype(), 0);
  Tensor places = reduction.make_result(results, DType::Int64, 1);
  find_extreme<Which>(reduction, values, places);
  return {std::move(values), std::move(places)};
}

template <Extreme Which>
Tensor place_only(Results& results, const Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  const Reduction reduction(self, dim, keepdim);
  require_comparable(reduction, kReals);
  Tensor places = reduction.make_result(results, DType::Int64);
  find_extreme<Which>(reduction, {}, places);
  return places;
}

std::tuple<Tensor, Tensor> both_extremes(Results& results, const Tensor& self,
                                         std::optional<int64_t> dim, bool keepdim) {
  const Reduction reduction(self, dim, keepdim);
  require_comparable(reduction);
  if (const Results::Destinations* outs = results.destinations()) {
    for (const Value& out : Span<Value>(outs->tensors, 2)) {
      require<TypeError>(out.tensor().dtype() == self.dtype(),
                         "the results are {}, but one goes to {}", self.dtype(), out.tensor());
    }
  }
  Tensor smallest = reduction.make_result(results, self.dtype(), 0);
  Tensor largest = reduction.make_result(results, self.dtype(), 1);
  Launch(self.sizes(), reduction.axes())
      .input(self)
      .row_output(smallest)
      .row_output(largest)
      .reduce("aminmax", [](Trace& t) {
        t.output(0, t.min(t.input(0)));
        t.output(1, t.max(t.input(0)));
      });
  return {std::move(smallest), std::move(largest)};
}

template <class Dims>
Tensor extreme_gradient(const Tensor& grad, const Tensor& self, const Tensor& result, Dims dims) {
  const Reduction reduction(self, dims, true);
  return shared_among(reduction, grad, eq(self, reduction.restored(result)));
}

Tensor either_extreme_gradient(const Tensor& grad, const Tensor& self, const Tensor& result,
                               std::optional<int64_t> dim) {
  return dim ? extreme_gradient(grad, self, result, dim) : shared_among_equals(grad, self, result);
}

Tensor both_extremes_gradient(const Tensor& of_smallest, const Tensor& of_largest,
                              const Tensor& self, const Tensor& smallest, const Tensor& largest,
                              std::optional<int64_t> dim) {
  if (!of_largest.defined()) return either_extreme_gradient(of_smallest, self, smallest, dim);
  Tensor gradient = either_extreme_gradient(of_largest, self, largest, dim);
  if (!of_smallest.defined()) return gradient;
  return add(gradient, either_extreme_gradient(of_smallest, self, smallest, dim));
}

Tensor spread_to_places(const Tensor& grad, int64_t dim, const Tensor& places, Ints sizes,
                        bool keepdim) {
  const auto along = [&](const Tensor& x) {
    return keepdim || sizes.empty() ? x : unsqueeze(x, dim);
  };
  return zeros(sizes, grad.options()).scatter_(dim, along(places), along(grad));
}

template <Extreme Which>
void define_extreme(Definitions& d, const std::string& name) {
  d.define(name, [](Results& results,
                    const Tensor& self) { return extreme_value<Which>(results, Reduction(self)); })
      .derivative("self <- grad, self, result", shared_among_equals)
      .samples(R"(
    t[3,37]
    t[4,5]:special
    t[])");
  d.define("a" + name,
           [](Results& results, const Tensor& self, Ints dims, bool keepdim) {
             return extreme_value<Which>(results, Reduction(self, OptionalInts(dims), keepdim));
           })
      .derivative("self <- grad, self, result, dim",
                  [](const Tensor& grad, const Tensor& self, const Tensor& result, Ints dims) {
                    return extreme_gradient(grad, self, result, OptionalInts(dims));
                  })
      .samples(R"(
    t[3,37]
    t[3,4,5]:special, [0,-1], True
    t[37,19], [0]
    float32[0,3], [1]
    !t[0,3], [0])");
  constexpr const char* kAlongSamples = R"(
    t[3,37]:0..3, 1
    t[37,19]:special, 0, True
    float32[2,2]:{inf,inf,-inf,-inf}, 1
    t[], 0
    t[0,3], 1
    !t[0,3], 0
    !t[3], 1)";
  d.define(name + ".dim", value_and_place<Which>)
      .derivative("self <- grad, dim, result1, self.sizes, keepdim", spread_to_places)
      .samples(kAlongSamples);
  d.define("arg" + name, place_only<Which>).samples(R"(
    t[3,37]:0..3, 1
    t[37,19]:special, 0, True
    t[5,7]:0..3:transposed
    t[5,7], None, True
    t[]
    !t[0,3])");
}

}  // namespace

void define_extremes(Definitions& d) {
  define_extreme<kLargest>(d, "max");
  define_extreme<kSmallest>(d, "min");
  d.define("aminmax", both_extremes)
      .derivative("self <- grad?, grad1?, self, result, result1, dim", both_extremes_gradient)
      .samples(R"(
    t[3,37]
    t[9,5]:special, dim=1, keepdim=True
    !t[0,3])");
  d.define("_aminmax", [](const Tensor& self) { return aminmax(self); }).samples("t[3,5]");
  d.define("_aminmax.dim", [](const Tensor& self, int64_t dim, bool keepdim) {
     return aminmax(self, dim, keepdim);
   }).samples("t[3,5], 1, True");
  d.define("value_selecting_reduction_backward", spread_to_places).samples(R"(
    t[3], 1, int64[3]:0..5, [3,5], False
    t[1,4], 0, int64[1,4]:0..2, [2,4], True
    t[], 0, int64[]:{0}, [], False
    !t[1], 1, int64[1]:{5}, [1,5], False)");
}

}  // namespace tenon
