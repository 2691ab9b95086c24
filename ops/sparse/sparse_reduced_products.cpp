// A CSR matrix times a strided one, with a mean, maximum or minimum in place of the sum.
#include "factors.h"
#include "row_products.h"

namespace tenon {
namespace sparse {
namespace {

enum class Rule : uint8_t { Sum, Mean, Max, Min };

Rule parse_rule(std::string_view name) {
  if (name == "sum") return Rule::Sum;
  if (name == "mean") return Rule::Mean;
  if (name == "amax" || name == "max") return Rule::Max;
  require(name == "amin" || name == "min",
          "reduce must be 'sum', 'mean', 'amax' or 'amin', but is '{}'", name);
  return Rule::Min;
}

Parts checked_matrix(const Tensor& self, const Tensor& other) {
  require_factors(self, strided(other));
  require_dtype(self.dtype(), kFloats);
  return parts_of(self, Layout::SparseCsr);
}

Tensor per_entry(const Tensor& rows, const Parts& a) {
  return rows / unsqueeze(clamp_min(diff(a.offsets), 1), 1);
}

// The second result is empty unless each element comes from one entry.
std::tuple<Tensor, Tensor> reduce_products(const Tensor& self, const Tensor& other,
                                           std::string_view reduce) {
  const Parts a = checked_matrix(self, other);
  const Rule rule = parse_rule(reduce);
  if (rule >= Rule::Max) return extreme_products(a, other, rule == Rule::Max);
  const Tensor result = rule == Rule::Sum
                            ? summed_products(a, other)
                            : to(per_entry(summed_products(a, unhalved(other)), a), other.dtype());
  return {result, new_empty(a.indices, {0})};
}

// Each of these gives the gradients of a's values and of the weight, or None where not wanted.
std::tuple<Tensor, Tensor> sum_gradients(const Parts& a, const Tensor& grad, const Tensor& weight,
                                         Span<bool> wanted) {
  const Tensor places = entries_of(a).indices;
  return {wanted[0] ? row_dots(grad, places[0], weight, places[1]) : Tensor(),
          wanted[1] ? mm(t(unhalved(wrap(a))), grad) : Tensor()};
}

// An empty row's gradient goes to one more entry, in one more column, and is dropped.
std::tuple<Tensor, Tensor> extreme_gradients(const Parts& a, const Tensor& grad,
                                             const Tensor& weight, const Tensor& winners) {
  require(winners.sizes() == grad.sizes(), "arg_out is {}, but grad_out is {}", winners, grad);
  const Tensor entries = to(winners, DType::Int64);
  const Tensor columns =
      take(constant_pad_nd(to(a.indices, DType::Int64), {0, 1}, a.sizes[1]), entries);
  const Tensor values = constant_pad_nd(unhalved(a.values), {0, 1});
  const Tensor padded = constant_pad_nd(weight, {0, 0, 0, 1});
  const Tensor of_values = index_add(zeros_like(values), 0, flatten(entries),
                                     flatten(grad * gather(padded, 0, columns)));
  const Tensor of_weight =
      scatter_add(zeros_like(padded), 0, columns, grad * take(values, entries));
  return {slice(of_values, 0, 0, -1), slice(of_weight, 0, 0, -1)};
}

std::tuple<Tensor, Tensor> reduction_gradients(const Tensor& self, const Tensor& grad_out,
                                               const Tensor& weight, std::string_view reduce,
                                               const Tensor& winners, Span<bool> wanted) {
  const Parts a = checked_matrix(self, weight);
  const Rule rule = parse_rule(reduce);
  require(wanted.size() == 2, "output_mask needs two flags, not {}", wanted.size());
  require(strided(grad_out).sizes() == Ints{self.size(0), weight.size(1)} &&
              grad_out.dtype() == self.dtype(),
          "grad_out is {}, but the factors are {} and {}", grad_out, self, weight);
  const Tensor grad = rule == Rule::Mean ? per_entry(unhalved(grad_out), a) : unhalved(grad_out);
  const auto [of_values, of_weight] =
      rule >= Rule::Max ? extreme_gradients(a, grad, unhalved(weight), strided(winners))
                        : sum_gradients(a, grad, unhalved(weight), wanted);
  return {wanted[0] ? wrap(a.with(to(of_values, self.dtype()))) : Tensor(),
          wanted[1] ? to(of_weight, self.dtype()) : Tensor()};
}

}  // namespace
}  // namespace sparse

void define_sparse_reduced_products(Definitions& d) {
  d.define("_sparse_mm.reduce", [](const Tensor& a, const Tensor& b, std::string_view reduce) {
    return std::get<0>(sparse::reduce_products(a, b, reduce));
  });
  d.define("_sparse_mm_reduce_impl", sparse::reduce_products);
  d.define("_sparse_mm_reduce_impl_backward", sparse::reduction_gradients);
}

}  // namespace tenon
