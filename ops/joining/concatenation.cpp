// Joining tensors along an axis.
#include <tenon/definitions.h>
#include <tenon/thread_state.h>

#include <algorithm>

#include "views/axes.h"

namespace tenon {
namespace {

// Larger copies gain from a map's threads.
constexpr int64_t kMostElementsAsBytes = 16384;

// A vector with no elements joins tensors of any shape.
bool is_ignored(const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; }

Tensor concatenate_along(Results& results, Tensors tensors, int64_t dim) {
  require(!tensors.empty(), "the list of tensors is empty");
  const Tensor* found = std::ranges::find_if_not(tensors, is_ignored);
  const Tensor& first = found != tensors.end() ? *found : tensors[0];
  const int64_t axis = is_ignored(first) ? 0 : axis_of(first, dim);
  Shape sizes(first.sizes());
  sizes[axis] = 0;
  DType dtype = first.dtype();
  MemoryFormat format =
      first.dim() < 4 ? MemoryFormat::Contiguous : first.suggested_memory_format();
  for (const Tensor& tensor : tensors) {
    if (tensor.dtype() != dtype) dtype = promote(dtype, tensor.dtype());
    if (format != MemoryFormat::Contiguous && tensor.suggested_memory_format() != format) {
      format = MemoryFormat::Contiguous;
    }
    if (is_ignored(tensor)) continue;
    require(tensor.dim() == first.dim() &&
                tensor.sizes().first(axis) == first.sizes().first(axis) &&
                tensor.sizes().from(axis + 1) == first.sizes().from(axis + 1),
            "{} and {} differ in more than dimension {}", first, tensor, dim);
    sizes[axis] = checked_add(sizes[axis], tensor.sizes()[axis]);
  }
  Tensor result = format == MemoryFormat::Contiguous
                      ? results.make(0, sizes, dtype, first.device())
                      : results.make(0, sizes, strides_for(sizes, format), dtype, first.device());

  // Elsewhere a map is better: a recording can fuse it, and a device doesn't wait for it.
  const bool parts_are_runs = this_thread.recorder == nullptr && result.is_contiguous() &&
                              result.strides()[axis] * sizes[axis] == result.numel() &&
                              result.device().is_cpu();
  const int64_t bytes = item_size(dtype);
  int64_t start = 0;
  for (const Tensor& tensor : tensors) {
    if (is_ignored(tensor)) continue;
    const int64_t length = tensor.sizes()[axis];
    if (parts_are_runs && tensor.is_contiguous() && tensor.dtype() == dtype &&
        tensor.device() == result.device() && tensor.numel() <= kMostElementsAsBytes) {
      copy_bytes(*result.storage(),
                 (result.storage_offset() + start * result.strides()[axis]) * bytes,
                 *tensor.storage(), tensor.storage_offset() * bytes, tensor.numel() * bytes);
    } else {
      launch_copy(narrowed(result, axis, start, length), tensor);
    }
    start += length;
  }
  return result;
}

std::vector<Tensor> gradient_of_each(const Tensor& grad, Tensors tensors, int64_t dim) {
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (const Tensor& tensor : tensors) {
    const int64_t length = is_ignored(tensor) ? 0 : tensor.size(dim);
    parts.push_back(is_ignored(tensor) ? new_zeros(grad, {0}) : narrow(grad, dim, start, length));
    start += length;
  }
  return parts;
}

Tensor stack_along(Tensors tensors, int64_t dim) {
  SmallVector<Tensor, 8> layers;
  for (const Tensor& tensor : tensors) {
    require(tensor.sizes() == tensors[0].sizes(), "{} and {} differ in shape", tensors[0], tensor);
    layers.push_back(unsqueeze(tensor, dim));
  }
  return cat(layers, dim);
}

}  // namespace

void define_concatenation(Definitions& d) {
  d.define("cat", concatenate_along)
      .samples(R"(
    [t[2,3], t[1,3], t[0,3], t[4,3]]
    [t[2,3,4], t[2,37,4]:special], -2
    [t[1,3], t[1,2]], 1
    [t[3], int32[2], t[4]]
    [t[0], t[2,3], float64[0]], 1
    [t[0], t[0]]
    [t[2,3,4,5]:channels_last, t[2,2,4,5]:channels_last], 1
    [t[2,3,4,5]:channels_last, t[1,3,4,5]]
    ![t[2,3], t[2,4]]
    ![t[2,3], t[3]]
    ![t[2], t[]]
    ![t[]]
    ![t[2]], 1
    ![])")
      .derivative("tensors <- grad, tensors.meta, dim", gradient_of_each);
  d.alias("concat", "cat");
  d.alias("concatenate", "cat");
  d.define("stack", stack_along).samples(R"(
    [t[2,3], t[2,3], t[2,3]]
    [t[2,3], int32[2,3]], -1
    [t[], t[]]
    [t[0], t[0]], 1
    ![t[2], t[3]]
    ![t[2]], 2
    ![])");
  d.define("_stack", stack_along).samples("[t[2,3], t[2,3]], -1\n ![t[2], t[3]]");
  d.define("hstack", [](Tensors tensors) {
     const std::vector<Tensor> parts = atleast_1d(tensors);
     return cat(parts, parts.empty() || parts[0].dim() == 1 ? 0 : 1);
   }).samples("[t[2], t[]]\n [t[2,3], t[2,1]]\n ![]");
  d.define("vstack", [](Tensors tensors) {
     return cat(atleast_2d(tensors), 0);
   }).samples("[t[3], t[2,3]]\n [t[], t[1]]\n ![]");
  d.alias("row_stack", "vstack");
  d.define("dstack", [](Tensors tensors) {
     return cat(atleast_3d(tensors), 2);
   }).samples("[t[2,3], t[2,3,2]]\n [t[3], t[3]]");
}

}  // namespace tenon
