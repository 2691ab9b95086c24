// Geometric, Poisson and binomial samples.
//
// With a small mean, the last two search their distribution function. Otherwise they use Hörmann's
// transformed rejection, from "The transformed rejection method for generating Poisson random
// variables" and "The generation of binomial random variates" (1993).
#include <numbers>

#include "../creation/options.h"
#include "../pointwise/slopes.h"
#include "draws.h"

namespace tenon {
namespace {

constexpr int kLargeMean = 10;

// Log probabilities are sums of these two, as in Loader's "Fast and accurate computation of
// binomial probabilities". Unlike differences of lgamma, they stay precise at large counts.

// k log(k / mean) - (k - mean), where k is mean + excess.
Expr deviance(const Expr& mean, const Expr& excess) {
  return where(mean + excess > 0, (mean + excess) * log1p(excess / mean), 0) - excess;
}

// log(k!) - (k log(k) - k), by Stirling's series from 3 on.
Expr stirling_rest(const Expr& k) {
  const Expr r = 1 / k;
  const Expr series = r * fma(r * r, fma(r * r, 1.0 / 1260, -1.0 / 360), 1.0 / 12);
  const Expr large = fma(log(k * (2 * std::numbers::pi)), 0.5, series);
  return where(k < 2, k, where(k < 3, 2 - std::numbers::ln2, large));
}

// Like `where`, but neighbouring elements that all take `otherwise` skip the work.
template <class Compute>
Expr only_if(const Expr& wanted, const Compute& compute, const Expr& otherwise) {
  Loop loop(cast(wanted, DType::Int64), {otherwise});
  loop.end({compute()});
  return loop[0];
}

// `ratio(k)` is the probability of k + 1 over that of k. Rounding may leave the sum of all the
// terms short of the fraction, so a negligible term ends the search too.
template <class Ratio>
Expr search(const Expr& fraction, const Expr& first, const Ratio& ratio) {
  Loop loop(where(fraction > first, 128, 0), {constant(0, first.type()), first, fraction - first});
  const Expr term = loop[1] * ratio(loop[0]);
  loop.end({loop[0] + 1, term, loop[2] - term},
           loop[2] > term && term > std::ldexp(1.0, -significant_bits(first.type())));
  return loop[0];
}

struct Hat {
  Expr a;
  Expr b;
  Expr centre;
  Expr height;
  Expr highest_count;
};

template <class LogProbability>
Expr reject(const ElementDraws& draws, const Hat& hat, const LogProbability& log_probability) {
  Loop loop(kMostTries, {floor(hat.centre)});
  const auto [height, across] = draws.pair(loop.index());
  const Expr u = across - 0.5;
  const Expr margin = 0.5 - abs(u);
  const Expr k = floor(fma(2 * hat.a / margin + hat.b, u, hat.centre));
  const Expr level = height * hat.height / (hat.a / (margin * margin) + hat.b);
  const Expr accepted = k >= 0 && k <= hat.highest_count && log(level) <= log_probability(k);
  loop.end({where(accepted, k, loop[0])}, !accepted);
  return loop[0];
}

Expr only_fraction(const Trace& t, DType type) { return open_fraction(element_bits(t), type); }

void poisson_values(Trace& t) {
  const Expr rate = t.input(0);
  const DType type = rate.type();
  check(rate >= 0, TENON_ERROR_VALUE, "a rate can't be negative or NaN");
  const auto searched = [&] {
    return search(only_fraction(t, type), exp(-rate), [&](auto k) { return rate / (k + 1); });
  };
  const auto accepted = [&] {
    const Expr b = fma(sqrt(rate), 2.53, 0.931);
    const Hat hat{fma(b, 0.02483, -0.059), b, rate + 0.43, 1.1239 + 1.1328 / (b - 3.4),
                  largest_finite(type)};
    return reject(ElementDraws(t, type), hat,
                  [&](auto k) { return -deviance(rate, k - rate) - stirling_rest(k); });
  };
  const Expr small = only_if(rate > 0 && rate < kLargeMean, searched, constant(0, type));
  t.output(0, only_if(rate >= kLargeMean, accepted, small));
}

// It counts the rarer outcome.
void binomial_values(Trace& t) {
  const Expr n = maximum(t.input(0), 0);
  const DType type = n.type();
  const Expr flips = t.input(1) > 0.5;
  const Expr p = maximum(where(flips, 1 - t.input(1), t.input(1)), 0);
  const Expr mean = where(p == 0, 0, n * p);
  const auto searched = [&] {
    return minimum(search(only_fraction(t, type), exp(n * log1p(-p)),
                          [&](auto k) { return (n - k) * p / ((k + 1) * (1 - p)); }),
                   floor(n));
  };
  const auto rarity = [&](const Expr& k) {
    return deviance(mean, k - mean) + deviance(n - mean, mean - k) + stirling_rest(k) +
           stirling_rest(n - k);
  };
  const auto accepted = [&] {
    const Expr deviation = sqrt(mean * (1 - p));
    const Expr b = fma(deviation, 2.53, 1.15);
    const Hat hat{fma(b, 0.0248, -0.0873) + 0.01 * p, b, mean + 0.5, (2.83 + 5.1 / b) * deviation,
                  n};
    const Expr at_mode = rarity(floor(mean + p));
    return reject(ElementDraws(t, type), hat, [&](auto k) { return at_mode - rarity(k); });
  };
  // What neither method takes is 0 or NaN, as its mean is.
  const Expr small = only_if(mean > 0 && mean < kLargeMean, searched, abs(mean));
  const Expr count = only_if(mean >= kLargeMean, accepted, small);
  t.output(0, where(flips, n - count, count));
}

Tensor sample_poisson(Results& results, const Tensor& self, const Generator& generator) {
  require_dtype(self.dtype(), kFloats);
  Tensor result = make_like(results, self, {}, MemoryFormat::Contiguous);
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .input(self)
      .output(result)
      .map("poisson", poisson_values);
  return result;
}

Tensor sample_binomial(Results& results, const Tensor& count, const Tensor& prob,
                       const Generator& generator) {
  require_dtype(count.dtype(), kFloats);
  require<TypeError>(count.dtype() == prob.dtype(), "count is {}, but prob is {}", count, prob);
  const Shape sizes = broadcast_sizes(count.sizes(), prob.sizes());
  Tensor result = make_new(results, sizes, count.options());
  with_random_bits(Launch(sizes), generator, result.numel())
      .input(count)
      .input(prob)
      .output(result)
      .map("binomial", binomial_values);
  return result;
}

// The number of trials up to and including the first success.
Tensor fill_geometric(const Tensor& self, double p, const Generator& generator) {
  require_dtype(self.dtype(), kReals);
  require(p > 0 && p < 1, "p must be between 0 and 1, but is {}", p);
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .parameter(1 / std::log1p(-p))
      .option(self.dtype() == DType::Float64 || (is_integral(self.dtype()) && p < 1e-4) ? 1 : 0)
      .output(self)
      .map("geometric", [](Trace& t) {
        const DType type = t.option(0) != 0 ? DType::Float64 : DType::Float32;
        t.output(0, ceil(log(open_fraction(element_bits(t), type)) * t.parameter(0, type)));
      });
  return self;
}

}  // namespace

void define_counts(Definitions& d) {
  d.define("poisson", sample_poisson)
      .random()
      .samples("~t[3,4]:0..30\n t[2]:{0,0}\n !float32[2]:{1,-1}")
      .derivative("self <- grad", zero_gradient);
  d.define("binomial", sample_binomial)
      .random()
      .samples(
          "~t[3,4]:0..90, t[4]:0..1\n t[4]:{5,5,0,100}, t[4]:{0,1,1,2}\n !float32[3], float64[3]");
  d.define("geometric_", fill_geometric)
      .random()
      .samples("~t[3,4], 0.5\n !t[3], 0.0\n !t[3], 1.0")
      .derivative("self <- grad", zero_gradient);
}

}  // namespace tenon
