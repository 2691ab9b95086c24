// Between nested tensors and padded ones, whose first axis lists the members.
#include <tenon/definitions.h>
#include <tenon/syntax.h>

#include "layouts/shell.h"
#include "members.h"

namespace tenon {
namespace {

using namespace nested;
using In = const Tensor&;

// The first elements along each axis.
Tensor corner(In tensor, Ints sizes) {
  require(sizes.ssize() == tensor.dim(), "a member has sizes {}, but its padded form is {}", sizes,
          tensor);
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    require(sizes[axis] <= tensor.size(axis), "a member has sizes {}, but its padded form is {}",
            sizes, tensor);
  }
  return tensor.view_with(sizes, tensor.strides(), tensor.storage_offset());
}

// A jagged member is cut short if it has to be.
Tensor padded(const Parts& parts, double padding, Ints sizes) {
  require(sizes.ssize() == parts.rank + 1 && sizes[0] >= parts.count(),
          "sizes {} can't hold {} members of rank {}", sizes, parts.count(), parts.rank);
  Tensor result = new_full(parts.values, sizes, padding);
  for (int64_t i = 0; i < parts.count(); ++i) {
    Tensor member = parts.member(i);
    if (parts.jagged) {
      member = slice(member, parts.jagged->ragged_idx - 1, 0, sizes[parts.jagged->ragged_idx]);
    }
    corner(result[i], member.sizes()).copy_(member);
  }
  return result;
}

Tensor pad_members(In self, double padding, OptionalInts sizes) {
  return padded(parts_of(self), padding, sizes ? *sizes : self.sizes());
}

Tensor unpadded(In tensor, const std::vector<Shape>& sizes) {
  require(tensor.dim() > 0 && tensor.size(0) == std::ssize(sizes), "{} must have {} members",
          tensor, sizes.size());
  const Tensor plain = own_part(tensor);
  std::vector<Tensor> members;
  members.reserve(sizes.size());
  for (const Shape& own : sizes) members.push_back(corner(plain[std::ssize(members)], own));
  return wrap(pack(members, tensor.dim() - 1, tensor.options()));
}

// The transform is from [batch, heads, length, width] to [batch, length, heads * width].
Tensor unpadded_by_table(In tensor, In sizes, bool merges_heads) {
  require(!merges_heads || tensor.dim() == 4, "{} must have rank 4", tensor);
  return unpadded(merges_heads ? flatten(transpose(tensor, 1, 2), 2) : tensor, read_rows(sizes));
}

Tensor mask_lengths(In tensor, In mask) {
  require(
      tensor.dim() == 3 && mask.dtype() == DType::Bool && mask.sizes() == tensor.sizes().first(2),
      "the mask must have a bool for each row of a tensor of rank 3, but they are {} and {}", mask,
      tensor);
  return sum(mask, Ints{1}, true);
}

bool is_left_aligned(In tensor, In mask) {
  const Tensor lengths = mask_lengths(tensor, mask);
  return equal(mask, arange(mask.size(1), {.device = mask.device()}) < lengths);
}

Tensor unpadded_by_mask(In tensor, In mask, bool checks) {
  require(!checks || is_left_aligned(tensor, mask),
          "the mask must be true only before it is false");
  std::vector<Shape> sizes = read_rows(mask_lengths(tensor, mask));
  for (Shape& own : sizes) own.push_back(tensor.size(2));
  return unpadded(tensor, sizes);
}

Parts unpadded_jagged(In tensor, const Jagged& jagged, std::optional<int64_t> total) {
  require<IndexError>(jagged.ragged_idx >= 1 && jagged.ragged_idx < tensor.dim(),
                      "{} has no ragged axis {}", tensor, jagged.ragged_idx);
  require(jagged.offsets.sizes() == Ints{tensor.size(0) + 1},
          "there must be one more offset than {} has members, but they are {}", tensor,
          jagged.offsets);
  Shape sizes(tensor.sizes().from(1));
  sizes[jagged.ragged_idx - 1] = total ? *total : jagged.offsets[-1].item<int64_t>();
  Parts parts = read_jagged(new_zeros(tensor, sizes), jagged);
  for (int64_t i = 0; i < parts.count(); ++i) {
    parts.member(i).copy_(corner(tensor[i], parts.members[i].sizes));
  }
  return parts;
}

In only(Tensors offsets) {
  require<NotImplementedError>(offsets.size() == 1, "it takes one ragged axis, not {}",
                               offsets.size());
  return offsets[0];
}

Tensor pad_values(In values, Tensors offsets, Ints lengths, double padding) {
  require(lengths.size() == 1, "max_lengths must have one length, but is {}", lengths);
  const Parts parts = read_jagged(values, {only(offsets)});
  Shape sizes = parts.padded_sizes();
  sizes[1] = lengths[0];
  return padded(parts, padding, sizes);
}

// Scores are [batch, heads, length, length]. Beyond each sequence's own length, the weights are 0.
Tensor softmax_within(In scores, In query) {
  const Parts& parts = parts_of(query);
  require(scores.dim() == 4 && parts.rank > 0 && scores.size(0) == parts.count(),
          "the scores {} don't match the query {}", scores, query);
  Tensor weights = zeros(scores.sizes(), scores.options());
  for (int64_t i = 0; i < parts.count(); ++i) {
    const Shape sizes{scores.size(1), parts.members[i].sizes[0], parts.members[i].sizes[0]};
    corner(weights[i], sizes).copy_(softmax(corner(scores[i], sizes), -1));
  }
  return weights;
}

}  // namespace

void define_nested_padding(Definitions& d) {
  const auto define = [&](const char* name, auto function) {
    d.define(name, function).data_dependent();
  };
  define("to_padded_tensor", pad_members);
  define("nested_to_padded_tensor", pad_members);
  define("_jagged_to_padded_dense_forward", pad_values);
  define("_nested_tensor_softmax_with_shape", softmax_within);

  define("_nested_from_padded", unpadded_by_table);
  define("_nested_from_padded_and_nested_example", [](In tensor, In example) {
    return unpadded_by_table(tensor, _nested_tensor_size(example), false);
  });
  define("_nested_tensor_from_mask", unpadded_by_mask);
  define("_nested_tensor_from_mask_left_aligned", is_left_aligned);
  define("_padded_dense_to_jagged_forward",
         [](In tensor, Tensors offsets, std::optional<int64_t> total) {
           return unpadded_jagged(tensor, {only(offsets)}, total).values;
         });
  define("_nested_from_padded_tensor", [](In tensor, In offsets, In /*dummy*/, int64_t ragged_idx,
                                          In shortest, In longest, std::optional<int64_t> total) {
    return wrap(unpadded_jagged(tensor, {offsets, {}, ragged_idx, shortest, longest}, total));
  });
}

}  // namespace tenon
