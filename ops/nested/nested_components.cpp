// Making nested tensors from their parts, and reading those.
#include <tenon/definitions.h>

#include <algorithm>

#include "members.h"

namespace tenon {
namespace {

using namespace nested;
using In = const Tensor&;

Tensor from_list(Tensors list, const TensorOptions& options) {
  const Layout layout = options.layout.value_or(Layout::Strided);
  require<NotImplementedError>(layout == Layout::Strided, "it can't make the {} layout", layout);
  if (list.empty()) return wrap(pack(list, 0, options));
  return wrap(pack(list, list[0].dim(),
                   {options.dtype.value_or(list[0].dtype()), layout,
                    options.device.value_or(list[0].device()), options.pin_memory}));
}

Tensor view_buffer(In buffer, In sizes, In strides, In offsets) {
  require(buffer.dim() == 1 && buffer.is_contiguous(),
          "the buffer must be a contiguous vector, but is {}", buffer);
  const std::vector<Shape> all_sizes = read_rows(sizes);
  const std::vector<Shape> all_strides = read_rows(strides);
  const auto starts = offsets.to_vector<int64_t>();
  require(strides.sizes() == sizes.sizes() && starts.size() == all_sizes.size(),
          "each member needs sizes, strides and an offset, but those are {}, {} and {}", sizes,
          strides, offsets);
  Parts parts{buffer, sizes.size(1), {}};
  for (size_t i = 0; i < starts.size(); ++i) {
    const Member& one = parts.members.emplace_back(all_sizes[i], all_strides[i], starts[i]);
    const bool is_empty = element_count(one.sizes) == 0;
    require(one.offset >= 0 && std::ranges::all_of(one.strides, [](int64_t x) { return x >= 0; }) &&
                (is_empty || extent(one.sizes, one.strides) <= buffer.numel() - one.offset),
            "member {}, with sizes {} and strides {} at offset {}, isn't inside {}", i,
            Ints(one.sizes), Ints(one.strides), one.offset, buffer);
  }
  return wrap(std::move(parts));
}

// These two are on `cpu`.
Tensor table_of(const std::vector<Member>& members, int64_t rank, Shape Member::* row) {
  std::vector<int64_t> entries;
  for (const Member& one : members)
    entries.insert(entries.end(), (one.*row).begin(), (one.*row).end());
  return Tensor::from_host(entries.data(), {std::ssize(members), rank}, DType::Int64);
}

Tensor offsets_of(const std::vector<Member>& members) {
  std::vector<int64_t> entries(members.size());
  std::ranges::transform(members, entries.begin(), &Member::offset);
  return Tensor::from_host(entries.data(), std::ssize(entries), DType::Int64);
}

template <Shape Member::* Row>
Tensor member_table(In self) {
  return table_of(parts_of(self).members, parts_of(self).rank, Row);
}

const Jagged& jagged_of(In self) {
  const std::optional<Jagged>& jagged = parts_of(self).jagged;
  if (!jagged) fail<TypeError>("{} must have the jagged layout", self);
  return *jagged;
}

template <Tensor Jagged::* Part>
Tensor jagged_part(In self) {
  const Tensor& part = jagged_of(self).*Part;
  return part.defined() ? detach(part) : part;
}

Parts zeros_as(In self, In grad) {
  const Parts parts = packed(parts_of(self));
  return with_values(parts, new_zeros(parts.values, parts.values.sizes(), {grad.dtype()}));
}

const Parts& one_for_each(In grad, const Parts& parts) {
  require(parts_of(grad).count() == parts.count(), "the gradient {} must have {} members", grad,
          parts.count());
  return parts_of(grad);
}

Tensor select_gradient(In grad, In self, int64_t dim, int64_t index) {
  const Parts parts = zeros_as(self, grad);
  const int64_t axis = wrap_dim(dim, self.dim());
  if (axis == 0) {
    require<IndexError>(index >= -parts.count() && index < parts.count(), "{} has no member {}",
                        self, index);
    parts.member(wrap_dim(index, parts.count())).copy_(grad);
  }
  for (int64_t i = 0; axis > 0 && i < parts.count(); ++i) {
    select(parts.member(i), axis - 1, index).copy_(one_for_each(grad, parts).member(i));
  }
  return wrap(parts);
}

Tensor sum_gradient(In grad, In self, OptionalInts dims, bool keepdim) {
  require(dims && dims->size() == 1 && wrap_dim(dims->front(), self.dim()) > 0,
          "dim must be one axis of the members");
  const int64_t axis = wrap_dim(dims->front(), self.dim()) - 1;
  const Parts parts = zeros_as(self, grad);
  for (int64_t i = 0; i < parts.count(); ++i) {
    const Tensor own = one_for_each(grad, parts).member(i);
    parts.member(i).copy_(keepdim ? own : unsqueeze(own, axis));
  }
  return wrap(parts);
}

}  // namespace

void define_nested_components(Definitions& d) {
  // No recording can hold a nested tensor, so a model runs these by themselves.
  const auto define = [&](const char* name, auto function) {
    d.define(name, function).data_dependent();
  };
  define("_nested_tensor_from_tensor_list", from_list);
  define("_nested_view_from_buffer", view_buffer);
  define("_nested_view_from_jagged", [](In values, In offsets, In /*dummy*/, In lengths,
                                        int64_t ragged_idx, In shortest, In longest) {
    return wrap(read_jagged(values, {offsets, lengths, ragged_idx, shortest, longest}));
  });
  define("_nested_compute_contiguous_strides_offsets", [](In sizes) {
    const std::vector<Member> members = packed_members(read_rows(sizes));
    return std::tuple(table_of(members, sizes.size(1), &Member::strides), offsets_of(members));
  });

  define("_nested_tensor_size", member_table<&Member::sizes>);
  define("_nested_tensor_strides", member_table<&Member::strides>);
  define("_nested_tensor_storage_offsets",
         [](In self) { return offsets_of(parts_of(self).members); });
  define("_nested_get_values", [](In self) { return detach(parts_of(self).values); });
  define("_nested_get_offsets", jagged_part<&Jagged::offsets>);
  define("_nested_get_lengths", jagged_part<&Jagged::lengths>);
  define("_nested_get_min_seqlen", jagged_part<&Jagged::min_seqlen>);
  define("_nested_get_max_seqlen", jagged_part<&Jagged::max_seqlen>);
  define("_nested_get_ragged_idx", [](In self) { return jagged_of(self).ragged_idx; });

  define("_nested_select_backward", select_gradient);
  define("_nested_sum_backward", sum_gradient);
}

}  // namespace tenon
