#include "members.h"

#include <tenon/generated/functions.h>

#include <algorithm>

#include "layouts/shell.h"

namespace tenon::nested {

Tensor Parts::member(int64_t index) const {
  const auto& [sizes, strides, offset] = members[index];
  return values.view_with(sizes, strides, checked_add(values.storage_offset(), offset));
}

Shape Parts::padded_sizes() const {
  Shape sizes(rank + 1, 0);
  sizes[0] = count();
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (jagged && axis + 1 != jagged->ragged_idx) sizes[axis + 1] = values.size(axis);
    for (const Member& one : members) sizes[axis + 1] = std::max(sizes[axis + 1], one.sizes[axis]);
  }
  return sizes;
}

bool Parts::is_regular(int64_t axis) const {
  if (jagged) return axis + 1 != jagged->ragged_idx;
  return std::ranges::all_of(
      members, [&](const Member& one) { return one.sizes[axis] == members[0].sizes[axis]; });
}

bool Parts::is_packed() const {
  int64_t next = 0;
  for (const auto& [sizes, strides, offset] : members) {
    const int64_t elements = element_count(sizes);
    if (elements > 0 &&
        (offset != next || !same_strides(sizes, strides, contiguous_strides(sizes))))
      return false;
    next += elements;
  }
  return next == values.numel();
}

std::vector<Member> packed_members(const std::vector<Shape>& all_sizes) {
  std::vector<Member> members;
  int64_t next = 0;
  for (const Shape& sizes : all_sizes) {
    const int64_t elements = element_count(sizes);
    Shape strides(sizes.size(), 1);
    for (size_t axis = sizes.size(); axis-- > 1;) {
      strides[axis - 1] = checked_multiply(strides[axis], sizes[axis]);
    }
    members.push_back({sizes, strides, next});
    next = checked_add(next, elements);
  }
  return members;
}

std::vector<Shape> read_rows(const Tensor& table) {
  require<TypeError>(table.dim() == 2 && table.dtype() == DType::Int64,
                     "a table of sizes or strides must be an int64 matrix, but is {}", table);
  const auto entries = table.to_vector<int64_t>();
  std::vector<Shape> rows;
  rows.reserve(table.size(0));
  for (int64_t i = 0; i < table.size(0); ++i) {
    rows.emplace_back(Ints(entries).from(i * table.size(1)).first(table.size(1)));
  }
  return rows;
}

Parts pack(Tensors tensors, int64_t rank, const TensorOptions& options) {
  std::vector<Shape> sizes;
  int64_t total = 0;
  for (const Tensor& tensor : tensors) {
    require(tensor.dim() == rank, "each member must have rank {}, but one is {}", rank, tensor);
    sizes.emplace_back(tensor.sizes());
    total = checked_add(total, tensor.numel());
  }
  Parts parts{empty({total}, options), rank, packed_members(sizes)};
  for (int64_t i = 0; i < parts.count(); ++i) parts.member(i).copy_(own_part(tensors[i]));
  return parts;
}

Parts jagged_parts(const Tensor& values, Jagged jagged) {
  const int64_t axis = jagged.ragged_idx - 1;
  std::vector<Member> members;
  for (const auto& [start, length] : jagged.runs) {
    require(start >= 0 && length >= 0 && start <= values.size(axis) - length,
            "a member starts at {} and has length {}, which doesn't fit in {}", start, length,
            values);
    members.push_back({values.sizes(), values.strides(), start * values.stride(axis)});
    members.back().sizes[axis] = length;
  }
  return {values, values.dim(), std::move(members), std::move(jagged)};
}

Parts read_jagged(const Tensor& values, Jagged jagged) {
  const auto read = [](Tensor& list) {
    require<TypeError>(list.dim() == 1 && is_integral(list.dtype()),
                       "offsets and lengths must be vectors of integers, not {}", list);
    list = own_part(list);
    return list.to_vector<int64_t>();
  };
  require<IndexError>(jagged.ragged_idx >= 1 && jagged.ragged_idx <= values.dim(),
                      "ragged_idx must be from 1 to {}, but is {}", values.dim(),
                      jagged.ragged_idx);
  const auto offsets = read(jagged.offsets);
  const auto lengths = jagged.lengths.defined() ? read(jagged.lengths) : std::vector<int64_t>();
  require(!offsets.empty() && (!jagged.lengths.defined() || lengths.size() + 1 == offsets.size()),
          "there must be one more offset than members, but there are {}", offsets.size());
  require(std::ranges::min(offsets) >= 0, "an offset can't be negative");
  for (size_t i = 0; i + 1 < offsets.size(); ++i) {
    jagged.runs.emplace_back(offsets[i],
                             lengths.empty() ? offsets[i + 1] - offsets[i] : lengths[i]);
  }
  return jagged_parts(values, std::move(jagged));
}

Parts packed(const Parts& parts) {
  if (parts.jagged || parts.is_packed()) return parts;
  std::vector<Tensor> members;
  members.reserve(parts.members.size());
  for (int64_t i = 0; i < parts.count(); ++i) members.push_back(parts.member(i));
  return pack(members, parts.rank, parts.values.options());
}

Parts with_values(const Parts& parts, const Tensor& values) {
  if (!parts.jagged) return {flatten(contiguous(values)), parts.rank, parts.members};
  Jagged jagged = *parts.jagged;
  for (Tensor* list : {&jagged.offsets, &jagged.lengths}) {
    if (list->defined() && values.device() != parts.values.device())
      *list = list->to(values.device());
  }
  return jagged_parts(values, std::move(jagged));
}

Tensor wrap(Parts parts) {
  int64_t elements = 0;
  for (const Member& one : parts.members)
    elements = checked_add(elements, element_count(one.sizes));
  parts.values = own_part(parts.values);
  const auto held = std::make_shared<Parts>(std::move(parts));
  return make_shell(DispatchKey::Nested, held->padded_sizes(), elements, held->values, held);
}

const Parts& parts_of(const Tensor& tensor) {
  require<TypeError>(is_nested(tensor), "{} must be nested", tensor);
  require_not_recording(tensor);
  return *static_cast<const Parts*>(shell_parts(tensor));
}

}  // namespace tenon::nested
