#include "routing.h"

#include "lanes.h"
#include "views/axes.h"

namespace tenon {
namespace {

// Adds the operands that `route` reads.
Launch& add_routing(Launch& launch, const Tensor& result, const Tensor& values,
                    const Tensor& places, size_t rank) {
  // In either memory format, the last axes are one run that a place counts along.
  ViewLayout run(result);
  for (size_t axis = run.sizes.size() - rank; axis + 1 < run.sizes.size(); ++axis) {
    if (run.sizes[axis + 1] == 1) run.strides[axis + 1] = run.strides[axis];
    run.sizes[axis + 1] *= std::exchange(run.sizes[axis], 1);
  }
  return launch.input(values).input(places).indexed_output(run.of(result),
                                                           axis_bit(result.dim() - 1));
}

void route(Trace& t, uint8_t rule, const Expr& is_wanted) {
  const Expr place = t.input(1);
  const Expr is_inside = place >= 0 && place < t.output_size(0, 0);
  check(rule == TENON_SCATTER_ADD ? is_inside || place == -1 : is_inside, TENON_ERROR_INDEX,
        "an index is outside its plane of the unpooled tensor");
  t.output_at(0, {place}, is_inside && is_wanted, t.input(0), rule);
}

// Each axis has a position for the window's start, and its reach, padding and size as parameters.
void stray_formula(Trace& t) {
  const auto rank = static_cast<int>(t.option(0));
  Exprs counts(rank), spans(rank, 1);
  Expr rest = t.input(1);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (axis + 1 < rank) spans[axis] = spans[axis + 1] * t.parameter(3 * axis + 5);
    const Expr start = t.position(axis) - t.parameter(3 * axis + 1);
    const Expr first = maximum(start, 0);
    counts[axis] = minimum(start + t.parameter(3 * axis), t.parameter(3 * axis + 2)) - first;
    rest = rest - first * spans[axis];
  }
  // Stepping back through the window's few rows is cheaper than dividing.
  for (int axis = 0; axis + 1 < rank; ++axis) {
    Loop rows(counts[axis] - 1, {rest});
    rows.end({where(rows[0] >= spans[axis], rows[0] - spans[axis], rows[0])});
    rest = rows[0];
  }
  route(t, TENON_SCATTER_ADD, rest < 0 || rest >= counts.back());
}

}  // namespace

void require_places(const Tensor& places, const Tensor& values) {
  require(places.dtype() == DType::Int64 && places.sizes() == values.sizes(),
          "indices must be int64{}, but are {}", values.sizes(), places);
}

Tensor scatter_to_places(const Tensor& result, const Tensor& values, const Tensor& places,
                         size_t rank, uint8_t rule) {
  require_places(places, values);
  zero_(result);
  // In another order, lanes would write to many planes at once, or gather along short rows.
  const bool rearranges = is_eager_host(result.device()) && values.numel() >= kFewElements;
  const auto like_result = [&](const Tensor& x) {
    return rearranges ? with_strides(x, image_strides(result, x.sizes(), rank)) : x;
  };
  Launch launch(values.sizes());
  add_routing(launch, result, like_result(values), like_result(places), rank)
      .option(rule)
      .scatter("unpool", [](Trace& t) { route(t, static_cast<uint8_t>(t.option(0)), true); });
  return result;
}

void add_strays(const Tensor& result, const Tensor& values, const Tensor& places,
                const Window& window) {
  Launch launch(values.sizes());
  add_routing(launch, result, values, places, window.rank()).option(window.size.ssize());
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    Shape steps(result.dim());
    steps[steps.size() - window.rank() + axis] = window.stride[axis];
    launch.position(steps).parameter(window.reach(axis)).parameter(window.padding[axis]);
    launch.parameter(result.sizes().last(window.rank())[axis]);
  }
  launch.scatter("unpool", stray_formula);
}

std::tuple<Tensor, Tensor> without_row_axis(const std::tuple<Tensor, Tensor>& pooled) {
  return {squeeze(std::get<0>(pooled), -2), squeeze(std::get<1>(pooled), -2)};
}

}  // namespace tenon
