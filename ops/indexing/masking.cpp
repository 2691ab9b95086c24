// Operators that number the true elements of a mask: a scan, and then a gather.
#include <bit>

#include "segments.h"

namespace tenon {
namespace {

// Below this, n / size is n * multiplier >> shift, which is much faster than a division.
constexpr int64_t kMostMultiplied = INT32_MAX;

// A row for each nonzero element, as far as there is room, and then the filler.
void write_places(const Tensor& result, const Tensor& self, const Nonzeros& nonzeros,
                  int64_t filler) {
  Launch launch = nonzeros.launch(result.size(0));
  const bool multiplies = self.numel() <= kMostMultiplied;
  launch.option(self.dim()).option(multiplies ? 1 : 0).parameter(filler);
  for (int64_t axis = 0; axis < self.dim(); ++axis) {
    const int64_t size = self.numel() > 0 ? self.size(axis) : 1;
    const auto shift = multiplies ? 31 + std::bit_width<uint64_t>(size - 1) : 0;
    launch.parameter(size)
        .parameter(((int64_t{1} << shift) - 1) / size + 1)
        .parameter(int64_t{shift});
    launch.output(result.view_with({result.size(0)}, {result.stride(0)},
                                   result.storage_offset() + axis * result.stride(1)));
  }
  launch.map("nonzero", [](Trace& t) {
    auto [place, exists] = Nonzeros::trace(t);
    for (auto axis = static_cast<int>(t.option(2)) - 1; axis >= 0; --axis) {
      const Expr size = t.parameter(1 + 3 * axis);
      Expr outer = 0;
      if (axis > 0) {
        outer = t.option(3) != 0 ? (place * t.parameter(2 + 3 * axis)) >> t.parameter(3 + 3 * axis)
                                 : place / size;
      }
      t.output(axis, where(exists, place - outer * size, t.parameter(0)));
      place = outer;
    }
  });
}

Tensor places_of_nonzeros(Results& results, const Tensor& self) {
  const Nonzeros nonzeros(self);
  const auto count = nonzeros.count().to_vector<int64_t>()[0];
  Tensor result = results.make(0, {count, self.dim()}, {1, count}, DType::Int64, self.device());
  write_places(result, self, nonzeros, 0);
  return result;
}

Tensor first_places(Results& results, const Tensor& self, int64_t count, int64_t filler) {
  Tensor result = results.make(0, {count, self.dim()}, DType::Int64, self.device());
  if (result.numel() > 0) write_places(result, self, Nonzeros(self), filler);
  return result;
}

void require_mask(const Tensor& mask) {
  require<TypeError>(mask.dtype() == DType::Bool, "the mask must be bool, not {}", mask);
}

// The chosen elements, and then zeros. With no sizes given, it has just the room for them.
Tensor read_masked(Results& results, const Tensor& self, const Tensor& mask, OptionalInts wanted) {
  require_mask(mask);
  const Shape sizes = broadcast_sizes(self.sizes(), mask.sizes());
  const Nonzeros chosen(expand(mask, sizes));
  Tensor result =
      results.make(0, wanted ? Shape(*wanted) : Shape(Ints(chosen.count().to_vector<int64_t>())),
                   self.dtype(), self.device());
  if (wanted)
    _assert_async(le(chosen.count(), result.numel()), "the mask chooses too many elements");
  chosen.launch(result.numel())
      .indexed_input(reshape(expand(self, sizes), {-1}), axis_bit(0))
      .output(result.view_contiguous({result.numel()}))
      .map("masked_select", [](Trace& t) {
        const auto [place, exists] = Nonzeros::trace(t);
        t.output(0, t.input_at(3, {place}, exists));
      });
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
      .input(running_counts(expand(mask, sizes)).view_contiguous(sizes))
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
  d.define("masked_select", [](Results& results, const Tensor& self,
                               const Tensor& mask) { return read_masked(results, self, mask, {}); })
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
  d.define("masked_scatter_backward",
           [](Results& results, const Tensor& grad, const Tensor& mask, Ints sizes) {
             return read_masked(results, grad, mask, sizes);
           })
      .samples(
          "t[2,3], bool[3]:{1,0,1}, [2,4]\n t[2], bool[2]:{0,0}, [0]\n !t[2], bool[2]:{1,1}, [1]")
      .derivative("grad_output <- grad, grad_output.sizes, mask", spread_over);
}

}  // namespace tenon
