// Matrix products with one or two sparse factors.
#include "factors.h"
#include "indexing/selection.h"
#include "overrides.h"
#include "row_products.h"

namespace tenon {
namespace sparse {
namespace {

constexpr Format kCsr{Layout::SparseCsr};

// Each entry of a meets the entries in one row of b. Memory follows the number of such products.
Tensor sparse_times_sparse(const Tensor& a, const Tensor& b) {
  const Parts left = distinct_entries(unhalved(a));
  const Parts right = distinct_entries(unhalved(b));
  const Matches matches(left.indices[1], right.indices[0]);
  const Shape sizes{a.size(0), b.size(1)};
  element_count(sizes);
  const Tensor keys = index_select(right.indices[1], 0, matches.right);
  keys.add_(index_select(left.indices[0], 0, matches.left), b.size(1));
  const Tensor terms = index_select(left.values, 0, matches.left);
  terms.mul_(index_select(right.values, 0, matches.right));
  Parts result = summed_by_key(sizes, 2, keys, terms);
  result.values = to(result.values, a.dtype());
  const Parts model = parts_of(a);
  if (model.is_coo()) return wrap(result);
  return wrap(
      in_format(result, {.layout = Layout::SparseCsr, .index_dtype = model.indices.dtype()}));
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b) {
  require_factors(a, b);
  if (!is_sparse(a)) return contiguous(t(multiply_matrices(t(b), t(a))));
  if (is_sparse(b)) return sparse_times_sparse(a, b);
  return summed_products(in_format(parts_of(a), kCsr), b);
}

Tensor multiply_and_add(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                        const Scalar& alpha) {
  require_factors(a, b);
  require_same_dtype(self, a);
  require<TypeError>(!is_sparse(self) || (is_sparse(a) && is_sparse(b)),
                     "a {} self needs two sparse factors; see sspaddmm and sparse_sampled_addmm",
                     layout_of(self));
  const Tensor product = mm(unhalved(a), unhalved(b));
  const Tensor base = is_sparse(self) ? self : expand(self, product.sizes());
  return to(scaled_sum(base, product, beta, alpha), a.dtype());
}

Tensor as_column(const Tensor& vector) {
  require(strided(vector).dim() == 1, "vec must be a vector, not {}", vector);
  return unsqueeze(vector, 1);
}

// The batch becomes one matrix, with its members along the diagonal.
Tensor multiply_batches(const Tensor& a, const Tensor& b) {
  require_factors(a, b, 3);
  if (!is_sparse(a)) return contiguous(mT(multiply_batches(mT(b), mT(a))));
  const Parts entries = entries_of(parts_of(a));
  const Tensor rows = add(entries.indices[1], entries.indices[0], a.size(1));
  const Tensor columns = add(entries.indices[2], entries.indices[0], a.size(2));
  const Parts diagonal{.sizes = {a.size(0) * a.size(1), a.size(0) * a.size(2)},
                       .indices = stack({rows, columns}),
                       .values = entries.values,
                       .coalesced = entries.coalesced};
  element_count(diagonal.sizes);
  return reshape(summed_products(in_format(diagonal, kCsr), flatten(strided(b), 0, 1)),
                 {a.size(0), a.size(1), b.size(2)});
}

Tensor multiply_any_ranks(const Tensor& a, const Tensor& b) {
  if (a.dim() == 3 && b.dim() == 3) return multiply_batches(a, b);
  if (a.dim() == 2 && b.dim() == 2) return multiply_matrices(a, b);
  if (!is_sparse(a) && a.dim() > 0 && b.dim() == 2) {
    const Ints leading = a.sizes().first(a.dim() - 1);
    return reshape(multiply_matrices(reshape(a, {element_count(leading), a.size(-1)}), b),
                   joined(leading, {b.size(1)}));
  }
  require<NotImplementedError>(a.dim() == 2 && b.dim() > 0 && !is_sparse(b),
                               "no sparse product is defined for {} and {}", a, b);
  return b.dim() == 1 ? mv(a, b) : contiguous(mT(multiply_any_ranks(mT(b), t(a))));
}

// A whole row of the product for each row of a that has entries.
Tensor nonzero_rows(const Tensor& a, const Tensor& b) {
  require_factors(a, strided(b));
  const Parts entries = coalesced(parts_of(a, Layout::SparseCoo));
  const Groups rows(entries.indices[0]);
  const Parts packed{Layout::SparseCsr,
                     {rows.count(), a.size(1)},
                     offsets_of(rows.numbers, rows.count()),
                     entries.indices[1],
                     entries.values};
  return wrap({.sizes = {a.size(0), b.size(1)},
               .indices = unsqueeze(rows.distinct, 0),
               .values = summed_products(packed, b),
               .coalesced = true});
}

Tensor nonzero_rows_by_element(const Tensor& a, const Tensor& b) {
  const Parts rows = parts_of(nonzero_rows(a, b));
  const Tensor keys =
      unsqueeze(rows.indices[0] * b.size(1), 1) + arange(b.size(1), rows.indices.options());
  return wrap({.sizes = rows.sizes,
               .indices = indices_at(flatten(keys), rows.sizes),
               .values = flatten(rows.values),
               .coalesced = true});
}

Tensor add_nonzero_rows(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                        const Scalar& alpha) {
  parts_of(self, Layout::SparseCoo);
  require_factors(a, b);
  require_same_dtype(self, a);
  return to(scaled_sum(self, nonzero_rows_by_element(unhalved(a), unhalved(b)), beta, alpha),
            a.dtype());
}

// The product is computed only where self has entries. One matrix may serve for a batch.
Tensor sampled_product(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                       const Scalar& alpha) {
  Parts pattern = parts_of(self, Layout::SparseCsr);
  require_factors(strided(a), strided(b), a.dim());
  require_same_dtype(self, a);
  const Ints batch = a.sizes().first(a.dim() - 2);
  const Shape sizes = joined(batch, {a.size(-2), b.size(-1)});
  require(pattern.dense_dim() == 0 &&
              (self.sizes() == Ints(sizes) || self.sizes() == Ints(sizes).last(2)),
          "self is {}, but the product has sizes {}", self, sizes);
  pattern.sizes = sizes;
  for (Tensor* part : {&pattern.offsets, &pattern.indices, &pattern.values}) {
    *part = expand(*part, joined(batch, {-1}));
  }
  const Tensor rows = lines_of(pattern.offsets, pattern.count());
  Tensor columns = flatten(pattern.indices);
  if (!batch.empty()) {
    columns = add(columns, floor_divide(rows, std::max<int64_t>(a.size(-2), 1)), b.size(-1));
  }
  const Tensor dots =
      row_dots(flatten(unhalved(a), 0, -2), rows, flatten(mT(unhalved(b)), 0, -2), columns);
  return wrap(
      pattern.with(to(scaled_sum(flatten(pattern.values), dots, beta, alpha), self.dtype())));
}

// The primitives have no sparse factorization, so this takes the dense matrix's time and memory.
Tensor solve_densely(const Tensor& a, const Tensor& b, bool left) {
  require(parts_of(a, Layout::SparseCsr).dense_dim() == 0 && a.dim() == 2,
          "A must be a matrix, not {}", a);
  require_same_dtype(a, strided(b));
  return to(linalg_solve(to_dense(unhalved(a)), unhalved(b), left), a.dtype());
}

}  // namespace

void override_products(Overrides& o) {
  using In = const Tensor&;
  o.define("mm", multiply_matrices);
  o.define("addmm", multiply_and_add);
  o.define("bmm", multiply_batches);
  o.define("matmul", multiply_any_ranks);
  o.define("mv",
           [](In self, In vec) { return squeeze(multiply_matrices(self, as_column(vec)), 1); });
  o.define("addmv", [](In self, In mat, In vec, const Scalar& beta, const Scalar& alpha) {
    return squeeze(multiply_and_add(unsqueeze(strided(self), -1), mat, as_column(vec), beta, alpha),
                   1);
  });
  o.define("linear", [](In input, In weight, In bias) {
    if (!bias.defined()) return matmul(input, t(weight));
    require_same_dtype(input, strided(bias));
    require_same_dtype(input, weight);
    const Tensor product = matmul(unhalved(input), t(unhalved(weight)));
    return to(expand(bias, product.sizes()) + product, input.dtype());
  });
}

}  // namespace sparse

void define_sparse_products(Definitions& d) {
  using namespace sparse;
  d.define("_sparse_mm", [](const Tensor& a, const Tensor& b) { return mm(a, b); });
  d.define("_sparse_addmm",
           [](const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
              const Scalar& alpha) { return addmm(self, a, b, beta, alpha); });
  d.define("_sparse_sparse_matmul", [](const Tensor& a, const Tensor& b) {
    require_factors(a, b);
    return sparse_times_sparse(a, b);
  });
  d.define("hspmm", nonzero_rows);
  d.define("smm", nonzero_rows_by_element);
  d.define("sspaddmm", add_nonzero_rows);
  d.define("sparse_sampled_addmm", sampled_product);
  d.define("_spsolve", solve_densely).data_dependent();
}

}  // namespace tenon
