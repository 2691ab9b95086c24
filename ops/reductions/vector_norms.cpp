// Norms of vectors, and scaling slices down to a norm.
#include <tenon/wants_gradient.h>

#include "norms.h"

namespace tenon {
namespace {

Tensor vector_norm(Results& results, const Tensor& self, const Scalar& ord, OptionalInts dims,
                   bool keepdim, std::optional<DType> dtype) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  const DType wide = dtype.value_or(self.dtype());
  require<TypeError>(category(wide) == category(self.dtype()) && !is_storage_only(wide) &&
                         promote(wide, self.dtype()) == wide,
                     "dtype is {}, but must be of the same kind as {} and no narrower", wide, self);
  require<TypeError>(!ord.is_complex(), "the order must be real, but is {}", ord);
  const Reduction reduction(self, dims, keepdim);
  const double order = ord.real();
  if (order < 0 || std::isinf(order)) reduction.require_elements();
  Tensor result = reduction.make_result(results, real_dtype(wide));
  Launch(self.sizes(), reduction.axes())
      .input(self)
      .option(classify_order(order, reduction.count()))
      .parameter(order)
      .row_output(result)
      .reduce("linalg_vector_norm", [](Trace& t) {
        const DType part = t.output_dtype(0);
        const DType type = is_complex(t.input_dtype(0)) ? complex_dtype(part) : part;
        t.output(0, norm_of(t, t.input(0, type)));
      });
  return result;
}

template <class... DTypeIfAny>
Tensor norm_along(const Tensor& self, const std::optional<Scalar>& p, Ints dims, bool keepdim,
                  DTypeIfAny... dtype) {
  return linalg_vector_norm(self, p.value_or(2), dims, keepdim, {dtype...});
}

Tensor sum_of_squares(const Tensor& self, OptionalInts dims, bool keepdim) {
  const Reduction reduction(self, dims, keepdim);
  Tensor result =
      Tensor::allocate(reduction.result_sizes(), real_dtype(self.dtype()), self.device());
  Launch(self.sizes(), reduction.axes())
      .input(self)
      .row_output(result)
      .reduce("linalg__powsum",
              [](Trace& t) { t.output(0, t.sum(squared_magnitude(t.input(0)))); });
  return result;
}

// A vector norm without its root.
Tensor sum_of_powers(const Tensor& self, const Scalar& ord, OptionalInts dims, bool keepdim,
                     std::optional<DType> dtype) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  const DType wanted = dtype.value_or(self.dtype());
  require_dtype(wanted, kFloats | kComplexes);
  require(!ord.is_complex(), "ord must be real, but is {}", ord);
  if (ord.equals(2) && !wants_gradient({self}))
    return sum_of_squares(to(self, wanted), dims, keepdim);
  const Tensor wide = to(to(self, wanted), compute_dtype(wanted));
  const Tensor powers = pow(ord.equals(2) && !is_complex(wanted) ? wide : abs(wide), ord);
  return to(sum(powers, dims, keepdim), real_dtype(wanted));
}

Tensor limit_norms(const Tensor& self, const Scalar& p, int64_t dim, const Scalar& limit) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  require(!p.is_complex() && p.real() > 0, "p must be positive, but is {}", p);
  require(!limit.is_complex() && limit.real() >= 0, "maxnorm can't be negative, but is {}", limit);
  require(self.dim() >= 2, "self must have at least 2 axes, but is {}", self);
  Shape others = Reduction(self).dims();
  others.erase(wrap_dim(dim, self.dim()));
  const Tensor norms = linalg_vector_norm(self, p, others, true, compute_dtype(self.dtype()));
  constexpr double kMargin = 1e-7;  // Leaves a scaled slice just inside the limit.
  const Tensor factors = where(gt(norms, limit), mul(reciprocal(add(norms, kMargin)), limit), 1);
  return to(mul(contiguous(self), factors), self.dtype());
}

}  // namespace

Tensor norm_gradient(const Tensor& grad, const Tensor& x, const Tensor& norms, double order,
                     OptionalInts dims) {
  const Reduction reduction(x, dims, true);
  if (order == 0) return zeros(x.sizes(), grad.options());
  if (order == 1) return mul(sgn(x), reduction.restored(grad));
  if (order == 2) return mul(x, reduction.restored(quotient_or_zero(grad, norms)));
  const Tensor magnitudes = abs(x);
  if (std::isinf(order)) {
    const Tensor chosen = logical_or(eq(magnitudes, reduction.restored(norms)), isnan(magnitudes));
    return mul(sgn(x), shared_among(reduction, grad, chosen));
  }
  const Tensor is_flat = logical_or(eq(x, 0), eq(reduction.restored(norms), 0));
  const Tensor ratios = where(is_flat, 1, quotient_or_zero(magnitudes, reduction.restored(norms)));
  return mul(mul(sgn(x), where(is_flat, 0, pow(ratios, order - 1))), reduction.restored(grad));
}

void define_vector_norms(Definitions& d) {
  d.define("linalg_vector_norm", vector_norm)
      .derivative(
          "self <- grad, self, result, ord, dim",
          [](const Tensor& grad, const Tensor& self, const Tensor& result, const Scalar& ord,
             OptionalInts dims) { return norm_gradient(grad, self, result, ord.real(), dims); })
      .samples(R"(
    t[3,37]
    t[37,19], 1, [0], True
    t[2,3,4], inf, [0,-1]
    t[3,5], -inf, [1]
    t[3,9]:special, 0, [1]
    t[3,5], 2.5, [1]
    t[3,5], -1, [0]
    float32[9,3]:special, 2, [1]
    float32[1]:{1e30}
    float32[3,5], dtype='float64'
    t[0,3]
    !t[0,3], inf
    !float64[3], dtype='float32')");
  d.define("norm.Scalar", [](const Tensor& self, const Scalar& p) {
     return norm_along(self, p, {}, false);
   }).samples(R"(
    t[3,37]
    t[3,5], 1)");
  d.define("norm.ScalarOpt_dtype", [](const Tensor& self, const std::optional<Scalar>& p,
                                      DType dtype) {
     return norm_along(self, p, {}, false, dtype);
   }).samples("t[3,5], None, dtype='float64'");
  d.define("norm.ScalarOpt_dim", norm_along<>).samples(R"(
    t[3,37], None, [1]
    t[3,5], 3, [0], True)");
  d.define("norm.ScalarOpt_dim_dtype", norm_along<DType>).samples(R"(
    t[3,5], 1, [1], False, dtype='float64')");
  d.define("linalg__powsum", sum_of_powers).samples(R"(
    t[3,5]
    t[3,5], 3, [1], True
    t[7], 0
    float32[7], -1.5, dtype='float64')");
  d.define("renorm", limit_norms).samples(R"(
    t[4,7], 2, 0, 5.5
    t[2,3,4], 1, -1, 12
    t[3,5], inf, 1, 3
    t[0,3], 2, 1, 1
    !t[3], 2, 0, 1
    !t[3,4], 0, 0, 1
    !t[3,4], 2, 0, -1)");
}

}  // namespace tenon
