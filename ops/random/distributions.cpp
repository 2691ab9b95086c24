// Uniform, normal and Bernoulli samples.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "../creation/options.h"
#include "../pointwise/slopes.h"
#include "draws.h"

namespace tenon {
namespace {

using Format = std::optional<MemoryFormat>;

int significant_bits(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float16: return 11;
    case DType::BFloat16: return 8;
    case DType::Float32: return 24;
    default: return 53;
  }
}

// In [0, 1), from the highest `count` bits.
Expr unit_fraction(const Expr& bits, int count, DType type) {
  const Expr top = shift_right_unsigned(bits, 64 - count);
  return cast(count < 32 ? cast(top, DType::Int32) : top, type) * std::ldexp(1.0, -count);
}

// Gives each element a second word too, for `second_bits`. It takes parameter 0.
Launch& with_two_words(Launch&& launch, const Generator& generator, int64_t count) {
  return with_random_bits(std::move(launch), generator, checked_multiply(count, 2))
      .parameter(count);
}

Expr second_bits(const Trace& t) { return t.random_bits(t.position(0) + t.parameter(0)); }

void uniform_values(Trace& t) {
  const DType part = real_dtype(t.output_dtype(0));
  const Expr from = t.parameter(1, part);
  const Expr to = t.parameter(2, part);
  const auto draw = [&](const Expr& bits) {
    const Expr fraction = unit_fraction(bits, significant_bits(part), from.type());
    const Expr value = convert(fma(fraction, to - from, from), part);
    return where(value < convert(to, part), value, from);  // Rounding may have reached the end.
  };
  const Expr first = draw(element_bits(t));
  t.output(0, is_complex(t.output_dtype(0)) ? complex(first, draw(second_bits(t))) : first);
}

Tensor fill_uniform(const Tensor& self, double from, double to, const Generator& generator) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  const double largest = largest_finite(self.dtype());
  require(from <= to, "from can't be above to, but they are {} and {}", from, to);
  require(from >= -largest && to <= largest && to - from <= largest,
          "the range from {} to {} doesn't fit in {}", from, to, self.dtype());
  with_two_words(Launch(self.sizes()), generator, self.numel())
      .parameter(from)
      .parameter(to)
      .output(self)
      .map("uniform", uniform_values);
  return self;
}

// Box and Muller's transform. A complex value has variance 1 in all.
void normal_values(Trace& t) {
  const DType dtype = t.output_dtype(0);
  const DType type = compute_dtype(real_dtype(dtype));
  const bool single = type == DType::Float32;
  const Expr bits = element_bits(t);
  // An odd numerator keeps the logarithm finite.
  const Expr tail =
      unit_fraction(bits | (single ? int64_t{1} << 24 : 1 << 11), single ? 40 : 53, type);
  const Expr angle = unit_fraction(single ? bits << 40 : second_bits(t), single ? 24 : 53, type) *
                     (2 * std::numbers::pi);
  const Expr deviation = t.input(1, type);
  if (!t.input_is_number(1)) check(deviation >= 0, TENON_ERROR_VALUE, "std can't be negative");
  const Expr radius = sqrt(log(tail) * (is_complex(dtype) ? -1 : -2)) * deviation;
  if (!is_complex(dtype)) return t.output(0, fma(radius, cos(angle), t.input(0, dtype)));
  t.output(0, t.input(0, dtype) + complex(radius * cos(angle), radius * sin(angle)));
}

// Each of the two is a number or a tensor.
Tensor fill_normal(const Tensor& self, const Value& mean, const Value& deviation,
                   const Generator& generator) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  require(!deviation.is_scalar() || deviation.real() >= 0, "std can't be negative, but is {}",
          deviation);
  require<TypeError>(!is_complex(promoted_dtype(deviation)), "std can't be complex");
  with_two_words(Launch(self.sizes()), generator, self.numel())
      .input(mean)
      .input(deviation)
      .output(self)
      .map("normal", normal_values);
  return self;
}

// A number is the mean of both parts of a complex value.
Tensor fill_normal_around(const Tensor& self, double mean, double deviation,
                          const Generator& generator) {
  return fill_normal(self, is_complex(self.dtype()) ? Scalar::complex(mean, mean) : Scalar(mean),
                     deviation, generator);
}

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

Tensor fill_integers(const Tensor& self, int64_t low, int64_t high, const Generator& generator) {
  const DType dtype = self.dtype();
  require_dtype(dtype, kOrdered);
  require(low < high, "low must be below high, but they are {} and {}", low, high);
  require((low >= 0 || (dtype != DType::Bool && dtype != DType::UInt8)) &&
              (high <= 2 || dtype != DType::Bool),
          "the range from {} to {} doesn't fit in {}", low, high, dtype);
  require_fits(low, dtype);
  require_fits(high - 1, dtype);
  // With ends that the dtype can hold, no value rounds to one outside the range.
  const auto first = static_cast<int64_t>((low + gap_mask(low, dtype)) & ~gap_mask(low, dtype));
  const auto last = static_cast<int64_t>((high - 1) & ~gap_mask(high - 1, dtype));
  require(first >= low && first <= last, "{} has no value from {} to {}", dtype, low, high);
  const uint64_t count = static_cast<uint64_t>(last) - static_cast<uint64_t>(first) + 1;
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .parameter(first)
      .parameter(count)
      .output(self)
      .map("randint", [](Trace& t) {
        t.output(0, t.parameter(0) + multiply_high(element_bits(t), t.parameter(1)));
      });
  return self;
}

Tensor fill_bernoulli(const Tensor& self, double p, const Generator& generator) {
  require_dtype(self.dtype(), kOrdered);
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .parameter(chance_threshold(p))
      .output(self)
      .map("bernoulli", [](Trace& t) { t.output(0, happens(element_bits(t), t.parameter(0))); });
  return self;
}

Tensor fill_bernoulli_each(const Tensor& self, const Tensor& p, const Generator& generator) {
  require_dtype(self.dtype(), kOrdered);
  require<TypeError>(is_floating(p.dtype()), "probabilities must be floats, but are {}", p);
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .input(p)
      .output(self)
      .map("bernoulli", [](Trace& t) {
        const Expr p = t.input(0);
        check(p >= 0 && p <= 1, TENON_ERROR_VALUE, "a probability must be from 0 to 1");
        t.output(0, happens(element_bits(t), cast(p * 0x1p53, DType::Int64)));
      });
  return self;
}

// The order that sorts random 63-bit keys, among which ties are too rare to bias it.
Tensor random_order(Results& results, int64_t n, const Generator& generator,
                    const TensorOptions& options) {
  Tensor result = make_new(results, {n}, options, DType::Int64);
  require_dtype(result.dtype(), kReals);
  require_fits(std::max<int64_t>(n - 1, 0), result.dtype());
  require(gap_mask(n - 1, result.dtype()) == 0, "{} can't hold every number below {}",
          result.dtype(), n);
  const Tensor keys = Tensor::allocate({n}, DType::Int64, result.device());
  launch_copy(result, argsort(fill_integers(keys, 0, INT64_MAX, generator)));
  return result;
}

using Fill = Tensor (*)(const Tensor& self, double, double, const Generator& generator);

// rand or randn, in their four forms.
template <Fill kFill>
void define_standard(Definitions& d, const std::string& name) {
  constexpr const char* kSamples = R"(
    ~[3,4], dtype='float16'
    ~[], dtype='complex128'
    ~[0,2]
    ![3], dtype='int64')";
  constexpr const char* kLikeSamples = R"(
    ~t[3,4]:transposed
    ~t[2,3,4,5], dtype='float64', memory_format='channels_last')";
  d.define(name,
           [](Results& results, Ints sizes, const TensorOptions& options) {
             return kFill(make_new(results, sizes, options), 0, 1, {});
           })
      .random()
      .samples(kSamples);
  d.define(
       name + ".generator",
       [](Results& results, Ints sizes, const Generator& generator, const TensorOptions& options) {
         return kFill(make_new(results, sizes, options), 0, 1, generator);
       })
      .random()
      .samples("~[3,4], generator=None");
  d.define(name + "_like",
           [](Results& results, const Tensor& self, const TensorOptions& options, Format format) {
             return kFill(make_like(results, self, options, format), 0, 1, {});
           })
      .random()
      .samples(kLikeSamples);
  d.define(name + "_like.generator",
           [](Results& results, const Tensor& self, const Generator& generator,
              const TensorOptions& options, Format format) {
             return kFill(make_like(results, self, options, format), 0, 1, generator);
           })
      .random()
      .samples("~t[3,4], generator=None");
}

Tensor new_integers(Results& results, int64_t low, int64_t high, Ints sizes,
                    const Generator& generator, const TensorOptions& options) {
  return fill_integers(make_new(results, sizes, options, DType::Int64), low, high, generator);
}

Tensor integers_like(Results& results, const Tensor& self, int64_t low, int64_t high,
                     const Generator& generator, const TensorOptions& options, Format format) {
  return fill_integers(make_like(results, self, options, format), low, high, generator);
}

void define_integers(Definitions& d) {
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
  d.define("randint_like",
           [](Results& results, const Tensor& self, int64_t high, const TensorOptions& options,
              Format format) { return integers_like(results, self, 0, high, {}, options, format); })
      .random()
      .samples("~t[3,4]:transposed, 2");
}

void define_normal(Definitions& d) {
  d.define("normal_", fill_normal_around)
      .random()
      .samples(R"(
    ~t[3,4]
    t[3], 2.5, 0.0
    !t[3], 0.0, -1.0)")
      .derivative("self <- grad", zero_gradient);
  d.define("normal.float_float",
           [](Results& results, double mean, double deviation, Ints sizes,
              const Generator& generator, const TensorOptions& options) {
             return fill_normal_around(make_new(results, sizes, options), mean, deviation,
                                       generator);
           })
      .random()
      .samples("2.5, 0.0, [3,4]");
  d.define("normal.Tensor_float",
           [](Results& results, const Tensor& mean, double deviation, const Generator& generator) {
             return fill_normal(make_like(results, mean, {}, MemoryFormat::Contiguous), mean,
                                deviation, generator);
           })
      .random()
      .samples("t[3,4], 0.0")
      .derivative("mean <- grad", zero_gradient);
  d.define("normal.float_Tensor",
           [](Results& results, double mean, const Tensor& deviation, const Generator& generator) {
             return fill_normal(make_like(results, deviation, {}, MemoryFormat::Contiguous), mean,
                                deviation, generator);
           })
      .random()
      .samples(R"(
    ~2.5, t[3,4]:0..2
    !0.0, float32[2]:{1,-1})")
      .derivative("std <- grad", zero_gradient);
  d.define("normal.Tensor_Tensor",
           [](Results& results, const Tensor& mean, const Tensor& deviation,
              const Generator& generator) {
             const Shape sizes = broadcast_sizes(mean.sizes(), deviation.sizes());
             return fill_normal(make_new(results, sizes, mean.options()), mean, deviation,
                                generator);
           })
      .random()
      .samples("t[3,1], float32[2]:{0,0}")
      .derivative("mean <- grad", zero_gradient)
      .derivative("std <- grad", zero_gradient);
}

}  // namespace

void define_distributions(Definitions& d) {
  d.define("uniform_", fill_uniform)
      .random()
      .samples(R"(
    ~t[3,4]
    t[3], 2.5, 2.5
    !t[3], 1.0, 0.0
    !t[3], 0.0, inf)")
      .derivative("self <- grad", zero_gradient);
  define_standard<fill_uniform>(d, "rand");
  define_standard<fill_normal_around>(d, "randn");
  define_normal(d);
  define_integers(d);

  d.define("bernoulli_.float", fill_bernoulli)
      .random()
      .samples(R"(
    ~t[3,4]
    t[37], 1.0
    t[37], 0.0
    !t[3], 1.5)")
      .derivative("self <- grad", zero_gradient);
  d.define("bernoulli_.Tensor", fill_bernoulli_each)
      .random()
      .samples(R"(
    t[3,4], float32[4]:{0,1,1,0}
    !t[2], float32[2]:{0,2}
    !t[2], int64[2]:{0,1}
    !t[2], float32[3,2]:0..1)")
      .derivative("self <- grad", zero_gradient)
      .derivative("p <- grad", zero_gradient);
  d.define("bernoulli.p",
           [](Results& results, const Tensor& self, double p, const Generator& generator) {
             return fill_bernoulli(make_like(results, self, {}, MemoryFormat::Contiguous), p,
                                   generator);
           })
      .random()
      .samples("t[3,4], 1.0")
      .derivative("self <- grad", zero_gradient);
  d.define("bernoulli",
           [](Results& results, const Tensor& self, const Generator& generator) {
             return fill_bernoulli_each(make_like(results, self, {}, MemoryFormat::Contiguous),
                                        self, generator);
           })
      .random()
      .samples("~t[3,4]:0..1")
      .derivative("self <- grad", zero_gradient);
}

}  // namespace tenon
