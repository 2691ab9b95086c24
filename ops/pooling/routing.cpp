#include "routing.h"

#include "window.h"

namespace tenon {

void require_places(const Tensor& places, const Tensor& values) {
  require(places.dtype() == DType::Int64 && places.sizes() == values.sizes(),
          "indices must be int64{}, but are {}", values.sizes(), places);
}

Tensor scatter_to_places(const Tensor& result, const Tensor& values, const Tensor& places,
                         size_t rank, uint8_t rule) {
  require_places(places, values);
  launch_copy(result, Tensor::from_number(0));

  // In either memory format, the last axes are one run that a place counts along.
  Shape flat_sizes = with_last_sizes(result, Shape(rank, 1));
  flat_sizes.back() = element_count(result.sizes().last(rank));
  const Tensor flat = result.view_with(flat_sizes, image_strides(result, result.sizes(), rank),
                                       result.storage_offset());
  Launch(values.sizes())
      .input(values)
      .input(places)
      .option(rule)
      .indexed_output(flat, last_axes(flat, 1))
      .scatter("unpool", [](Trace& t) {
        const auto rule = static_cast<uint8_t>(t.option(0));
        const Expr place = t.input(1);
        const Expr is_inside = place >= 0 && place < t.output_size(0, 0);
        check(rule == TENON_SCATTER_ADD ? is_inside || place == -1 : is_inside, TENON_ERROR_INDEX,
              "an index is out of range");
        t.output_at(0, {place}, is_inside, t.input(0), rule);
      });
  return result;
}

std::tuple<Tensor, Tensor> without_row_axis(const std::tuple<Tensor, Tensor>& pooled) {
  return {squeeze(std::get<0>(pooled), -2), squeeze(std::get<1>(pooled), -2)};
}

}  // namespace tenon
