// An attention call, and the blocks of queries that it is computed in.
#pragma once

#include <tenon/launch.h>

#include <limits>

namespace tenon {

inline constexpr double kExcluded = -std::numeric_limits<double>::infinity();

// Memory grows with a block's scores, rather than with the square of the length. A causal block
// leaves out the keys that come after it.
struct Block {
  int64_t first;
  int64_t count;
  int64_t keys;

  // The tensor's part along its last axis but one. It may broadcast there, or be undefined.
  Tensor queries_of(const Tensor& tensor) const;
  Tensor keys_of(const Tensor& tensor) const;
  // Each of the block's rows times each of its rows of `shared`, in the compute type.
  Tensor products(Ints batch, const Tensor& rows, const Tensor& shared) const;
};

struct Attention {
  Tensor query;
  Tensor key;
  Tensor value;
  Tensor mask;
  double dropout_p;
  bool is_causal;
  std::optional<double> scale;
  bool shares_heads;

  // Checks the arguments, too.
  Shape result_sizes() const;
  // Whether PyTorch would use its fused kernel, whose result is laid out as the query is.
  bool is_fusable() const;
  // What the operators that stand for that kernel need.
  void require_fused_form() const;
  Shape broadcast_with(Ints batch, const Tensor& shared) const;
  double factor() const;
  // For the query, key, value and mask, each with all the query's heads. The tensors have rank 4.
  // These can be differentiated again.
  std::array<Tensor, 4> gradients_by_operators(const Tensor& grad) const;

  std::vector<Block> blocks(Ints batch) const;
  // A launch with the two inputs, and the rest, that `masked_score` reads. Parameter 0 is the
  // factor.
  Launch scoring(const Block& block, const Tensor& products, Axes row) const;
};

Expr masked_score(const Trace& t);

// Each head of `shared` serves a group of the result's heads, without being repeated in memory.
void write_grouped_product(const Tensor& result, const Tensor& a, const Tensor& shared);

// From a gradient with all the query's heads, that of a key or value whose heads are shared.
Tensor summed_over_groups(const Tensor& gradient, const Tensor& shared);

inline Ints batch_of(const Tensor& tensor) {
  return tensor.sizes().first(tensor.sizes().size() - 2);
}

inline Shape with_matrix(Ints batch, int64_t rows, int64_t columns) {
  Shape sizes(batch);
  sizes.append({rows, columns});
  return sizes;
}

}  // namespace tenon
