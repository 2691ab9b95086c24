// Uniform integers, and random permutations.
#include <algorithm>
#include <bit>

#include "../creation/options.h"
#include "../pointwise/slopes.h"
#include "../views/axes.h"
#include "draws.h"

namespace tenon {
namespace {

using Format = std::optional<MemoryFormat>;

// The upper half of an unsigned product of 128 bits.
Expr multiply_high(const Expr& a, const Expr& b) {
  const auto high = [](const Expr& x) { return shift_right_unsigned(x, 32); };
  const auto low = [](const Expr& x) { return x & 0xffffffff; };
  const Expr middle = high(a) * low(b) + high(low(a) * low(b));
  return high(a) * high(b) + high(middle) + high(low(a) * high(b) + low(middle));
}

// The gap between the dtype's whole numbers around this one, less 1.
uint64_t gap_mask(int64_t value, DType dtype) {
  if (is_integral(dtype)) return 0;
  const auto width =
      static_cast<int>(std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value)));
  return (uint64_t{1} << std::max(width - significant_bits(dtype), 0)) - 1;
}

// Both ends are included.
Tensor fill_through(const Tensor& self, int64_t low, int64_t top, const Generator& generator) {
  const DType dtype = self.dtype();
  require_dtype(dtype, kOrdered);
  require((low >= 0 || (dtype != DType::Bool && dtype != DType::UInt8)) &&
              (top <= 1 || dtype != DType::Bool),
          "the range from {} to {} doesn't fit in {}", low, top, dtype);
  require_fits(low, dtype);
  require_fits(top, dtype);
  // With ends that the dtype can hold, no value rounds to one outside the range.
  const auto first = static_cast<int64_t>((low + gap_mask(low, dtype)) & ~gap_mask(low, dtype));
  const auto last = static_cast<int64_t>(top & ~gap_mask(top, dtype));
  require(first >= low && first <= last, "{} has no value from {} to {}", dtype, low, top);
  const uint64_t count = static_cast<uint64_t>(last) - static_cast<uint64_t>(first) + 1;
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .parameter(first)
      .parameter(count)
      .output(self)
      .map("randint", [](Trace& t) {
        const Expr bits = element_bits(t);
        const Expr count = t.parameter(1);  // 0 stands for 2^64.
        t.output(0, t.parameter(0) + where(count == 0, bits, multiply_high(bits, count)));
      });
  return self;
}

Tensor fill_integers(const Tensor& self, int64_t low, int64_t high, const Generator& generator) {
  require(low < high, "low must be below high, but they are {} and {}", low, high);
  return fill_through(self, low, high - 1, generator);
}

// One draw is the key of a stream, whose whole blocks give two each.
Tensor random_keys(int64_t n, const Generator& generator, Device device) {
  const int64_t blocks = n - n / 2;
  const Tensor keys = Tensor::allocate({checked_multiply(blocks, 2)}, DType::Int64, device);
  with_random_bits(Launch({blocks}), generator, 1)
      .output(narrowed(keys, 0, 0, blocks))
      .output(narrowed(keys, 0, blocks, blocks))
      .map("randperm", [](Trace& t) {
        const PhiloxWords words = philox_words(t.random_bits(0), t.position(0));
        t.output(0, words[0] | words[1] << 32);
        t.output(1, words[2] | words[3] << 32);
      });
  return narrowed(keys, 0, 0, n);
}

// The order that sorts random 64-bit keys, among which ties are too rare to bias it.
Tensor random_order(Results& results, int64_t n, const Generator& generator,
                    const TensorOptions& options) {
  Tensor result = make_new(results, {n}, options, DType::Int64);
  require_dtype(result.dtype(), kReals);
  require_fits(std::max<int64_t>(n - 1, 0), result.dtype());
  require(gap_mask(n - 1, result.dtype()) == 0, "{} can't hold every number below {}",
          result.dtype(), n);
  const Tensor keys = random_keys(n, generator, result.device());
  const Tensor order = result.dtype() == DType::Int64 ? result : empty_like(keys);
  launch_sort(keys, 0, false, Tensor::allocate({n}, DType::Int64, result.device()), order);
  if (!order.is_same(result)) launch_copy(result, order);
  return result;
}

Tensor new_integers(Results& results, int64_t low, int64_t high, Ints sizes,
                    const Generator& generator, const TensorOptions& options) {
  return fill_integers(make_new(results, sizes, options, DType::Int64), low, high, generator);
}

Tensor integers_like(Results& results, const Tensor& self, int64_t low, int64_t high,
                     const Generator& generator, const TensorOptions& options, Format format) {
  return fill_integers(make_like(results, self, options, format), low, high, generator);
}

// The largest number below which the dtype holds every whole number.
int64_t last_whole_number(DType dtype) {
  if (dtype == DType::Bool) return 1;
  if (dtype == DType::UInt8) return UINT8_MAX;
  return is_integral(dtype) ? INT64_MAX >> (64 - 8 * item_size(dtype))
                            : int64_t{1} << significant_bits(dtype);
}

Tensor fill_from(const Tensor& self, int64_t low, std::optional<int64_t> high,
                 const Generator& generator) {
  if (high) return fill_integers(self, low, *high, generator);
  require_dtype(self.dtype(), kOrdered);
  return fill_through(self, low, low == INT64_MIN ? INT64_MAX : last_whole_number(self.dtype()),
                      generator);
}

int64_t bound_in(const Tensor& high) {
  require(high.dim() == 0, "high must have rank 0, but is {}", high);
  return high.item().integer();
}

void define_refills(Definitions& d) {
  d.define("random_.from", fill_from)
      .random()
      .samples(R"(
    ~t[3,4], 0, None
    ~int64[3], -9223372036854775808, None
    t[3], 1, 2
    !t[3], 1, 1
    !int8[3], 128, None)")
      .derivative("self <- grad", zero_gradient);
  d.define("random_.to",
           [](const Tensor& self, int64_t high, const Generator& generator) {
             return fill_integers(self, 0, high, generator);
           })
      .random()
      .samples("t[3], 1\n !t[3], 0")
      .derivative("self <- grad", zero_gradient);
  d.define("random_", [](const Tensor& self,
                         const Generator& generator) { return fill_from(self, 0, {}, generator); })
      .random()
      .samples("~t[3,4]")
      .derivative("self <- grad", zero_gradient);
}

}  // namespace

void define_random_integers(Definitions& d) {
  define_refills(d);
  d.define("randperm.generator", random_order).random().samples("~7, generator=None");
  d.define("randperm",
           [](Results& results, int64_t n, const TensorOptions& options) {
             return random_order(results, n, {}, options);
           })
      .random()
      .samples("~7, dtype='int16'\n 1\n 0\n !-1\n !5000, dtype='float16'");
  d.define("randint.low_generator", new_integers).random().samples("7, 8, [3], generator=None");
  d.define(
       "randint.low",
       [](Results& results, int64_t low, int64_t high, Ints sizes, const TensorOptions& options) {
         return new_integers(results, low, high, sizes, {}, options);
       })
      .random()
      .samples(R"(
    ~-5, 5, [3,4]
    9007199254740993, 9007199254740994, [3]
    ~-128, 128, [3], dtype='int8'
    !0, 129, [3], dtype='int8'
    !-1, 5, [3], dtype='uint8'
    !0, 3, [3], dtype='bool'
    !5, 5, [3])");
  d.define("randint.generator",
           [](Results& results, int64_t high, Ints sizes, const Generator& generator,
              const TensorOptions& options) {
             return new_integers(results, 0, high, sizes, generator, options);
           })
      .random()
      .samples("1, [3], generator=None");
  d.define("randint",
           [](Results& results, int64_t high, Ints sizes, const TensorOptions& options) {
             return new_integers(results, 0, high, sizes, {}, options);
           })
      .random()
      .samples("1, [3,4], dtype='float32'");

  d.define("randint_like.low_generator_dtype", integers_like)
      .random()
      .samples("t[3], 1, 2, generator=None");
  d.define("randint_like.low_dtype",
           [](Results& results, const Tensor& self, int64_t low, int64_t high,
              const TensorOptions& options, Format format) {
             return integers_like(results, self, low, high, {}, options, format);
           })
      .random()
      .samples("t[3,4], 7, 8");
  d.define("randint_like.generator",
           [](Results& results, const Tensor& self, int64_t high, const Generator& generator,
              const TensorOptions& options, Format format) {
             return integers_like(results, self, 0, high, generator, options, format);
           })
      .random()
      .samples("t[3], 1, generator=None");
  d.define("randint_like.Tensor_generator",
           [](Results& results, const Tensor& self, const Tensor& high, const Generator& generator,
              const TensorOptions& options, Format format) {
             return integers_like(results, self, 0, bound_in(high), generator, options, format);
           })
      .random()
      .data_dependent()
      .samples("t[3], int64[]:{1}, generator=None");
  d.define("randint_like.Tensor",
           [](Results& results, const Tensor& self, const Tensor& high,
              const TensorOptions& options, Format format) {
             return integers_like(results, self, 0, bound_in(high), {}, options, format);
           })
      .random()
      .data_dependent()
      .samples("t[3,4], int64[]:{1}\n !t[3], int64[2]:{1,1}");
  d.define("randint_like",
           [](Results& results, const Tensor& self, int64_t high, const TensorOptions& options,
              Format format) { return integers_like(results, self, 0, high, {}, options, format); })
      .random()
      .samples("~t[3,4]:transposed, 2");
}

}  // namespace tenon
