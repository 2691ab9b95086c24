// Whole layers of torch.nn's transformer, as their inference paths call them.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include <cmath>
#include <limits>

#include "normalization/widened.h"

namespace tenon {
namespace {

struct MultiHead {
  int64_t width;
  int64_t heads;
  Tensor qkv_weight;
  Tensor qkv_bias;
  Tensor out_weight;
  Tensor out_bias;

  // [batch, heads, length, width of a head]. Part 0 is the query, 1 the key and 2 the value.
  Tensor project(const Tensor& x, int64_t part) const {
    require(heads > 0 && width % heads == 0, "{} heads don't divide embed_dim, {}", heads, width);
    require(x.dim() == 3 && x.size(2) == width, "an input must be [batch, length, {}], but is {}",
            width, x);
    const int64_t rows = checked_multiply(width, 3);
    require(qkv_weight.sizes() == Ints{rows, width} && qkv_bias.sizes() == Ints{rows},
            "qkv_weight and qkv_bias must have {} rows, but are {} and {}", rows, qkv_weight,
            qkv_bias);
    const Tensor projected = linear(x, narrow(qkv_weight, 0, part * width, width),
                                    narrow(qkv_bias, 0, part * width, width));
    return transpose(unflatten(projected, 2, {heads, width / heads}), 1, 2);
  }

  Tensor merge(const Tensor& attended) const {
    return linear(flatten(transpose(attended, 1, 2), 2), out_weight, out_bias);
  }
};

// True where a query may not see a key. A mask of type 1 is [batch, keys].
Tensor excluded_by(const Tensor& mask, std::optional<int64_t> mask_type) {
  if (!mask.defined()) return mask;
  const Tensor excluded = to(mask, DType::Bool);
  return mask_type == 1 && mask.dim() == 2 ? unsqueeze(unsqueeze(excluded, 1), 1) : excluded;
}

std::tuple<Tensor, Tensor> attend_by_heads(const Tensor& query, const Tensor& key,
                                           const Tensor& value, int64_t embed_dim, int64_t num_head,
                                           const Tensor& qkv_weight, const Tensor& qkv_bias,
                                           const Tensor& proj_weight, const Tensor& proj_bias,
                                           const Tensor& mask, bool need_weights,
                                           bool average_weights, std::optional<int64_t> mask_type) {
  require(query.sizes() == key.sizes() && query.sizes() == value.sizes(),
          "query, key and value must have the same sizes, but are {}, {} and {}", query, key,
          value);
  const MultiHead layer{embed_dim, num_head, qkv_weight, qkv_bias, proj_weight, proj_bias};
  const Tensor queries = layer.project(query, 0);
  const Tensor keys = layer.project(key, 1);
  const Tensor values = layer.project(value, 2);
  const Tensor excluded = excluded_by(mask, mask_type);
  if (!need_weights) {
    const Tensor allowed = excluded.defined() ? logical_not(excluded) : excluded;
    return {layer.merge(scaled_dot_product_attention(queries, keys, values, allowed)), {}};
  }
  const double scale = 1 / std::sqrt(static_cast<double>(queries.size(-1)));
  Tensor scores = matmul(mul(queries, scale), transpose(keys, -2, -1));
  if (excluded.defined()) masked_fill_(scores, excluded, -std::numeric_limits<double>::infinity());
  const Tensor weights = softmax(scores, -1);
  return {layer.merge(matmul(weights, values)), average_weights ? mean(weights, Ints{1}) : weights};
}

Tensor encode(const Tensor& src, int64_t embed_dim, int64_t num_heads, const Tensor& qkv_weight,
              const Tensor& qkv_bias, const Tensor& proj_weight, const Tensor& proj_bias,
              bool use_gelu, bool norm_first, double eps, const Tensor& norm_weight_1,
              const Tensor& norm_bias_1, const Tensor& norm_weight_2, const Tensor& norm_bias_2,
              const Tensor& ffn_weight_1, const Tensor& ffn_bias_1, const Tensor& ffn_weight_2,
              const Tensor& ffn_bias_2, const Tensor& mask, std::optional<int64_t> mask_type) {
  const auto attend = [&](const Tensor& x) {
    return std::get<0>(attend_by_heads(x, x, x, embed_dim, num_heads, qkv_weight, qkv_bias,
                                       proj_weight, proj_bias, mask, false, false, mask_type));
  };
  const auto feed_forward = [&](const Tensor& x) {
    const Tensor wide = linear(x, ffn_weight_1, ffn_bias_1);
    return linear(use_gelu ? gelu(wide) : relu(wide), ffn_weight_2, ffn_bias_2);
  };
  const auto residual = [&](const Tensor& x, const auto& block, const Tensor& weight,
                            const Tensor& bias) {
    const auto normalized = [&](const Tensor& y) {
      return layer_norm(y, {embed_dim}, weight, bias, eps);
    };
    return norm_first ? add(block(normalized(x)), x) : normalized(add(block(x), x));
  };
  return residual(residual(src, attend, norm_weight_1, norm_bias_1), feed_forward, norm_weight_2,
                  norm_bias_2);
}

// The query, key and value, by heads. The query is scaled.
std::tuple<Tensor, Tensor, Tensor> split_projection(const Tensor& qkv, const Tensor& bias,
                                                    int64_t heads) {
  require_dtype(qkv.dtype(), kFloats);
  require(qkv.dim() == 3 && heads > 0 && qkv.size(2) % checked_multiply(3, heads) == 0 &&
              bias.sizes() == Ints{qkv.size(2)},
          "{} with the bias {} can't be split into three times {} heads", qkv, bias, heads);
  const int64_t width = qkv.size(2) / 3 / heads;
  const Tensor parts =
      permute(unflatten(add(widened(qkv), bias), 2, {3, heads, width}), {2, 0, 3, 1, 4});
  const auto finished = [&](const Tensor& part) { return contiguous(to(part, qkv.dtype())); };
  return {finished(div(parts[0], std::sqrt(static_cast<double>(width)))), finished(parts[1]),
          finished(parts[2])};
}

}  // namespace

void define_multi_head(Definitions& d) {
  d.define("_native_multi_head_attention", attend_by_heads).samples(R"(
    float64[2,3,4], float64[2,3,4], float64[2,3,4], 4, 2, float64[12,4]:-1..1, float64[12], float64[4,4], float64[4]
    !t[2,3,4], t[2,3,4], t[2,3,4], 4, 3, t[12,4], t[12], t[4,4], t[4]
    !t[2,3,4], t[2,5,4], t[2,5,4], 4, 2, t[12,4], t[12], t[4,4], t[4])");
  d.define("_transformer_encoder_layer_fwd", encode)
      .samples(
          "float64[2,3,4], 4, 2, float64[12,4]:-1..1, float64[12], float64[4,4], float64[4], True, "
          "False, 1e-5, float64[4], float64[4], float64[4], float64[4], float64[6,4], float64[6], "
          "float64[4,6], float64[4]");
  d.define("_transform_bias_rescale_qkv", split_projection).samples(R"(
    t[2,5,24], t[24], 2
    !t[2,5,24], t[24], 3)");
}

}  // namespace tenon
