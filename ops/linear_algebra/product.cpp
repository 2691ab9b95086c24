#include "product.h"

#include <tenon/generated/functions.h>
#include <tenon/lazy_signs.h>
#include <tenon/promotion.h>

namespace tenon {
namespace {

bool has_batch(const Tensor& factor, Ints batch) {
  return factor.sizes().first(factor.sizes().size() - 2) == batch;
}

Tensor with_batch(const Tensor& factor, Ints batch) {
  Shape sizes(batch);
  sizes.append(factor.sizes().last(2));
  Shape strides(sizes.size() - factor.sizes().size());
  for (int64_t axis = 0; axis < factor.dim(); ++axis) {
    strides.push_back(factor.sizes()[axis] == sizes[strides.size()] ? factor.strides()[axis] : 0);
  }
  return factor.view_with(sizes, strides, factor.storage_offset());
}

// Libraries take no matrix that repeats a row or a column, and a half type has no other fast way.
bool needs_writing_out(const Tensor& factor) {
  const auto repeats = [&](int64_t axis) {
    return factor.stride(axis) == 0 && factor.size(axis) > 1;
  };
  return is_half(factor.dtype()) && factor.numel() > 0 && (repeats(-1) || repeats(-2));
}

// The batch still repeats where it did.
Tensor written_out(const Tensor& factor) {
  Shape sizes(factor.sizes());
  for (int64_t axis = 0; axis < factor.dim() - 2; ++axis) {
    if (factor.stride(axis) == 0) sizes[axis] = 1;
  }
  return contiguous(factor.view_with(sizes, factor.strides(), factor.storage_offset()));
}

// A view in another dtype sees only memory.
Tensor in_memory(const Tensor& factor) { return signs_of(factor) != 0 ? clone(factor) : factor; }

// A real view of a complex factor with two more leading axes, one of which chooses the part.
Tensor parts_along(const Tensor& factor, size_t axis) {
  Shape sizes{2, 2};
  sizes.append(factor.sizes());
  Shape strides{0, 0};
  strides[axis] = 1;
  for (const int64_t stride : factor.strides()) strides.push_back(2 * stride);
  return factor.view_with(sizes, strides, 2 * factor.storage_offset(), real_dtype(factor.dtype()));
}

// Input 0 is the addend, and parameters 0 and 1 are beta and alpha.
Expr scaled_sum(Trace& t, const Expr& product) {
  const DType type = product.type();
  const Expr scaled = t.option(0) != 0 ? t.parameter(1, type) * product : product;
  const Expr addend = t.input(0);
  if (!addend.defined()) return scaled;
  return scaled + (t.option(1) != 0 ? t.parameter(0, type) * addend : addend);
}

Launch& add_terms(Launch&& launch, const ProductTerms& terms) {
  return launch.input(terms.beta.equals(0) ? Tensor() : terms.addend)
      .parameter(terms.beta)
      .parameter(terms.alpha)
      .option(terms.alpha.equals(1) ? 0 : 1)
      .option(terms.beta.equals(1) ? 0 : 1);
}

// One real product gives all four products of the parts.
void write_complex_product(const Tensor& result, const Tensor& a, const Tensor& b,
                           const ProductTerms& terms) {
  Shape sizes{2, 2};
  sizes.append(result.sizes());
  const Tensor parts = Tensor::allocate(sizes, real_dtype(a.dtype()), result.device());
  Launch(sizes).output(parts).matmul(parts_along(in_memory(a), 0), parts_along(in_memory(b), 1));
  const auto part = [&](int64_t n) {
    return parts.view_with(result.sizes(), parts.strides().from(2), n * result.numel());
  };
  add_terms(Launch(result.sizes()), terms)
      .input(part(0))
      .input(part(1))
      .input(part(2))
      .input(part(3))
      .output(result)
      .map("addmm", [](Trace& t) {
        t.output(0, scaled_sum(t, complex(t.input(1) - t.input(4), t.input(2) + t.input(3))));
      });
}

}  // namespace

void write_product(const Tensor& result, const Tensor& a, const Tensor& b,
                   const ProductTerms& terms) {
  const Ints sizes = result.sizes();
  const Ints batch = sizes.first(sizes.size() - 2);
  if (result.numel() > 0 && needs_writing_out(a))
    return write_product(result, written_out(a), b, terms);
  if (result.numel() > 0 && needs_writing_out(b))
    return write_product(result, a, written_out(b), terms);
  if (!has_batch(a, batch)) return write_product(result, with_batch(a, batch), b, terms);
  if (!has_batch(b, batch)) return write_product(result, a, with_batch(b, batch), terms);

  const bool has_addend = terms.addend.defined() && !terms.beta.equals(0);
  if (terms.alpha.equals(0) || a.dtype() == DType::Bool) {
    add_terms(Launch(sizes), {terms.addend, terms.beta}).output(result).map("addmm", [](Trace& t) {
      t.output(0, scaled_sum(t, constant(0, t.output_dtype(0))));
    });
  } else if (is_complex(a.dtype())) {
    write_complex_product(result, a, b, terms);
  } else if (!terms.alpha.equals(1) || (has_addend && !terms.beta.equals(1))) {
    add_terms(Launch(sizes), terms).output(result).matmul(a, b, "addmm", [](Trace& t) {
      t.output(0, scaled_sum(t, t.product()));
    });
  } else if (has_addend) {
    Launch(sizes)
        .borrowing()
        .input(terms.addend)
        .output(result)
        .matmul(a, b, "addmm", [](Trace& t) { t.output(0, t.product() + t.input(0)); });
  } else {
    Launch(sizes).borrowing().output(result).matmul(a, b);
  }
}

void require_factors(const Tensor& a, const Tensor& b) {
  require<TypeError>(a.dtype() == b.dtype(), "the factors must have one dtype, but are {} and {}",
                     a, b);
  require_dtype(a.dtype(), a.numel() == 0 || b.numel() == 0 ? kComputable : kNumbers);
}

Tensor transposed_matrices(const Tensor& tensor) {
  Shape sizes(tensor.sizes());
  Shape strides(tensor.strides());
  std::swap(sizes.back(), sizes[sizes.size() - 2]);
  std::swap(strides.back(), strides[strides.size() - 2]);
  return tensor.view_with(sizes, strides, tensor.storage_offset());
}

Tensor conjugated(const Tensor& tensor) {
  return is_complex(tensor.dtype()) ? conj(tensor) : tensor;
}

Tensor unscaled_gradient(const Tensor& grad, const Scalar& coefficient) {
  if (coefficient.equals(1)) return grad;
  return mul(grad, coefficient.imag() == 0
                       ? Scalar(coefficient.real())
                       : Scalar::complex(coefficient.real(), -coefficient.imag()));
}

}  // namespace tenon
