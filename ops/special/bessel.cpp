// Bessel functions of the first and second kinds, and Airy's Ai.
#include <numbers>

#include "../pointwise/slopes.h"
#include "series.h"

namespace tenon {
namespace {

using std::numbers::inv_pi;

// J0(x), in x^2.
constexpr Series kJ0{
    0,
    64,
    {0.15772797147489012, -0.008723442352852221, 0.2651786132033368, -0.37009499387264977,
     0.15806710233209725, -0.034893769411408884, 0.004819180069467605, -0.000460626166206275,
     3.2460328821005e-05, -1.761946907762e-06, 7.60816359242e-08, -2.679253531e-09, 7.84869631e-11,
     -1.943835e-12, 4.12532e-14, -7.589e-16, 1.2e-17}};
// J1(x) / x, in x^2.
constexpr Series kJ1{
    0,
    64,
    {0.08104484632565812, -0.1489751450676521, 0.1609992623572097, -0.08268049176681791,
     0.022213639654966037, -0.003646940600769276, 0.0004050337728354822, -3.25555486685726e-05,
     1.9858774049915e-06, -9.52198475675e-08, 3.6871337591e-09, -1.17802662e-10, 3.1601546e-12,
     -7.22176e-14, 1.423e-15, -2.44e-17}};
// Y0(x) - 2 log(x) J0(x) / pi, in x^2.
constexpr Series kY0{
    0,
    64,
    {-0.03314611320328494, -0.2744743055297453, 0.17903431407718265, 0.26156734625504663,
     -0.17730201278114358, 0.04719668959576339, -0.007287962479552079, 0.0007531135932577742,
     -5.63207914105699e-05, 3.2065325376548e-06, -1.4407233274e-07, 5.2487947873e-09,
     -1.58375525e-10, 4.0263308e-12, -8.74734e-14, 1.643e-15, -2.7e-17}};
// (Y1(x) - 2 (log(x) J1(x) - 1 / x) / pi) / x, in x^2.
constexpr Series kY1{
    0,
    64,
    {0.0025380132357417816, -0.01608717304766875, -0.09591204536083074, 0.08445197259652346,
     -0.028328123944594365, 0.005289897544167113, -0.0006414551451326356, 5.50598287333874e-05,
     -3.5380800186893e-06, 1.770780455615e-07, -7.1105500499e-09, 2.344337906e-10, -6.4651518e-12,
     1.514292e-13, -3.0512e-15, 5.35e-17}};

// From 8 on, J + iY of order n is sqrt(2 / x) (P + iQ) exp(i (x - (2n + 1) pi / 4)).
// P for order 0, in 1 / x^2.
constexpr Series kP0{0,
                     0.015625,
                     {0.5638851182708716, -0.000302700150155736, 1.734987224603e-06,
                      -2.9171955789e-08, 9.199937492e-10, -4.4368384e-11, 2.91588e-12, -2.4286e-13,
                      2.441e-14, -2.86e-15, 3.81e-16, -5.65e-17, 9.2e-18}};
// x Q for order 0, in 1 / x^2.
constexpr Series kQ0{
    0,
    0.015625,
    {-0.07021160905211628, 0.0003086577374804074, -3.3465462166014e-06, 8.111898536049e-08,
     -3.2821913792e-09, 1.904759056e-10, -1.44737079e-11, 1.3568286e-12, -1.505857e-13, 1.9206e-14,
     -2.7532e-15, 4.361e-16, -7.531e-17, 1.4e-17, -2.8e-18}};
// P for order 1, in 1 / x^2.
constexpr Series kP1{0,
                     0.015625,
                     {0.564699069794494, 0.000507200699542424, -2.249584268979e-06,
                      3.4853567316e-08, -1.056101262e-09, 4.9744024e-11, -3.218625e-12, 2.65124e-13,
                      -2.6428e-14, 3.076e-15, -4.07e-16, 6.02e-17, -9.8e-18}};
// x Q for order 1, in 1 / x^2.
constexpr Series kQ1{
    0,
    0.015625,
    {0.21113232164837403, -0.0004345489071769487, 4.1247292292712e-06, -9.46023226427e-08,
     3.7142601252e-09, -2.115198062e-10, 1.5865999e-11, -1.473354e-12, 1.62341e-13, -2.0587e-14,
     2.9375e-15, -4.635e-16, 7.98e-17, -1.5e-17, 2.9e-18}};

// With z = 2 |x|^(3/2) / 3, Ai(-x) is x^(-1/4) times the real part of
// sqrt(2) (P + iQ) exp(i (z - pi / 4)).
// Ai(x), in x.
constexpr Series kAiryNear{-4,
                           1,
                           {0.09027414074142226,
                            0.29249722647288595,
                            -0.186750998521441,
                            -0.19360800717623788,
                            0.15721637575317926,
                            -0.004479284787380084,
                            -0.02933537844705055,
                            0.009529974846357987,
                            0.0009174027911484846,
                            -0.001203803538896023,
                            0.000214080255398925,
                            4.07377054715331e-05,
                            -2.2923831996327e-05,
                            2.374753868608e-06,
                            7.304604004545e-07,
                            -2.51128380563e-07,
                            1.4211876269e-08,
                            7.4524408002e-09,
                            -1.780792824e-09,
                            3.9528019e-11,
                            4.97347085e-11,
                            -8.8069606e-12,
                            -5.25663e-14,
                            2.3517e-13,
                            -3.19643e-14,
                            -1.004e-15,
                            8.307e-16,
                            -8.83e-17,
                            -5e-18}};
// x^(1/4) exp(z) Ai(x), in 1 / (z + 2).
constexpr Series kAiryDecay{0,
                            0.375,
                            {0.275027809521412,
                             -0.008707593940082848,
                             -0.002063906337109948,
                             -0.0005378805125456027,
                             -0.000146669427538811,
                             -4.12798016325721e-05,
                             -1.1880066578147e-05,
                             -3.4781061392122e-06,
                             -1.032024057142e-06,
                             -3.095771511611e-07,
                             -9.37022242653e-08,
                             -2.85771395532e-08,
                             -8.7718069806e-09,
                             -2.7075761e-09,
                             -8.398138347e-10,
                             -2.61603962e-10,
                             -8.18001005e-11,
                             -2.5664697e-11,
                             -8.0768414e-12,
                             -2.548842e-12,
                             -8.063621e-13,
                             -2.55687e-13,
                             -8.12443e-14,
                             -2.5865e-14,
                             -8.249e-15,
                             -2.635e-15,
                             -8.431e-16,
                             -2.7e-16,
                             -8.67e-17,
                             -2.78e-17,
                             -9e-18}};
// P, in 1 / z^2.
constexpr Series kAiryP{
    0,
    9.0 / 256,
    {0.39869130145409964, -0.000248015896385326, 2.864881820351e-06, -9.24057961423e-08,
     5.2725344329e-09, -4.363924353e-10, 4.70537289e-11, -6.1911222e-12, 9.522463e-13, -1.66181e-13,
     3.2201e-14, -6.817e-15, 1.557e-15, -3.8e-16, 9.83e-17, -2.7e-17, 7.6e-18}};
// z Q, in 1 / z^2.
constexpr Series kAiryQ{0,
                        9.0 / 256,
                        {-0.027455888158451104,
                         0.0002429220121092376,
                         -5.2557258479139e-06,
                         2.399267563434e-07,
                         -1.72643761586e-08,
                         1.6945997841e-09,
                         -2.08737986e-10,
                         3.060801258e-11,
                         -5.15585401e-12,
                         9.7283262e-13,
                         -2.018268e-13,
                         4.53937e-14,
                         -1.09475e-14,
                         2.80635e-15,
                         -7.5927e-16,
                         2.156e-16,
                         -6.39e-17,
                         1.97e-17,
                         -6.29e-18,
                         2.1e-18,
                         -7.1e-19}};

// sqrt(2) (P + iQ) exp(i (x - pi / 4)). Subtracting pi / 4 from a large x would lose the phase.
Expr wave(const Expr& x, const Series& p, const Series& q) {
  const Expr inverse = 1 / x;
  const Expr squared = inverse * inverse;
  return complex(p(squared), q(squared) * inverse) * complex(cos(x) + sin(x), sin(x) - cos(x));
}

Expr hankel_0(const Expr& x) { return wave(x, kP0, kQ0) * (1 / sqrt(x)); }
Expr hankel_1(const Expr& x) { return over_i(wave(x, kP1, kQ1)) * (1 / sqrt(x)); }

Expr first_kind_0(const Expr& x) { return where(abs(x) < 8, kJ0(x * x), real(hankel_0(abs(x)))); }

Expr first_kind_1(const Expr& x) {
  return where(abs(x) < 8, x * kJ1(x * x), real(hankel_1(abs(x))) * copysign(1, x));
}

Expr second_kind_0(const Expr& x) {
  const Expr near = fma(log(x) * (2 * inv_pi), kJ0(x * x), kY0(x * x));
  return where(x < 0, kNan, where(x < 8, near, imag(hankel_0(x))));
}

Expr second_kind_1(const Expr& x) {
  const Expr near = fma(log(x) * x * kJ1(x * x) - 1 / x, 2 * inv_pi, x * kY1(x * x));
  return where(x <= 0, at_pole(x, -kInfinity), where(x < 8, near, imag(hankel_1(x))));
}

Expr airy(const Expr& x) {
  const Expr root = sqrt(abs(x));
  const Expr z = abs(x) * root * (2.0 / 3);
  const Expr far = where(x > 0, kAiryDecay(1 / (z + 2)) * exp(-z), real(wave(z, kAiryP, kAiryQ)));
  return where(isinf(x), kNan, where(x >= -4 && x <= 1, kAiryNear(x), far / sqrt(root)));
}

template <class Function>
void define_oscillation(Definitions& d, std::string_view name, Function function) {
  // PyTorch has no derivatives for these.
  define_pointwise(d, name, kRealToFloat, function)
      .samples("t[3,37]:special\n t[37]:0..30\n t[37]:-12..0")
      .no_derivative();
}

}  // namespace

void define_bessel(Definitions& d) {
  define_oscillation(d, "special_bessel_j0", [](Expr x) { return first_kind_0(x); });
  define_oscillation(d, "special_bessel_j1", [](Expr x) { return first_kind_1(x); });
  define_oscillation(d, "special_bessel_y0", [](Expr x) { return second_kind_0(x); });
  define_oscillation(d, "special_bessel_y1", [](Expr x) { return second_kind_1(x); });
  define_oscillation(d, "special_airy_ai", [](Expr x) { return airy(x); });
  define_oscillation(d, "special_spherical_bessel_j0",
                     [](Expr x) { return where(isinf(x), 0, where(x == 0, 1, sin(x) / x)); });
}

}  // namespace tenon
