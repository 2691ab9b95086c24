#include "filler.h"

#include <tenon/pointwise.h>

#include <cmath>

namespace tenon {
namespace {

// The same rules as `require_fits`. The option is the dtype that is to hold the input.
void trace_fits(Trace& t) {
  const auto dtype = static_cast<DType>(t.option(0));
  const Expr value = t.input(0);
  const auto part_fits = [&](const Expr& given) {
    if (is_integral(dtype) && is_integral(given.type())) {
      const int bits = static_cast<int>(item_size(dtype)) * 8 - 1;
      if (bits == 63) return Expr(true);
      const int64_t highest = (int64_t{1} << (dtype == DType::UInt8 ? 8 : bits)) - 1;
      const Expr part = cast(given, DType::Int64);
      return part <= highest && part >= (dtype == DType::UInt8 ? -highest : -highest - 1);
    }
    const Expr part = is_integral(given.type()) ? cast(given, DType::Float32) : given;
    if (!is_integral(dtype)) return !(abs(part) > largest_finite(dtype)) || isinf(part);
    const double end = std::ldexp(1, static_cast<int>(item_size(dtype)) * 8 - 1);
    if (dtype == DType::UInt8) return part >= 0 && part <= UINT8_MAX;
    return part >= -end && part <= end - 1 && part < end;
  };
  Expr fits = part_fits(real(value));
  if (is_complex(value.type())) {
    fits = fits && (is_complex(dtype) ? part_fits(imag(value)) : imag(value) == 0);
  }
  check(fits, TENON_ERROR_VALUE, "the value doesn't fit in the tensor's dtype");
  t.output(0, fits);
}

}  // namespace

void require_filler(const Value& value, DType dtype) {
  if (const std::optional<Scalar> number = number_in(value)) return require_fits(*number, dtype);
  const Tensor& tensor = value.tensor();
  require(tensor.dim() == 0, "the value must have rank 0, but is {}", tensor);
  const DType own = tensor.dtype();
  if (own == dtype || own == DType::Bool || dtype == DType::Bool || dtype > DType::Complex128)
    return;
  Launch(tensor.sizes())
      .input(tensor)
      .option(static_cast<int64_t>(dtype))
      .output(Tensor::allocate({}, DType::Bool, tensor.device()))
      .map("fits", trace_fits);
}

}  // namespace tenon
