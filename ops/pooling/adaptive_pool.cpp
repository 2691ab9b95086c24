// Pooling to a given size. Place i of n covers the input from floor(i * size / n) up to
// ceil((i + 1) * size / n).
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "lanes.h"
#include "largest.h"
#include "resampling.h"
#include "routing.h"

namespace tenon {
namespace {

class AdaptiveWindow {
 public:
  // Adds what the constructor reads.
  static Launch& add_to(Launch&& launch, const Tensor& self, Ints output_size) {
    launch.indexed_input(self, last_axes(self, output_size.size())).option(output_size.ssize());
    for (int64_t n = 0; n < output_size.ssize(); ++n) {
      const int64_t axis = self.dim() - output_size.ssize() + n;
      const int64_t span = checked_multiply(output_size[n], self.size(axis));
      launch.option(span < kExactQuotients - self.size(axis) ? 1 : 0);
      launch.coordinate(axis).parameter(output_size[n]);
    }
    return launch;
  }

  explicit AdaptiveWindow(Trace& t) : t_(t) {
    for (int axis = 0; axis < t.option(0); ++axis) {
      const auto [start, length] = adaptive_span(t.position(axis), t.input_size(0, axis),
                                                 t.parameter(axis), t.option(1 + axis) != 0);
      starts_.push_back(start);
      lengths_.push_back(length);
    }
  }

  Exprs fold(Span<Expr> initial, const WindowTrace::Step& step, bool backwards = false) const {
    return fold_inside(t_, starts_, lengths_, initial, step, backwards);
  }

  Expr count() const {
    Expr count = 1;
    for (const Expr& length : lengths_) count = count * length;
    return count;
  }

 private:
  Trace& t_;
  Exprs starts_, lengths_;
};

Shape adapted_sizes(const Tensor& self, Ints output_size, size_t rank) {
  require(output_size.size() == rank, "output_size is {}, but must have {} values", output_size,
          rank);
  const size_t own = self.sizes().size();
  require((own == rank + 1 || own == rank + 2) && element_count(self.sizes().last(rank)) > 0,
          "the input must have rank {} or {}, and its last {} axes can't be empty, but it is {}",
          rank + 1, rank + 2, rank, self);
  require_dtype(self.dtype(), kFloats);
  return with_last_sizes(self, per_axis(output_size, rank, "output_size", 0));
}

// Whether the host's lanes can run along the channels. Then a plain loop over a whole plane is
// faster than a reduce.
bool has_channel_lanes(const Tensor& self, int64_t rank) {
  return is_eager_host(self.device()) && self.stride(-1 - rank) == 1 &&
         self.size(-1 - rank) > kFewLanes;
}

Resamplings averaged_axes(const Tensor& self, const Tensor& pooled, int64_t rank) {
  Resamplings axes;
  for (int64_t axis = -rank; axis < 0; ++axis) {
    const int64_t from = self.size(axis);
    const int64_t to = pooled.size(axis);
    axes.push_back(
        {kAverage, false, from, to, static_cast<double>(from) / static_cast<double>(to)});
  }
  return axes;
}

template <size_t Rank>
Tensor average_adaptively(Results& results, const Tensor& self, Ints output_size) {
  const Shape sizes = adapted_sizes(self, output_size, Rank);
  Tensor result = make_images_or_contiguous_volumes(results, self, sizes, Rank);
  constexpr int64_t kLongestPlainSum = 256;  // A reduce rounds less.
  if (element_count(output_size) == 1 &&
      (!has_channel_lanes(self, Rank) ||
       element_count(self.sizes().last(Rank)) > kLongestPlainSum)) {
    Launch(self.sizes(), last_axes(self, Rank))
        .input(self)
        .parameter(static_cast<double>(element_count(self.sizes().last(Rank))))
        .row_output(result)
        .reduce("mean", [](Trace& t) {
          const Expr total = t.sum(t.input(0));
          t.output(0, total / t.parameter(0, total.type()));
        });
    return result;
  }
  // An axis at a time, only the last and smallest pass has to gather.
  if (is_eager_host(self.device()) && result.is_contiguous() && element_count(output_size) > 1 &&
      self.numel() >= kFewElements / 8) {
    resample_in_turn(result, self, averaged_axes(self, result, Rank), false);
    return result;
  }
  AdaptiveWindow::add_to(Launch(sizes), self, output_size)
      .output(result)
      .map("adaptive_avg_pool", [](Trace& t) {
        const AdaptiveWindow window(t);
        const Exprs total =
            window.fold({constant(0, t.input_dtype(0))},
                        [](const auto& x, Span<Expr> sum) { return Exprs{sum[0] + x.value}; });
        t.output(0, total[0] / window.count());
      });
  return result;
}

// As `trace_largest` chooses. The option says that places fit in 32 bits.
void largest_of_all(Trace& t) {
  const Expr x = t.input(0);
  const Expr place = cast(t.position(0), t.option(0) != 0 ? DType::Int32 : DType::Int64);
  const Expr largest = t.max(x);
  const Expr never = constant(highest_value(place.type()), place.type());
  t.output(0, largest);
  t.output(1, abs(t.min(where(isnan(x), -place, where(x == largest, place, never)))));
}

template <size_t Rank>
std::tuple<Tensor, Tensor> largest_adaptively(Results& results, const Tensor& self,
                                              Ints output_size) {
  const Shape sizes = adapted_sizes(self, output_size, Rank);
  Tensor values = make_images_or_contiguous_volumes(results, self, sizes, Rank);
  Tensor indices =
      results.make(1, sizes, image_strides(values, sizes, Rank), DType::Int64, self.device());
  if (element_count(output_size) == 1 && !has_channel_lanes(self, Rank)) {
    Shape steps(self.dim() - int64_t{Rank});
    steps.append(contiguous_strides(self.sizes().last(Rank)));
    Launch(self.sizes(), last_axes(self, Rank))
        .input(self)
        .position(steps)
        .option(std::in_range<int32_t>(element_count(self.sizes().last(Rank))) ? 1 : 0)
        .row_output(values)
        .row_output(indices)
        .reduce("adaptive_max_pool", largest_of_all);
    return {std::move(values), std::move(indices)};
  }
  AdaptiveWindow::add_to(Launch(sizes), self, output_size)
      .output(values)
      .output(indices)
      .map("adaptive_max_pool", [](Trace& t) {
        trace_largest(t, [&](Span<Expr> initial, const WindowTrace::Step& step) {
          return AdaptiveWindow(t).fold(initial, step, true);
        });
      });
  return {std::move(values), std::move(indices)};
}

template <size_t Rank>
void require_adapted(const Tensor& grad_output, const Tensor& self) {
  require_images(grad_output, Rank);
  require_gradient(grad_output, adapted_sizes(self, grad_output.sizes().last(Rank), Rank), self);
}

template <size_t Rank>
Tensor share_gradient(Results& results, const Tensor& grad_output, const Tensor& self) {
  require_adapted<Rank>(grad_output, self);
  Tensor result = make_images_or_contiguous_volumes(results, self, self.sizes(), Rank);
  if (element_count(grad_output.sizes().last(Rank)) == 1) {
    Launch(self.sizes())
        .input(grad_output)
        .parameter(static_cast<double>(element_count(self.sizes().last(Rank))))
        .output(result)
        .map("mean_backward",
             [](Trace& t) { t.output(0, t.input(0) / t.parameter(0, t.input(0).type())); });
    return result;
  }
  resample_in_turn(result, grad_output, averaged_axes(self, grad_output, Rank), true);
  return result;
}

template <size_t Rank>
Tensor route_gradient(Results& results, const Tensor& grad_output, const Tensor& self,
                      const Tensor& indices) {
  require_adapted<Rank>(grad_output, self);
  return scatter_to_places(make_images_or_contiguous_volumes(results, self, self.sizes(), Rank),
                           grad_output, indices, Rank, TENON_SCATTER_ADD);
}

// A line is pooled as an image of one row.
Shape one_row(const Tensor& self, Ints output_size) {
  return {1, adapted_sizes(self, output_size, 1).back()};
}

template <size_t Rank>
void define_rank(Definitions& d, const char* average_samples, const char* largest_samples,
                 const char* average_backward_samples, const char* largest_backward_samples) {
  const std::string average = "adaptive_avg_pool" + std::to_string(Rank) + "d";
  const std::string largest = "adaptive_max_pool" + std::to_string(Rank) + "d";
  for (const std::string& name : {average, "_" + average}) {
    d.define(name, average_adaptively<Rank>)
        .derivative("self <- grad, self",
                    Rank == 2 ? _adaptive_avg_pool2d_backward : _adaptive_avg_pool3d_backward)
        .samples(average_samples);
  }
  d.define("_" + average + "_backward", share_gradient<Rank>)
      .derivative("grad_output <- grad, grad_output.sizes",
                  [](const Tensor& grad, Ints sizes) {
                    return (Rank == 2 ? _adaptive_avg_pool2d : _adaptive_avg_pool3d)(
                        grad, sizes.last(Rank));
                  })
      .no_derivative("self")
      .samples(average_backward_samples);
  d.define(largest, largest_adaptively<Rank>)
      .derivative("self <- grad, self, result1",
                  Rank == 2 ? adaptive_max_pool2d_backward : adaptive_max_pool3d_backward)
      .samples(largest_samples);
  d.define(largest + "_backward", route_gradient<Rank>)
      .derivative("grad_output <- grad, indices", gather_from_places<Rank>)
      .no_derivative("self")
      .samples(largest_backward_samples);
}

}  // namespace

void define_adaptive_pool(Definitions& d) {
  d.define("adaptive_avg_pool1d", [](const Tensor& self, Ints output_size) {
     return squeeze(adaptive_avg_pool2d(unsqueeze(self, -2), one_row(self, output_size)), -2);
   }).samples(R"(
    t[2,3,11], [4]
    t[3,3], [7]
    float32[2,3,11], [1])");
  d.define("adaptive_max_pool1d", [](const Tensor& self, Ints output_size) {
     return without_row_axis(adaptive_max_pool2d(unsqueeze(self, -2), one_row(self, output_size)));
   }).samples(R"(
    t[2,3,11], [4]
    t[3,3], [7])");
  define_rank<2>(d, R"(
    t[2,3,7,9], [3,4]
    t[2,19,7,9]:channels_last, [2,11]
    t[3,6,6], [3,1]
    float32[2,19,7,7], [1,1]
    bfloat16[2,19,7,7]:channels_last, [1,1]
    !t[7,7], [2,2]
    !t[1,3,7,7], [2,-1])",
                 R"(
    t[2,3,7,9]:special, [3,4]
    t[2,19,7,9]:channels_last, [2,11]
    t[3,6,6], [1,1]
    t[2,19,3,7]:special, [1,1]
    !t[7,7], [2,2]
    !t[1,3,0,7], [2,2])",
                 R"(
    t[2,3,3,7], t[2,3,5,4]
    t[2,5,1,1], t[2,5,3,4]:channels_last
    !t[2,2], t[4,4])",
                 R"(
    t[2,3,2,3], t[2,3,4,5], int64[2,3,2,3]:0..20)");
  define_rank<3>(d, R"(
    t[2,2,4,5,6], [3,2,4]
    float32[1,2,3,4,3]:channels_last, [2,2,2]
    float32[1,2,3,4,3]:channels_last, [1,1,1]
    float32[2,4,5,6], [1,1,1])",
                 "t[2,2,4,5,6]:channels_last, [3,2,4]", "t[1,2,3,2,4], t[1,2,4,3,3]:channels_last",
                 "t[1,2,1,2,2], t[1,2,2,3,4]:channels_last, int64[1,2,1,2,2]:0..24");
  d.define("adaptive_avg_pool3d_backward.grad_input", [](const Tensor& grad_output,
                                                         const Tensor& self,
                                                         const Tensor& grad_input) {
     return _adaptive_avg_pool3d_backward_out(grad_input, grad_output, self);
   }).samples("t[2,3,2,4], t[2,4,3,3], grad_input=t[2,4,3,3]");
}

}  // namespace tenon
