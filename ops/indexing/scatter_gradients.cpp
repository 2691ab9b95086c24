#include "scatter_gradients.h"

#include "selection.h"

namespace tenon {
namespace {

// From the index's shape to the source's, whose further elements are unused.
Tensor padded(const Tensor& used, Ints source_sizes) {
  if (used.numel() == element_count(source_sizes)) return reshape(used, source_sizes);
  Tensor all = new_zeros(used, source_sizes);
  if (used.numel() > 0) copy_(used_part(all, used), used);
  return all;
}

// Each element of self, with the values that are sent to it.
struct Groups {
  Tensor spread(const Tensor& of_each_group) const { return gather(of_each_group, dim, index); }
  Tensor sums(const Tensor& own, const Tensor& sent) const {
    return scatter_add(own, dim, index, sent);
  }
  Tensor counts(const Tensor& own, const Tensor& sent) const {
    return sums(to(own, DType::Int32), to(sent, DType::Int32));
  }

  int64_t dim;
  const Tensor& index;
};

using Pair = std::pair<Tensor, Tensor>;

// The product of each factor's companions. A zero can't be divided out of the result, so it takes
// the product of those that aren't zero, times the other zero if there is just one.
Pair other_factors(const Groups& groups, const Tensor& own, const Tensor& sent,
                   const Tensor& result) {
  const Tensor own_is_zero = eq(own, 0);
  const Tensor sent_is_zero = eq(sent, 0);
  const Tensor zeros = groups.counts(own_is_zero, sent_is_zero);
  const Tensor own_safe = masked_fill(own, own_is_zero, 1);
  const Tensor sent_safe = masked_fill(sent, sent_is_zero, 1);
  const Tensor rest = scatter_reduce(own_safe, groups.dim, groups.index, sent_safe, "prod");
  const Tensor all_zeros = groups.sums(where(own_is_zero, own, 0), where(sent_is_zero, sent, 0));
  const auto others = [&](const Tensor& x, const Tensor& is_zero, const Tensor& safe, auto at) {
    const Tensor& count = at(zeros);
    const Tensor other_zero =
        where(eq(count, 2), sub(at(all_zeros), x), to(eq(count, 1), x.dtype()));
    return conj(where(is_zero, mul(at(rest), other_zero), div(at(result), safe)));
  };
  return {others(own, own_is_zero, own_safe, std::identity()),
          others(sent, sent_is_zero, sent_safe, [&](const Tensor& x) { return groups.spread(x); })};
}

}  // namespace

Tensor slices_gradient(const Tensor& grad, int64_t dim, const Tensor& index, Ints source_sizes) {
  return reshape(index_select(with_an_axis(grad), dim, index), source_sizes);
}

Tensor elements_gradient(const Tensor& grad, int64_t dim, const Tensor& index, Ints source_sizes) {
  return padded(gather(grad, dim, index), source_sizes);
}

std::tuple<Tensor, Tensor> reduction_gradients(const Tensor& grad, const Tensor& self, int64_t dim,
                                               const Tensor& index, const Tensor& source,
                                               std::string_view reduce, bool include_self,
                                               const Tensor& result) {
  if (index.numel() == 0) return {grad, zeros_like(source)};
  const Groups groups{dim, index};
  const auto left_out = [&](const Tensor& own, const Scalar& instead) {
    return include_self ? own : scatter(own, dim, index, instead);
  };
  const Tensor sent = reshape(used_part(source, index), index.sizes());
  const auto [of_self, of_sent] = [&]() -> Pair {
    if (reduce == "sum") return {grad, groups.spread(grad)};
    if (reduce == "prod") {
      const auto [own, others] = other_factors(groups, left_out(self, 1), sent, result);
      return {mul(grad, own), mul(groups.spread(grad), others)};
    }
    const bool is_mean = reduce == "mean";
    const TensorOptions flags{.dtype = DType::Bool};
    const Tensor own_shares = left_out(is_mean ? ones_like(self, flags) : eq(self, result), false);
    const Tensor sent_shares = is_mean ? ones_like(sent, flags) : eq(sent, groups.spread(result));
    const Tensor share = div(grad, clamp_min(groups.counts(own_shares, sent_shares), 1));
    return {where(own_shares, share, 0), where(sent_shares, groups.spread(share), 0)};
  }();
  return {left_out(of_self, 0), padded(of_sent, source.sizes())};
}

}  // namespace tenon
