// Products with integer weights of 8 bits.
#include <tenon/syntax.h>

#include "quantized_weights.h"

namespace tenon {
namespace {

Tensor multiply_bytes(const Tensor& a, const Tensor& b) {
  require<TypeError>(
      (a.dtype() == DType::Int8 || a.dtype() == DType::UInt8) && b.dtype() == DType::Int8,
      "the factors must be int8 or uint8, and int8, but are {} and {}", a, b);
  require(a.dim() == 2 && b.dim() == 2 && a.size(1) == b.size(0),
          "the factors must be [m, k] and [k, n], but are {} and {}", a, b);
  if (a.dtype() == DType::Int8) {
    Tensor result = Tensor::allocate({a.size(0), b.size(1)}, DType::Int32, a.device());
    write_product(result, a, b);
    return result;
  }
  // The factors need one dtype, so a's loses 128. One more row tells what that took from each sum.
  const Tensor shifted = view(constant_pad_nd(a, {0, 0, 0, 1}) ^ 128, DType::Int8);
  const Tensor sums = multiply_bytes(shifted, b);
  return slice(sums, 0, 0, -1) - slice(sums, 0, -1);
}

Tensor multiply_by_int8(const Tensor& x, const Tensor& weight, const Tensor& scales) {
  require_activations(x);
  require_layout(weight, DType::Int8, 2);
  require(x.size(1) == weight.size(1), "inner sizes differ: self is {}, mat2 is {}", x, weight);
  require(scales.dtype() == x.dtype() && scales.sizes() == Ints{weight.size(0)},
          "scales must have self's dtype, and a value for each row of {}, but is {}", weight,
          scales);
  if (!has_few_rows(x, 3 * kRowsAtOnce, scales)) {
    return to(mm(x, t(to(weight, x.dtype())), DType::Float32) * scales, x.dtype());
  }
  Tensor result = Tensor::allocate({x.size(0), weight.size(0)}, x.dtype(), x.device());
  const Tensor wide = contiguous(to(x, DType::Float32));
  for (int64_t first = 0; first < x.size(0); first += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, x.size(0) - first);
    Launch launch(weight.sizes(), axis_bit(1));
    launch.input(weight).input(unsqueeze(scales, 1)).option(count);
    for (int64_t row = first; row < first + count; ++row) {
      launch.input(select(wide, 0, row)).row_output(select(result, 0, row));
    }
    launch.reduce("_weight_int8pack_mm", [](Trace& t) {
      Exprs terms;
      for (int row = 0; row < t.option(0); ++row) terms.push_back(t.input(2 + row) * t.input(0));
      const Exprs sums = sum_each(t, terms);
      for (int row = 0; row < t.option(0); ++row) t.output(row, sums[row] * t.input(1));
    });
  }
  return result;
}

}  // namespace

void define_byte_products(Definitions& d) {
  d.define("_int_mm", multiply_bytes).samples(R"(
    int8[3,37]:-128..128, int8[37,5]:-128..128
    uint8[1,1100]:250..256, int8[1100,2]:-128..-120
    !int8[3,4], uint8[4,2])");
  d.define("_weight_int8pack_mm", multiply_by_int8).samples(R"(
    t[3,32], int8[5,32], t[5]
    !t[3,32], int8[5,32], t[3])");
}

}  // namespace tenon
