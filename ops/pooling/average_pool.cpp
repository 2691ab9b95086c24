#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "window.h"

namespace tenon {
namespace {

enum Divisor : uint8_t { kInside, kWithPadding, kGiven };

Window checked_window(size_t rank, const Tensor& self, Ints kernel_size, Ints stride, Ints padding,
                      std::optional<int64_t> divisor_override) {
  require_dtype(self.dtype(), kFloats | DTypes{1 << TENON_INT64});
  require(divisor_override != 0, "divisor_override can't be 0");
  require_images(self, rank);
  Window window = Window::for_pooling(rank, kernel_size, stride, padding, {1});
  for (size_t axis = 0; rank == 3 && axis < rank; ++axis) {
    require(window.size[axis] <= self.sizes().last(rank)[axis], "{} is smaller than a window of {}",
            self, window.size);
  }
  return window;
}

template <size_t Rank>
Tensor pool_average(Results& results, const Tensor& self, Ints kernel_size, Ints stride,
                    Ints padding, bool ceil_mode, bool count_include_pad,
                    std::optional<int64_t> divisor_override) {
  const Window window = checked_window(Rank, self, kernel_size, stride, padding, divisor_override);
  const Shape sizes = with_last_sizes(self, window.places(self, ceil_mode));
  Tensor result = make_images_or_contiguous_volumes(results, self, sizes, Rank);
  const Divisor counted = count_include_pad ? kWithPadding : kInside;
  window.add_to(Launch(sizes), self, sizes)
      .option(divisor_override ? kGiven : counted)
      .parameter(divisor_override.value_or(0))
      .output(result)
      .map("avg_pool", [](Trace& t) {
        const WindowTrace window(t);
        const Expr total =
            window.fold({constant(0, t.input_dtype(0))},
                        [](const auto& x, Span<Expr> sum) { return Exprs{sum[0] + x.value}; })[0];
        const int64_t divisor = t.option(window.next_option());
        t.output(0, total / (divisor == kGiven ? t.parameter(window.next_parameter())
                                               : window.count(divisor == kWithPadding)));
      });
  return result;
}

template <size_t Rank>
Tensor share_gradient(Results& results, const Tensor& grad_output, const Tensor& self,
                      Ints kernel_size, Ints stride, Ints padding, bool ceil_mode,
                      bool count_include_pad, std::optional<int64_t> divisor_override) {
  const Window window = checked_window(Rank, self, kernel_size, stride, padding, divisor_override);
  require_gradient(grad_output, with_last_sizes(self, window.places(self, ceil_mode)), self);
  Tensor result = make_images_or_contiguous_volumes(results, self, self.sizes(), Rank);
  const bool are_whole = !ceil_mode && (count_include_pad || window.padding == Shape(Rank, 0));
  const Divisor counted = count_include_pad ? kWithPadding : kInside;
  window.add_cover_to(Launch(self.sizes()), grad_output, self.sizes())
      .option(divisor_override || are_whole ? kGiven : counted)
      .parameter(divisor_override.value_or(element_count(window.size)))
      .output(result)
      .map("avg_pool_backward", [](Trace& t) {
        const CoverTrace cover(t);
        const int64_t divisor = t.option(cover.next_option());
        t.output(0, cover.sum([&](Span<Expr> window, const Expr& is_window) {
          return t.input_at(0, window, is_window) /
                 (divisor == kGiven ? t.parameter(cover.next_parameter())
                                    : maximum(cover.count(window, divisor == kWithPadding), 1));
        }));
      });
  return result;
}

// The pooling is linear, so each of the two is the other's derivative.
template <size_t Rank>
void define_pair(Definitions& d, const std::string& name, const char* samples,
                 const char* backward_samples) {
  d.define(name, pool_average<Rank>)
      .derivative(
          "self <- grad, self, kernel_size, stride, padding, ceil_mode, "
          "count_include_pad, divisor_override",
          Rank == 2 ? avg_pool2d_backward : avg_pool3d_backward)
      .samples(samples);
  d.define(name + "_backward", share_gradient<Rank>)
      .derivative(
          "grad_output <- grad, kernel_size, stride, padding, ceil_mode, "
          "count_include_pad, divisor_override",
          Rank == 2 ? avg_pool2d : avg_pool3d)
      .no_derivative("self")
      .samples(backward_samples);
}

}  // namespace

void define_average_pool(Definitions& d) {
  d.define("avg_pool1d", [](const Tensor& self, Ints kernel_size, Ints stride, Ints padding,
                            bool ceil_mode, bool count_include_pad) {
     require_images(self, 1);
     const Window line = Window::for_pooling(1, kernel_size, stride, padding, {1});
     return squeeze(avg_pool2d(unsqueeze(self, -2), {1, line.size[0]}, {1, line.stride[0]},
                               {0, line.padding[0]}, ceil_mode, count_include_pad),
                    -2);
   }).samples(R"(
    t[2,3,11], [3]
    t[3,12], [3], [2], [1], True, False)");
  define_pair<2>(d, "avg_pool2d", R"(
    t[2,3,8,9], [2,2]
    t[2,19,8,9]:channels_last, [3,3], [2,2], [1,1], True
    t[3,8,9], [3,2], [2,1], [1,1], True, False
    t[1,2,9,9], [5,5], [2,2], [2,2], divisor_override=7
    t[0,3,4,4], [2,2]
    t[1,2,3,4], [100,90], [1,2], [50,45], False, False
    float32[1,2,3,4], [1000000000,2], [], [0,0], True
    !t[1,2,4,4], [5,5]
    !t[1,2,4,4], [2,2], divisor_override=0)",
                 R"(
    t[2,3,2,3], t[2,3,5,6], [2,2], [], [0,0], False, True, None
    t[1,19,3,3], t[1,19,4,5]:channels_last, [3,3], [2,2], [1,1], True, False, None
    t[2,2,6], t[2,5,6], [5,5], [3,1], [2,2], False, True, 7
    t[1,4,3], t[1,3,4], [100,90], [1,2], [50,45], False, False, None
    !t[1,2,2,3], t[1,2,4,4], [2,2], [], [0,0], False, True, None)");
  define_pair<3>(d, "avg_pool3d", R"(
    float32[2,2,4,5,6]:channels_last, [2,2,2]
    !t[1,2,1,3,3], [2,2,2], [1,1,1], [1,1,1]
    float64[2,4,5,6], [3,2,3], [2,1,2], [1,1,0], True, False)",
                 R"(
    float32[2,3,4,2], float32[2,4,3,5], [3,2,3], [2,1,2], [1,1,0], True, True, None)");
}

}  // namespace tenon
