// softmax(scale * query * key^T + mask) * value, as a product, one reduce and a product.
#include <tenon/plugin/variants.h>
#include <tenon/pointwise.h>
#include <tenon/wants_gradient.h>

#include "blocks.h"
#include "normalization/softmax.h"

namespace tenon {
namespace {

void weights_formula(Trace& t) {
  const auto [weight, log_total] = masked_softmax(t, masked_score(t));
  t.output(0, weight);
  t.output(1, log_total);
}

// Returns false, having done nothing, unless the call fits TENON_ATTENTION and a plugin takes it.
bool write_by_routine(const Attention& attention, const Tensor& result) {
  const auto& [query, key, value, mask, dropout_p, is_causal, scale, shares_heads] = attention;
  if (dropout_p > 0 || result.dim() > 4 || result.numel() == 0 || key.numel() == 0 ||
      (mask.defined() &&
       (is_causal || (mask.dtype() != DType::Bool && mask.dtype() != query.dtype())))) {
    return false;
  }
  const auto heads_of = [](const Tensor& x) { return x.dim() > 2 ? x.size(-3) : 1; };
  const int64_t groups = std::max(heads_of(key), heads_of(value));
  if (heads_of(key) != heads_of(value) && std::min(heads_of(key), heads_of(value)) != 1)
    return false;
  const int64_t batch = result.dim() == 4 ? result.size(0) : 1;
  const int64_t heads = heads_of(result);
  const auto with_heads = [&](const Tensor& x, int64_t count) {
    const Shape sizes{batch, count, x.size(-2), x.size(-1)};
    return x.sizes() == sizes ? x : expand(x, sizes);
  };
  SmallVector<Tensor, 4> inputs{with_heads(query, heads), with_heads(key, groups),
                                with_heads(value, groups)};
  if (mask.defined()) inputs.push_back(expand(mask, {batch, heads, query.size(-2), key.size(-2)}));
  return launch_routine({TENON_ATTENTION, is_causal ? TENON_ATTEND_CAUSALLY : TENON_ATTEND_TO_ALL,
                         attention.factor()},
                        inputs, {with_heads(result, heads)});
}

// `log_totals` has a last axis of size 1, or is undefined.
void write_by_blocks(const Attention& attention, const Tensor& result, const Tensor& log_totals) {
  const Shape batch = attention.broadcast_with(batch_of(attention.query), attention.key);
  for (const Block& block : attention.blocks(batch)) {
    const Tensor scores = block.products(batch, attention.query, attention.key);
    Tensor weights = Tensor::allocate(scores.sizes(), result.dtype(), result.device());
    attention.scoring(block, scores, axis_bit(scores.dim() - 1))
        .output(weights)
        .row_output(block.queries_of(log_totals))
        .reduce("attention", weights_formula);
    if (attention.dropout_p > 0) weights = dropout(weights, attention.dropout_p, true);
    write_grouped_product(block.queries_of(result), weights, block.keys_of(attention.value));
  }
}

// The form with totals keeps no weights for the gradient, but can't give one to a mask.
Tensor attend_tracked(const Attention& attention) {
  auto [query, key, value, mask, dropout_p, is_causal, scale, shares_heads] = attention;
  if (mask.defined() && mask.dtype() == DType::Bool)
    mask = where(mask, zeros({}, query.options()), kExcluded);
  if (attention.is_fusable() && !wants_gradient({mask})) {
    return std::get<0>(
        _scaled_dot_product_flash_attention_for_cpu(query, key, value, 0, is_causal, mask, scale));
  }
  return std::get<0>(_scaled_dot_product_attention_math(query, key, value, mask, dropout_p,
                                                        is_causal, {}, scale, shares_heads));
}

int64_t choose_form(const Tensor& query, const Tensor& key, const Tensor& value,
                    const Tensor& attn_mask, double dropout_p, bool is_causal,
                    std::optional<double> scale, bool enable_gqa) {
  const Attention attention{query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa};
  // PyTorch's numbers for its SDPBackend.
  constexpr int64_t kMath = 0;
  constexpr int64_t kFlash = 1;
  return attention.is_fusable() && !wants_gradient({attn_mask}) ? kFlash : kMath;
}

Tensor attend(Results& results, const Tensor& query, const Tensor& key, const Tensor& value,
              const Tensor& attn_mask, double dropout_p, bool is_causal,
              std::optional<double> scale, bool enable_gqa) {
  const Attention attention{query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa};
  const Shape sizes = attention.result_sizes();
  const bool is_fusable = attention.is_fusable();
  require(is_fusable || !is_causal || !attn_mask.defined(),
          "give attn_mask or is_causal, not both");
  if (wants_gradient({query, key, value, attn_mask})) return attend_tracked(attention);
  Tensor result =
      results.make(0, sizes, is_fusable ? strides_like(sizes, {query}) : contiguous_strides(sizes),
                   query.dtype(), query.device());
  if (!write_by_routine(attention, result)) write_by_blocks(attention, result, {});
  return result;
}

std::tuple<Tensor, Tensor> attend_with_totals(Results& results, const Tensor& query,
                                              const Tensor& key, const Tensor& value,
                                              double dropout_p, bool is_causal,
                                              const Tensor& attn_mask,
                                              std::optional<double> scale) {
  const Attention attention{query, key, value, attn_mask, dropout_p, is_causal, scale, true};
  attention.require_fused_form();
  const Shape sizes = attention.result_sizes();
  Tensor result =
      results.make(0, sizes, strides_like(sizes, {query}), query.dtype(), query.device());
  const Ints rows = Ints(sizes).first(3);
  Tensor log_totals = results.make(1, rows, strides_in_order(rows, {0, 2, 1}),
                                   compute_dtype(query.dtype()), query.device());
  write_by_blocks(attention, result, unsqueeze(log_totals, -1));
  return {result, log_totals};
}

}  // namespace

void define_attention(Definitions& d) {
  d.define("scaled_dot_product_attention", attend).random().samples(R"(
    t[2,3,5,8]:-1..1, t[2,3,7,8]:-1..1, t[2,3,7,8]:0..1
    t[2,3,5,8]:-1..1, t[2,3,7,8]:-1..1, t[2,3,7,8]:0..1, is_causal=True
    t[2,3,7,8]:-1..1, t[2,3,5,8]:-1..1, t[2,3,5,8]:0..1, is_causal=True, scale=0.5
    t[2,3,5,8]:-1..1, t[2,3,7,8]:-1..1, t[2,3,7,8]:0..1, bool[2,1,5,7]
    t[2,3,5,8]:-1..1, t[2,3,7,8]:-1..1, t[2,3,7,8]:0..1, t[5,7]
    t[1,1,2,8]:-1..1, t[1,1,2,8]:-1..1, t[1,1,2,8]:0..1, bool[2,2]:{0,0,1,0}
    t[2,6,5,8]:-1..1, t[2,2,7,8]:-1..1, t[2,2,7,8]:0..1, enable_gqa=True
    t[6,1,8]:-1..1, t[2,7,8]:-1..1, t[3,7,4]:0..1, enable_gqa=True
    t[5,8]:-1..1, t[7,8]:-1..1, t[7,3]:0..1
    t[2,1,5,8]:-1..1, t[3,7,8]:-1..1, t[7,4]:0..1
    float32[2,3,5,8], float32[2,3,0,8], float32[2,3,0,8]
    ~t[2,3,5,8], t[2,3,7,8], t[2,3,7,8], dropout_p=0.5
    !t[2,6,5,8], t[2,2,7,8], t[2,2,7,8]
    !t[2,3,5,8], t[2,3,7,4], t[2,3,7,8]
    !t[2,3,5,8], t[2,3,7,8], t[2,3,7,8], bool[5,6]
    !t[2,3,5,8], t[2,3,7,8], t[2,3,7,8], int32[5,7])");
  d.define("_scaled_dot_product_flash_attention_for_cpu", attend_with_totals).samples(R"(
    t[2,3,5,8]:-1..1, t[2,3,7,8]:-1..1, t[2,3,7,8]:0..1
    t[2,4,5,8]:-1..1, t[2,2,7,8]:-1..1, t[2,2,7,8]:0..1, is_causal=True, scale=0.5
    t[2,3,5,8]:-1..1, t[2,3,7,8]:-1..1, t[2,3,7,8]:0..1, attn_mask=t[5,7]
    !t[3,5,8], t[3,7,8], t[3,7,8]
    !t[2,3,5,8], t[2,3,7,8], t[2,3,7,8], 0.5)");
  d.define("_fused_sdp_choice", choose_form).samples(R"(
    float32[2,3,5,8], float32[2,3,7,8], float32[2,3,7,8]
    float32[2,3,5,8], float32[2,3,7,8], float32[2,3,7,8], dropout_p=0.5
    float32[5,8], float32[7,8], float32[7,8])");
}

}  // namespace tenon
