#include "codes.h"

#include <tenon/pointwise.h>
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "layouts/shell.h"

namespace tenon::quantized {
namespace {

void check_grid(const Grid& grid, Ints sizes, DType dtype) {
  const auto [lowest, highest] = code_range(dtype);
  if (!grid.is_per_channel()) {
    return require(grid.zero_point >= lowest && grid.zero_point <= highest,
                   "zero_point must be from {} to {}, but is {}", lowest, highest, grid.zero_point);
  }
  require<IndexError>(grid.axis >= 0 && grid.axis < sizes.ssize(), "sizes {} have no axis {}",
                      sizes, grid.axis);
  require(grid.scales.numel() == sizes[grid.axis], "there are {} scales for axis {} of sizes {}",
          grid.scales.numel(), grid.axis, sizes);
}

// Inputs 0 to 2 are the tensor, its scales and its zero points.
Launch& on_grid(Launch&& launch, const Tensor& tensor, const Grid& grid) {
  launch.input(tensor);
  if (!grid.is_per_channel()) return launch.input(Value(grid.scale)).input(Value(grid.zero_point));
  Shape sizes(tensor.dim() - grid.axis, 1);
  sizes[0] = grid.scales.numel();
  return launch.input(view(grid.scales, sizes)).input(view(grid.zero_points, sizes));
}

// Ties go to the even step. A NaN gets the highest code.
void encode_formula(Trace& t) {
  const Expr zero_point = t.input(2);
  if (t.option(0) != 0) {
    check(zero_point >= t.parameter(0) && zero_point <= t.parameter(1), TENON_ERROR_VALUE,
          "each zero point must be a code of the dtype");
  }
  const bool is_fractional = is_floating(zero_point.type());
  const Expr scaled = t.input(0) * (1 / t.input(1, DType::Float32));
  Expr code = round(is_fractional ? scaled + zero_point : scaled);
  const auto clamped = [](const Expr& x, const Expr& low, const Expr& high) {
    return maximum(where(x < high, x, high), low);
  };
  // Only eight-bit codes are exact in float32.
  if (t.output_dtype(0) == DType::Int32) {
    const Expr beyond = constant(0x1p33, DType::Float32);
    code = cast(clamped(code, -beyond, beyond), DType::Int64);
  }
  const DType type = code.type();
  if (!is_fractional) code = code + t.input(2, type);
  t.output(0, clamped(code, t.parameter(0, type), t.parameter(1, type)));
}

}  // namespace

std::pair<int64_t, int64_t> code_range(DType dtype) {
  require<TypeError>(dtype == DType::UInt8 || dtype == DType::Int8 || dtype == DType::Int32,
                     "codes must be uint8, int8 or int32, not {}", dtype);
  const int64_t count = int64_t{1} << 8 * item_size(dtype);
  const int64_t lowest = dtype == DType::UInt8 ? 0 : -count / 2;
  return {lowest, lowest + count - 1};
}

Grid per_channel(const Tensor& scales, const Tensor& zero_points, int64_t axis, Device device) {
  require(
      scales.dim() == 1 && zero_points.sizes() == scales.sizes() && is_floating(scales.dtype()),
      "the scales must be a vector of floats, with a zero point for each, but they are {} and {}",
      scales, zero_points);
  const bool is_fractional = is_floating(zero_points.dtype());
  const auto copied = [&](const Tensor& part, DType dtype) {
    return _to_copy(own_part(part),
                    {.dtype = is_fractional ? DType::Float32 : dtype, .device = device});
  };
  return {.scales = copied(scales, DType::Float64),
          .zero_points = copied(zero_points, DType::Int64),
          .axis = axis};
}

Tensor wrap(const Tensor& codes, const Grid& grid) {
  check_grid(grid, codes.sizes(), codes.dtype());
  return make_shell(DispatchKey::Quantized, codes.sizes(), codes.numel(), codes,
                    std::make_shared<Parts>(Parts{own_part(codes), grid}));
}

Parts parts_of(const Tensor& tensor) {
  require<TypeError>(is_quantized(tensor), "{} must be quantized", tensor);
  require_not_recording(tensor);
  return *static_cast<const Parts*>(shell_parts(tensor));
}

Parts uniform_parts_of(const Tensor& tensor) {
  Parts parts = parts_of(tensor);
  require<NotImplementedError>(!parts.grid.is_per_channel(),
                               "{} must have one scale, but is quantized per channel", tensor);
  return parts;
}

Tensor encode(const Tensor& values, const Grid& grid, DType dtype) {
  require<TypeError>(values.dtype() == DType::Float32, "only float32 can be quantized, not {}",
                     values);
  require<NotImplementedError>(
      !wants_gradient({values}),
      "quantizing has no derivative; detach the values, or use fake_quantize_per_tensor_affine");
  check_grid(grid, values.sizes(), dtype);
  const auto [lowest, highest] = code_range(dtype);
  Tensor codes = Tensor::allocate(values.sizes(), strides_as(values), dtype, values.device());
  on_grid(Launch(values.sizes()), values, grid)
      .parameter(lowest)
      .parameter(highest)
      .option(grid.is_per_channel() ? 1 : 0)
      .output(codes)
      .map("quantize", encode_formula);
  return codes;
}

Tensor decode(const Parts& parts) {
  const Tensor& codes = parts.codes;
  Tensor values =
      Tensor::allocate(codes.sizes(), strides_as(codes), DType::Float32, codes.device());
  on_grid(Launch(codes.sizes()), codes, parts.grid).output(values).map("dequantize", [](Trace& t) {
    // Eight-bit codes are exact in float32.
    const bool is_wide = t.input_dtype(0) == DType::Int32 && !is_floating(t.input(2).type());
    const DType exact = is_wide ? DType::Int64 : DType::Float32;
    t.output(0, cast(t.input(0, exact) - t.input(2, exact), DType::Float32) *
                    t.input(1, DType::Float32));
  });
  return values;
}

}  // namespace tenon::quantized
