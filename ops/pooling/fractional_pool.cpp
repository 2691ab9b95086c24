// Max pooling whose windows are spread unevenly, by a random number for each axis of each channel.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "largest.h"
#include "routing.h"
#include "views/axes.h"

namespace tenon {
namespace {

Shape pooled_sizes(const Tensor& self, Ints kernel_size, Ints output_size, size_t rank) {
  require_dtype(self.dtype(), kFloats);
  require_images(self, rank);
  require(kernel_size.size() == rank && output_size.size() == rank,
          "kernel_size and output_size must have {} values, but are {} and {}", rank, kernel_size,
          output_size);
  per_axis(kernel_size, rank, "kernel_size", 1);
  return with_last_sizes(self, per_axis(output_size, rank, "output_size", 0));
}

// The windows start about evenly, shifted by the random number, and the last ends with the axis.
void fractional_formula(Trace& t) {
  const DType dtype = t.input_dtype(0);
  Exprs starts, sizes;
  for (int axis = 0; axis < t.option(0); ++axis) {
    sizes.push_back(t.parameter(2 * axis));
    const Expr last = t.parameter(2 * axis + 1) - 1;
    const Expr room = t.input_size(0, axis) - sizes.back();
    const Expr step = convert(convert(room, dtype) / convert(last, dtype), dtype);
    const Expr shift = t.input(1 + axis);
    const auto whole = [&](const Expr& x) {
      return cast(convert(convert(x, dtype) * step, dtype), DType::Int64);
    };
    const Expr start = whole(convert(t.position(axis), dtype) + shift) - whole(shift);
    starts.push_back(where(t.position(axis) == last, room, minimum(maximum(start, 0), room)));
  }
  trace_largest(t, [&](Span<Expr> initial, const WindowTrace::Step& step) {
    return fold_inside(t, starts, sizes, initial, step, true);
  });
}

template <size_t Rank>
std::tuple<Tensor, Tensor> pool(Results& results, const Tensor& self, Ints kernel_size,
                                Ints output_size, const Tensor& random_samples) {
  const Shape sizes = pooled_sizes(self, kernel_size, output_size, Rank);
  const bool is_batch = sizes.size() == Rank + 2;
  const int64_t batch = is_batch ? sizes[0] : 1;
  const int64_t channels = sizes[is_batch ? 1 : 0];
  require(random_samples.dtype() == self.dtype() && random_samples.dim() == 3 &&
              random_samples.size(0) >= batch &&
              random_samples.sizes().from(1) == Ints{channels, int64_t{Rank}},
          "random_samples must be {}[{}, {}, {}], but is {}", self.dtype(), batch, channels, Rank,
          random_samples);
  Tensor values = results.make(0, sizes, self.dtype(), self.device());
  Tensor indices = results.make(1, sizes, DType::Int64, self.device());
  Launch launch(sizes);
  launch.indexed_input(self, last_axes(self, Rank)).option(Rank);
  for (int64_t n = 0; n < int64_t{Rank}; ++n) {
    const int64_t axis = self.dim() - int64_t{Rank} + n;
    // PyTorch lets the windows fill an image, but not a volume.
    require(checked_add(output_size[n], kernel_size[n]) <= self.size(axis) + (Rank == 2 ? 1 : 0),
            "{} is too small for {} windows of {}", self, output_size, kernel_size);
    // An image's numbers are for its width and then its height.
    const Tensor shifts = select(narrowed(random_samples, 0, 0, batch), 2, Rank == 2 ? 1 - n : n);
    launch.input(with_trailing_axes(shifts, Rank)).coordinate(axis);
    launch.parameter(kernel_size[n]).parameter(output_size[n]);
  }
  launch.output(values).output(indices).map("fractional_max_pool", fractional_formula);
  return {std::move(values), std::move(indices)};
}

template <size_t Rank>
Tensor route_gradient(Results& results, const Tensor& grad_output, const Tensor& self,
                      Ints kernel_size, Ints output_size, const Tensor& indices) {
  require_gradient(grad_output, pooled_sizes(self, kernel_size, output_size, Rank), self);
  return scatter_to_places(results.make(0, self.sizes(), self.dtype(), self.device()), grad_output,
                           indices, Rank, TENON_SCATTER_ADD);
}

template <size_t Rank>
void define_rank(Definitions& d, const char* samples, const char* backward_samples) {
  const std::string name = "fractional_max_pool" + std::to_string(Rank) + "d";
  d.define(name, pool<Rank>)
      .derivative("self <- grad, self, kernel_size, output_size, result1",
                  Rank == 2 ? fractional_max_pool2d_backward : fractional_max_pool3d_backward)
      .no_derivative("random_samples")
      .samples(samples);
  d.define(name + "_backward", route_gradient<Rank>)
      .derivative("grad_output <- grad, indices", gather_from_places<Rank>)
      .no_derivative("self")
      .samples(backward_samples);
}

}  // namespace

void define_fractional_pool(Definitions& d) {
  define_rank<2>(d, R"(
    t[2,3,7,9], [2,3], [4,5], t[2,3,2]:0..0.99
    t[2,5,6]:special, [3,2], [1,5], t[1,2,2]:0..0.99
    !t[1,2,4,4], [3,3], [3,2], t[1,2,2]:0..0.99
    !t[1,2,4,4], [2,2], [2,2], t[1,3,2]:0..0.99)",
                 "t[2,3,2,3], t[2,3,4,5], [2,2], [2,3], int64[2,3,2,3]:0..20");
  define_rank<3>(d, R"(
    t[2,2,5,6,7], [2,1,3], [3,4,3], t[2,2,3]:0..0.99
    !t[1,2,4,4,4], [2,2,2], [2,2,3], t[1,2,3]:0..0.99)",
                 "t[2,1,2,2], t[2,3,4,4], [2,2,2], [1,2,2], int64[2,1,2,2]:0..48");
}

}  // namespace tenon
