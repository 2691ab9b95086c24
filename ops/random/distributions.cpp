// Uniform, normal and Bernoulli samples.
#include <numbers>

#include "../creation/options.h"
#include "../pointwise/slopes.h"
#include "draws.h"

namespace tenon {
namespace {

using Format = std::optional<MemoryFormat>;

// Real values of up to 32 bits go two to a draw. In each group of this many, in row-major order,
// the second half shares the first half's draws. Other values get two draws each.
constexpr int kGroupBits = 7;
constexpr int64_t kGroup = 1 << kGroupBits;

bool shares_draws(DType dtype) { return is_floating(dtype) && dtype != DType::Float64; }

// `finish` takes a launch that has its outputs, position 0 and parameter 0. Where all elements are
// alike and contiguous, a launch with two outputs makes whole groups from half as many draws.
template <class Finish>
void launch_draws(const Tensor& self, bool alike, const Generator& generator,
                  const Finish& finish) {
  const auto start = [&](const Tensor& first, const Tensor& second, int64_t counters) {
    finish(with_random_bits(Launch(first.sizes()), generator, counters)
               .parameter(first.numel())
               .output(first)
               .output(second));
  };
  const int64_t count = self.numel();
  if (!shares_draws(self.dtype())) return start(self, Tensor(), checked_multiply(count, 2));
  const int64_t groups = count / kGroup;
  const int64_t rest = count % kGroup;
  const int64_t half = kGroup / 2;
  if (!alike || !self.is_contiguous() || groups < 8) {
    return start(self, Tensor(), groups * half + (rest > 0 ? half : 0));
  }
  const int64_t offset = self.storage_offset();
  start(self.view_with({groups, half}, {kGroup, 1}, offset),
        self.view_with({groups, half}, {kGroup, 1}, offset + half), groups * half);
  if (rest > 0) start(self.view_with({rest}, {1}, offset + count - rest), Tensor(), half);
}

Expr second_bits(const Trace& t) { return t.random_bits(t.position(0) + t.parameter(0)); }

// `Sample` takes an element's draw, and 1 if it is the second to share that or else 0.
template <Expr (*Sample)(const Trace& t, const Expr& bits, const Expr& share)>
void trace_draws(Trace& t) {
  if (t.has_output(1) || !shares_draws(t.output_dtype(0))) {
    t.output(0, Sample(t, element_bits(t), constant(0, DType::Int64)));
    if (t.has_output(1)) t.output(1, Sample(t, element_bits(t), constant(1, DType::Int64)));
    return;
  }
  const Expr place = t.position(0);
  const Expr counter = (place >> kGroupBits << (kGroupBits - 1)) | (place & (kGroup / 2 - 1));
  t.output(0, Sample(t, t.random_bits(counter), place >> (kGroupBits - 1) & 1));
}

Expr uniform_value(const Trace& t, const Expr& bits, const Expr& share) {
  const DType part = real_dtype(t.output_dtype(0));
  const Expr from = t.parameter(1, part);
  const Expr to = t.parameter(2, part);
  const auto draw = [&](const Expr& top) {
    const Expr fraction = unit_fraction(top, significant_bits(part), from.type());
    const Expr value = convert(fma(fraction, to - from, from), part);
    return where(value < convert(to, part), value, from);  // Rounding may have reached the end.
  };
  const Expr first = draw(bits << (share << 5));
  return is_complex(t.output_dtype(0)) ? complex(first, draw(second_bits(t))) : first;
}

Tensor fill_uniform(const Tensor& self, double from, double to, const Generator& generator) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  const double largest = largest_finite(self.dtype());
  require(from <= to, "from can't be above to, but they are {} and {}", from, to);
  require(from >= -largest && to <= largest && to - from <= largest,
          "the range from {} to {} doesn't fit in {}", from, to, self.dtype());
  launch_draws(self, true, generator, [&](Launch& launch) {
    launch.parameter(from).parameter(to).map("uniform", trace_draws<uniform_value>);
  });
  return self;
}

// Box and Muller's transform, whose two values are a quarter turn apart. A complex value has
// variance 1 in all.
Expr normal_value(const Trace& t, const Expr& bits, const Expr& share) {
  const DType dtype = t.output_dtype(0);
  const DType type = compute_dtype(real_dtype(dtype));
  const bool single = type == DType::Float32;
  // An odd numerator keeps the logarithm finite.
  const Expr tail =
      unit_fraction(bits | (single ? int64_t{1} << 24 : 1 << 11), single ? 40 : 53, type);
  const Expr turns = single ? (bits << 40) + (share << 62) : second_bits(t);
  const Expr angle = unit_fraction(turns, single ? 24 : 53, type) * (2 * std::numbers::pi);
  const Expr deviation = t.input(1, type);
  if (!t.input_is_number(1)) check(deviation >= 0, TENON_ERROR_VALUE, "std can't be negative");
  const Expr radius = sqrt(log(tail) * (is_complex(dtype) ? -1 : -2)) * deviation;
  if (!is_complex(dtype)) return fma(radius, cos(angle), t.input(0, dtype));
  return t.input(0, dtype) + complex(radius * cos(angle), radius * sin(angle));
}

// Each of the two is a number or a tensor.
Tensor fill_normal(const Tensor& self, const Value& mean, const Value& deviation,
                   const Generator& generator) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  require(!deviation.is_scalar() || deviation.real() >= 0, "std can't be negative, but is {}",
          deviation);
  require<TypeError>(!is_complex(promoted_dtype(deviation)), "std can't be complex");
  launch_draws(self, mean.is_scalar() && deviation.is_scalar(), generator, [&](Launch& launch) {
    launch.input(mean).input(deviation).map("normal", trace_draws<normal_value>);
  });
  return self;
}

// A number is the mean of both parts of a complex value.
Tensor fill_normal_around(const Tensor& self, double mean, double deviation,
                          const Generator& generator) {
  return fill_normal(self, is_complex(self.dtype()) ? Scalar::complex(mean, mean) : Scalar(mean),
                     deviation, generator);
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

void define_normal(Definitions& d) {
  d.define("normal_", fill_normal_around)
      .random()
      .samples(R"(
    ~t[3,4]
    t[3], 2.5, 0.0
    !t[3], 0.0, -1.0)")
      .derivative("self <- grad", zero_gradient);
  d.define("normal.out",
           [](const Tensor& self, double mean, double deviation, const Generator& generator,
              const Tensor& out) {
             require<TypeError>(out.dtype() == self.dtype(), "self is {}, but out is {}", self,
                                out);
             const Tensor values = normal_functional(self, mean, deviation, generator);
             return copy_(resize_(out, self.sizes()), values);
           })
      .random()
      .samples("t[3,4], 2.5, 0.0, out=t[3,4]");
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
