// Making quantized tensors, and taking them apart.
#include <tenon/definitions.h>
#include <tenon/syntax.h>

#include "codes.h"
#include "creation/options.h"

namespace tenon {
namespace {

using namespace quantized;
using In = const Tensor&;
using Order = std::optional<MemoryFormat>;

Tensor quantize_on(In self, const Grid& grid, DType dtype) {
  return wrap(encode(self, grid, dtype), grid);
}

Tensor quantize_by_tensors(In self, In scale, In zero_point, DType dtype) {
  return quantize_on(self, {scale.item<double>(), zero_point.item<int64_t>()}, dtype);
}

std::vector<Tensor> quantize_each(Tensors tensors, In scales, In zero_points, DType dtype) {
  require(scales.sizes() == Ints{tensors.ssize()} && zero_points.sizes() == scales.sizes(),
          "each of {} tensors needs a scale and a zero point, but those are {} and {}",
          tensors.size(), scales, zero_points);
  std::vector<Tensor> results;
  results.reserve(tensors.size());
  for (int64_t i = 0; i < tensors.ssize(); ++i) {
    results.push_back(quantize_by_tensors(tensors[i], scales[i], zero_points[i], dtype));
  }
  return results;
}

Tensor quantize_to_fit(In self, DType dtype, bool reduce_range) {
  if (dtype == DType::Float16) return to(self, dtype);
  require<TypeError>(item_size(dtype) == 1, "dtype must be uint8, int8 or float16, not {}", dtype);
  const auto [lowest, highest] = code_range(dtype);
  const int64_t divisor = reduce_range ? 2 : 1;
  return quantize_on(self, covering(self, {lowest / divisor, highest / divisor}), dtype);
}

Tensor values_of(In self) {
  return is_quantized(self) ? decode(parts_of(self)) : to(self, DType::Float32);
}

Tensor empty_codes(Ints sizes, const TensorOptions& options, Order order) {
  require_strided(options);
  require<TypeError>(options.dtype.has_value(), "it needs the codes' dtype");
  return empty(sizes, options, order);
}

Grid moved(const Grid& grid, Device device) {
  return grid.is_per_channel() ? per_channel(grid.scales, grid.zero_points, grid.axis, device)
                               : grid;
}

Grid channels_of(In self) {
  const Grid grid = parts_of(self).grid;
  require(grid.is_per_channel(), "{} must be quantized per channel", self);
  return grid;
}

// PyTorch's numbers for per_tensor_affine, per_channel_affine and its form with float zero points.
int64_t scheme_of(In self) {
  const Grid grid = parts_of(self).grid;
  return !grid.is_per_channel() ? 0 : is_floating(grid.zero_points.dtype()) ? 4 : 1;
}

}  // namespace

void define_quantizing(Definitions& d) {
  // No recording can hold a quantized tensor, so a model runs these by themselves.
  const auto define = [&](const char* name, auto function) {
    return d.define(name, function).data_dependent();
  };
  define("quantize_per_tensor", [](In self, double scale, int64_t zero_point, DType dtype) {
    return quantize_on(self, {scale, zero_point}, dtype);
  });
  define("quantize_per_tensor.tensor_qparams", quantize_by_tensors);
  define("quantize_per_tensor.tensors", quantize_each);
  define("quantize_per_tensor_dynamic", quantize_to_fit).returns_input();
  define("quantize_per_channel", [](In self, In scales, In zero_points, int64_t axis, DType dtype) {
    return quantize_on(self, per_channel(scales, zero_points, axis, self.device()), dtype);
  });
  define("_make_per_tensor_quantized_tensor", [](In self, double scale, int64_t zero_point) {
    return wrap(clone(self), {scale, zero_point});
  });
  define("_make_per_channel_quantized_tensor",
         [](In self, In scales, In zero_points, int64_t axis) {
           return wrap(clone(self), per_channel(scales, zero_points, axis, self.device()));
         });
  define("_empty_affine_quantized",
         [](Ints sizes, const TensorOptions& options, double scale, int64_t zero_point,
            Order order) { return wrap(empty_codes(sizes, options, order), {scale, zero_point}); });
  define("_empty_per_channel_affine_quantized",
         [](Ints sizes, In scales, In zero_points, int64_t axis, const TensorOptions& options,
            Order order) {
           const Tensor codes = empty_codes(sizes, options, order);
           return wrap(codes, per_channel(scales, zero_points, axis, codes.device()));
         });
  define("empty_quantized", [](Ints sizes, In model, const TensorOptions& options, Order order) {
    const Device device = options.device.value_or(model.device());
    const TensorOptions own{options.dtype.value_or(model.dtype()), options.layout, device,
                            options.pin_memory};
    return wrap(empty_codes(sizes, own, order), moved(parts_of(model).grid, device));
  });

  define("dequantize.self", values_of).returns_input();
  define("dequantize.tensors", [](Tensors tensors) {
    std::vector<Tensor> results;
    for (In tensor : tensors) results.push_back(values_of(tensor));
    return results;
  }).returns_input();
  define("int_repr", [](In self) { return clone(parts_of(self).codes); });
  define("qscheme", scheme_of);
  define("q_scale", [](In self) { return uniform_parts_of(self).grid.scale; });
  define("q_zero_point", [](In self) { return uniform_parts_of(self).grid.zero_point; });
  define("q_per_channel_axis", [](In self) { return channels_of(self).axis; });
  define("q_per_channel_scales", [](In self) { return clone(channels_of(self).scales); });
  define("q_per_channel_zero_points", [](In self) { return clone(channels_of(self).zero_points); });
}

}  // namespace tenon
