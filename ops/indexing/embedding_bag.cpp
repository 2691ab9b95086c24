// The sum, mean or maximum of each bag of a table's rows.
#include "embedding_bag.h"

#include <tenon/promotion.h>

#include "selection.h"

namespace tenon {
namespace {

// The reduced rows; each index's bag; each bag's size; and the row that gave each maximum.
using BagResults = std::tuple<Tensor, Tensor, Tensor, Tensor>;

struct Bags {
  Tensor indices;
  Tensor offsets;
  int64_t padding_index;  // Negative if there is none.

  // The launch's first axis is the bags'.
  Launch& add_to(Launch& launch) const {
    return launch.indexed_input(indices, axis_bit(0))
        .indexed_input(offsets, axis_bit(0))
        .coordinate(0)
        .parameter(padding_index)
        .option(padding_index >= 0 ? 1 : 0);
  }
};

// One bag of a launch's `Bags`, in its formula. Bad offsets fail the launch, and make it empty.
class Bag {
 public:
  explicit Bag(const Trace& t) : t_(t), padding_index_(t.parameter(0)) {
    const Expr bag = t.position(0);
    const Expr total = t.input_size(0, 0);
    const Expr has_next = bag + 1 < t.input_size(1, 0);
    const Expr end = where(has_next, t.input_at(1, {bag + 1}, has_next), total);
    start_ = cast(t.input_at(1, {bag}, true), DType::Int64);
    const Expr valid = start_ >= 0 && start_ <= end && end <= total && (bag > 0 || start_ == 0);
    check(valid, TENON_ERROR_VALUE, "offsets must ascend from 0 to at most the number of indices");
    length_ = where(valid, end - start_, 0);
  }

  const Expr& length() const { return length_; }
  Expr place(const Expr& n) const { return start_ + n; }
  Expr row(const Expr& n) const { return cast(t_.input_at(0, {place(n)}, true), DType::Int64); }
  Expr counts(const Expr& row) const { return t_.option(0) != 0 ? row != padding_index_ : true; }

  // Without the padding.
  Expr size() const {
    if (t_.option(0) == 0) return length_;
    Loop loop(length_, {constant(0, DType::Int64)});
    loop.end({loop[0] + cast(counts(row(loop.index())), DType::Int64)});
    return loop[0];
  }

 private:
  const Trace& t_;
  Expr padding_index_;
  Expr start_;
  Expr length_;
};

// In these two, input 2 is the table and input 3 the optional weights.
void trace_sum(Trace& t) {
  const Bag bag(t);
  const DType type = compute_dtype(t.output_dtype(0));
  Loop loop(bag.length(), {constant(0, type)});
  const Expr row = bag.row(loop.index());
  const Expr used = check_index(row, t.input_size(2, 0)) && bag.counts(row);
  const Expr value = t.input_at(2, {row}, used);
  const Expr weight = t.input_at(3, {bag.place(loop.index())}, used);
  loop.end({weight.defined() ? fma(value, weight, loop[0]) : loop[0] + value});
  t.output(0, t.option(1) == kBagMean ? loop[0] / cast(maximum(bag.size(), 1), type) : loop[0]);
}

void trace_maximum(Trace& t) {
  const Bag bag(t);
  const DType type = compute_dtype(t.output_dtype(0));
  Loop loop(bag.length(), {constant(0, type), constant(-1, DType::Int64)});
  const Expr row = bag.row(loop.index());
  const Expr used = check_index(row, t.input_size(2, 0)) && bag.counts(row);
  const Expr value = t.input_at(2, {row}, used);
  const Expr better = used && (loop[1] < 0 || value > loop[0]);
  loop.end({where(better, value, loop[0]), where(better, row, loop[1])});
  t.output(0, loop[0]);
  t.output(1, maximum(loop[1], 0));
}

void check_arguments(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                     int64_t mode, const Tensor& sample_weights, bool include_last_offset) {
  require(weight.dim() == 2, "the weight must be a matrix, not {}", weight);
  require_dtype(weight.dtype(), kFloats);
  require_index(indices);
  require_index(offsets);
  require(indices.dim() == 1 || indices.dim() == 2, "the indices must have rank 1 or 2, not {}",
          indices);
  require(offsets.dim() == 1, "the offsets must be a vector, not {}", offsets);
  require_bag_mode(mode);
  require(!include_last_offset || offsets.numel() > 0, "there is no last offset to include");
  if (!sample_weights.defined()) return;
  require(mode == kBagSum, "per_sample_weights go only with mode 0 (sum), not {}", mode);
  require_same_dtype(weight, sample_weights);
  require(sample_weights.dim() == 1 && sample_weights.numel() == indices.numel(),
          "per_sample_weights is {}, but there are {} indices", sample_weights, indices.numel());
}

template <bool ForwardOnly>
BagResults reduce_bags(Results& results, const Tensor& weight, const Tensor& indices,
                       const Tensor& offsets, bool /*scale_grad_by_freq*/, int64_t mode,
                       bool /*sparse*/, const Tensor& sample_weights, bool include_last_offset,
                       int64_t padding_index) {
  check_arguments(weight, indices, offsets, mode, sample_weights, include_last_offset);
  const int64_t count = offsets.numel() - (include_last_offset ? 1 : 0);
  const Shape sizes{count, weight.size(1)};
  const DType index_dtype = promote(indices.dtype(), offsets.dtype());
  const Device device = weight.device();

  // As in PyTorch, a plain sum numbers no bags. A sum's bag sizes are zeros, and the forward-only
  // form has one for each offset.
  const int64_t size_count = ForwardOnly && mode == kBagSum ? offsets.numel() : count;
  const bool plain_sum = mode == kBagSum && padding_index < 0 && weight.dtype() != DType::Float64 &&
                         weight.stride(1) == 1 &&
                         (!sample_weights.defined() || sample_weights.stride(0) == 1);
  // Only there does an included last offset end the last bag. Elsewhere the indices' end does.
  const Tensor starts = narrowed(offsets, 0, 0, count);
  const Bags bags{reshape(indices, {-1}), plain_sum ? offsets : starts, padding_index};
  Tensor rows = results.make(0, sizes, weight.dtype(), device);
  Tensor bag_numbers = results.make(1, {plain_sum ? 0 : indices.numel()}, index_dtype, device);
  Tensor bag_sizes = results.make(2, {size_count}, index_dtype, device);
  Tensor winners =
      results.make(3, mode == kBagMax ? Ints(sizes) : bag_sizes.sizes(), index_dtype, device);

  Launch reducing(sizes);
  bags.add_to(reducing)
      .indexed_input(weight, axis_bit(0))
      .indexed_input(sample_weights, axis_bit(0))
      .option(mode)
      .output(rows)
      .output(mode == kBagMax ? winners : Tensor())
      .map("embedding_bag", mode == kBagMax ? trace_maximum : trace_sum);

  Launch counting(bag_sizes.sizes());
  bags.add_to(counting)
      .option(mode)
      .output(bag_sizes)
      .output(mode == kBagMax ? Tensor() : winners)
      .map("embedding_bag", [](Trace& t) {
        const Expr size = t.option(1) == kBagSum ? 0 : Bag(t).size();
        t.output(0, size);
        t.output(1, size);
      });

  return {rows, number_bags(starts, bag_numbers), bag_sizes, winners};
}

BagResults reduce_padded_bags(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                              bool scale_grad_by_freq, int64_t mode, bool sparse,
                              const Tensor& sample_weights, bool include_last_offset,
                              std::optional<int64_t> padding_index) {
  if (padding_index) {
    const int64_t rows = weight.size(0);
    require<IndexError>(*padding_index >= -rows && *padding_index < rows,
                        "padding_idx {} is out of range for {}", *padding_index, weight);
    if (*padding_index < 0) *padding_index += rows;
  }
  return _embedding_bag_forward_only(weight, indices, offsets, scale_grad_by_freq, mode, sparse,
                                     sample_weights, include_last_offset,
                                     padding_index.value_or(-1));
}

constexpr const char* kBagSamples = R"(
  t[10,37], int64[7]:0..10, int64[4]:{0,2,2,5}
  t[10,4], int32[7]:0..10, int32[4]:{0,2,2,7}, False, 1
  t[10,4], int64[7]:0..10, int32[4]:{0,2,2,5}, False, 2
  t[10,4], int64[5]:0..10, int64[2]:{0,2}, False, 0, False, t[5]
  t[10,4], int64[7]:0..10, int64[3]:{0,3,7}, False, 1, False, None, True
  t[10,4], int64[7]:0..10, int64[3]:{0,3,7}, False, 0, False, None, True
  t[10,4], int64[7]:0..10, int64[3]:{0,3,5}, False, 0, False, None, True
  t[10,4], int64[7]:0..10, int64[3]:{0,3,5}, False, 1, False, None, True
  t[10,4], int64[7]:0..10, int64[3]:{0,3,5}, False, 2, False, None, True
  t[10,4], int64[0], int64[1]:{0}
  !t[10,4], int64[2]:{0,10}, int64[1]:{0}
  !t[10,4], int64[2]:{0,-1}, int64[1]:{0}, False, 2
  !t[10,4], int64[2]:0..10, int64[1]:{1}
  !t[10,4], int64[2]:0..10, int64[2]:{0,3}
  !t[10,4], int64[2]:0..10, int64[1]:{0}, False, 1, False, t[2])";

constexpr const char* kPaddedSamples = R"(
  t[3,4], int64[9]:0..3, int64[3]:{0,4,5}, False, 0, False, t[9], False, 1
  t[3,4], int64[9]:0..3, int64[3]:{0,4,9}, False, 1, False, None, True, 2
  t[3,4], int64[4]:{1,1,1,2}, int64[2]:{0,2}, False, 2, False, None, False, 1
  t[3,4], int64[9]:0..3, int64[3]:{0,4,5}, False, 1, False, None, False, -1)";

}  // namespace

Tensor number_bags(const Tensor& offsets, const Tensor& numbers) {
  require(offsets.dim() == 1, "the offsets must be a vector, not {}", offsets);
  Launch(numbers.sizes())
      .indexed_input(offsets, axis_bit(0))
      .coordinate(0)
      .output(numbers)
      .map("embedding_bag", [](Trace& t) { t.output(0, count_at_most(t, 0, t.position(0)) - 1); });
  return numbers;
}

void define_embedding_bag(Definitions& d) {
  d.define("_embedding_bag", reduce_bags<false>).samples(kBagSamples);
  d.define("_embedding_bag_forward_only", reduce_bags<true>).samples(kBagSamples);
  d.define("embedding_bag.padding_idx", reduce_padded_bags).samples(kPaddedSamples);
  d.define("embedding_bag", [](const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                               bool scale_grad_by_freq, int64_t mode, bool sparse,
                               const Tensor& sample_weights, bool include_last_offset) {
     return _embedding_bag_forward_only(weight, indices, offsets, scale_grad_by_freq, mode, sparse,
                                        sample_weights, include_last_offset);
   }).samples(kBagSamples);
}

}  // namespace tenon
