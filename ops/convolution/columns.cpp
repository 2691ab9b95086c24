// "Columns" hold a value for each channel, element of the window and place of the window.
#include "columns.h"

#include <tenon/generated/functions.h>

#include "linear_algebra/product.h"
#include "views/axes.h"

namespace tenon {
namespace {

// Samples are taken a few at a time, so that their columns have about this many elements.
constexpr int64_t kColumnElements = int64_t{1} << 22;

int64_t samples_in_a_run(Ints columns_of_one) {
  return kColumnElements / (element_count(columns_of_one) + 1) + 1;
}

// Calls `work(samples, columns, their results)` for each run of samples.
template <class Work>
void for_each_run(const Tensor& input, const Tensor& result, Ints columns_of_one, DType dtype,
                  const Work& work) {
  const int64_t batch = input.size(0);
  const int64_t most = samples_in_a_run(columns_of_one);
  for (int64_t first = 0; first < batch; first += most) {
    Shape sizes(columns_of_one);
    sizes.insert(0, std::min(most, batch - first));
    work(narrow(input, 0, first, sizes[0]), Tensor::allocate(sizes, dtype, result.device()),
         narrow(result, 0, first, sizes[0]));
  }
}

Shape joined(Shape sizes, Ints more) {
  sizes.append(more);
  return sizes;
}

// [batch, groups, the rows of a group, places], a view of a dense tensor.
Tensor as_matrices(const Tensor& tensor, const Convolution& convolution) {
  const Ints sizes = tensor.sizes();
  const size_t rank = convolution.window.rank();
  const int64_t rows = element_count(sizes.from(1).first(sizes.size() - 1 - rank));
  return reshape(tensor, {sizes[0], convolution.groups, rows / convolution.groups,
                          element_count(sizes.last(rank))});
}

// A view that lines up with the columns, by an axis of size 1 for each of the window's.
Tensor with_window_axes(const Tensor& tensor, ViewLayout layout, size_t rank) {
  const size_t place = layout.sizes.size() - rank;
  for (size_t n = 0; n < rank; ++n) {
    layout.sizes.insert(place, 1);
    layout.strides.insert(place, 0);
  }
  return layout.of(tensor);
}

// Each element sums over the places whose windows reach it. Input 0's indexed axes are the places'
// and then the window's.
void sum_columns_formula(Trace& t) {
  const auto rank = static_cast<int>(t.option(0));
  const bool is_dilated = t.option(1) != 0;
  Exprs firsts, counts, offsets, strides, dilations;
  for (int axis = 0; axis < rank; ++axis) {
    const Expr stride = t.parameter(3 * axis);
    const Expr dilation = t.parameter(3 * axis + 1);
    const Expr padded = t.position(axis) + t.parameter(3 * axis + 2);
    const Expr earliest = padded - dilation * (t.input_size(0, rank + axis) - 1);
    const Expr first = (maximum(earliest, 0) + stride - 1) / stride;
    firsts.push_back(first);
    counts.push_back(minimum(padded / stride + 1, t.input_size(0, axis)) - first);
    offsets.push_back(padded);
    strides.push_back(stride);
    dilations.push_back(dilation);
  }
  const Expr bias = t.input(1);
  const Expr start = bias.defined() ? bias : constant(0, t.input_dtype(0));
  const Exprs total = fold_box(counts, {start}, [&](Span<Expr> point, Span<Expr> sum) {
    Exprs indices(2 * point.size());
    Expr is_hit = true;
    for (int axis = 0; axis < rank; ++axis) {
      const Expr place = firsts[axis] + point[axis];
      const Expr distance = offsets[axis] - place * strides[axis];
      indices[axis] = place;
      indices[rank + axis] = is_dilated ? distance / dilations[axis] : distance;
      if (is_dilated) is_hit = is_hit && indices[rank + axis] * dilations[axis] == distance;
    }
    return Exprs{sum[0] + t.input_at(0, indices, is_hit)};
  });
  t.output(0, total[0]);
}

// Adds up overlapping windows. The columns are [batch, groups, places..., window..., the filters of
// a group], and the bias may be undefined.
void sum_columns(const Tensor& result, const Tensor& columns, const Window& window,
                 const Tensor& bias) {
  const size_t rank = window.rank();
  const int64_t filters = columns.size(-1);
  ViewLayout source(columns);
  source.erase(columns.dim() - 1);
  source.sizes.insert(2, filters);
  source.strides.insert(2, columns.stride(-1));
  ViewLayout grouped(result);
  grouped.sizes[1] = filters;
  grouped.sizes.insert(1, columns.size(1));
  grouped.strides.insert(1, result.stride(1) * filters);
  const Tensor target = with_window_axes(result, grouped, rank);
  Launch launch(target.sizes());
  launch.indexed_input(source.of(columns), last_axes(columns, 2 * rank))
      .input(bias.defined() ? reshape(bias, joined({columns.size(1), filters}, Shape(2 * rank, 1)))
                            : bias)
      .option(window.size.ssize())
      .option(window.dilation == Shape(rank, 1) ? 0 : 1);
  for (size_t axis = 0; axis < rank; ++axis) {
    launch.coordinate(static_cast<int64_t>(3 + rank + axis)).parameter(window.stride[axis]);
    launch.parameter(window.dilation[axis]).parameter(window.padding[axis]);
  }
  launch.output(target).map("convolution_transposed", sum_columns_formula);
}

// [groups, the first axis within a group, all other axes]
Tensor weight_matrices(const Tensor& weight, int64_t groups) {
  return reshape(weight, {groups, weight.size(0) / groups, element_count(weight.sizes().from(1))});
}

}  // namespace

void gather_columns(const Tensor& columns, const Tensor& input, const Window& window) {
  const size_t rank = window.rank();
  const Tensor source = with_window_axes(input, ViewLayout(input), rank);
  Launch launch(columns.sizes());
  launch.indexed_input(source, last_axes(source, rank)).option(window.size.ssize());
  for (size_t axis = 0; axis < rank; ++axis) {
    Shape steps(columns.dim());
    steps[2 + axis] = window.dilation[axis];
    steps[2 + rank + axis] = window.stride[axis];
    launch.position(steps).parameter(window.padding[axis]);
  }
  launch.output(columns).map("convolution_columns", [](Trace& t) {
    Exprs indices;
    Expr is_inside = true;
    for (int axis = 0; axis < t.option(0); ++axis) {
      const Expr index = t.position(axis) - t.parameter(axis);
      is_inside = is_inside && index >= 0 && index < t.input_size(0, axis);
      indices.push_back(index);
    }
    t.output(0, t.input_at(0, indices, is_inside));
  });
}

void convolve_by_columns(const Convolution& convolution, const Tensor& result) {
  const auto& [input, weight, bias, window, groups] = convolution;
  const Tensor filters = weight_matrices(weight, groups);
  const ProductTerms terms{bias.defined() ? reshape(bias, {groups, filters.size(1), 1}) : bias};
  const Shape sizes = joined(joined({input.size(1)}, window.size), result.sizes().from(2));
  for_each_run(input, result, sizes, input.dtype(),
               [&](const Tensor& samples, const Tensor& columns, const Tensor& target) {
                 gather_columns(columns, samples, convolution.window);
                 write_product(as_matrices(target, convolution), filters,
                               as_matrices(columns, convolution), terms);
               });
}

// With the filters as the fastest axis, the sums share their index arithmetic and load vectors.
void convolve_transposed_by_columns(const Convolution& convolution, const Tensor& result) {
  const auto& [input, weight, bias, window, groups] = convolution;
  const Tensor filters = weight_matrices(movedim(weight, 1, -1), groups);
  const Ints places = input.sizes().from(2);
  const Shape sizes = joined(joined(joined({groups}, places), window.size), {weight.size(1)});
  Shape order{0};
  for (int64_t axis = 2; axis < result.dim(); ++axis) order.push_back(axis);
  order.push_back(1);
  const Shape strides = strides_in_order(result.sizes(), order);
  const Tensor sums =
      same_strides(result.sizes(), result.strides(), strides)
          ? result
          : Tensor::allocate(result.sizes(), strides, result.dtype(), result.device());
  for_each_run(input, sums, sizes, is_half(input.dtype()) ? DType::Float32 : input.dtype(),
               [&](const Tensor& samples, const Tensor& columns, const Tensor& target) {
                 write_product(columns.view_contiguous({samples.size(0), filters.size(0),
                                                        element_count(places), filters.size(2)}),
                               transposed_matrices(as_matrices(samples, convolution)), filters);
                 sum_columns(target, columns, convolution.window, convolution.bias);
               });
  if (!sums.is_same(result)) launch_copy(result, sums);
}

// The samples of a run lie beside the places, so that one product sums over both.
void write_weight_gradient_by_columns(const Convolution& convolution, const Tensor& grad_output,
                                      const Tensor& result) {
  const auto& [input, weight, bias, window, groups] = convolution;
  const Shape rows = joined({input.size(1)}, window.size);
  const Ints places = grad_output.sizes().from(2);
  const Shape sizes{groups, result.size(0) / groups, element_count(result.sizes().from(1))};
  const int64_t most = samples_in_a_run(joined(rows, places));
  Tensor total;
  for (int64_t first = 0; first < input.size(0); first += most) {
    const int64_t count = std::min(most, input.size(0) - first);
    const int64_t terms = count * element_count(places);
    const Tensor columns =
        Tensor::allocate(joined(joined(rows, count), places), input.dtype(), input.device());
    gather_columns(movedim(columns, rows.ssize(), 0), narrow(input, 0, first, count), window);
    const Tensor grads = transpose(narrow(grad_output, 0, first, count), 0, 1);
    const Tensor sum = Tensor::allocate(sizes, compute_dtype(input.dtype()), input.device());
    write_product(sum, reshape(grads, {groups, sizes[1], terms}),
                  transposed_matrices(columns.view_contiguous({groups, sizes[2], terms})), {total});
    total = sum;
  }
  launch_copy(result, total.view_contiguous(result.sizes()));
}

}  // namespace tenon
