// Sorting is always stable, and puts NaN above all else.
#include <tenon/pointwise.h>

namespace tenon {
namespace {

using Sorted = std::tuple<Tensor, Tensor>;

Sorted sorted_along(Results& results, const Tensor& self, int64_t dim, bool descending) {
  require_dtype(self.dtype(), kOrdered);
  const int64_t axis = wrap_dim(dim, self.dim());
  const Shape strides = strides_like(self.sizes(), {self});
  Tensor values = results.make(0, self.sizes(), strides, self.dtype(), self.device());
  Tensor places = results.make(1, self.sizes(), strides, DType::Int64, self.device());
  launch_sort(self, axis, descending, values, places);
  return {std::move(values), std::move(places)};
}

Tensor order_along(const Tensor& self, int64_t dim, bool descending) {
  return std::get<1>(sort(self, dim, descending));
}

constexpr const char* kUnsort = "self <- grad, dim, result1, self.sizes";

Tensor unsort(const Tensor& grad, int64_t dim, const Tensor& places, Ints sizes) {
  return value_selecting_reduction_backward(grad, dim, places, sizes, true);
}

Sorted first_in_order(Results& results, const Tensor& self, int64_t k, int64_t dim, bool largest,
                      bool /*sorted*/) {
  require_dtype(self.dtype(), kReals);
  const int64_t axis = wrap_dim(dim, self.dim());
  Shape sizes(self.sizes());
  const int64_t length = sizes.empty() ? 1 : std::exchange(sizes[axis], k);
  require(k >= 0 && k <= length, "k is {}, but dimension {} of {} has {} elements", k, dim, self,
          length);
  Tensor values = results.make(0, sizes, self.dtype(), self.device());
  Tensor places = results.make(1, sizes, DType::Int64, self.device());
  launch_sort(self, axis, largest, values, places);
  return {std::move(values), std::move(places)};
}

}  // namespace

void define_sorting(Definitions& d) {
  constexpr const char* kSamples = R"(
    t[3,19]:distinct
    t[9,5]:distinct, 0, True
    float32[5]:{1,nan,-inf,inf,0}
    t[]
    t[3,0]
    !t[3], 1)";
  d.define("sort", sorted_along).derivative(kUnsort, unsort).samples(kSamples);
  d.define("argsort", order_along).samples(kSamples);
  constexpr const char* kStableSamples = R"(
    t[3,37]:0..3, stable=True
    t[19,5]:special, stable=True, dim=0, descending=True)";
  d.define("sort.stable",
           [](Results& results, const Tensor& self, std::optional<bool> /*stable*/, int64_t dim,
              bool descending) { return sorted_along(results, self, dim, descending); })
      .derivative(kUnsort, unsort)
      .samples(kStableSamples);
  d.define("argsort.stable", [](const Tensor& self, bool /*stable*/, int64_t dim, bool descending) {
     return order_along(self, dim, descending);
   }).samples(kStableSamples);
  d.define("msort", [](const Tensor& self) {
     return std::get<0>(sort(self, 0));
   }).samples("t[9,5]:distinct");
  d.define("topk", first_in_order).derivative(kUnsort, unsort).samples(R"(
    t[3,19]:distinct, 4
    t[9,5]:distinct, 9, 0, False
    float32[5]:{1,nan,-inf,inf,0}, 3
    float32[3,4], 0
    float32[], 1
    !t[3], 4
    !t[3], -1)");
}

}  // namespace tenon
