// Padding with a tensor's own elements: reflected, replicated or wrapped around.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "padding.h"
#include "pooling/window.h"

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

template <Edge Kind>
Tensor pad_from_edges(Results& results, const Tensor& self, Ints amounts) {
  require_edges(Kind, self, amounts);
  const Padding padding(self, amounts);
  const Tensor source = Kind == Edge::Wrap ? padding.cropped() : self;
  const Shape sizes = padding.padded_sizes();
  Launch launch(sizes);
  for (int64_t axis = padding.first_axis(); axis < self.dim(); ++axis) {
    const int64_t before = padding.before(axis);
    launch.coordinate(axis).parameter(Kind == Edge::Wrap ? std::max<int64_t>(before, 0) : before);
  }
  Tensor result = Kind == Edge::Wrap ? results.make(0, sizes, self.dtype(), self.device())
                                     : make_images(results, self, sizes, padding.count());
  launch.indexed_input(source, axis_range(padding.first_axis(), self.dim()))
      .option(padding.count())
      .output(result)
      .map("pad", [](Trace& t) {
        Exprs places;
        for (int n = 0; n < t.option(0); ++n) {
          places.push_back(source_place(Kind, t.position(n) - t.parameter(n), t.input_size(0, n)));
        }
        t.output(0, t.input_at(0, places, true));
      });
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

// Each element sums over its copies. Along an axis these are a run, for an element at the edge of a
// replication, or else itself and up to two reflections.
template <Edge Kind>
void sum_copies_formula(Trace& t) {
  Exprs counts, firsts, lefts, rights;
  for (int n = 0; n < t.option(0); ++n) {
    const Expr index = t.position(n);
    const Expr before = t.parameter(2 * n);
    const Expr last = t.parameter(2 * n + 1) - 1;
    const Expr end = t.input_size(0, n);
    if (Kind == Edge::Replicate) {
      firsts.push_back(where(index == 0, 0, maximum(index + before, 0)));
      counts.push_back(where(index == last, end, minimum(index + before + 1, end)) - firsts[n]);
    } else {
      firsts.push_back(index + before);
      lefts.push_back(where(index > 0, before - index, -1));
      rights.push_back(where(index < last, before + 2 * last - index, end));
      counts.push_back(where(lefts[n] >= 0 || rights[n] < end, 3, 1));
    }
  }
  const Expr zero = constant(0, t.input_dtype(0));
  const Exprs initial{real(zero), real(zero)};
  const Exprs total = fold_box(counts, initial, [&](Span<Expr> copy, Span<Expr> sum) {
    Exprs places;
    Expr exists = true;
    for (int n = 0; n < copy.ssize(); ++n) {
      places.push_back(Kind == Edge::Replicate ? firsts[n] + copy[n]
                                               : where(copy[n] == 0, firsts[n],
                                                       where(copy[n] == 1, lefts[n], rights[n])));
      exists = exists && places[n] >= 0 && places[n] < t.input_size(0, n);
    }
    const Expr term = t.input_at(0, places, exists);
    return Exprs{sum[0] + real(term), sum[1] + imag(term)};
  });
  t.output(0, is_complex(zero.type()) ? complex(total[0], total[1]) : total[0]);
}

template <Edge Kind, size_t AxisCount>
Tensor sum_copies(Results& results, const Tensor& grad_output, const Tensor& self, Ints amounts) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  require_axes(self, amounts, AxisCount);
  require_edges(Kind, self, amounts);
  const Padding padding(self, amounts);
  require_gradient(grad_output, padding.padded_sizes(), self);
  Tensor result = make_images(results, self, self.sizes(), AxisCount);
  Launch launch(self.sizes());
  for (int64_t axis = padding.first_axis(); axis < self.dim(); ++axis) {
    launch.coordinate(axis).parameter(padding.before(axis)).parameter(self.size(axis));
  }
  launch.indexed_input(grad_output, last_axes(self, AxisCount)).option(AxisCount).output(result);
  launch.map("pad_backward", sum_copies_formula<Kind>);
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
    t[2,3,4,5]:channels_last, [2,-1,1,3]
    !t[2,3], [4,0])");
}

}  // namespace tenon
