#include <tenon/definitions.h>
#include <tenon/promotion.h>
#include <tenon/wants_gradient.h>

#include "lanes.h"
#include "largest.h"
#include "routing.h"

namespace tenon {
namespace {

void max_pool_formula(Trace& t) {
  trace_largest(t, [&](Span<Expr> initial, const WindowTrace::Step& step) {
    return WindowTrace(t).fold(initial, step, true);
  });
}

Shape pooled_sizes(const Tensor& self, const Window& window, bool ceil_mode) {
  require_images(self, window.rank());
  return with_last_sizes(self, window.places(self, ceil_mode));
}

template <size_t Rank, bool WithIndices>
auto pool_largest(Results& results, const Tensor& self, Ints kernel_size, Ints stride, Ints padding,
                  Ints dilation, bool ceil_mode) {
  require_dtype(self.dtype(), kReals);
  const Window window = Window::for_pooling(Rank, kernel_size, stride, padding, dilation);
  const Shape sizes = pooled_sizes(self, window, ceil_mode);
  const Shape strides = image_strides(self, sizes, Rank);
  Tensor values = results.make(0, sizes, strides, self.dtype(), self.device());
  Tensor indices;
  if (WithIndices) indices = results.make(1, sizes, strides, DType::Int64, self.device());
  const auto write = [&](const Tensor& target) {
    window.add_to(Launch(sizes), self, sizes)
        .output(target)
        .output(indices)
        .map("max_pool", max_pool_formula);
  };
  if constexpr (WithIndices) {
    write(values);
    return std::tuple(std::move(values), std::move(indices));
  } else {
    write_along(self, values, write);
    return values;
  }
}

// Places are found only if a gradient may be wanted.
template <size_t Rank>
Tensor largest_values(Results& results, const Tensor& self, Ints kernel_size, Ints stride,
                      Ints padding, Ints dilation, bool ceil_mode) {
  if (!wants_gradient(self)) {
    return pool_largest<Rank, false>(results, self, kernel_size, stride, padding, dilation,
                                     ceil_mode);
  }
  const auto pool = Rank == 2 ? max_pool2d_with_indices : max_pool3d_with_indices;
  return std::get<0>(pool(self, kernel_size, stride, padding, dilation, ceil_mode));
}

// A line is pooled as an image of one row.
template <auto Pool>
auto pool_line(const Tensor& self, Ints kernel_size, Ints stride, Ints padding, Ints dilation,
               bool ceil_mode) {
  require_images(self, 1);
  const Window line = Window::for_pooling(1, kernel_size, stride, padding, dilation);
  return Pool(unsqueeze(self, -2), {1, line.size[0]}, {1, line.stride[0]}, {0, line.padding[0]},
              {1, line.dilation[0]}, ceil_mode);
}

Tensor largest_of_lines(Results& results, const Tensor& self, Ints kernel_size, Ints stride,
                        Ints padding, Ints dilation, bool ceil_mode) {
  require_dtype(self.dtype(), kFloats);
  if (!wants_gradient(self)) {
    return pool_largest<1, false>(results, self, kernel_size, stride, padding, dilation, ceil_mode);
  }
  const Tensor row = pool_line<max_pool2d>(self, kernel_size, stride, padding, dilation, ceil_mode);
  return contiguous(squeeze(row, -2));
}

template <size_t Rank>
Tensor route_gradient(Results& results, const Tensor& grad_output, const Tensor& self,
                      Ints kernel_size, Ints stride, Ints padding, Ints dilation, bool ceil_mode,
                      const Tensor& indices) {
  require_dtype(self.dtype(), kFloats);
  const Window window = Window::for_pooling(Rank, kernel_size, stride, padding, dilation);
  require_gradient(grad_output, pooled_sizes(self, window, ceil_mode), self);
  require_places(indices, grad_output);
  Tensor result = make_images(results, self, self.sizes(), Rank);
  // Gathering spares a device its atomics, whose sums may differ from run to run.
  if (self.device().is_cpu() || element_count(window.overlaps()) > kLargestUnrolled) {
    return scatter_to_places(result, grad_output, indices, Rank, TENON_SCATTER_ADD);
  }
  window.add_cover_to(Launch(self.sizes()), grad_output, self.sizes())
      .indexed_input(indices, last_axes(indices, Rank))
      .output(result)
      .map("max_pool_backward", [](Trace& t) {
        const CoverTrace cover(t);
        t.output(0, cover.sum([&](Span<Expr> window, const Expr& is_window) {
          const Expr won = t.input_at(1, window, is_window) == cover.place();
          return where(won, t.input_at(0, window, is_window), 0);
        }));
      });
  add_strays(result, grad_output, indices, window);
  return result;
}

Tensor find_and_route(const Tensor& grad_output, const Tensor& self, Ints kernel_size, Ints stride,
                      Ints padding, Ints dilation, bool ceil_mode) {
  const auto [values, indices] =
      max_pool2d_with_indices(self, kernel_size, stride, padding, dilation, ceil_mode);
  return max_pool2d_with_indices_backward(grad_output, self, kernel_size, stride, padding, dilation,
                                          ceil_mode, indices);
}

template <size_t Rank>
void define_rank(Definitions& d, const char* samples, const char* backward_samples) {
  const std::string name = "max_pool" + std::to_string(Rank) + "d";
  d.define(name, largest_values<Rank>).samples(samples);
  d.define(name + "_with_indices", pool_largest<Rank, true>)
      .derivative("self <- grad, self, kernel_size, stride, padding, dilation, ceil_mode, result1",
                  Rank == 2 ? max_pool2d_with_indices_backward : max_pool3d_with_indices_backward)
      .samples(samples);
  d.define(name + "_with_indices_backward", route_gradient<Rank>)
      .derivative("grad_output <- grad, indices", gather_from_places<Rank>)
      .no_derivative("self")
      .samples(backward_samples);
}

}  // namespace

void define_max_pool(Definitions& d) {
  constexpr const char* k1dSamples = R"(
    t[2,3,11], [3]
    t[3,11]:special, [3], [2], [1], [2], True
    !t[11], [2])";
  d.define("max_pool1d", largest_of_lines).samples(k1dSamples);
  d.define("max_pool1d_with_indices", [](const Tensor& self, Ints kernel_size, Ints stride,
                                         Ints padding, Ints dilation, bool ceil_mode) {
     return without_row_axis(pool_line<max_pool2d_with_indices>(self, kernel_size, stride, padding,
                                                                dilation, ceil_mode));
   }).samples(k1dSamples);
  constexpr const char* k2dSamples = R"(
    t[2,3,8,9], [2,2]
    t[2,19,8,9]:channels_last, [3,3], [2,2], [1,1]
    t[3,8,9]:special, [3,2], [2,1], [1,0], [2,2], True
    t[1,2,5,5], [2,2], [2,2], [1,1], [1,1], True
    t[1,2,9,9]:special, [5,5], [2,2], [2,2]
    t[0,3,4,4], [2,2]
    t[1,2,3,4], [100,90], [1,2], [50,45], [1,1]
    !t[1,2,4,4], [5,5]
    !t[1,2,4,4], [2,2], [1,1], [2,2]
    !t[1,2,4,4], [2,2], [0,0])";
  define_rank<2>(d, k2dSamples, R"(
    t[1,2,2], t[1,4,5], [2,2], [2,2], [0,0], [1,1], False, int64[1,2,2]:{5,2,11,18}
    t[1,2,2,2], t[1,2,4,4]:channels_last, [3,3], [2,2], [1,1], [1,1], False, int64[1,2,2,2]:{5,5,5,15,0,7,12,10}
    t[2,2,2], t[2,6,6], [5,5], [1,1], [0,0], [1,1], False, int64[2,2,2]:7..11
    t[2,3,3,2], t[2,3,5,4]:channels_last, [3,3], [2,2], [1,1], [1,1], False, int64[2,3,3,2]:0..20
    !t[3,2,2], t[3,4,6], [2,2], [2,2], [0,0], [1,1], False, int64[3,2,2]:0..24)");
  d.define("max_pool2d_backward", find_and_route)
      .samples("float32[2,3,2,3], float32[2,3,4,5], [3,3], [2,2], [1,1]");
  constexpr const char* k3dSamples = R"(
    t[2,2,4,5,6], [2,2,2]
    t[2,4,5,6]:special, [3,2,3], [2,1,2], [1,1,0], [1,2,1], True)";
  define_rank<3>(d, k3dSamples, R"(
    t[1,1,1,2], t[1,2,2,4], [2,2,2], [2,2,2], [0,0,0], [1,1,1], False, int64[1,1,1,2]:{13,6}
    t[1,3,2,2,2], t[1,3,4,3,4]:channels_last, [3,2,2], [2,1,2], [1,0,0], [1,1,1], False, int64[1,3,2,2,2]:0..48)");
}

}  // namespace tenon
