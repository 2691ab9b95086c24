// Modified Bessel functions of orders 0 and 1, plain and with their exponential factor removed.
#include "../pointwise/slopes.h"
#include "series.h"

namespace tenon {
namespace {

// exp(-x) I0(x), in x.
constexpr Series kI0Near{0,
                         8,
                         {0.33839763720473803,
                          -0.3046826723431984,
                          0.17162090152220877,
                          -0.09490109704804764,
                          0.04930528423967071,
                          -0.02373741480589947,
                          0.010546460394594998,
                          -0.004324309995050576,
                          0.001639475616941336,
                          -0.0005763755745385824,
                          0.000188502885095842,
                          -5.7541950100821e-05,
                          1.6448448070729e-05,
                          -4.4167383584588e-06,
                          1.11738753912e-06,
                          -2.67079385394e-07,
                          6.04699502254e-08,
                          -1.30002501e-08,
                          2.659823725e-09,
                          -5.189795602e-10,
                          9.67580904e-11,
                          -1.7268263e-11,
                          2.955053e-12,
                          -4.856447e-13,
                          7.67619e-14,
                          -1.1685e-14,
                          1.715e-15,
                          -2.43e-16,
                          3.3e-17}};
// sqrt(x) exp(-x) I0(x), in 1 / x.
constexpr Series kI0Far{0,
                        0.125,
                        {0.4022452055070544,
                         0.003369116478255694,
                         6.88975834691682e-05,
                         2.891370520835e-06,
                         2.04891858947e-07,
                         2.2666689905e-08,
                         3.396232026e-09,
                         4.940602388e-10,
                         1.1889147e-11,
                         -3.1499165e-11,
                         -1.3215812e-11,
                         -1.794179e-12,
                         7.180124e-13,
                         3.85278e-13,
                         1.5401e-14,
                         -4.15057e-14,
                         -9.5548e-15,
                         3.812e-15,
                         1.773e-15,
                         -3.43e-16,
                         -2.83e-16,
                         3.5e-17,
                         4.47e-17,
                         -4.8e-18,
                         -7.2e-18}};
// exp(-x) I1(x) / x, in x.
constexpr Series kI1Near{0,
                         8,
                         {0.12629359322181682,
                          -0.17641651835783406,
                          0.1026436586898471,
                          -0.05294598120809499,
                          0.024726449030626516,
                          -0.010564084894626197,
                          0.004156422944312888,
                          -0.001513572450631253,
                          0.0005122859561685758,
                          -0.000161760815825897,
                          4.78156510755005e-05,
                          -1.3273163656039e-05,
                          3.4702513081377e-06,
                          -8.568720264695e-07,
                          2.003294753552e-07,
                          -4.4450591288e-08,
                          9.3815373865e-09,
                          -1.8872497517e-09,
                          3.625590282e-10,
                          -6.66348972e-11,
                          1.1736186e-11,
                          -1.9839744e-12,
                          3.223793e-13,
                          -5.04219e-14,
                          7.6007e-15,
                          -1.106e-15,
                          1.55e-16,
                          -2.11e-17,
                          2.8e-18}};
// sqrt(x) exp(-x) I1(x), in 1 / x.
constexpr Series kI1Far{0,
                        0.125,
                        {0.38928811750914005,
                         -0.009761097491361469,
                         -0.000110588938762624,
                         -3.882564808878e-06,
                         -2.51223623787e-07,
                         -2.6314688469e-08,
                         -3.835380386e-09,
                         -5.589743462e-10,
                         -1.8974958e-11,
                         3.2526036e-11,
                         1.4125807e-11,
                         2.035629e-12,
                         -7.198552e-13,
                         -4.083551e-13,
                         -2.1015e-14,
                         4.27244e-14,
                         1.042e-14,
                         -3.814e-15,
                         -1.88e-15,
                         3.31e-16,
                         2.96e-16,
                         -3.2e-17,
                         -4.65e-17,
                         4.4e-18,
                         7.5e-18}};
// K0(x) + log(x / 2) I0(x), in x^2.
constexpr Series kK0Near{0,
                         4,
                         {-0.2676636966169514, 0.3442898999246285, 0.0359799365153615,
                          0.001264615411446926, 2.2862121031195e-05, 2.53479107903e-07,
                          1.904516377e-09, 1.0349695e-11, 4.25982e-14, 1.37e-16}};
// sqrt(x) exp(x) K0(x), in 1 / x.
constexpr Series kK0Far{0,
                        0.5,
                        {1.2201515410329777,
                         -0.0314481013119645,
                         0.001569883885730053,
                         -0.000128495495816278,
                         1.3949813718877e-05,
                         -1.831755522719e-06,
                         2.76681363945e-07,
                         -4.6604898977e-08,
                         8.574034017e-09,
                         -1.697534509e-09,
                         3.57739728e-10,
                         -7.9574892e-11,
                         1.8559491e-11,
                         -4.514598e-12,
                         1.14034e-12,
                         -2.9801e-13,
                         8.0329e-14,
                         -2.2275e-14,
                         6.34e-15,
                         -1.849e-15,
                         5.51e-16,
                         -1.68e-16,
                         5.2e-17}};
// x (K1(x) - log(x / 2) I1(x)), in x^2.
constexpr Series kK1Near{0,
                         4,
                         {0.7626501136694739, -0.3531559607765449, -0.12261118082265715,
                          -0.006975723859639864, -0.000173028895751305, -2.433406141566e-06,
                          -2.2133876307e-08, -1.41148839e-10, -6.6669e-13, -2.427e-15}};
// sqrt(x) exp(x) K1(x), in 1 / x.
constexpr Series kK1Far{0,
                        0.5,
                        {1.3603130952422213,
                         0.10392373657681724,
                         -0.002857816859622779,
                         0.000195215518471352,
                         -1.9361979741661e-05,
                         2.406484947837e-06,
                         -3.50196060309e-07,
                         5.7410841255e-08,
                         -1.034576247e-08,
                         2.015049755e-09,
                         -4.19035476e-10,
                         9.2183152e-11,
                         -2.1299678e-11,
                         5.13964e-12,
                         -1.28917e-12,
                         3.34842e-13,
                         -8.9767e-14,
                         2.4772e-14,
                         -7.02e-15,
                         2.039e-15,
                         -6.06e-16,
                         1.84e-16,
                         -5.7e-17}};

Expr far_out(const Expr& x, const Series& series) { return series(1 / x) * sqrt(1 / x); }

Expr scaled_i0(const Expr& x) {
  return where(abs(x) <= 8, kI0Near(abs(x)), far_out(abs(x), kI0Far));
}
Expr scaled_i1(const Expr& x) {
  return copysign(where(abs(x) <= 8, x * kI1Near(abs(x)), far_out(abs(x), kI1Far)), x);
}
Expr plain_i0(const Expr& x) { return scaled_i0(x) * exp(abs(x)); }
Expr plain_i1(const Expr& x) { return scaled_i1(x) * exp(abs(x)); }

Expr second_kind(const Expr& x, int order, bool scaled) {
  const Expr growing = log(x * 0.5) * exp(x);
  const Expr near = order == 0 ? kK0Near(x * x) - growing * kI0Near(x)
                               : kK1Near(x * x) / x + growing * x * kI1Near(x);
  const Expr far = far_out(x, order == 0 ? kK0Far : kK1Far);
  return where(x <= 0, at_pole(x, kInfinity),
               scaled ? where(x <= 2, near * exp(x), far) : where(x <= 2, near, far * exp(-x)));
}

// y / x, where y is I1(x) or its scaled form.
Tensor over_argument(const Tensor& y, const Tensor& x) {
  const Tensor away = abs(x) > 0;
  return where(away, y / where(away, x, 1), 0.5);
}

template <class Function>
Defined define_modified(Definitions& d, std::string_view name, Function function) {
  return define_pointwise(d, name, kRealToFloat, function)
      .samples("t[3,37]:special\n t[37]:0..30\n t[37]:-12..0");
}

}  // namespace

void define_modified_bessel(Definitions& d) {
  constexpr auto kI0 = [](Expr x) { return plain_i0(x); };
  constexpr auto kI1 = [](Expr x) { return plain_i1(x); };
  define_modified(d, "i0", kI0).derivative(kAtSelf, by_slope([](const Tensor& x) {
                                             return special_i1(x);
                                           }));
  d.alias("special_i0", "i0");
  define_modified(d, "special_i1", kI1)
      .derivative("self <- grad, self, result",
                  [](const Tensor& grad, const Tensor& x, const Tensor& y) {
                    return grad * where(isnan(x), 0.5, i0(x) - over_argument(y, x));
                  });
  define_modified(d, "special_i0e", [](Expr x) { return scaled_i0(x); })
      .derivative("self <- grad, self, result",
                  [](const Tensor& grad, const Tensor& x, const Tensor& y) {
                    return grad * (special_i1e(x) - sign(x) * y);
                  });
  define_modified(d, "special_i1e", [](Expr x) { return scaled_i1(x); })
      .derivative(
          "self <- grad, self, result", [](const Tensor& grad, const Tensor& x, const Tensor& y) {
            return grad * where(isnan(x), 0.5, special_i0e(x) - sign(x) * y - over_argument(y, x));
          });

  // PyTorch has no derivatives for the rest.
  define_modified(d, "special_modified_bessel_i0", kI0).no_derivative();
  define_modified(d, "special_modified_bessel_i1", kI1).no_derivative();
  define_modified(d, "special_modified_bessel_k0", [](Expr x) {
    return second_kind(x, 0, false);
  }).no_derivative();
  define_modified(d, "special_modified_bessel_k1", [](Expr x) {
    return second_kind(x, 1, false);
  }).no_derivative();
  define_modified(d, "special_scaled_modified_bessel_k0", [](Expr x) {
    return second_kind(x, 0, true);
  }).no_derivative();
  define_modified(d, "special_scaled_modified_bessel_k1", [](Expr x) {
    return second_kind(x, 1, true);
  }).no_derivative();
}

}  // namespace tenon
