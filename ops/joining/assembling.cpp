// Tensors put together from others, by more than one concatenation.
#include <tenon/definitions.h>

#include <algorithm>

#include "views/axes.h"

namespace tenon {
namespace {

using Parts = std::vector<Tensor>;

template <class Function>
Parts each_of(Tensors tensors, const Function& function) {
  Parts parts(tensors.size());
  std::ranges::transform(tensors, parts.begin(), function);
  return parts;
}

Tensor flat(const Tensor& tensor) { return ravel(tensor); }

Tensor stack_columns(Tensors tensors) {
  return hstack(each_of(tensors, [](const Tensor& tensor) {
    return tensor.dim() < 2 ? reshape(tensor, {tensor.numel(), 1}) : tensor;
  }));
}

int64_t block_size(const Tensor& block, int64_t from_end) {
  return block.dim() < from_end ? 1 : block.size(-from_end);
}

// The part of the matrix that each tensor takes, in that tensor's shape.
Parts diagonal_blocks(const Tensor& matrix, Tensors tensors) {
  int64_t row = 0;
  int64_t column = 0;
  return each_of(tensors, [&](const Tensor& tensor) {
    const int64_t height = block_size(tensor, 2);
    const int64_t width = block_size(tensor, 1);
    const Tensor rows = narrow(matrix, 0, std::exchange(row, row + height), height);
    return view(narrow(rows, 1, std::exchange(column, column + width), width), tensor.sizes());
  });
}

Tensor join_diagonally(Tensors tensors) {
  if (tensors.empty()) return empty({1, 0});
  Shape sizes{0, 0};
  DType dtype = tensors[0].dtype();
  for (const Tensor& tensor : tensors) {
    require(tensor.dim() <= 2, "{} has more than 2 dimensions", tensor);
    require<DeviceError>(tensor.device() == tensors[0].device(), "the tensors are on {} and {}",
                         tensors[0].device(), tensor.device());
    sizes = {checked_add(sizes[0], block_size(tensor, 2)),
             checked_add(sizes[1], block_size(tensor, 1))};
    dtype = promote(dtype, tensor.dtype());
  }
  Tensor result = new_zeros(tensors[0], sizes, {.dtype = dtype});
  const Parts blocks = diagonal_blocks(result, tensors);
  for (size_t i = 0; i < blocks.size(); ++i) copy_(blocks[i], tensors[i]);
  return result;
}

Tensor all_tuples(Tensors tensors) {
  for (const Tensor& tensor : tensors) require(tensor.dim() == 1, "{} is not a vector", tensor);
  if (tensors.size() == 1) return tensors[0];
  return flatten(stack(meshgrid(tensors), -1), 0, -2);
}

// Every list of `length` places below `count` that never descends, in dictionary order. Each list
// of one length is followed by each place from its last one on.
Tensor ascending_lists(int64_t count, int64_t length, const TensorOptions& options) {
  Tensor last = arange(count, options);
  Tensor lists = unsqueeze(last, 1);
  for (int64_t k = 2; k <= length; ++k) {
    const int64_t total = checked_multiply(last.numel(), count + k - 1) / k;
    const Tensor choices = rsub(last, count);
    const Tensor rows = repeat_interleave(choices, std::optional(total));
    last = add(arange(total, options), index_select(rsub(cumsum(choices, 0), count), 0, rows));
    lists = cat({index_select(lists, 0, rows), unsqueeze(last, 1)}, 1);
  }
  return lists;
}

Tensor all_combinations(const Tensor& self, int64_t length, bool with_replacement) {
  constexpr int64_t kLongest = 1024;
  require(self.dim() == 1, "{} is not a vector", self);
  require(length >= 0 && length <= kLongest, "r must be from 0 to {}, but is {}", kLongest, length);
  if (length == 0) return new_empty(self, {0});
  const TensorOptions options{.dtype = DType::Int64, .device = self.device()};
  // Distinct places never descend once 0, 1, 2, ... are taken from them.
  const int64_t count = std::max<int64_t>(self.numel() - (with_replacement ? 0 : length - 1), 0);
  const Tensor places = ascending_lists(count, length, options);
  return take(self, with_replacement ? places : add(places, arange(length, options)));
}

// Each tensor is padded with zeros so that it has as many chunks, and those are joined.
Tensor join_chunks(Tensors tensors, int64_t dim, int64_t chunks) {
  require(chunks > 0, "the number of chunks must be positive, but is {}", chunks);
  require(!tensors.empty(), "the list of tensors is empty");
  const Tensor& first = tensors[0];
  const int64_t axis = axis_of(first, dim);
  const auto chunks_of = [&](const Tensor& tensor) {
    require(tensor.numel() > 0, "{} is empty", tensor);
    require<TypeError>(tensor.dtype() == first.dtype(), "{} and {} differ in dtype", first, tensor);
    require(axis_of(tensor, dim) == axis, "dimension {} is not the same axis of {} and {}", dim,
            first, tensor);
    Shape padding(2 * (tensor.dim() - axis));
    padding.back() = (chunks - tensor.size(axis) % chunks) % chunks;
    Shape sizes(tensor.sizes().first(axis));
    sizes.append({chunks, -1});
    return reshape(padding.back() > 0 ? constant_pad_nd(tensor, padding) : tensor, sizes);
  };
  return cat(each_of(tensors, chunks_of), -1);
}

Parts shaped_like(const Tensor& whole, Tensors models) {
  int64_t start = 0;
  return each_of(models, [&](const Tensor& model) {
    if (model.numel() == 0) return new_empty(whole, model.sizes());
    const Tensor part = narrow(whole, 0, start, model.numel());
    start += model.numel();
    return view(part, model.sizes());
  });
}

}  // namespace

void define_assembling(Definitions& d) {
  d.define("column_stack", stack_columns).samples("[t[3], t[3,2]]\n [t[], t[1]]\n ![t[2], t[3]]");
  d.define("block_diag", join_diagonally)
      .samples("[t[2,3], t[], t[2], t[0,1], t[2,1]]\n [t[2], float64[1,1]]\n []\n ![t[1,1,1]]")
      .derivative("tensors <- grad, tensors.meta", diagonal_blocks);
  d.define("cartesian_prod", all_tuples)
      .returns_input()
      .samples("[t[2], t[3], t[2]]\n [t[3]]\n [t[0], t[2]]\n ![t[2], t[]]\n ![]");
  d.define("combinations", all_combinations).samples(R"(
    t[5], 3
    t[3], 3, True
    t[3], 1
    t[3], 0
    t[2], 3
    !t[3], -1
    !t[2,2])");
  d.define("_chunk_cat", join_chunks).samples(R"(
    [t[2,3], t[3], t[4,1,2]], 0, 2
    [t[2,3], t[2,5]], -1, 4
    ![t[2,3], t[2]], -1, 2
    ![t[2,3], t[3,3]], 1, 2
    ![t[0]], 0, 2)");
  d.define("flatten_dense_tensors",
           [](Tensors tensors) {
             return tensors.size() == 1 ? flat(tensors[0]) : cat(each_of(tensors, flat));
           })
      .returns_input()
      .samples("[t[2,3], t[], t[0]]\n [t[2,3]]\n ![]");
  d.define("unflatten_dense_tensors", shaped_like)
      .returns_input()
      .samples("t[9], [int8[2,3], int8[0,2], int8[]]\n !t[3], [int8[4]]");
}

}  // namespace tenon
