// Padding with a tensor's own elements: reflected, replicated or wrapped around.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "padding.h"
#include "pooling/lanes.h"
#include "pooling/window.h"
#include "summing.h"

namespace tenon {
namespace {

enum class Edge : uint8_t { Reflect, Replicate, Wrap };

Expr source_place(Edge edge, const Expr& place, const Expr& size) {
  const Expr last = size - 1;
  switch (edge) {
    case Edge::Reflect: return last - abs(last - abs(place));
    case Edge::Replicate: return minimum(maximum(place, 0), last);
    default: return (place % size + size) % size;
  }
}

void require_edges(Edge edge, const Tensor& self, Ints amounts) {
  const Padding padding(self, amounts);
  require(padding.count() > 0 && padding.first_axis() >= 1 && padding.first_axis() <= 2,
          "the padding {} must leave the first one or two dimensions of {}", amounts, self);
  const Tensor source = edge == Edge::Wrap ? padding.cropped() : self;
  const Shape sizes = padding.padded_sizes();
  require(edge == Edge::Wrap || self.size(padding.first_axis() - 1) > 0, "{} has no channels",
          self);
  for (int64_t axis = padding.first_axis(); axis < self.dim(); ++axis) {
    require(source.size(axis) > 0 && sizes[axis] > 0,
            "dimension {} of {} is empty before or after the padding {}", axis, self, amounts);
    const int64_t most = self.size(axis) - (edge == Edge::Reflect ? 1 : 0);
    require(edge == Edge::Replicate || std::max(padding.before(axis), padding.after(axis)) <= most,
            "dimension {} of {} can be padded by at most {}, but the padding is {}", axis, self,
            most, amounts);
  }
}

// For a launch over the padded tensor from `first` on its last axis: a position and a parameter for
// each of the first `count` padded axes, and that count as an option.
template <Edge Kind>
void add_places(Launch& launch, const Padding& padding, int64_t count, int64_t first = 0) {
  for (int64_t n = 0; n < count; ++n) {
    const int64_t before = padding.before(padding.first_axis() + n);
    launch.coordinate(padding.first_axis() + n)
        .parameter((Kind == Edge::Wrap ? std::max<int64_t>(before, 0) : before) -
                   (n + 1 == padding.count() ? first : 0));
  }
  launch.option(count);
}

template <Edge Kind>
void copy_from_edges(const Tensor& part, const Tensor& source, const Padding& padding,
                     int64_t count, int64_t first) {
  Launch launch(part.sizes());
  add_places<Kind>(launch.borrowing(), padding, count, first);
  launch.indexed_input(source, axis_range(padding.first_axis(), padding.first_axis() + count))
      .output(part)
      .map("pad", [](Trace& t) {
        Exprs places;
        for (int n = 0; n < t.option(0); ++n) {
          places.push_back(source_place(Kind, t.position(n) - t.parameter(n), t.input_size(0, n)));
        }
        t.output(0, places.empty() ? t.input(0) : t.input_at(0, places, true));
      });
}

template <Edge Kind>
Tensor pad_from_edges(Results& results, const Tensor& self, Ints amounts) {
  require_edges(Kind, self, amounts);
  const Padding padding(self, amounts);
  Tensor source = Kind == Edge::Wrap ? padding.cropped() : self;
  const Shape sizes = padding.padded_sizes();
  Tensor result = Kind == Edge::Wrap ? results.make(0, sizes, self.dtype(), self.device())
                                     : make_images(results, self, sizes, padding.count());
  // The middle of a long row is a plain copy, which needs no index for each element.
  constexpr int64_t kLongRow = 12;
  constexpr int64_t kWorthThreeLaunches = 1 << 13;
  const int64_t last = self.dim() - 1;
  const int64_t start = std::max<int64_t>(padding.before(last), 0);
  const int64_t end = sizes[last] - std::max<int64_t>(padding.after(last), 0);
  if (end - start < std::max(kLongRow, sizes[last] / 4 * 3) || result.stride(last) != 1 ||
      result.numel() < kWorthThreeLaunches) {
    copy_from_edges<Kind>(result, source, padding, padding.count(), 0);
    return result;
  }
  // Transposing in blocks is cheaper than gathering the rows.
  if (is_eager_host(self.device()) && padding.count() > 1 && source.stride(last - 1) == 1) {
    source = with_strides(source, contiguous_strides(source.sizes()));
  }
  const int64_t cropped = Kind == Edge::Wrap ? 0 : start - padding.before(last);
  copy_from_edges<Kind>(narrowed(result, last, start, end - start),
                        narrowed(source, last, cropped, end - start), padding, padding.count() - 1,
                        0);
  copy_from_edges<Kind>(narrowed(result, last, 0, start), source, padding, padding.count(), 0);
  copy_from_edges<Kind>(narrowed(result, last, end, sizes[last] - end), source, padding,
                        padding.count(), end);
  return result;
}

void require_axes(const Tensor& self, Ints amounts, size_t count) {
  require(amounts.size() == 2 * count, "the padding must have {} amounts, but is {}", 2 * count,
          amounts);
  require_images(self, count);
}

template <Edge Kind, size_t AxisCount>
Tensor pad_axes(Results& results, const Tensor& self, Ints amounts) {
  require_dtype(self.dtype(), kNumbers);
  require_axes(self, amounts, AxisCount);
  return pad_from_edges<Kind>(results, self, amounts);
}

// An element's copies along one axis are a run, at the edge of a replication, or else itself and
// up to two reflections.
template <Edge Kind>
void sum_line_formula(Trace& t) {
  const Expr index = t.position(0);
  const Expr before = t.parameter(0);
  const Expr last = t.parameter(1) - 1;
  const Expr end = t.input_size(0, 0);
  const Expr own = index + before;
  const Expr left = where(index > 0, before - index, -1);
  const Expr right = where(index < last, before + 2 * last - index, end);
  const Expr first = where(index == 0, 0, maximum(own, 0));
  const Expr count = Kind == Edge::Replicate
                         ? where(index == last, end, minimum(own + 1, end)) - first
                         : where(right < end, 3, where(left >= 0, 2, 1));
  const Expr zero = real(constant(0, t.input_dtype(0)));
  Loop loop(count, {zero, zero});
  const Expr copy = loop.index();
  const Expr place =
      Kind == Edge::Replicate ? first + copy : where(copy == 0, own, where(copy == 1, left, right));
  const Expr term = t.input_at(0, {place}, place >= 0 && place < end);
  loop.end({loop[0] + real(term), loop[1] + imag(term)});
  t.output(0, is_complex(t.input_dtype(0)) ? complex(loop[0], loop[1]) : loop[0]);
}

// Along several axes, nested loops over the copies cost more than a scatter.
template <Edge Kind, size_t AxisCount>
Tensor sum_copies(Results& results, const Tensor& grad_output, const Tensor& self, Ints amounts) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  require_axes(self, amounts, AxisCount);
  require_edges(Kind, self, amounts);
  const Padding padding(self, amounts);
  require_gradient(grad_output, padding.padded_sizes(), self);
  Tensor result = make_images(results, self, self.sizes(), AxisCount);
  if (AxisCount == 1) {
    Launch(self.sizes())
        .coordinate(-1)
        .parameter(amounts[0])
        .parameter(self.size(-1))
        .indexed_input(grad_output, last_axes(self, 1))
        .output(result)
        .map("pad_backward", sum_line_formula<Kind>);
    return result;
  }
  sum_into(result, [&](const Tensor& sums) {
    Launch launch(grad_output.sizes());
    add_places<Kind>(launch.borrowing(), padding, AxisCount);
    launch.input(grad_output)
        .indexed_output(sums, last_axes(self, AxisCount))
        .scatter("pad_backward", [](Trace& t) {
          Exprs places;
          for (int n = 0; n < t.option(0); ++n) {
            places.push_back(
                source_place(Kind, t.position(n) - t.parameter(n), t.output_size(0, n)));
          }
          t.output_at(0, places, true, t.input(0), TENON_SCATTER_ADD);
        });
  });
  return result;
}

// Padding each axis's indices tells where its gradients go.
Tensor unwrap(const Tensor& grad, Ints sizes, Ints amounts) {
  Tensor total = grad;
  for (size_t pair = 0; 2 * pair < amounts.size(); ++pair) {
    const int64_t axis = grad.dim() - 1 - static_cast<int64_t>(pair);
    const Tensor indices = unsqueeze(arange(sizes[axis], {.device = grad.device()}), 0);
    Shape unpadded(total.sizes());
    unpadded[axis] = sizes[axis];
    total = index_add(zeros(unpadded, grad.options()), axis,
                      flatten(_pad_circular(indices, amounts.from(2 * pair).first(2))), total);
  }
  return total;
}

constexpr const char* kLineSamples = R"(
  t[2,3,37], [3,4]
  t[2,5], [-2,4]
  t[0,2,4], [1,1]
  !t[5], [1,1]
  !t[2,0], [1,1]
  !t[2,3], [-2,-1])";
constexpr const char* kPlaneSamples = R"(
  t[2,3,4,5], [1,2,3,0]
  t[2,3,4,5]:channels_last, [2,-1,1,1]
  t[2,4,5], [0,4,-1,2]
  t[2,60,70], [-1,3,2,1]
  float32[2,60,70]:transposed, [2,3,-1,1]
  !t[4,5], [1,1,1,1])";
constexpr const char* kVolumeSamples = R"(
  t[2,3,3,4,5], [1,2,3,0,2,1]
  t[2,3,3,4,5]:channels_last, [1,1,1,1,1,1]
  t[2,3,4,5], [1,-1,0,1,1,0])";

constexpr std::array kBackwardSamples{R"(
  t[2,3,10], t[2,3,4], [3,3]
  t[2,7], t[2,5], [-2,4]
  !t[2,6], t[2,5], [1,1])",
                                      "t[2,2,5,5], t[2,2,3,4]:channels_last, [2,-1,1,1]",
                                      "t[2,3,4,5], t[2,2,3,3], [1,1,0,1,1,0]"};

// Padding is linear, so each of the two is the other's derivative.
template <Edge Kind, size_t AxisCount>
void define_pair(Definitions& d, const std::string& name, Tensor (*forward)(const Tensor&, Ints),
                 Tensor (*backward)(const Tensor&, const Tensor&, Ints)) {
  d.define(name, pad_axes<Kind, AxisCount>)
      .derivative("self <- grad, self, padding", backward)
      .samples(std::array{kLineSamples, kPlaneSamples, kVolumeSamples}[AxisCount - 1]);
  d.define(name + "_backward", sum_copies<Kind, AxisCount>)
      .derivative("grad_output <- grad, padding", forward)
      .no_derivative("self")
      .samples(kBackwardSamples[AxisCount - 1]);
}

}  // namespace

void define_edge_padding(Definitions& d) {
  define_pair<Edge::Reflect, 1>(d, "reflection_pad1d", reflection_pad1d, reflection_pad1d_backward);
  define_pair<Edge::Reflect, 2>(d, "reflection_pad2d", reflection_pad2d, reflection_pad2d_backward);
  define_pair<Edge::Reflect, 3>(d, "reflection_pad3d", reflection_pad3d, reflection_pad3d_backward);
  define_pair<Edge::Replicate, 1>(d, "replication_pad1d", replication_pad1d,
                                  replication_pad1d_backward);
  define_pair<Edge::Replicate, 2>(d, "replication_pad2d", replication_pad2d,
                                  replication_pad2d_backward);
  define_pair<Edge::Replicate, 3>(d, "replication_pad3d", replication_pad3d,
                                  replication_pad3d_backward);
  d.define("_pad_circular", pad_from_edges<Edge::Wrap>)
      .derivative("self <- grad, self.sizes, pad", unwrap)
      .samples(R"(
    t[2,3,5], [5,2]
    t[2,5], [-2,3]
    t[120,70], [-1,3]
    t[2,3,4,5]:channels_last, [2,-1,1,3]
    !t[2,3], [4,0])");
}

}  // namespace tenon
