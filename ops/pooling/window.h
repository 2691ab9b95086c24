// Windows that slide along the last axes of a tensor, for pooling and convolution.
#pragma once

#include <tenon/launch.h>
#include <tenon/results.h>

#include <functional>

namespace tenon {

// An argument with a value for each of `rank` axes, or one for all. None is below `least`.
Shape per_axis(Ints values, size_t rank, const char* name, int64_t least);

// The input must be [channels, ...] or [batch, channels, ...], and only the batch may be empty.
void require_images(const Tensor& input, size_t rank);

// The input's sizes, with these in place of its last ones.
Shape with_last_sizes(const Tensor& input, Ints last);
Axes last_axes(const Tensor& input, size_t rank);
// Channels-last if a batched input is, and otherwise contiguous.
Shape image_strides(const Tensor& input, Ints sizes, size_t rank);

// The gradient of a result must have its sizes, and the input's dtype.
void require_gradient(const Tensor& grad_output, Ints sizes, const Tensor& input);
// Result 0, with the input's dtype, device and memory format.
Tensor make_images(Results& results, const Tensor& input, Ints sizes, size_t rank);
// The same for the operators that, in PyTorch, have no channels-last volumes.
inline Tensor make_images_or_contiguous_volumes(Results& results, const Tensor& input, Ints sizes,
                                                size_t rank) {
  return rank < 3 ? make_images(results, input, sizes, rank)
                  : results.make(0, sizes, input.dtype(), input.device());
}

// A window of up to this many elements is traced without loops.
inline constexpr int64_t kLargestUnrolled = 16;

// A view of a vector that broadcasts along axis 1 of a tensor of this rank. None stays None.
Tensor along_channels(const Tensor& vector, int64_t rank);

struct Window {
  Shape size;
  Shape stride;
  Shape padding;
  Shape dilation;

  // From a pooling's arguments, where no stride means the size.
  static Window for_pooling(size_t rank, Ints size, Ints stride, Ints padding, Ints dilation);

  size_t rank() const { return size.size(); }
  // From the first element that it covers to the last, inclusive.
  int64_t reach(size_t axis) const;
  // How many places it takes along each of the input's last axes; an error if there is none. With
  // `ceil_mode`, the last may overhang the padding.
  Shape places(const Tensor& input, bool ceil_mode = false) const;
  // Adds what WindowTrace reads, and must come first. The launch's space has these sizes, with the
  // windows' places as its last axes.
  Launch& add_to(Launch&& launch, const Tensor& input, Ints sizes) const;
  // The most windows that reach over one element.
  Shape overlaps() const;
  // Adds what CoverTrace reads, and must come first. The launch's space is the input's, and
  // `pooled` has a value for each place.
  Launch& add_cover_to(Launch&& launch, const Tensor& pooled, Ints input_sizes) const;
};

// The start and length of the window at one of so many places, which together cover an axis. If
// `is_short`, (places + 1) * size is below kExactQuotients, and floats divide faster.
inline constexpr int64_t kExactQuotients = 1 << 20;
inline std::pair<Expr, Expr> adaptive_span(const Expr& place, const Expr& size, const Expr& places,
                                           bool is_short = false) {
  const auto divided = [&](const Expr& x) {
    if (!is_short) return x / places;
    return cast((cast(x, DType::Float32) + 0.5) * (1 / cast(places, DType::Float32)), DType::Int64);
  };
  const Expr start = divided(place * size);
  return {start, divided(place * size + (size - 1)) + 1 - start};
}

// The next values of a fold, from a point's coordinates and the values so far.
using FoldStep = std::function<Exprs(Span<Expr> point, Span<Expr> values)>;

// Traces a visit to each point of a box, in row-major order. Literal sizes are unrolled.
Exprs fold_box(Span<Expr> sizes, Span<Expr> initial, const FoldStep& step);

// The window at one place. The tensor that it slides over is input 0.
class WindowTrace {
 public:
  struct Element {
    Expr value;      // 0 in the padding.
    Expr is_inside;  // A literal only if it is always true.
    Expr place;      // Row-major, among the axes that the window slides along.
  };

  using Step = std::function<Exprs(const Element&, Span<Expr> values)>;

  explicit WindowTrace(Trace& t);

  // In row-major order, or its reverse.
  Exprs fold(Span<Expr> initial, const Step& step, bool backwards = false) const;
  // How many elements of an undilated window are in the input, or in it and its padding.
  Expr count(bool with_padding) const;
  // The first of the launch's own options and parameters.
  int next_option() const { return 1 + 2 * rank_; }
  int next_parameter() const { return 3 * rank_; }

 private:
  // Over the axes that `indices` hasn't yet fixed. The element is as far as those decide it.
  Exprs fold_from(const Exprs& indices, const Element& element, Span<Expr> initial,
                  const Step& step, bool backwards) const;

  Trace& t_;
  int rank_;
  Exprs sizes_, starts_, paddings_, dilations_;
};

// The windows that reach over one element, so that a gradient is gathered and not scattered.
class CoverTrace {
 public:
  using Term = std::function<Expr(Span<Expr> window, const Expr& is_window)>;

  explicit CoverTrace(Trace& t);

  // Sums a term for each window, which indexes input 0. It must be 0 unless `is_window`.
  Expr sum(const Term& term) const;
  // The element's place, as WindowTrace gives it.
  Expr place() const;
  // As WindowTrace's.
  Expr count(Span<Expr> window, bool with_padding) const;
  int next_option() const { return 1 + 2 * rank_; }
  int next_parameter() const { return kParameters * rank_; }

 private:
  enum : uint8_t { kReach, kStride, kPadding, kInputSize, kOverlaps, kParameters };

  Expr parameter(int axis, int which) const { return t_.parameter(kParameters * axis + which); }

  Trace& t_;
  int rank_;
};

}  // namespace tenon
