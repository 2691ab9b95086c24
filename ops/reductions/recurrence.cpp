#include "recurrence.h"

#include <tenon/wants_gradient.h>

namespace tenon {
namespace {

// Composes the maps s -> factor * s + term, each given as the two or as their parts.
Exprs compose_steps(Span<Expr> earlier, Span<Expr> later) {
  if (later.size() == 2) return {later[0] * earlier[0], later[0] * earlier[1] + later[1]};
  const Expr factor = complex(later[0], later[1]);
  const Expr product = factor * complex(earlier[0], earlier[1]);
  const Expr term = factor * complex(earlier[2], earlier[3]) + complex(later[2], later[3]);
  return {real(product), imag(product), real(term), imag(term)};
}

Tensor forward_recurrence(const Tensor& factors, const Tensor& terms, int64_t axis) {
  Tensor sums =
      Tensor::allocate(terms.sizes(), promote(factors.dtype(), terms.dtype()), terms.device());
  Launch(terms.sizes(), axis_bit(axis))
      .input(factors)
      .input(terms)
      .output(sums)
      .scan("recurrence", [](Trace& t) {
        const Expr a = t.input(0, t.output_dtype(0));
        const Expr b = t.input(1, t.output_dtype(0));
        if (!is_complex(a.type())) return t.output(0, t.combine({a, b}, {1, 0}, compose_steps)[1]);
        const Exprs parts =
            t.combine({real(a), imag(a), real(b), imag(b)}, {1, 0, 0, 0}, compose_steps);
        t.output(0, complex(parts[2], parts[3]));
      });
  return sums;
}

}  // namespace

Tensor shifted(const Tensor& x, int64_t dim, int64_t count, const Scalar& fill) {
  if (x.size(dim) == 0) return x;
  Shape pads(2 * (x.dim() - wrap_dim(dim, x.dim())), 0);
  pads[pads.size() - 2] = count;
  pads.back() = -count;
  return constant_pad_nd(x, pads, fill);
}

Tensor backward_recurrence(const Tensor& factors, const Tensor& terms, int64_t dim) {
  if (!wants_gradient({factors, terms})) {
    return flip(
        forward_recurrence(flip(factors, dim), flip(terms, dim), wrap_dim(dim, terms.dim())), dim);
  }
  // Each step doubles the number of terms that an element has taken in.
  Tensor sums = terms;
  Tensor products = factors;
  for (int64_t reach = 1; reach < terms.size(dim); reach *= 2) {
    sums = addcmul(sums, products, shifted(sums, dim, -reach, 0));
    products = mul(products, shifted(products, dim, -reach, 0));
  }
  return sums;
}

}  // namespace tenon
