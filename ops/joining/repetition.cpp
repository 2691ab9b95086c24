// Repeating a whole tensor, or each of its slices.
#include "indexing/selection.h"

namespace tenon {
namespace {

// Each axis of the result is viewed as two: which copy, and the place within it.
Tensor repeat_whole(Results& results, const Tensor& self, Ints repeats) {
  require(repeats.ssize() >= self.dim(), "{} has more dimensions than the repeats {}", self,
          repeats);
  ViewLayout source(self);
  while (source.sizes.size() < repeats.size()) {
    source.sizes.insert(0, 1);
    source.strides.insert(0, 0);
  }
  Shape sizes;
  Shape paired_sizes;
  Shape paired_strides;
  const auto add_axis = [&](int64_t size, int64_t stride) {
    if (size == 1) return;
    paired_sizes.push_back(size);
    paired_strides.push_back(stride);
  };
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    require(repeats[axis] >= 0, "repeats can't be negative, but are {}", repeats);
    sizes.push_back(checked_multiply(repeats[axis], source.sizes[axis]));
    add_axis(repeats[axis], 0);
    add_axis(source.sizes[axis], source.strides[axis]);
  }
  Tensor result = results.make(0, sizes, self.dtype(), self.device());
  launch_copy(result.view_contiguous(paired_sizes),
              self.view_with(paired_sizes, paired_strides, source.offset));
  return result;
}

Tensor sum_repeats(const Tensor& grad, Ints sizes, Ints repeats) {
  Shape paired;
  Shape copies;
  const int64_t added = repeats.ssize() - sizes.ssize();
  for (int64_t axis = 0; axis < repeats.ssize(); ++axis) {
    if (repeats[axis] != 1) {
      copies.push_back(paired.ssize());
      paired.push_back(repeats[axis]);
    }
    if (axis >= added && sizes[axis - added] != 1) paired.push_back(sizes[axis - added]);
  }
  return reshape(copies.empty() ? grad : sum(reshape(grad, paired), Ints(copies)), sizes);
}

Tensor tile_whole(const Tensor& self, Ints repeats) {
  Shape all(repeats);
  while (all.ssize() < self.dim()) all.insert(0, 1);
  return repeat(self, all);
}

// Marks the start of each run with its number, and carries that forward. On a device, a wrong
// `output_size` is reported only later, so the starts may be out of range.
void number_runs(const Tensor& result, const Tensor& repeats, const Tensor& ends) {
  const DType dtype = ends.numel() <= INT32_MAX ? DType::Int32 : DType::Int64;
  const Tensor marks = zero_(Tensor::allocate(result.sizes(), dtype, result.device()));
  Launch(ends.sizes())
      .input(ends)
      .input(repeats)
      .coordinate(0)
      .indexed_output(marks, axis_bit(0))
      .scatter("repeat_interleave", [](Trace& t) {
        const Expr start = t.input(0) - t.input(1);
        t.output_at(0, {start}, t.input(1) > 0 && start >= 0 && start < t.output_size(0, 0),
                    t.position(0), TENON_SCATTER_SET);
      });
  Launch(result.sizes(), axis_bit(0))
      .input(marks)
      .output(result)
      .scan("repeat_interleave", [](Trace& t) { t.output(0, t.max(t.input(0))); });
}

// Each place i, `repeats[i]` times.
Tensor repeated_places(Results& results, const Tensor& repeats, std::optional<int64_t> expected) {
  require(repeats.dim() == 1, "the repeats must be a vector, not {}", repeats);
  require_index(repeats);
  const int64_t count = repeats.numel();
  if (count == 0) return results.make(0, {0}, repeats.dtype(), repeats.device());
  const Tensor ends = Tensor::allocate({count}, DType::Int64, repeats.device());
  Launch(ends.sizes(), axis_bit(0))
      .input(repeats)
      .input(Value(expected))
      .coordinate(0)
      .parameter(count - 1)
      .output(ends)
      .scan("repeat_interleave", [](Trace& t) {
        const Expr times = t.input(0, DType::Int64);
        const Expr end = t.sum(times);
        check(times >= 0, TENON_ERROR_VALUE, "repeats can't be negative");
        check(end >= 0, TENON_ERROR_VALUE, "the sum of the repeats overflows");
        if (t.input(1).defined()) {
          check(t.position(0) < t.parameter(0) || end == t.input(1), TENON_ERROR_VALUE,
                "output_size isn't the sum of the repeats");
        }
        t.output(0, end);
      });
  const int64_t total = expected ? *expected : ends[-1].item<int64_t>();
  Tensor result = results.make(0, {total}, repeats.dtype(), repeats.device());
  constexpr int64_t kWorthThreeLaunches = 256;
  if (total >= kWorthThreeLaunches) {
    number_runs(result, repeats, ends);
    return result;
  }
  Launch(result.sizes())
      .indexed_input(ends, axis_bit(0))
      .coordinate(0)
      .output(result)
      .map("repeat_interleave", [](Trace& t) { t.output(0, count_at_most(t, 0, t.position(0))); });
  return result;
}

Tensor repeat_slices_by(const Tensor& self, const Tensor& repeats, std::optional<int64_t> dim,
                        std::optional<int64_t> output_size) {
  const Tensor input = dim ? self : flatten(self);
  const int64_t length = input.size(dim.value_or(0));
  require(repeats.dim() <= 1 && (repeats.numel() == 1 || repeats.numel() == length),
          "the repeats are {}, but there are {} slices", repeats, length);
  return index_select(input, dim.value_or(0),
                      repeat_interleave(expand(repeats, {length}), output_size));
}

Tensor repeat_slices(const Tensor& self, int64_t repeats, std::optional<int64_t> dim,
                     std::optional<int64_t> output_size) {
  require(repeats >= 0, "repeats can't be negative, but is {}", repeats);
  const Tensor input = dim ? self : flatten(self);
  const int64_t axis = axis_of(input, dim.value_or(0));
  const int64_t total = checked_multiply(input.size(axis), repeats);
  require(output_size.value_or(total) == total, "output_size is {}, but the result has {} slices",
          output_size.value_or(0), total);
  Shape sizes(input.sizes());
  sizes.insert(axis + 1, repeats);
  return flatten(clone(expand(unsqueeze(input, axis + 1), sizes), MemoryFormat::Contiguous), axis,
                 axis + 1);
}

Tensor encode_one_hot(Results& results, const Tensor& self, int64_t classes) {
  require_int64_index(self);
  if (classes == -1 && self.numel() > 0) classes = checked_add(max(self).item<int64_t>(), 1);
  require(classes > 0, "there must be at least one class, not {}", classes);
  Shape sizes(self.sizes());
  sizes.push_back(classes);
  Tensor result = results.make(0, sizes, DType::Int64, self.device());
  Launch(sizes)
      .input(with_trailing_axes(self, 1))
      .coordinate(-1)
      .parameter(classes)
      .output(result)
      .map("one_hot", [](Trace& t) {
        check_index(t.input(0), t.parameter(0));
        t.output(0, t.input(0) == t.position(0));
      });
  return result;
}

}  // namespace

void define_repetition(Definitions& d) {
  d.define("repeat", repeat_whole)
      .samples(R"(
    t[2,3], [3,2]
    t[2,1,3], [2,1,4,1]
    t[2,3], [0,2]
    t[], [3]
    t[], []
    !t[2,3], [2]
    !t[2], [-1])")
      .derivative("self <- grad, self.sizes, repeats", sum_repeats);
  d.define("tile", tile_whole).samples("t[2,3,2], [2,3]\n t[3], [2,2]\n t[2], []");
  d.define("repeat_interleave.Tensor", repeated_places).data_dependent().samples(R"(
    int64[37]:0..4
    int32[3]:{2,0,3}, output_size=5
    int64[2]:{0,0}
    int32[300]:0..3
    int64[4]:{200,0,1,90}
    int64[0]
    !int64[2]:{1,2}, output_size=4
    !int64[2]:{3,-1}
    !int64[2,2]:0..3)");
  d.define("repeat_interleave.self_Tensor", repeat_slices_by).data_dependent().samples(R"(
    t[3,4], int64[4]:0..4, -1
    t[2,2], int64[4]:{1,0,2,3}, output_size=6
    t[3,4], int64[]:{2}, 0
    !t[3,4], int64[2]:0..4, 0)");
  d.define("repeat_interleave.self_int", repeat_slices).samples(R"(
    t[2,3,4], 2, 1
    t[2,3], 3, output_size=18
    t[2,3], 0, 0
    t[], 2
    !t[2], -1
    !t[2], 2, output_size=3)");
  d.define("one_hot", encode_one_hot).data_dependent().samples(R"(
    int64[2,3]:0..5, 7
    int64[4]:0..5
    int64[]:0..5, 5
    int64[0], 3
    !int64[0]
    !int64[1]:{3}, 3
    !int64[1]:{-1}, 3
    !int32[1]:{0}, 3)");
}

}  // namespace tenon
