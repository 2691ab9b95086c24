// What a nested tensor is made of: members of one rank, which are views of one tensor of values.
// Its own sizes are those that it has when padded.
#pragma once

#include <tenon/results.h>
#include <tenon/tensor_layout.h>

namespace tenon::nested {

struct Member {
  Shape sizes;
  Shape strides;
  int64_t offset;  // From the first of the values.
};

// The members are runs along one axis of the values. The tensors are kept only to be given back:
// what they said was read, and checked, when the members were made.
struct Jagged {
  Tensor offsets;
  Tensor lengths{};
  int64_t ragged_idx = 1;  // That axis, in the nested tensor.
  Tensor min_seqlen{};
  Tensor max_seqlen{};
  std::vector<std::pair<int64_t, int64_t>> runs{};  // Each one's start and length.
};

struct Parts {
  int64_t count() const { return std::ssize(members); }
  Tensor member(int64_t index) const;
  // The largest size along each of the nested tensor's axes.
  Shape padded_sizes() const;
  // Whether the members agree in their size along this axis of theirs.
  bool is_regular(int64_t axis) const;
  // Unless it is jagged: whether the values are the members' elements, in order, and no others.
  bool is_packed() const;

  Tensor values;  // Unless it is jagged, a contiguous vector.
  int64_t rank;   // Of a member.
  std::vector<Member> members;
  std::optional<Jagged> jagged{};
};

// Contiguous members, one after another.
std::vector<Member> packed_members(const std::vector<Shape>& sizes);
// The rows of an int64 matrix.
std::vector<Shape> read_rows(const Tensor& table);
// These copy the tensors, and share the values.
Parts pack(Tensors tensors, int64_t rank, const TensorOptions& options);
Parts jagged_parts(const Tensor& values, Jagged jagged);
// The same, reading the runs from the offsets and lengths.
Parts read_jagged(const Tensor& values, Jagged jagged);
// Itself if it is packed or jagged, and otherwise a packed copy.
Parts packed(const Parts& parts);
// The same members, of other values. The parts are packed or jagged.
Parts with_values(const Parts& parts, const Tensor& values);

Tensor wrap(Parts parts);
// An error for a tensor of another kind.
const Parts& parts_of(const Tensor& tensor);

// The handler of the Nested key.
void handle_call(const Operator& op, const Value* arguments, Results& results);

}  // namespace tenon::nested
