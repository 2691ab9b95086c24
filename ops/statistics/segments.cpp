// Reductions of consecutive runs of an axis, whose lengths are data.
#include <algorithm>
#include <array>
#include <limits>

#include "indexing/selection.h"
#include "reductions/reduction.h"
#include "sorting/sorted_rows.h"
#include "views/axes.h"

namespace tenon {
namespace {

// Along the last axis: 0, and then where each segment ends.
Tensor bounds_from_lengths(const Tensor& lengths) {
  Shape sizes(lengths.sizes());
  ++sizes.back();
  const Axes row = axis_bit(lengths.dim() - 1);
  Tensor bounds = Tensor::allocate(sizes, DType::Int64, lengths.device());
  Launch(sizes, row)
      .indexed_input(lengths, row)
      .coordinate(-1)
      .output(bounds)
      .scan("segment_reduce", [](Trace& t) {
        const Expr place = t.position(0);
        t.output(0, t.sum(cast(t.input_at(0, {place - 1}, place > 0), DType::Int64)));
      });
  return bounds;
}

// Checks a bound, given the one before it. Option 0 says whether the last must end the axis.
Expr check_bound(const Trace& t, const Expr& before, const Expr& bound, const Expr& is_last,
                 const Expr& size) {
  const Expr is_valid = before >= 0 && bound >= before && bound <= size;
  check(is_valid, TENON_ERROR_VALUE, "the segments must be in order, and within the axis");
  if (t.option(0) != 0) {
    check(!is_last || bound == size, TENON_ERROR_VALUE,
          "the lengths must add up to the size of the axis");
  }
  return is_valid;
}

// Counts each bound at the element that it comes before.
void trace_marks(Trace& t) {
  const Expr bound = t.input(0);
  const Expr place = t.position(0);
  const Expr size = t.output_size(0, 0);
  const Expr is_valid = check_bound(t, t.input_at(1, {place - 1}, place > 0), bound,
                                    place + 1 == t.input_size(1, 0), size);
  t.output_at(0, {bound}, is_valid && bound < size, constant(1, DType::Int64), TENON_SCATTER_ADD);
}

enum Rule : uint8_t { kSum, kMean, kProd, kMax, kMin };

Rule rule_named(std::string_view reduce) {
  constexpr std::array<std::string_view, 5> kNames{"sum", "mean", "prod", "max", "min"};
  const auto rule = std::ranges::find(kNames, reduce) - kNames.begin();
  require(rule < std::ssize(kNames),
          "reduce must be 'sum', 'mean', 'prod', 'max' or 'min', but is '{}'", reduce);
  return static_cast<Rule>(rule);
}

// Their last axis is the data's reduced one. Their values aren't checked yet.
Tensor bounds_of(const Tensor& data, const Tensor& lengths, const Tensor& offsets, int64_t dim) {
  const int64_t axis = axis_of(data, dim);
  require_dtype(data.dtype(), kFloats);
  const Tensor& given = offsets.defined() ? offsets : lengths;
  require(given.defined(), "either lengths or offsets must be given");
  require_index(given);
  require(given.dim() == axis + 1 && given.sizes().first(axis) == data.sizes().first(axis),
          "{} must have a row for each row of {} along axis {}", given, data, axis);
  Tensor bounds = offsets.defined() ? to(offsets, DType::Int64) : bounds_from_lengths(lengths);
  require(bounds.size(-1) > 0, "offsets can't be empty");
  return bounds;
}

// Knows each element's segment, so that all the elements can be worked on at once.
class Segments {
 public:
  Segments(const Tensor& data, const Tensor& bounds, bool must_cover = false)
      : axis_(bounds.dim() - 1), bounds_(bounds) {
    const Tensor marks = new_zeros(bounds_, data.sizes().first(axis_ + 1));
    with_neighbours(Launch(bounds_.sizes()), bounds_)
        .option(must_cover ? 1 : 0)
        .indexed_output(marks, axis_bit(axis_))
        .scatter("segment_reduce", trace_marks);
    const Tensor slots = cumsum(marks, -1);
    slots_ = expand(with_trailing_axes(slots, data.dim() - 1 - axis_), data.sizes());
  }

  Tensor lengths() const { return with_trailing_axes(diff(bounds_), slots_.dim() - 1 - axis_); }
  Shape result_sizes() const {
    Shape sizes(slots_.sizes());
    sizes[axis_] = bounds_.size(-1) - 1;
    return sizes;
  }

  Tensor reduced(const Tensor& x, std::string_view rule, const Scalar& initial) const {
    Shape sizes = result_sizes();
    sizes[axis_] += 2;
    return slice(scatter_reduce(new_full(x, sizes, initial), axis_, slots_, x, rule), axis_, 1, -1);
  }
  // Each element gets its segment's value, or 0 if it is in none.
  Tensor spread(const Tensor& x) const {
    Shape pads(2 * (x.dim() - axis_), 0);
    pads[pads.size() - 2] = pads.back() = 1;
    return gather(constant_pad_nd(x, pads), axis_, slots_);
  }

 private:
  int64_t axis_;
  Tensor bounds_;
  Tensor slots_;  // For each element, how many bounds it has reached: its segment plus 1.
};

Scalar identity_of(Rule rule) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (rule == kMax) return -kInfinity;
  if (rule == kMin) return kInfinity;
  return rule == kProd ? 1 : 0;
}

Expr combined(Rule rule, const Expr& a, const Expr& b) {
  if (rule == kMax) return maximum(a, b);
  if (rule == kMin) return minimum(a, b);
  return rule == kProd ? a * b : a + b;
}

// The elements of a long segment that are taken side by side.
constexpr int64_t kLanes = 16;

// The data is windows of kLanes elements, one from each place on. A window may reach into other
// segments.
Expr walk_in_lanes(Trace& t, Rule rule, const Expr& start, const Expr& length, const Expr& none) {
  Loop loop((length + (kLanes - 1)) / kLanes, {none});
  const Expr first = start + loop.index() * kLanes;
  const Expr window = minimum(first, t.input_size(0, 0) - 1);
  const Expr lane = cast(t.position(1), DType::Int32);
  const Expr is_own = lane >= cast(first - window, DType::Int32) &&
                      lane < cast(minimum(start + length - window, kLanes), DType::Int32);
  loop.end({combined(rule, loop[0], where(is_own, t.input_at(0, {window}, true), none))});
  if (rule == kMax) return t.max(loop[0]);
  if (rule == kMin) return t.min(loop[0]);
  return rule == kProd ? t.prod(loop[0]) : t.sum(loop[0]);
}

// Each result walks through its own segment.
void trace_walk(Trace& t) {
  const auto rule = static_cast<Rule>(t.option(1));
  const bool has_lanes = t.option(2) != 0;
  const DType type = compute_dtype(t.input_dtype(0));
  const Expr start = t.input(1);
  const Expr is_valid = check_bound(t, start, t.input(2), t.position(0) == t.parameter(0),
                                    t.input_size(0, 0) + (has_lanes ? kLanes - 1 : 0));
  const Expr length = where(is_valid, t.input(2) - start, 0);
  Expr total = t.parameter(1, type);
  if (has_lanes) {
    total = combined(rule, total,
                     walk_in_lanes(t, rule, start, length, constant(identity_of(rule), type)));
  } else {
    Loop loop(length, {total});
    loop.end({combined(rule, loop[0], t.input_at(0, {start + loop.index()}, true))});
    total = loop[0];
  }
  t.output(0, rule == kMean ? total / cast(maximum(length, t.parameter(2)), type) : total);
}

Tensor walk_segments(const Tensor& data, const Tensor& bounds, Rule rule, bool must_cover,
                     const std::optional<Scalar>& initial) {
  const int64_t along = bounds.dim() - 1;
  const int64_t count = bounds.size(along) - 1;
  Shape sizes(data.sizes());
  sizes[along] = count;
  Tensor result = Tensor::allocate(sizes, data.dtype(), data.device());
  // Otherwise the lanes go to the later axes, or to neighbouring segments.
  const bool has_lanes = along + 1 == data.dim() && data.size(along) / kLanes >= count;
  if (has_lanes) sizes.push_back(kLanes);
  const Tensor ends = with_trailing_axes(bounds, sizes.ssize() - 1 - along);
  const Tensor source = has_lanes ? unfold(data, along, kLanes, 1) : data;
  Launch launch(sizes, has_lanes ? axis_bit(along + 1) : 0);
  launch.indexed_input(source, axis_bit(along))
      .input(narrowed(ends, along, 0, count))
      .input(narrowed(ends, along, 1, count))
      .coordinate(along)
      .parameter(count - 1)
      .parameter(initial.value_or(identity_of(rule)))
      .parameter(initial ? 1 : 0)
      .option(must_cover ? 1 : 0)
      .option(rule)
      .option(has_lanes ? 1 : 0);
  if (has_lanes) {
    launch.coordinate(-1).row_output(result).reduce("segment_reduce", trace_walk);
  } else {
    launch.output(result).map("segment_reduce", trace_walk);
  }
  return result;
}

Tensor reduce_segments(const Tensor& data, std::string_view reduce, const Tensor& lengths,
                       const Tensor& indices, const Tensor& offsets, int64_t axis, bool unsafe,
                       const std::optional<Scalar>& initial) {
  require<NotImplementedError>(!indices.defined(),
                               "indices isn't supported; give lengths or offsets");
  const Rule rule = rule_named(reduce);
  const Tensor bounds = bounds_of(data, lengths, offsets, axis);
  const bool must_cover = !unsafe && !offsets.defined();
  // One long segment would leave the rest of a GPU waiting.
  constexpr int64_t kLongestWalk = 256;
  if (bounds.size(-1) > 1 && data.numel() > 0 &&
      (data.device().is_cpu() || data.size(bounds.dim() - 1) <= kLongestWalk)) {
    return walk_segments(data, bounds, rule, must_cover, initial);
  }
  const Segments segments(data, bounds, must_cover);
  const bool is_mean = rule == kMean;
  constexpr std::array kScatterRules{"sum", "sum", "prod", "amax", "amin"};
  Tensor result = segments.reduced(to(data, compute_dtype(data.dtype())), kScatterRules.at(rule),
                                   initial.value_or(identity_of(rule)));
  if (is_mean)
    result = div(result, initial ? clamp_min(segments.lengths(), 1) : segments.lengths());
  return to(result, data.dtype(), false, !is_mean || !result.is_contiguous(),
            MemoryFormat::Contiguous);
}

Tensor segments_gradient(const Tensor& grad, const Tensor& output, const Tensor& data,
                         std::string_view reduce, const Tensor& lengths, const Tensor& offsets,
                         int64_t axis, const std::optional<Scalar>& initial) {
  const Rule rule = rule_named(reduce);
  const Segments segments(data, bounds_of(data, lengths, offsets, axis));
  const Shape sizes = segments.result_sizes();
  require(grad.sizes() == Ints(sizes) && output.sizes() == Ints(sizes),
          "grad and output must have the sizes {}, but are {} and {}", sizes, grad, output);
  const auto count = [&](const Tensor& mask) {
    return segments.reduced(to(mask, DType::Int64), "sum", 0);
  };
  if (rule == kSum) return segments.spread(grad);
  if (rule == kMean) return segments.spread(div(grad, clamp_min(segments.lengths(), 1)));
  if (rule != kProd) {
    const Tensor chosen = logical_or(eq(data, segments.spread(output)), isnan(data));
    return where(chosen, segments.spread(div(grad, clamp_min(count(chosen), 1))), 0);
  }
  // The product of the others: that of those which aren't zero, times that of those which are. The
  // second matters only if it has one factor, and then equals their sum.
  const Tensor is_zero = eq(data, 0);
  const Tensor factors = where(is_zero, 1, data);
  const Tensor zeros = where(is_zero, data, 0);
  const Tensor other_zeros = sub(segments.spread(count(is_zero)), to(is_zero, DType::Int64));
  const Tensor lone_zero =
      mul(sub(segments.spread(segments.reduced(zeros, "sum", 0)), zeros), eq(other_zeros, 1));
  const Tensor products =
      segments.spread(mul(grad, segments.reduced(factors, "prod", initial.value_or(1))));
  return contiguous(mul(div(products, factors), where(eq(other_zeros, 0), 1, lone_zero)));
}

}  // namespace

void define_segments(Definitions& d) {
  d.define("segment_reduce", reduce_segments)
      .derivative("data <- grad, result, data, reduce, lengths, offsets, axis, initial",
                  segments_gradient)
      .samples(R"(
    t[6,2], 'sum', lengths=int64[3]:{2,0,4}
    float32[5], 'mean', lengths=int32[3]:{2,0,3}
    float32[2,5], 'max', offsets=int64[2,3]:{0,2,5,1,1,4}, axis=1
    float64[4], 'min', lengths=int64[2]:{1,3}, initial=0.5
    float64[5]:{2,0,3,4,5}, 'prod', lengths=int64[2]:{3,2}, initial=2
    float32[300,2], 'mean', lengths=int64[3]:{290,0,10}
    float32[70], 'mean', lengths=int64[4]:{33,0,32,5}
    float32[2,50]:special, 'max', offsets=int64[2,3]:{1,20,49,0,0,50}, axis=1
    float64[2,33]:transposed, 'min', lengths=int64[2,2]:{16,17,30,3}, axis=1, initial=0.5
    float64[40]:0.9..1.1, 'prod', lengths=int64[2]:{38,2}, initial=2
    !float32[40], 'sum', lengths=int64[2]:{30,11}
    !float32[5], 'sum', lengths=int64[2]:{2,2}
    !float32[5], 'sum', lengths=int64[2]:{6,-1}
    !float32[5], 'sum')");
  d.define("_segment_reduce_backward", segments_gradient).samples(R"(
    float32[2], float32[2], float32[5], 'mean', lengths=int64[2]:{2,3}
    float32[2]:0..1, float32[2]:{1,4}, float32[4]:{1,1,4,2}, 'max', offsets=int64[3]:{0,2,4})");
}

}  // namespace tenon
