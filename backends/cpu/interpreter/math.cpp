// The lowered instructions that SLEEF computes. In float32 most are left to the core, whose
// polynomials generated code keeps in registers. SLEEF has those whose lowering is long or loops,
// and atan2 and lgamma, which it computes more exactly.
#include <cmath>

#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "interpreter/math.cpp"
#include <hwy/foreach_target.h>

#include "interpreter/loops-inl.hpp"

// <sleef.h> declares a width only if the whole file is compiled for it, so the functions are
// declared here: `name` for floats and doubles, as an overload set on this target's vectors.
#undef TENON_SLEEF
#undef TENON_SLEEF_AS
#if HWY_TARGET == HWY_AVX3
#define TENON_SLEEF(name, ulp, ...) \
  TENON_SLEEF_AS(name, f16_##ulp##avx512f, d8_##ulp##avx512f, __VA_ARGS__)
#elif HWY_TARGET == HWY_AVX2
#define TENON_SLEEF(name, ulp, ...) \
  TENON_SLEEF_AS(name, f8_##ulp##avx2, d4_##ulp##avx2, __VA_ARGS__)
#elif HWY_TARGET == HWY_SSE2
#define TENON_SLEEF(name, ulp, ...) \
  TENON_SLEEF_AS(name, f4_##ulp##sse2, d2_##ulp##sse2, __VA_ARGS__)
#else
#define TENON_SLEEF(name, ulp, ...) \
  TENON_SLEEF_AS(name, f4_##ulp##advsimd, d2_##ulp##advsimd, __VA_ARGS__)
#endif
#define TENON_SLEEF_AS(name, floats, doubles, Signature)     \
  extern "C" Signature<float> Sleef_##name##floats;          \
  extern "C" Signature<double> Sleef_##name##doubles;        \
  struct name##_function {                                   \
    template <class V, class... More>                        \
    V operator()(V a, More... more) const {                  \
      if constexpr (std::is_same_v<hn::TFromV<V>, float>) {  \
        return V{Sleef_##name##floats(a.raw, more.raw...)};  \
      } else {                                               \
        return V{Sleef_##name##doubles(a.raw, more.raw...)}; \
      }                                                      \
    }                                                        \
  }

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// On other processors nothing is claimed, and the core lowers every function.
#if HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SCALAR
Operation math(uint16_t, tenon_dtype) { return nullptr; }
#else

template <class T>
using Raw = decltype(hn::Zero(hn::ScalableTag<T>()).raw);
template <class T>
using Unary = Raw<T>(Raw<T>);
template <class T>
using Binary = Raw<T>(Raw<T>, Raw<T>);

TENON_SLEEF(exp, u10, Unary);
TENON_SLEEF(expm1, u10, Unary);
TENON_SLEEF(log, u10, Unary);
TENON_SLEEF(log1p, u10, Unary);
TENON_SLEEF(fmod, , Binary);
TENON_SLEEF(sin, u10, Unary);
TENON_SLEEF(cos, u10, Unary);
TENON_SLEEF(tan, u10, Unary);
TENON_SLEEF(atan2, u10, Binary);
TENON_SLEEF(tanh, u10, Unary);
TENON_SLEEF(erf, u10, Unary);
TENON_SLEEF(erfc, u15, Unary);
TENON_SLEEF(lgamma, u10, Unary);

namespace {

// SLEEF's lgamma loses digits near its negative zeros, so those are left to the second opinion.
struct PositiveLgamma {
  template <class V>
  V operator()(V a) const {
    return hn::IfNegativeThenElse(a, hn::NaN(hn::DFromV<V>()), lgamma_function()(a));
  }
};

// SLEEF gives up a little short of overflow (log1p(1e308), fmod(1e38f, 1e-3f)), so a result that
// isn't finite is computed again by `Exact`, from the C library, unless it is plainly undefined.
template <class Fast, class Exact, class V, class... More>
V with_second_opinion(V a, More... more) {
  using T = hn::TFromV<V>;
  const hn::DFromV<V> d;
  V result = Fast()(a, more...);
  auto settled = hn::IsFinite(result);
  if constexpr (std::is_same_v<Fast, log1p_function>) {
    settled = hn::Or(settled, hn::Lt(a, hn::Set(d, -1)));
  } else if constexpr (std::is_same_v<Fast, PositiveLgamma>) {
    const auto is_pole = hn::And(hn::Le(a, hn::Zero(d)), hn::Eq(a, hn::Trunc(a)));
    result = hn::IfThenElse(is_pole, hn::Inf(d), result);
    settled = hn::Or(settled, is_pole);
  }
  if (hn::AllTrue(d, settled)) return result;
  for (size_t lane = 0; lane < hn::Lanes(d); ++lane) {
    if (std::isfinite(hn::ExtractLane(result, lane))) continue;
    const double exact =
        Exact()(double{hn::ExtractLane(a, lane)}, double{hn::ExtractLane(more, lane)}...);
    result = hn::InsertLane(result, lane, static_cast<T>(exact));
  }
  return result;
}

template <class Fast, class T, class... More, class Exact>
Operation checked(Exact) {
  return on_vectors<T, T, More...>(
      [](auto... inputs) HWY_ATTR { return with_second_opinion<Fast, Exact>(inputs...); });
}

template <class T>
Operation for_either_float(uint16_t op) {
  switch (op) {
    case TENON_OP_FMOD:
      return checked<fmod_function, T, T>([](double a, double b) { return std::fmod(a, b); });
    case TENON_OP_LGAMMA:
      return checked<PositiveLgamma, T>([](double a) {
        int sign = 0;
        return lgamma_r(a, &sign);
      });
    case TENON_OP_SIN: return on_vectors<T, T>(sin_function());
    case TENON_OP_COS: return on_vectors<T, T>(cos_function());
    case TENON_OP_TAN: return on_vectors<T, T>(tan_function());
    case TENON_OP_ATAN2: return on_vectors<T, T, T>(atan2_function());
    default: return nullptr;
  }
}

}  // namespace

Operation math(uint16_t op, tenon_dtype type) {
  if (type == TENON_FLOAT32) return for_either_float<float>(op);
  if (type != TENON_FLOAT64) return nullptr;
  switch (op) {
    case TENON_OP_EXP: return checked<exp_function, double>([](double a) { return std::exp(a); });
    case TENON_OP_EXPM1:
      return checked<expm1_function, double>([](double a) { return std::expm1(a); });
    case TENON_OP_LOG: return on_vectors<double, double>(log_function());
    case TENON_OP_LOG1P:
      return checked<log1p_function, double>([](double a) { return std::log1p(a); });
    case TENON_OP_ERFC: return on_vectors<double, double>(erfc_function());
    case TENON_OP_TANH: return on_vectors<double, double>(tanh_function());
    case TENON_OP_ERF: return on_vectors<double, double>(erf_function());
    default: return for_either_float<double>(op);
  }
}

#endif

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(math);

Operation find_math(uint16_t op, tenon_dtype type) { return HWY_DYNAMIC_DISPATCH(math)(op, type); }

}  // namespace tenon::cpu
#endif
