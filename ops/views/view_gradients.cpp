// The adjoints of the views that leave elements out or repeat them.
#include <tenon/definitions.h>

#include "axes.h"

namespace tenon {
namespace {

template <class PartOf>
Tensor zeros_around(const Tensor& values, Ints sizes, const PartOf& part_of) {
  Tensor result = new_zeros(values, sizes);
  copy_(part_of(result), values);
  return result;
}

// Each element sums its places in the windows that hold it, from the last one back.
Tensor fold_windows(Results& results, const Tensor& windows, Ints sizes, int64_t dim, int64_t size,
                    int64_t step) {
  Tensor result = results.make(0, sizes, windows.dtype(), windows.device());
  const Tensor model = Tensor::allocate(sizes, windows.dtype(), Device::meta());
  require(unfold(model, dim, size, step).sizes() == windows.sizes(),
          "{} isn't the windows of {} with a size of {} and a step of {}", windows, model, size,
          step);
  const int64_t axis = wrap_dim(dim, result.dim());
  ViewLayout layout(sizes.empty() ? unsqueeze(windows, 0) : windows);
  const int64_t count = std::exchange(layout.sizes[axis], 1);
  const int64_t within = layout.strides.back();
  layout.erase(layout.sizes.ssize() - 1);
  layout.strides.insert(0, int64_t{layout.strides[axis]});
  layout.strides.insert(1, within);
  layout.sizes.insert(0, count);
  layout.sizes.insert(1, size);
  const Tensor target = with_an_axis(result);
  Launch(target.sizes())
      .indexed_input(layout.of(windows), axis_range(0, 2))
      .coordinate(axis)
      .parameter(step)
      .parameter(size == 0 ? 0 : (size - 1) / step + 1)
      .output(target)
      .map("unfold_backward", [](Trace& t) {
        const Expr step = t.parameter(0);
        const Expr place = t.position(0);
        const Expr last = place / step;
        const Expr count = t.input_size(0, 0);
        const Expr size = t.input_size(0, 1);
        Loop loop(t.parameter(1), {constant(0, compute_dtype(t.output_dtype(0)))});
        const Expr window = last - loop.index();
        const Expr inside = place - window * step;
        const Expr holds = window >= 0 && window < count && inside < size;
        loop.end({loop[0] + t.input_at(0, {window, inside}, holds)});
        t.output(0, loop[0]);
      });
  return result;
}

}  // namespace

void define_view_gradients(Definitions& d) {
  d.define("select_backward",
           [](const Tensor& grad, Ints sizes, int64_t dim, int64_t index) {
             return zeros_around(grad, sizes,
                                 [&](const Tensor& all) { return select(all, dim, index); });
           })
      .samples("t[2,4], [2,3,4], 1, -1\n t[], [3], 0, 1\n !t[2], [2,3], 1, 3\n !t[3], [2,3], 1, 0")
      .derivative(
          "grad_output <- grad, dim, index",
          [](const Tensor& grad, int64_t dim, int64_t index) { return select(grad, dim, index); });
  d.define(
       "slice_backward",
       [](const Tensor& grad, Ints sizes, int64_t dim, int64_t start, int64_t end, int64_t step) {
         return zeros_around(grad, sizes,
                             [&](const Tensor& all) { return slice(all, dim, start, end, step); });
       })
      .samples("t[2,3], [2,10], 1, 2, -1, 3\n t[0], [4], 0, 3, 1, 1\n !t[3], [4], 0, 0, 2, 1")
      .derivative("grad_output <- grad, dim, start, end, step",
                  [](const Tensor& grad, int64_t dim, int64_t start, int64_t end, int64_t step) {
                    return slice(grad, dim, start, end, step);
                  });
  d.define("diagonal_backward",
           [](const Tensor& grad, Ints sizes, int64_t offset, int64_t dim1, int64_t dim2) {
             return zeros_around(
                 grad, sizes, [&](const Tensor& all) { return diagonal(all, offset, dim1, dim2); });
           })
      .samples("t[3], [3,4], 1, 0, 1\n t[2,2], [3,2,5], 1, -1, 0\n !t[4], [3,4], 0, 0, 1")
      .derivative("grad_output <- grad, offset, dim1, dim2",
                  [](const Tensor& grad, int64_t offset, int64_t dim1, int64_t dim2) {
                    return diagonal(grad, offset, dim1, dim2);
                  });
  d.define("unfold_backward", fold_windows)
      .samples(R"(
    t[2,4,4], [2,11], 1, 4, 2
    t[3,2,2], [9,2], 0, 2, 3
    t[5,3], [7], -1, 3, 1
    t[1], [], 0, 1, 1
    !t[3,2], [4], 0, 2, 0)")
      .derivative("grad_in <- grad, dim, size, step",
                  [](const Tensor& grad, int64_t dim, int64_t size, int64_t step) {
                    return unfold(grad, dim, size, step);
                  });
}

}  // namespace tenon
