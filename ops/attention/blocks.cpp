#include "blocks.h"

#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include <cmath>

#include "linear_algebra/product.h"

namespace tenon {
namespace {

constexpr int64_t kScoresInBlock = int64_t{1} << 21;
constexpr int64_t kBlockUnit = 128;  // Fewer queries would make the products slow.

// Part of an axis. A tensor that broadcasts along it stays whole.
Tensor part_of(const Tensor& tensor, int64_t axis, int64_t start, int64_t length) {
  if (!tensor.defined() || tensor.dim() < -axis) return tensor;
  const int64_t size = tensor.size(axis);
  return size == length || size == 1 ? tensor : narrow(tensor, axis, start, length);
}

// Splits the axis of heads into groups, and the heads within each.
Tensor in_groups(const Tensor& tensor, int64_t groups) {
  Shape sizes(tensor.sizes());
  Shape strides(tensor.strides());
  const size_t axis = sizes.size() - 3;
  sizes[axis] /= groups;
  strides.insert(axis, strides[axis] * sizes[axis]);
  sizes.insert(axis, groups);
  return tensor.view_with(sizes, strides, tensor.storage_offset());
}

}  // namespace

void write_grouped_product(const Tensor& result, const Tensor& a, const Tensor& shared) {
  const int64_t groups = shared.dim() > 2 ? shared.size(-3) : 1;
  if (groups == 1 || groups == result.size(-3)) return write_product(result, a, shared);
  write_product(in_groups(result, groups), in_groups(a, groups), in_groups(shared, groups));
}

Expr masked_score(const Trace& t) {
  const Expr product = t.input(0);
  const DType type = product.type();
  const Expr scale = t.parameter(0, type);
  const Expr mask = t.input(1);
  Expr score = product * scale;
  if (mask.defined()) {
    score = fma(
        product, scale,
        mask.type() == DType::Bool ? where(mask, constant(0, type), kExcluded) : cast(mask, type));
  }
  if (t.option(0) != 0) {
    score = where(t.position(1) <= t.position(0) + t.parameter(1), score, kExcluded);
  }
  return score;
}

Tensor Block::queries_of(const Tensor& tensor) const { return part_of(tensor, -2, first, count); }
Tensor Block::keys_of(const Tensor& tensor) const { return part_of(tensor, -2, 0, keys); }

Shape Attention::result_sizes() const {
  require(query.dim() >= 2 && key.dim() >= 2 && value.dim() >= 2,
          "query, key and value need two axes or more, but are {}, {} and {}", query, key, value);
  require<TypeError>(key.dtype() == query.dtype() && value.dtype() == query.dtype(),
                     "query, key and value must have one dtype, but are {}, {} and {}", query, key,
                     value);
  require_dtype(query.dtype(), kFloats);
  require(query.size(-1) == key.size(-1), "the last sizes differ: query is {}, key is {}", query,
          key);
  require(key.size(-2) == value.size(-2), "the lengths differ: key is {}, value is {}", key, value);
  require(dropout_p >= 0 && dropout_p <= 1, "dropout_p must be from 0 to 1, but is {}", dropout_p);
  const Shape batch = broadcast_with(batch_of(query), key);
  if (mask.defined()) {
    require<TypeError>(mask.dtype() == DType::Bool || mask.dtype() == DType::Float32 ||
                           mask.dtype() == query.dtype(),
                       "attn_mask must be bool, float32 or the query's dtype, but is {}", mask);
    const Shape scores = with_matrix(batch, query.size(-2), key.size(-2));
    require(broadcast_sizes(scores, mask.sizes()) == scores,
            "attn_mask is {}, which doesn't broadcast to the scores' sizes, {}", mask, scores);
  }
  return with_matrix(broadcast_with(batch, value), query.size(-2), value.size(-1));
}

bool Attention::is_fusable() const {
  const auto fits = [&](const Tensor& x) {
    return x.dim() == 4 && x.size(0) == query.size(0) && x.size(3) == query.size(3) &&
           (shares_heads ? x.size(1) == key.size(1) || x.is_same(query)
                         : x.size(1) == query.size(1)) &&
           x.size(2) > 0 && x.stride(3) == 1;
  };
  return dropout_p == 0 && fits(query) && fits(key) && fits(value) &&
         (!mask.defined() || mask.dim() == 2 || mask.dim() == 4);
}

Shape Attention::broadcast_with(Ints batch, const Tensor& shared) const {
  Shape other(batch_of(shared));
  if (shares_heads) {
    require(query.dim() > 2 && shared.dim() > 2 && other.back() > 0 &&
                query.size(-3) % other.back() == 0,
            "the heads of {} must divide those of the query, {}", shared, query);
    other.back() = query.size(-3);
  }
  return broadcast_sizes(batch, other);
}

void Attention::require_fused_form() const {
  require(query.dim() == 4 && key.dim() == 4 && value.dim() == 4 && value.size(3) == query.size(3),
          "query, key and value must have rank 4 and one last size, but are {}, {} and {}", query,
          key, value);
  require(dropout_p == 0, "dropout_p must be 0, but is {}", dropout_p);
  require(!mask.defined() || (is_floating(mask.dtype()) && (mask.dim() == 2 || mask.dim() == 4)),
          "attn_mask must be floating, with rank 2 or 4, but is {}", mask);
}

double Attention::factor() const {
  return scale.value_or(1 / std::sqrt(static_cast<double>(std::max<int64_t>(query.size(-1), 1))));
}

std::vector<Block> Attention::blocks(Ints batch) const {
  const int64_t length = query.size(-2);
  const int64_t per_query = checked_multiply(element_count(batch), key.size(-2));
  const int64_t most = kBlockUnit * (1 + kScoresInBlock / kBlockUnit / (per_query + 1));
  std::vector<Block> all;
  for (int64_t first = 0; first < length; first += most) {
    const int64_t count = std::min(most, length - first);
    all.push_back({first, count, is_causal ? std::min(key.size(-2), first + count) : key.size(-2)});
  }
  return all;
}

Tensor Block::products(Ints batch, const Tensor& rows, const Tensor& shared) const {
  Tensor result =
      Tensor::allocate(with_matrix(batch, count, keys), compute_dtype(rows.dtype()), rows.device());
  write_grouped_product(result, queries_of(rows), transposed_matrices(keys_of(shared)));
  return result;
}

Launch Attention::scoring(const Block& block, const Tensor& products, Axes row) const {
  Launch launch(products.sizes(), row);
  launch.input(products)
      .input(part_of(block.queries_of(mask), -1, 0, block.keys))
      .parameter(factor())
      .option(is_causal ? 1 : 0);
  if (is_causal) launch.coordinate(-2).coordinate(-1).parameter(block.first);
  return launch;
}

}  // namespace tenon
