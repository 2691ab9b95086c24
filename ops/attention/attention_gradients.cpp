// Attention for training: its gradients, and its form as separate operators.
#include <tenon/definitions.h>
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "blocks.h"
#include "linear_algebra/product.h"
#include "normalization/widened.h"

namespace tenon {
namespace {

using Gradients = std::tuple<Tensor, Tensor, Tensor>;

// With a head for each of the query's.
Tensor for_each_head(const Attention& attention, const Tensor& shared) {
  if (!attention.shares_heads || shared.size(-3) == attention.query.size(-3)) return shared;
  return repeat_interleave(shared, attention.query.size(-3) / shared.size(-3), -3);
}

Tensor weights_by_operators(const Attention& attention) {
  const Tensor keys = for_each_head(attention, widened(attention.key));
  Tensor scores = matmul(widened(attention.query) * attention.factor(), transpose(keys, -2, -1));
  if (const Tensor& mask = attention.mask; mask.defined()) {
    scores = mask.dtype() == DType::Bool ? where(mask, scores, kExcluded) : scores + mask;
  }
  if (attention.is_causal) {
    const Tensor all =
        ones(scores.sizes().last(2), {.dtype = DType::Bool, .device = scores.device()});
    scores = where(tril(all), scores, kExcluded);
  }
  return _safe_softmax(scores, -1);
}

std::tuple<Tensor, Tensor> attend_by_operators(const Tensor& query, const Tensor& key,
                                               const Tensor& value, const Tensor& attn_mask,
                                               double dropout_p, bool is_causal,
                                               const Tensor& dropout_mask,
                                               std::optional<double> scale, bool enable_gqa) {
  // Unlike the public operator, this one adds a mask of bools as it would any other.
  const bool is_bool = attn_mask.defined() && attn_mask.dtype() == DType::Bool;
  const Tensor mask = is_bool ? to(attn_mask, query.dtype()) : attn_mask;
  const Attention attention{query, key, value, mask, dropout_p, is_causal, scale, enable_gqa};
  attention.result_sizes();
  require(!is_causal || !mask.defined(), "give attn_mask or is_causal, not both");
  Tensor weights = weights_by_operators(attention);
  const bool is_given = dropout_p > 0 && dropout_mask.defined();
  if (dropout_p > 0) {
    weights = is_given ? masked_fill(weights, logical_not(dropout_mask), 0)
                       : dropout(weights, dropout_p, true);
  }
  const Tensor values = for_each_head(attention, widened(value));
  return {to(matmul(weights, is_given ? values / (1 - dropout_p) : values), query.dtype()),
          to(weights, query.dtype())};
}

// Inputs 2 to 4 are the weights' gradient, and for each row its mean under the weights and the
// logarithm of the total.
void slopes_formula(Trace& t) {
  const Expr weight = exp(masked_score(t) - t.input(4));
  t.output(0, weight);
  t.output(1, weight * (t.input(2) - t.input(3)) * t.parameter(0, weight.type()));
}

// The weights are computed again from the totals, for one block of queries at a time.
std::array<Tensor, 4> gradients_by_blocks(const Attention& attention, const Tensor& grad,
                                          const Tensor& result, const Tensor& log_totals) {
  const Tensor& query = attention.query;
  const TensorOptions options{.dtype = compute_dtype(query.dtype()), .device = query.device()};
  const auto allocate = [&](Ints sizes) {
    return Tensor::allocate(sizes, *options.dtype, query.device());
  };
  const Ints batch = query.sizes().first(2);
  const Tensor means = allocate(with_matrix(batch, query.size(2), 1));
  Launch(grad.sizes(), axis_bit(3))
      .input(grad)
      .input(result)
      .row_output(means)
      .reduce("attention_backward", [](Trace& t) { t.output(0, t.sum(t.input(0) * t.input(1))); });

  const Tensor to_query = allocate(query.sizes());
  const Shape key_sizes = with_matrix(batch, attention.key.size(2), query.size(3));
  const Tensor to_key = zeros(key_sizes, options);
  const Tensor to_value = zeros(key_sizes, options);
  for (const Block& block : attention.blocks(batch)) {
    const Tensor scores = block.products(batch, query, attention.key);
    const Tensor weights = Tensor::allocate(scores.sizes(), query.dtype(), query.device());
    const Tensor slopes = Tensor::allocate(scores.sizes(), query.dtype(), query.device());
    attention.scoring(block, scores, 0)
        .input(block.products(batch, grad, attention.value))
        .input(block.queries_of(means))
        .input(block.queries_of(log_totals))
        .output(weights)
        .output(slopes)
        .map("attention_backward", slopes_formula);
    write_grouped_product(block.queries_of(to_query), slopes, block.keys_of(attention.key));
    const auto accumulate = [&](const Tensor& total, const Tensor& factors, const Tensor& rows) {
      const Tensor part = block.keys_of(total);
      write_product(part, transposed_matrices(factors), block.queries_of(rows),
                    {block.first > 0 ? part : Tensor()});
    };
    accumulate(to_key, slopes, query);
    accumulate(to_value, weights, grad);
  }
  return {to_query, to_key, to_value, {}};
}

Gradients gradients(Results& results, const Tensor& grad, const Tensor& query, const Tensor& key,
                    const Tensor& value, const Tensor& result, const Tensor& log_totals,
                    double dropout_p, bool is_causal, const Tensor& attn_mask,
                    std::optional<double> scale) {
  const Attention attention{query, key, value, attn_mask, dropout_p, is_causal, scale, true};
  attention.require_fused_form();
  const Shape sizes = attention.result_sizes();
  require(grad.sizes() == sizes && result.sizes() == sizes &&
              log_totals.sizes() == Ints(sizes).first(3) && grad.dtype() == query.dtype(),
          "grad_out, out and logsumexp are {}, {} and {}, but the query is {}", grad, result,
          log_totals, query);
  const auto [to_query, to_key, to_value, to_mask] =
      wants_gradient({grad, query, key, value, result, log_totals, attn_mask})
          ? attention.gradients_by_operators(grad)
          : gradients_by_blocks(attention, grad, result, unsqueeze(log_totals, -1));
  const auto laid_out = [&](int index, const Tensor& gradient, const Tensor& like) {
    return results
        .make(index, like.sizes(), strides_in_order(like.sizes(), {0, 2, 1, 3}), like.dtype(),
              like.device())
        .copy_(summed_over_groups(gradient, like));
  };
  return {laid_out(0, to_query, query), laid_out(1, to_key, key), laid_out(2, to_value, value)};
}

}  // namespace

Tensor summed_over_groups(const Tensor& gradient, const Tensor& shared) {
  if (gradient.size(1) == shared.size(1)) return gradient;
  return sum(unflatten(gradient, 1, {shared.size(1), -1}), Ints{2});
}

std::array<Tensor, 4> Attention::gradients_by_operators(const Tensor& grad) const {
  const Tensor weights = weights_by_operators(*this);
  const Tensor values = for_each_head(*this, widened(value));
  const Tensor to_scores = _softmax_backward_data(matmul(widened(grad), transpose(values, 2, 3)),
                                                  weights, -1, weights.dtype());
  const Tensor slopes = to_scores * factor();
  return {matmul(slopes, for_each_head(*this, widened(key))),
          matmul(transpose(slopes, 2, 3), widened(query)),
          matmul(transpose(weights, 2, 3), widened(grad)), to_scores};
}

void define_attention_gradients(Definitions& d) {
  d.define("_scaled_dot_product_attention_math", attend_by_operators).random().samples(R"(
    t[2,3,5,8]:-1..1, t[2,3,7,8]:-1..1, t[2,3,7,4]:0..1, t[5,7]
    t[5,8]:-1..1, t[7,8]:-1..1, t[7,4]:0..1, bool[5,7]
    t[6,5,8]:-1..1, t[2,7,8]:-1..1, t[2,7,8]:0..1, is_causal=True, scale=0.5, enable_gqa=True
    t[5,8]:-1..1, t[7,8]:-1..1, t[7,4]:0..1, None, 0.5, False, bool[5,7]
    !t[5,8], t[7,8], t[7,4], t[5,7], is_causal=True)");
  d["_scaled_dot_product_flash_attention_for_cpu"]
      .derivative(
          "query, key, value <- grad, query, key, value, result, result1, dropout_p, is_causal, "
          "attn_mask, scale",
          _scaled_dot_product_flash_attention_for_cpu_backward)
      .no_derivative("attn_mask");
  d.define("_scaled_dot_product_flash_attention_for_cpu_backward", gradients).samples(R"(
    float32[2,3,5,8], float32[2,3,5,8]:-1..1, float32[2,3,7,8]:-1..1, float32[2,3,7,8]:0..1, float32[2,3,5,8]:0..1, float32[2,3,5]:2..3, 0.0, False, attn_mask=float32[5,7]:-1..1
    float64[2,4,5,8], float64[2,4,5,8]:-1..1, float64[2,2,7,8]:-1..1, float64[2,2,7,8], float64[2,4,5,8], float64[2,4,5]:2..3, 0.0, True, scale=0.5)");
}

}  // namespace tenon
