#include "softmax.h"

#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include <limits>

#include "reductions/reduction.h"

namespace tenon {
namespace {

void softmax_formula(Trace& t) {
  const Expr x = converted_input(t);
  const Expr weight = exp(x - t.max(x));
  t.output(0, weight * (1 / t.sum(weight)));
}

void log_softmax_formula(Trace& t) {
  const Expr x = converted_input(t);
  const Expr shifted = x - t.max(x);
  t.output(0, shifted - log(t.sum(exp(shifted))));
}

void safe_softmax_formula(Trace& t) { t.output(0, masked_softmax(t, converted_input(t)).weight); }

const char* tag_of(Formula formula) {
  if (formula == safe_softmax_formula) return "safe_softmax";
  return formula == log_softmax_formula ? "log_softmax" : "softmax";
}

template <Formula Normalize>
Tensor along(Results& results, const Tensor& self, int64_t dim, std::optional<DType> dtype) {
  const DType result_dtype = dtype.value_or(self.dtype());
  require_dtype(result_dtype, kFloats);
  const int64_t axis = wrap_dim(dim, self.dim());
  Tensor result = results.make(0, self.sizes(), result_dtype, self.device());
  Launch(self.sizes(), self.dim() > 0 ? axis_bit(axis) : 0)
      .borrowing()
      .input(self)
      .output(result)
      .reduce(tag_of(Normalize), Normalize);
  return result;
}

template <Formula Normalize>
Tensor in_own_dtype(Results& results, const Tensor& self, int64_t dim, bool half_to_float) {
  require(!half_to_float, "half_to_float is not supported; convert the input instead");
  return along<Normalize>(results, self, dim, std::nullopt);
}

// `total` sums along the axis.
template <bool Logarithm, class T, class Total>
T softmax_gradient(const T& grad, const T& output, const Total& total) {
  if constexpr (Logarithm) return grad - exp(output) * total(grad);
  return output * (grad - total(grad * output));
}

template <bool Logarithm>
Tensor gradient_along(Results& results, const Tensor& grad, const Tensor& output, int64_t dim,
                      DType /*input_dtype*/) {
  require_dtype(grad.dtype(), kFloats);
  require(grad.sizes() == output.sizes() && grad.dtype() == output.dtype(),
          "grad_output is {}, but output is {}", grad, output);
  const int64_t axis = wrap_dim(dim, grad.dim());
  if (wants_gradient({grad, output})) {
    return softmax_gradient<Logarithm>(grad, output,
                                       [&](const Tensor& x) { return sum(x, Ints{axis}, true); });
  }
  Tensor result = results.make(0, grad.sizes(), grad.dtype(), grad.device());
  Launch(grad.sizes(), grad.dim() > 0 ? axis_bit(axis) : 0)
      .borrowing()
      .input(grad)
      .input(output)
      .output(result)
      .reduce(Logarithm ? "log_softmax_backward" : "softmax_backward", [](Trace& t) {
        t.output(0, softmax_gradient<Logarithm>(t.input(0), t.input(1),
                                                [&](const Expr& x) { return t.sum(x); }));
      });
  return result;
}

template <auto Backward>
Tensor derivative_along(const Tensor& grad, const Tensor& result, int64_t dim) {
  return Backward(grad, result, dim, result.dtype());
}

// A mask is true where an element is left out. For scores of [batch, heads, queries, keys], one of
// type 0 may be [queries, keys], and one of type 1 may be [batch, keys].
Tensor softmax_of_rest(const Tensor& self, const Tensor& mask, std::optional<int64_t> dim,
                       std::optional<int64_t> mask_type) {
  require<TypeError>(mask.dtype() == DType::Bool, "mask must be bool, but is {}", mask);
  Shape wanted(self.sizes());
  const bool is_short = (mask_type == 0 || mask_type == 1) && mask.dim() == 2 && self.dim() == 4;
  if (is_short) wanted = {self.size(mask_type == 0 ? 2 : 0), self.size(2)};
  require(mask.sizes() == wanted, "mask must have sizes {}, but is {}", wanted, mask);
  const Tensor left_out = is_short && mask_type == 1 ? unsqueeze(unsqueeze(mask, 1), 1) : mask;
  return softmax(masked_fill(self, left_out, -std::numeric_limits<double>::infinity()),
                 dim.value_or(-1));
}

Tensor gradient_of_rest(const Tensor& grad, const Tensor& output, const Tensor& mask,
                        std::optional<int64_t> dim) {
  require(mask.sizes() == grad.sizes(), "mask is {}, but grad_output is {}", mask, grad);
  return _softmax_backward_data(masked_fill(grad, mask, 0), masked_fill(output, mask, 0),
                                dim.value_or(-1), grad.dtype());
}

}  // namespace

MaskedSoftmax masked_softmax(Trace& t, const Expr& score) {
  const Expr largest = t.max(score);
  const Expr is_masked = isinf(largest) && largest < 0;
  const Expr shift = where(is_masked, 0, largest);
  const Expr weight = exp(score - shift);
  const Expr total = where(is_masked, 1, t.sum(weight));
  return {weight * (1 / total), shift + log(total)};
}

void define_softmax(Definitions& d) {
  constexpr const char* kOwnDTypeSamples = R"(
    t[3,37], -1, False
    t[4,5,6]:special, 1, False
    t[], 0, False
    !t[3], 1, False)";
  d.define("_softmax", in_own_dtype<softmax_formula>).samples(kOwnDTypeSamples);
  d.define("_log_softmax", in_own_dtype<log_softmax_formula>).samples(kOwnDTypeSamples);
  constexpr const char* kSamples = R"(
    t[3,37], -1
    t[4,5,6]:special, 0
    t[3,4]:transposed, 1
    float32[2,2]:{-inf,-inf,0,-inf}, 1
    float32[3,0], 1
    int32[3,5], 1, dtype='float64'
    t[], 0
    !t[3], 1)";
  d.define("softmax.int", along<softmax_formula>).samples(kSamples);
  d.define("log_softmax.int", along<log_softmax_formula>).samples(kSamples);
  d.define("_safe_softmax", along<safe_softmax_formula>).samples(kSamples);
  d.alias("special_softmax", "softmax");
  d.alias("special_log_softmax", "log_softmax");

  for (const char* name : {"_softmax", "softmax.int", "_safe_softmax"}) {
    d[name].derivative("self <- grad, result, dim", derivative_along<_softmax_backward_data>);
  }
  for (const char* name : {"_log_softmax", "log_softmax.int"}) {
    d[name].derivative("self <- grad, result, dim", derivative_along<_log_softmax_backward_data>);
  }
  constexpr const char* kGradientSamples = R"(
    t[3,37], t[3,37]:-2..0, -1, t
    t[4,5,6], t[4,5,6]:0..1, 1, t
    t[], t[], 0, t
    !t[3], t[3], 1, t)";
  d.define("_softmax_backward_data", gradient_along<false>).samples(kGradientSamples);
  d.define("_log_softmax_backward_data", gradient_along<true>).samples(kGradientSamples);

  d.define("_masked_softmax", softmax_of_rest).samples(R"(
    t[2,3], bool[2,3]:{0,1,0,1,0,0}, 1, 2
    t[2,3,2,2], bool[2,2]:{0,1,0,0}, 3, 0
    t[2,4,3,3], bool[2,3]:{0,1,0,1,0,0}, None, 1
    !t[2,3], bool[3], 1, 2)");
  d.define("_masked_softmax_backward", gradient_of_rest).samples(R"(
    t[3,7], t[3,7]:0..1, bool[3,7], 1
    !t[3,7], t[3,7], bool[7])");
}

}  // namespace tenon
