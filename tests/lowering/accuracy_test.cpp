// Each lowered function against <cmath> in long double.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numbers>
#include <random>

#include "lowered_map.h"

namespace tenon::testing {
namespace {

using Real = long double;
using Reference = Real (*)(Real, Real);

constexpr int kSamples = 2000;
constexpr Real kPi = std::numbers::pi_v<Real>;

struct Case {
  const char* name;
  uint16_t op;
  double ulps;  // The most that a result may be off by, in both precisions.
  Reference reference;
  // Where the definition cancels, ulps are those of this magnitude if the result is smaller.
  Real (*least_scale)(Real x) = nullptr;

  bool is_binary() const {
    return op == TENON_OP_POW || op == TENON_OP_FMOD || op == TENON_OP_ATAN2;
  }
};

// PyTorch's x/2 (1 + erf) is accurate only relative to x when x is negative.
Real gelu_scale(Real x) { return x / 2; }
// The two terms of the reflection formula are about this large.
Real lgamma_scale(Real x) { return x < -1 ? 2 + std::lgamma(-x) : 0; }

constexpr Case kCases[] = {
    {"exp", TENON_OP_EXP, 2.5, [](Real x, Real) { return std::exp(x); }},
    {"expm1", TENON_OP_EXPM1, 1, [](Real x, Real) { return std::expm1(x); }},
    {"log", TENON_OP_LOG, 2, [](Real x, Real) { return std::log(x); }},
    {"log1p", TENON_OP_LOG1P, 1, [](Real x, Real) { return std::log1p(x); }},
    {"pow", TENON_OP_POW, 1, [](Real x, Real y) { return std::pow(x, y); }},
    {"fmod", TENON_OP_FMOD, 0, [](Real x, Real y) { return std::fmod(x, y); }},
    {"sin", TENON_OP_SIN, 2, [](Real x, Real) { return std::sin(x); }},
    {"cos", TENON_OP_COS, 2, [](Real x, Real) { return std::cos(x); }},
    {"tan", TENON_OP_TAN, 4, [](Real x, Real) { return std::tan(x); }},
    {"atan2", TENON_OP_ATAN2, 2.5, [](Real y, Real x) { return std::atan2(y, x); }},
    {"tanh", TENON_OP_TANH, 3, [](Real x, Real) { return std::tanh(x); }},
    {"erf", TENON_OP_ERF, 3, [](Real x, Real) { return std::erf(x); }},
    {"erfc", TENON_OP_ERFC, 1.5, [](Real x, Real) { return std::erfc(x); }},
    {"lgamma", TENON_OP_LGAMMA, 4, [](Real x, Real) { return std::lgamma(x); }, lgamma_scale},
    {"sigmoid", TENON_OP_SIGMOID, 3.5, [](Real x, Real) { return 1 / (1 + std::exp(-x)); }},
    {"gelu", TENON_OP_GELU, 3.5,
     [](Real x, Real) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<Real>); }, gelu_scale},
    {"gelu_tanh", TENON_OP_GELU_TANH, 3.5,
     [](Real x, Real) {
       return x / (1 + std::exp(-std::sqrt(8 / kPi) * (x + 0.044715L * x * x * x)));
     },
     gelu_scale},
};

// With both signs and their neighbours: the ends of the range, where results overflow or underflow,
// and the floats nearest to a multiple of pi / 2.
template <class T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  const T hardest_angle = sizeof(T) == 4 ? 16367173 * 0x1p72 : 6381956970095103 * 0x1p797;
  std::vector<T> values{Limits::quiet_NaN()};
  for (const T edge : std::initializer_list<T>{
           0, Limits::min(), 0.25, 0.5, 0.75, 1, 2, 3, 8.25, 3000, kPi / 2, kPi, hardest_angle,
           1 / Limits::epsilon(), std::log(Limits::max()), std::log(Limits::min()),
           std::log(Limits::denorm_min()), Limits::max()}) {
    for (const T value :
         {std::nextafter(edge, T{0}), edge, std::nextafter(edge, Limits::infinity())}) {
      values.insert(values.end(), {value, -value});
    }
  }
  return values;
}

template <class T>
void add_samples(const Case& tested, std::vector<T>& a, std::vector<T>& b) {
  const std::vector<T> edges = edge_values<T>();
  for (const T first : edges) {
    for (const T second : tested.is_binary() ? edges : std::vector<T>{0}) {
      a.push_back(first);
      b.push_back(second);
    }
  }

  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  std::mt19937_64 random(tested.op);
  const auto any_float = [&] { return std::bit_cast<T>(static_cast<Bits>(random())); };
  const auto within = [&](T limit) {
    return std::uniform_real_distribution<T>(-limit, limit)(random);
  };
  const auto add = [&](T first, T second) {
    a.push_back(first);
    b.push_back(second);
  };
  const T log_of_least = -std::log(std::numeric_limits<T>::denorm_min());
  for (int sample = 0; sample < kSamples; ++sample) {
    add(any_float(), any_float());
    add(within(2), within(2));
    add(within(12), std::round(within(40)));
    add(std::ldexp(within(1), static_cast<int>(within(20))), within(8));
    add(within(log_of_least), within(20));
    // Powers all over the range, of bases near 1.
    const T base = 1 + within(0.5);
    add(base, within(log_of_least) / std::log(base));
  }
}

// Infinite if a NaN, an infinity or a zero's sign is wrong.
template <class T>
Real error_in_ulps(T result, Real exact, Real least_scale) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(result) || exact == 0) {
    const bool same = std::isnan(rounded)
                          ? std::isnan(result)
                          : result == rounded && std::signbit(result) == std::signbit(rounded);
    return same ? 0 : Limits::infinity();
  }
  const Real scale = std::max({std::abs(exact), std::abs(least_scale), Real{Limits::min()}});
  return std::abs(result - exact) / std::ldexp(Real{Limits::epsilon()}, std::ilogb(scale));
}

template <class T>
void expect_accurate(const Case& tested) {
  std::vector<T> a;
  std::vector<T> b;
  add_samples(tested, a, b);
  const auto instruction = [&](const Expr& x, const Expr& y) {
    return tested.is_binary() ? emit(tested.op, x.type(), {x, y}) : emit(tested.op, x.type(), {x});
  };
  const std::vector<T> results = lowered_map<T>(instruction, a, b);

  Real worst = 0;
  size_t worst_at = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const Real least_scale = tested.least_scale ? tested.least_scale(a[i]) : 0;
    const Real error = error_in_ulps(results[i], tested.reference(a[i], b[i]), least_scale);
    if (error > worst) {
      worst = error;
      worst_at = i;
    }
  }
  EXPECT_LE(worst, tested.ulps) << std::setprecision(17) << "at " << a[worst_at] << ", "
                                << b[worst_at] << ", which gave " << results[worst_at];
}

using Accuracy = ::testing::TestWithParam<Case>;

TEST_P(Accuracy, Float32) { expect_accurate<float>(GetParam()); }
TEST_P(Accuracy, Float64) { expect_accurate<double>(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Lowering, Accuracy, ::testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

template <class T>
void expect_exact_values() {
  using Values = std::vector<T>;
  const auto at = [](Expr (*function)(const Expr&), const Values& x) {
    return lowered_map<T>([&](const Expr& value, const Expr&) { return function(value); }, x);
  };
  EXPECT_EQ(at(exp, {0, -3e38}), (Values{1, 0}));
  EXPECT_EQ(at(cos, {0}), (Values{1}));
  EXPECT_EQ(at(tanh, {3000, -20}), (Values{1, -1}));
  EXPECT_EQ(at(erf, {3000, -6}), (Values{1, -1}));
  EXPECT_EQ(at(erfc, {0, 3000, -6}), (Values{1, 0, 2}));
  EXPECT_EQ(at(sigmoid, {0, 3000, -3000}), (Values{0.5, 1, 0}));
  EXPECT_EQ(at(gelu, {3000, -3000}), (Values{3000, 0}));
  EXPECT_EQ(at(gelu_tanh, {3000, -3000}), (Values{3000, 0}));

  Values bases;
  Values exponents;
  Values powers;
  for (int base = -200; base <= 200; ++base) {
    int64_t power = base;
    for (int exponent = 1; exponent < 24 && std::abs(power) < 1 << 24; ++exponent, power *= base) {
      bases.push_back(static_cast<T>(base));
      exponents.push_back(static_cast<T>(exponent));
      powers.push_back(static_cast<T>(power));
    }
  }
  EXPECT_EQ(lowered_map<T>(tenon::pow, bases, exponents), powers);
}

TEST(Lowering, ExactValuesAreExactInFloat32) { expect_exact_values<float>(); }
TEST(Lowering, ExactValuesAreExactInFloat64) { expect_exact_values<double>(); }

}  // namespace
}  // namespace tenon::testing
