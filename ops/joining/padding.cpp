// Extending or cropping a tensor's last axes.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include <algorithm>

#include "views/axes.h"

namespace tenon {
namespace {

enum class Edge : uint8_t { Reflect, Replicate, Wrap };

// Amounts come in pairs, before and after, from the last axis backwards. A negative one crops.
class Padding {
 public:
  Padding(const Tensor& self, Ints amounts) : self_(self), amounts_(amounts) {
    require(amounts.size() % 2 == 0 && amounts.ssize() <= 2 * self.dim(),
            "the padding {} must be pairs, at most one for each dimension of {}", amounts, self);
  }

  int64_t count() const { return amounts_.ssize() / 2; }
  int64_t first_axis() const { return self_.dim() - count(); }
  int64_t before(int64_t axis) const { return amounts_[2 * (self_.dim() - 1 - axis)]; }
  int64_t after(int64_t axis) const { return amounts_[2 * (self_.dim() - 1 - axis) + 1]; }

  Shape padded_sizes() const {
    Shape sizes(self_.sizes());
    for (int64_t axis = first_axis(); axis < self_.dim(); ++axis) {
      sizes[axis] = checked_add(sizes[axis], checked_add(before(axis), after(axis)));
    }
    return sizes;
  }

  Tensor cropped() const {
    ViewLayout layout(self_);
    for (int64_t axis = first_axis(); axis < self_.dim(); ++axis) {
      const int64_t front = std::min<int64_t>(before(axis), 0);
      const int64_t length =
          checked_add(self_.size(axis) + front, std::min<int64_t>(after(axis), 0));
      require(length >= 0, "the padding {} crops more than all of {}", amounts_, self_);
      layout.narrow(axis, -front, length);
    }
    return layout.of(self_);
  }

 private:
  const Tensor& self_;
  Ints amounts_;
};

// Each element is written once: the borders of each axis in turn, and then what is left inside.
Tensor pad_with_value(Results& results, const Tensor& self, Ints amounts, const Scalar& value) {
  const Padding padding(self, amounts);
  const Tensor kept = padding.cropped();
  if (std::ranges::all_of(amounts, [](int64_t amount) { return amount <= 0; })) return clone(kept);
  const Shape sizes = padding.padded_sizes();
  Tensor result = results.make(0, sizes, strides_for(sizes, self.suggested_memory_format()),
                               self.dtype(), self.device());
  Tensor inside = result;
  for (int64_t axis = padding.first_axis(); axis < self.dim(); ++axis) {
    const int64_t start = std::max<int64_t>(padding.before(axis), 0);
    const int64_t end = start + kept.size(axis);
    if (start > 0) fill_(narrowed(inside, axis, 0, start), value);
    if (end < sizes[axis]) fill_(narrowed(inside, axis, end, sizes[axis] - end), value);
    inside = narrowed(inside, axis, start, kept.size(axis));
  }
  launch_copy(inside, kept);
  return result;
}

Expr source_place(Edge edge, const Expr& place, const Expr& size) {
  const Expr last = size - 1;
  switch (edge) {
    case Edge::Reflect: return last - abs(last - abs(place));
    case Edge::Replicate: return minimum(maximum(place, 0), last);
    default: return (place % size + size) % size;
  }
}

template <Edge Kind>
Tensor pad_from_edges(Results& results, const Tensor& self, Ints amounts) {
  const Padding padding(self, amounts);
  require(padding.count() > 0 && padding.first_axis() >= 1 && padding.first_axis() <= 2,
          "the padding {} must leave the first one or two dimensions of {}", amounts, self);
  const Tensor source = Kind == Edge::Wrap ? padding.cropped() : self;
  const Shape sizes = padding.padded_sizes();
  require(Kind == Edge::Wrap || self.size(padding.first_axis() - 1) > 0, "{} has no channels",
          self);
  Launch launch(sizes);
  for (int64_t axis = padding.first_axis(); axis < self.dim(); ++axis) {
    require(source.size(axis) > 0 && sizes[axis] > 0,
            "dimension {} of {} is empty before or after the padding {}", axis, self, amounts);
    const int64_t most = self.size(axis) - (Kind == Edge::Reflect ? 1 : 0);
    require(Kind == Edge::Replicate || std::max(padding.before(axis), padding.after(axis)) <= most,
            "dimension {} of {} can be padded by at most {}, but the padding is {}", axis, self,
            most, amounts);
    const int64_t before = padding.before(axis);
    launch.coordinate(axis).parameter(Kind == Edge::Wrap ? std::max<int64_t>(before, 0) : before);
  }
  const bool keeps_format = Kind != Edge::Wrap && padding.first_axis() == 2;
  const MemoryFormat format =
      keeps_format ? self.suggested_memory_format() : MemoryFormat::Contiguous;
  Tensor result = results.make(0, sizes, strides_for(sizes, format), self.dtype(), self.device());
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

template <Edge Kind, size_t AxisCount>
Tensor pad_axes(Results& results, const Tensor& self, Ints amounts) {
  require_dtype(self.dtype(), kNumbers);
  require(amounts.size() == 2 * AxisCount, "the padding must have {} amounts, but is {}",
          2 * AxisCount, amounts);
  return pad_from_edges<Kind>(results, self, amounts);
}

Tensor undo_padding(const Tensor& grad, Ints amounts) {
  Shape opposite(amounts);
  for (int64_t& amount : opposite) amount = -amount;
  return constant_pad_nd(grad, opposite);
}

// Each place gets the sum of its copies.
Tensor unwrap(const Tensor& grad, const Tensor& self, Ints amounts) {
  const Padding padding(self, amounts);
  const Tensor kept = padding.cropped();
  Tensor sums = grad;
  for (int64_t axis = padding.first_axis(); axis < self.dim(); ++axis) {
    const int64_t first = -std::max<int64_t>(padding.before(axis), 0);
    const Tensor places = arange(first, first + grad.size(axis), {.device = grad.device()});
    const int64_t cropped = std::max<int64_t>(-padding.before(axis), 0);
    Shape sizes(sums.sizes());
    sizes[axis] = self.size(axis);
    sums = index_add_(new_zeros(grad, sizes), axis,
                      add(remainder(places, kept.size(axis)), cropped), sums);
  }
  return sums;
}

Tensor pad_by_name(const Tensor& self, Ints amounts, std::string_view mode,
                   std::optional<double> value) {
  if (mode == "constant") return constant_pad_nd(self, amounts, value.value_or(0));
  require(value.value_or(0) == 0, "mode '{}' takes no value", mode);
  if (mode == "circular") return _pad_circular(self, amounts);
  require(mode == "reflect" || mode == "replicate",
          "mode is 'constant', 'reflect', 'replicate' or 'circular', not '{}'", mode);
  const bool reflect = mode == "reflect";
  switch (amounts.size()) {
    case 2: return reflect ? reflection_pad1d(self, amounts) : replication_pad1d(self, amounts);
    case 4: return reflect ? reflection_pad2d(self, amounts) : replication_pad2d(self, amounts);
    case 6: return reflect ? reflection_pad3d(self, amounts) : replication_pad3d(self, amounts);
    default: fail("mode '{}' pads one to three dimensions, but the padding is {}", mode, amounts);
  }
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

}  // namespace

void define_padding(Definitions& d) {
  d.define("constant_pad_nd", pad_with_value)
      .samples(R"(
    t[2,3,37], [1,2,0,3], 2.5
    t[2,3,4,5]:channels_last, [1,1,2,-1]
    t[4,5], [-1,0,0,-2]
    t[5], [-5,2], 1
    t[0,3], [1,1,1,0], 1
    t[], []
    !t[5], [-3,-3]
    !t[5], [1]
    !t[5], [1,1,1,1])")
      .derivative("self <- grad, pad", undo_padding);
  d.define("reflection_pad1d", pad_axes<Edge::Reflect, 1>).samples(kLineSamples);
  d.define("reflection_pad2d", pad_axes<Edge::Reflect, 2>).samples(kPlaneSamples);
  d.define("reflection_pad3d", pad_axes<Edge::Reflect, 3>).samples(kVolumeSamples);
  d.define("replication_pad1d", pad_axes<Edge::Replicate, 1>).samples(kLineSamples);
  d.define("replication_pad2d", pad_axes<Edge::Replicate, 2>).samples(kPlaneSamples);
  d.define("replication_pad3d", pad_axes<Edge::Replicate, 3>).samples(kVolumeSamples);
  d.define("_pad_circular", pad_from_edges<Edge::Wrap>)
      .samples(R"(
    t[2,3,5], [5,2]
    t[2,5], [-2,3]
    t[2,3,4,5]:channels_last, [2,-1,1,3]
    !t[2,3], [4,0])")
      .derivative("self <- grad, self.meta, pad", unwrap);
  d.define("pad", pad_by_name).samples(R"(
    t[3,4], [1,2], 'constant', 1.5
    t[3,4], [1,2], 'reflect'
    t[2,3,4], [1,2,4,0], 'replicate'
    t[2,3,4,3], [1,2,1,0,0,2], 'reflect'
    t[2,3,4], [1,2], 'circular'
    !t[3,4], [4,0], 'reflect'
    !t[3,4], [1,2], 'reflect', 1.0
    !t[3,4], [1,2], 'edge')");
}

}  // namespace tenon
