// Categories drawn by their weights.
#include "draws.h"

namespace tenon {
namespace {

// Each row over its largest weight, so that its sum can't overflow.
Tensor checked_weights(const Tensor& self) {
  Tensor weights = Tensor::allocate(self.sizes(), compute_dtype(self.dtype()), self.device());
  Launch(self.sizes())
      .input(self)
      .input(amax(self, Ints{-1}, true))
      .output(weights)
      .map("multinomial", [](Trace& t) {
        check(t.input(0) >= 0 && !isinf(t.input(0)), TENON_ERROR_VALUE,
              "a weight can't be negative, infinite or NaN");
        check(t.input(1) != 0, TENON_ERROR_VALUE, "a row's weights can't all be 0");
        t.output(0, t.input(0) / t.input(1));
      });
  return weights;
}

// The first category whose running total is above a uniform share of the whole.
void find_category(Trace& t) {
  const Expr last = t.input_size(0, 0) - 1;
  const Expr total = t.input_at(0, {last}, true);
  const Expr target = total * open_fraction(element_bits(t), total.type());
  Loop loop(64, {constant(0, DType::Int64), last});
  const Expr middle = (loop[0] + loop[1]) >> 1;
  const Expr beyond = middle < loop[1] && t.input_at(0, {middle}, true) <= target;
  const Expr low = where(beyond, middle + 1, loop[0]);
  const Expr high = where(beyond, loop[1], middle);
  loop.end({low, high}, low < high);
  t.output(0, loop[0]);
}

// Without replacement, the order in which exponential clocks with these rates ring.
Tensor race(const Tensor& weights, int64_t count, const Generator& generator) {
  with_random_bits(Launch(weights.sizes()), generator, weights.numel())
      .input(weights)
      .output(weights)
      .map("multinomial", [](Trace& t) {
        t.output(0, t.input(0) / -log(open_fraction(element_bits(t), t.input(0).type())));
      });
  return count == 1 ? argmax(weights, -1, true) : std::get<1>(topk(weights, count));
}

Tensor draw_categories(Results& results, const Tensor& self, int64_t count, bool replacement,
                       const Generator& generator) {
  require_dtype(self.dtype(), kFloats);
  require(self.dim() == 1 || self.dim() == 2, "self must have rank 1 or 2, but is {}", self);
  require(count > 0, "num_samples must be above 0, but is {}", count);
  require(self.size(-1) >= (replacement ? 1 : count), "{} has too few categories for {} samples",
          self, count);
  require(self.size(-1) <= 1 << 24, "there can't be over 2^24 categories, but self is {}", self);
  if (results.destinations() != nullptr) {
    const Tensor& out = results.destinations()->tensors[0].tensor();
    require<TypeError>(out.dtype() == DType::Int64, "out must be int64, but is {}", out);
  }
  const Tensor weights = checked_weights(self);
  if (!replacement) return race(weights, count, generator);
  Shape sizes(self.sizes());
  sizes.back() = count;
  Tensor result = results.make(0, sizes, DType::Int64, self.device());
  with_random_bits(Launch(sizes), generator, result.numel())
      .indexed_input(cumsum(weights, -1), axis_bit(self.dim() - 1))
      .output(result)
      .map("multinomial", find_category);
  return result;
}

}  // namespace

void define_multinomial(Definitions& d) {
  d.define("multinomial", draw_categories).random().no_derivative().samples(R"(
    ~t[3,9]:1..4, 4
    t[2,3]:{0,0,2,1,0,0}, 1
    t[2,3]:{0,3,0,1,0,0}, 5, True
    t[0,3], 2, True
    !t[3]:1..4, 4
    !t[3]:1..4, 0
    !t[2]:{0,0}, 3, True
    !float32[2]:{1,-1}, 1
    !t[2,2,2]:1..4, 1)");
}

}  // namespace tenon
