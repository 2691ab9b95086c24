#include "convolution_shape.hpp"

#include <algorithm>
#include <numeric>

namespace tenon::cuda {
namespace {

constexpr size_t kLeastRank = 4;
constexpr size_t kFirstSpatialAxis = 2;

// With one spatial axis, another of size 1 follows it. Such axes may have any stride.
std::optional<DenseArray> as_dense(const tenon_layout& layout, bool is_channels_last) {
  const size_t rank = std::max<size_t>(layout.rank, kLeastRank);
  std::vector<size_t> fastest_first(rank);
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (is_channels_last) {
    std::rotate(fastest_first.begin(), fastest_first.end() - 2, fastest_first.end() - 1);
  }
  DenseArray array{std::vector<int64_t>(rank), std::vector<int64_t>(rank)};
  int64_t& count = array.count;
  for (const size_t axis : fastest_first) {
    const int64_t size = axis < layout.rank ? layout.sizes[axis] : 1;
    if (size > INT32_MAX / count) return std::nullopt;
    if (size != 1 && layout.strides[axis] != count) array.is_as_given = false;
    array.sizes[axis] = size;
    array.strides[axis] = count;
    count *= size;
  }
  return array;
}

// A transposed convolution's output padding can make its result larger than any such input.
bool sizes_agree(const tenon_problem& problem, size_t axis) {
  constexpr std::array<std::array<int, 3>, 3> kRoles{{{0, 1, 2}, {2, 1, 0}, {0, 2, 1}}};
  const auto [input, filters, output] = kRoles.at(problem.primitive - TENON_CONVOLUTION);
  const auto size = [&](int role) { return problem.layouts[role].sizes[kFirstSpatialAxis + axis]; };
  const int64_t room =
      size(input) + 2 * problem.padding[axis] - (size(filters) - 1) * problem.dilation[axis] - 1;
  return room >= 0 && room / problem.stride[axis] + 1 == size(output);
}

}  // namespace

std::optional<DenseConvolution> as_dense_convolution(const tenon_problem& problem) {
  const size_t axes = problem.layouts[0].rank - kFirstSpatialAxis;
  for (size_t axis = 0; axis < axes; ++axis) {
    if (std::max({problem.stride[axis], problem.padding[axis], problem.dilation[axis]}) >
            INT32_MAX ||
        problem.padding[axis] < 0 || !sizes_agree(problem, axis)) {
      return std::nullopt;
    }
  }
  const auto per_axis = [&](const int64_t* values, int64_t neutral) {
    std::vector<int64_t> listed(values, values + axes);
    if (axes == 1) listed.push_back(neutral);
    return listed;
  };
  std::optional<DenseConvolution> best;
  int64_t least_copied = INT64_MAX;
  for (const bool is_channels_last : {false, true}) {
    DenseConvolution shape{.is_channels_last = is_channels_last,
                           .stride = per_axis(problem.stride, 1),
                           .padding = per_axis(problem.padding, 0),
                           .dilation = per_axis(problem.dilation, 1)};
    int64_t copied = 0;
    for (size_t i = 0; i < shape.operands.size(); ++i) {
      const std::optional<DenseArray> array = as_dense(problem.layouts[i], is_channels_last);
      if (!array) return std::nullopt;
      const bool is_packed = i == 1 && problem.b_is_constant != 0;
      if (!array->is_as_given) copied += is_packed ? 1 : array->count;
      shape.operands[i] = *array;
    }
    if (copied >= least_copied) continue;
    best = std::move(shape);
    least_copied = copied;
  }
  return best;
}

}  // namespace tenon::cuda
