// What training does to an embedding's table: its gradients, and limiting its rows' norms.
#include <tenon/promotion.h>
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "embedding_bag.h"
#include "normalization/widened.h"
#include "reductions/norms.h"
#include "selection.h"

namespace tenon {
namespace {

// Adds up one row of `rows` for each index, in the compute type.
Tensor summed_by_index(const Tensor& rows, const Tensor& indices, int64_t count,
                       int64_t padding_index, bool by_frequency) {
  const TensorOptions options{.dtype = compute_dtype(rows.dtype()), .device = rows.device()};
  const Tensor table = zeros({count, rows.size(1)}, options);
  index_add_(table, 0, indices, to(rows, *options.dtype));
  if (by_frequency) {
    const Tensor uses =
        zeros({count, 1}, {.dtype = real_dtype(table.dtype()), .device = rows.device()});
    select_slices(uses, 0, indices).write("index_add", 1, TENON_SCATTER_ADD);
    table /= clamp_min_(uses, 1);
  }
  if (padding_index >= 0 && padding_index < count) zero_(select(table, 0, padding_index));
  return to(table, rows.dtype());
}

Tensor dense_gradient(const Tensor& grad, const Tensor& indices, int64_t count,
                      int64_t padding_index, bool by_frequency) {
  require_index(indices);
  require_dtype(grad.dtype(), by_frequency ? kFloats | kComplexes : kComputable);
  require(grad.dim() > 0, "grad_output needs an axis, but is {}", grad);
  if (grad.dim() == 2 && indices.dim() == 1)
    return summed_by_index(grad, indices, count, padding_index, by_frequency);
  return summed_by_index(reshape(grad, {indices.numel(), grad.size(-1)}), reshape(indices, {-1}),
                         count, padding_index, by_frequency);
}

Tensor table_gradient(const Tensor& grad, const Tensor& indices, int64_t count,
                      int64_t padding_index, bool by_frequency, bool sparse) {
  return (sparse ? embedding_sparse_backward : embedding_dense_backward)(
      grad, indices, count, padding_index, by_frequency);
}

// A column with each chosen row's number once, and -1 elsewhere. It is as long as the table or the
// list of indices, whichever is shorter.
Tensor distinct_rows(const Tensor& indices, int64_t count) {
  const bool by_row = indices.numel() >= count;
  const Tensor marks = Tensor::allocate({count}, DType::Int64, indices.device());
  if (by_row) fill_(marks, -1);
  // Each index claims its row, with the row's number or else with its own place.
  static constexpr auto kRow = [](const Trace& t) {
    const Expr index = t.input(0, DType::Int64);
    const Expr row = where(index < 0, index + t.parameter(0), index);
    return std::pair(row, check_index(row, t.parameter(0)));
  };
  Launch claims(indices.sizes());
  claims.input(indices).parameter(count).coordinate(0).option(by_row ? 1 : 0);
  claims.indexed_output(marks, axis_bit(0)).scatter("embedding_renorm", [](Trace& t) {
    const auto [row, valid] = kRow(t);
    t.output_at(0, {row}, valid, t.option(0) != 0 ? row : t.position(0), TENON_SCATTER_SET);
  });
  if (by_row) return with_trailing_axes(marks, 1);
  const Tensor rows = Tensor::allocate(indices.sizes(), DType::Int64, indices.device());
  Launch winners(indices.sizes());
  winners.input(indices).parameter(count).coordinate(0).indexed_input(marks, axis_bit(0));
  winners.output(rows).map("embedding_renorm", [](Trace& t) {
    const auto [row, valid] = kRow(t);
    t.output(0, where(valid && t.input_at(1, {row}, valid) == t.position(0), row, -1));
  });
  return with_trailing_axes(rows, 1);
}

Tensor limit_norms(const Tensor& self, const Tensor& indices, double max_norm, double norm_type) {
  require<NotImplementedError>(!wants_gradient({self}),
                               "it has no derivative; call it with gradients off");
  require(self.dim() == 2, "self must be a matrix, not {}", self);
  require_dtype(self.dtype(), kFloats | kComplexes);
  require_index(indices);
  const Tensor rows = distinct_rows(reshape(indices, {-1}).to(self.device()), self.size(0));
  const Tensor factors =
      Tensor::allocate(rows.sizes(), compute_dtype(real_dtype(self.dtype())), self.device());
  Launch({rows.size(0), self.size(1)}, axis_bit(1))
      .input(rows)
      .indexed_input(self, axis_bit(0))
      .option(classify_order(norm_type, self.size(1)))
      .parameter(norm_type)
      .parameter(max_norm)
      .row_output(factors)
      .reduce("embedding_renorm", [](Trace& t) {
        constexpr double kMargin = 1e-7;
        const Expr row = t.input(0);
        const Expr norm =
            convert(norm_of(t, t.input_at(1, {row}, row >= 0)), real_dtype(t.input_dtype(1)));
        const Expr limit = t.parameter(1, norm.type());
        t.output(0, where(row >= 0 && norm > limit, limit / (norm + kMargin), 1));
      });
  const Tensor parts = is_complex(self.dtype()) ? view_as_real(self) : self;
  Shape chosen(parts.sizes());
  chosen[0] = rows.size(0);
  Launch(chosen)
      .input(with_trailing_axes(rows, parts.dim() - 2))
      .input(with_trailing_axes(factors, parts.dim() - 2))
      .indexed_output(parts, axis_bit(0))
      .scatter("embedding_renorm", [](Trace& t) {
        t.output_at(0, {t.input(0)}, t.input(0) >= 0 && t.input(1) != 1, t.input(1),
                    TENON_SCATTER_MUL);
      });
  return self;
}

// Each index's bag. A plain sum doesn't give them, and may leave indices after its last bag.
Tensor bags_of(const Tensor& indices, const Tensor& offsets, const Tensor& bag_numbers) {
  if (bag_numbers.numel() != 0 || indices.numel() == 0) return bag_numbers;
  return number_bags(offsets,
                     Tensor::allocate({indices.numel()}, offsets.dtype(), offsets.device()));
}

// The gradient of each index's bag; zeros for an index after the last.
Tensor gradient_for_each(const Tensor& grad, const Tensor& bags) {
  require(grad.dim() == 2, "grad must be a matrix, not {}", grad);
  return index_select(constant_pad_nd(grad, {0, 0, 0, 1}), 0, bags);
}

Tensor dense_bag_gradient(const Tensor& grad, const Tensor& indices, const Tensor& bags,
                          const Tensor& bag_sizes, const Tensor& winners, int64_t count,
                          bool by_frequency, int64_t mode, const Tensor& sample_weights,
                          int64_t padding_index) {
  require_bag_mode(mode);
  require_dtype(grad.dtype(), kFloats);
  require_index(indices);
  require(grad.dim() == 2, "grad must be a matrix, not {}", grad);
  const auto sizes = [&] { return unsqueeze(narrow(bag_sizes, 0, 0, grad.size(0)), 1); };
  if (mode == kBagMax) {
    return scatter_add(zeros({count, grad.size(1)}, grad.options()), 0, to(winners, DType::Int64),
                       masked_fill(grad, sizes() == 0, 0));
  }
  Tensor rows = gradient_for_each(mode == kBagMean ? grad / clamp_min(sizes(), 1) : grad, bags);
  if (sample_weights.defined()) rows = rows * unsqueeze(sample_weights, 1);
  return summed_by_index(rows, reshape(indices, {-1}), count, padding_index, by_frequency);
}

Tensor bag_gradient(const Tensor& grad, const Tensor& indices, const Tensor& offsets,
                    const Tensor& bag_numbers, const Tensor& bag_sizes, const Tensor& winners,
                    int64_t count, bool by_frequency, int64_t mode, bool sparse,
                    const Tensor& sample_weights, int64_t padding_index) {
  const Tensor bags = bags_of(indices, offsets, bag_numbers);
  if (sparse) {
    return _embedding_bag_sparse_backward(grad, indices, offsets, bags, bag_sizes, count,
                                          by_frequency, mode, sample_weights, padding_index);
  }
  return _embedding_bag_dense_backward(grad, indices, bags, bag_sizes, winners, count, by_frequency,
                                       mode, sample_weights, padding_index);
}

Tensor sample_weight_gradient(const Tensor& grad, const Tensor& weight, const Tensor& indices,
                              const Tensor& offsets, const Tensor& bag_numbers, int64_t mode,
                              int64_t padding_index) {
  require(mode == kBagSum, "per_sample_weights go only with mode 0 (sum), not {}", mode);
  require_dtype(grad.dtype(), kFloats);
  const Tensor flat = reshape(indices, {-1});
  const Tensor rows = gradient_for_each(grad, bags_of(flat, offsets, bag_numbers));
  const Tensor products = widened(rows) * embedding(weight, flat);
  return to(masked_fill(sum(products, Ints{1}), flat == padding_index, 0), grad.dtype());
}

}  // namespace

void define_embedding_gradients(Definitions& d) {
  d["embedding"].derivative(
      "weight <- grad, indices, weight.sizes, padding_idx, scale_grad_by_freq, sparse",
      [](const Tensor& grad, const Tensor& indices, Ints sizes, int64_t padding_index,
         bool by_frequency, bool sparse) {
        return embedding_backward(grad, indices, sizes[0], padding_index, by_frequency, sparse);
      });
  d.define("embedding_dense_backward", dense_gradient).samples(R"(
    t[2,3,37]:0..2, int64[2,3]:0..4, 5, -1, False
    t[7,4]:0..2, int32[7]:0..3, 3, 1, True
    t[0,4], int64[0], 3, -1, False
    !t[7,4], int64[6]:0..3, 3, -1, False)");
  d.define("embedding_backward", table_gradient)
      .samples("t[7,4]:0..2, int64[7]:0..3, 3, 1, True, False");
  d.define("embedding_renorm_", limit_norms).samples(R"(
    t[5,4], int64[2,3]:-5..4, 4.0, 2.0
    t[5,4], int32[2]:0..5, 1.0, 1.0
    t[5,4], int64[9]:0..3, 1.0, 2.0
    t[5,4], int64[4]:{1,-4,3,1}, 1.0, 2.0
    !t[5,4], int64[1]:{5}, 1.0, 2.0)");

  for (const char* name : {"_embedding_bag", "_embedding_bag_forward_only"}) {
    d[name]
        .derivative(
            "weight <- grad, indices, offsets, result1, result2, result3, weight.sizes, "
            "scale_grad_by_freq, mode, sparse, per_sample_weights, padding_idx",
            [](const Tensor& grad, const Tensor& indices, const Tensor& offsets, const Tensor& bags,
               const Tensor& bag_sizes, const Tensor& winners, Ints sizes, bool by_frequency,
               int64_t mode, bool sparse, const Tensor& sample_weights, int64_t padding_index) {
              return _embedding_bag_backward(grad, indices, offsets, bags, bag_sizes, winners,
                                             sizes[0], by_frequency, mode, sparse, sample_weights,
                                             padding_index);
            })
        .derivative(
            "per_sample_weights <- grad, weight, indices, offsets, result1, mode, padding_idx",
            _embedding_bag_per_sample_weights_backward);
  }
  d.define("_embedding_bag_backward", bag_gradient).samples(R"(
    t[2,4]:0..2, int64[5]:0..3, int64[2]:{0,2}, int64[0], int64[2]:{0,0}, int64[2]:{0,0}, 3, False, 0, False, t[5]:0..2
    t[2,4]:0..2, int64[5]:0..3, int64[2]:{0,2}, int64[5]:{0,0,1,1,1}, int64[2]:{2,3}, int64[2]:{2,3}, 3, False, 1, False, None)");
  d.define("_embedding_bag_dense_backward", dense_bag_gradient).samples(R"(
    t[2,4]:0..2, int64[5]:{0,1,2,1,0}, int64[5]:{0,0,1,1,1}, int64[2]:{1,2}, int64[2]:{1,2}, 3, False, 1, None, 1
    t[3,4]:0..2, int64[5]:0..3, int64[5]:{0,0,2,2,2}, int64[3]:{2,0,3}, int64[3,4]:0..3, 3, False, 2, None)");
  d.define("_embedding_bag_per_sample_weights_backward", sample_weight_gradient).samples(R"(
    t[2,4], t[3,4], int64[5]:0..3, int64[2]:{0,2}, int64[0], 0
    t[2,4], t[3,4], int64[5]:{0,1,2,1,0}, int64[2]:{0,2}, int64[5]:{0,0,1,1,1}, 0, 1
    !t[2,4], t[3,4], int64[5]:0..3, int64[2]:{0,2}, int64[0], 1)");
}

}  // namespace tenon
