// What is done to a weight before it is packed.
#include <tenon/pointwise.h>
#include <tenon/syntax.h>

namespace tenon {
namespace {

// The rows that the mask keeps, and each old row's new place, or -1.
std::tuple<Tensor, Tensor> prune_rows(const Tensor& weight, const Tensor& mask, DType index_dtype) {
  require_dtype(weight.dtype(), kReals);
  require(weight.dim() == 2, "weight must have rank 2, but is {}", weight);
  require(mask.dtype() == DType::Bool && mask.numel() == weight.size(0),
          "mask must have a bool for each row of {}, but is {}", weight, mask);
  require<TypeError>(index_dtype == DType::Int32 || index_dtype == DType::Int64,
                     "the indices must be int32 or int64, not {}", index_dtype);
  const Tensor kept = flatten(mask);
  return {index_select(weight, 0, flatten(nonzero(kept))),
          where(kept, cumsum(kept, 0, index_dtype) - 1, -1)};
}

// As in PyTorch, a contiguous weight is changed in place.
Tensor saturate(const Tensor& weight) {
  require(weight.dtype() == DType::Float32 && weight.dim() == 2,
          "weight must be a matrix of float32, but is {}", weight);
  const double largest = largest_finite(DType::Float16);
  clamp_(contiguous(weight), -largest, largest);
  return weight;
}

}  // namespace

void define_weight_preparation(Definitions& d) {
  d.define("_rowwise_prune", prune_rows).data_dependent().no_derivative().samples(R"(
    t[5,3], bool[5], 'int32'
    !t[5,3], bool[4], 'int64'
    !t[5,3], bool[5], 'int16')");
  d.define("_saturate_weight_to_fp16", saturate)
      .writes("weight")
      .returns_input()
      .samples("float32[3,7]:-1e5..1e5\n !float64[3,7]");
}

}  // namespace tenon
