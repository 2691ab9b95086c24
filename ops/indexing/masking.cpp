// Operators that number the true elements of a mask: a scan, and then a scatter or a gather.
#include "selection.h"

namespace tenon {
namespace {

// For each element, how many up to and including it, in row-major order, aren't zero.
Tensor running_counts(const Tensor& mask) {
  const Tensor counts = Tensor::allocate({mask.numel()}, DType::Int64, mask.device());
  Launch(counts.sizes(), axis_bit(0))
      .input(reshape(mask, {-1}))
      .output(counts)
      .scan("count_nonzero",
            [](Trace& t) { t.output(0, t.sum(cast(t.input(0, DType::Bool), DType::Int64))); });
  return counts.view_contiguous(mask.sizes());
}

int64_t last_count(const Tensor& counts) {
  if (counts.numel() == 0) return 0;
  return counts.view_with({}, {}, counts.numel() - 1).item<int64_t>();
}

// Writes an input or else a position, wherever the mask is true, to the next place of a vector.
void trace_compaction(Trace& t) {
  const Expr value = t.input(0).defined() ? t.input(0) : t.position(0);
  const Expr place = t.input(2) - 1;
  t.output_at(0, {place}, t.input(1, DType::Bool) && place < t.output_size(0, 0), value,
              TENON_SCATTER_SET);
}

// As many as there is room for.
void write_places(const Tensor& result, const Tensor& self, const Tensor& counts) {
  for (int64_t axis = 0; axis < self.dim(); ++axis) {
    Launch(self.sizes())
        .input(Tensor())
        .input(self)
        .input(counts)
        .coordinate(axis)
        .indexed_output(select(result, 1, axis), axis_bit(0))
        .scatter("nonzero", trace_compaction);
  }
}

Tensor places_of_nonzeros(Results& results, const Tensor& self) {
  const Tensor counts = running_counts(self);
  const int64_t count = last_count(counts);
  Tensor result = results.make(0, {count, self.dim()}, {1, count}, DType::Int64, self.device());
  write_places(result, self, counts);
  return result;
}

Tensor first_places(Results& results, const Tensor& self, int64_t count, int64_t filler) {
  Tensor result = fill_(results.make(0, {count, self.dim()}, DType::Int64, self.device()), filler);
  write_places(result, self, running_counts(self));
  return result;
}

void require_mask(const Tensor& mask) {
  require<TypeError>(mask.dtype() == DType::Bool, "the mask must be bool, not {}", mask);
}

Tensor read_masked(Results& results, const Tensor& self, const Tensor& mask) {
  require_mask(mask);
  const Shape sizes = broadcast_sizes(self.sizes(), mask.sizes());
  const Tensor counts = running_counts(expand(mask, sizes));
  Tensor result = results.make(0, {last_count(counts)}, self.dtype(), self.device());
  Launch(sizes)
      .input(self)
      .input(mask)
      .input(counts)
      .indexed_output(result, axis_bit(0))
      .scatter("masked_select", trace_compaction);
  return result;
}

Tensor merge_masked(Results& results, const Tensor& self, const Tensor& mask,
                    const Tensor& source) {
  require_mask(mask);
  require_same_dtype(self, source);
  const Shape sizes = broadcast_sizes(self.sizes(), mask.sizes());
  Tensor result = results.make(0, sizes, self.dtype(), self.device());
  Launch(sizes)
      .input(self)
      .input(mask)
      .input(running_counts(expand(mask, sizes)))
      .indexed_input(reshape(source, {-1}), axis_bit(0))
      .output(result)
      .map("masked_scatter", [](Trace& t) {
        const Expr count = t.input(2);
        const Expr enough = count <= t.input_size(3, 0);
        check(enough, TENON_ERROR_VALUE, "the source has fewer elements than the mask chooses");
        const Expr chosen = t.input(1) && enough;
        t.output(0, where(chosen, t.input_at(3, {count - 1}, chosen), t.input(0)));
      });
  return result;
}

Tensor spread_over(const Tensor& values, Ints sizes, const Tensor& mask) {
  return masked_scatter(expand(new_zeros(values, {}), sizes), mask, values);
}

// The chosen elements, and then zeros.
Tensor read_masked_into(Results& results, const Tensor& self, const Tensor& mask, Ints wanted) {
  require_mask(mask);
  const Shape sizes = broadcast_sizes(self.sizes(), mask.sizes());
  Tensor result = zero_(results.make(0, wanted, self.dtype(), self.device()));
  Launch(sizes)
      .input(self)
      .input(mask)
      .input(running_counts(expand(mask, sizes)))
      .indexed_output(view(result, {-1}), axis_bit(0))
      .scatter("masked_select", [](Trace& t) {
        check(t.input(2) <= t.output_size(0, 0), TENON_ERROR_VALUE,
              "the mask chooses too many elements");
        trace_compaction(t);
      });
  return result;
}

constexpr const char* kNonzeroSamples = R"(
  t[3,37]:special
  t[2,3,2]:{0,1,0,0,2,3,0,0,0,1,0,1}
  t[3]:{0,0,0}
  t[]:{1}
  t[]:{0}
  t[2,0])";

}  // namespace

void define_masking(Definitions& d) {
  d.define("nonzero", places_of_nonzeros).data_dependent().samples(kNonzeroSamples);
  d.alias("argwhere", "nonzero");
  for (const char* name : {"nonzero_numpy", "where"}) {
    d.define(name, [](const Tensor& self) { return unbind(nonzero(atleast_1d(self)), 1); })
        .data_dependent()
        .samples(kNonzeroSamples);
  }
  d.define("masked_select", read_masked)
      .data_dependent()
      .samples(R"(
    t[3,37]:special, bool[3,37]
    t[3,1], bool[2,1,4]
    t[], bool[]:{1}
    t[0], bool[0]
    !t[3], uint8[3]
    !t[3], bool[4])")
      .derivative("self <- grad, self.sizes, mask", spread_over);
  d.define("masked_scatter", merge_masked)
      .samples(R"(
    t[3,37], bool[3,37], t[4,40]
    t[3,4], bool[4], t[12]
    t[4], bool[2,4], t[8]
    t[], bool[]:{1}, t[]
    t[2], bool[2]:{0,0}, t[0]
    !t[3], bool[3]:{1,0,1}, t[1]
    !t[3], uint8[3], t[3])")
      .derivative("self <- grad, mask",
                  [](const Tensor& grad, const Tensor& mask) { return masked_fill(grad, mask, 0); })
      .derivative("source <- grad, mask, source.sizes",
                  [](const Tensor& grad, const Tensor& mask, Ints sizes) {
                    return masked_scatter_backward(grad, mask, sizes);
                  });
  d.define("nonzero_static", first_places).samples(R"(
    t[3,37]:special, size=9
    t[2,3]:{0,1,0,2,0,3}, size=5, fill_value=7
    t[3], size=0
    t[]:{1}, size=2
    t[0], size=2
    !t[3], size=-1)");
  d.define("masked_select_backward", [](const Tensor& grad, const Tensor& input,
                                        const Tensor& mask) {
     return spread_over(grad, input.sizes(), mask);
   }).samples("t[4], t[2,1], bool[3]:{1,0,1}\n !t[1], t[2], bool[2]:{1,1}");
  d.define("masked_scatter_backward", read_masked_into)
      .samples(
          "t[2,3], bool[3]:{1,0,1}, [2,4]\n t[2], bool[2]:{0,0}, [0]\n !t[2], bool[2]:{1,1}, [1]")
      .derivative("grad_output <- grad, grad_output.sizes, mask", spread_over);
}

}  // namespace tenon
