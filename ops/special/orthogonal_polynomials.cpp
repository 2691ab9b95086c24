// The classical orthogonal polynomials, by their three-term recurrences (DLMF 18.9).
#include <tenon/pointwise.h>

namespace tenon {
namespace {

// A degree is truncated. One that is negative, or that no integer holds, gives 0.
Expr degree_of(const Expr& n) { return cast(where(n > -1 && n < 0x1p63, n, -1), DType::Int64); }

// `next` gives p[k + 1] from k, p[k] and p[k - 1], and p[0] is 1. A NaN, which follows soon after
// an overflow, ends the loop.
template <class Next>
Expr recur(const Expr& degree, const Expr& first, const Next& next) {
  const Expr one = constant(1, first.type());
  Loop loop(maximum(degree, 1) - 1, {first, one});
  const Expr value = next(cast(loop.index() + 1, first.type()), loop[0], loop[1]);
  loop.end({value, loop[0]}, !isnan(value));
  return where(degree < 0, 0, where(degree == 0, 1, loop[0]));
}

// Each kind's first polynomial is x + (slope * x + shift).
struct ChebyshevKind {
  int slope;
  int shift;
};

// (x + sqrt(x^2 - 1))^n is T[n] + U[n - 1] sqrt(x^2 - 1), so squaring reaches any degree quickly.
Expr chebyshev(const Expr& x, const Expr& n, ChebyshevKind kind) {
  const Expr degree = degree_of(n);
  const Expr squares = degree > 64 && abs(x) <= 1;
  const Expr extra = kind.slope == 0 ? constant(0, x.type()) : x + kind.shift;
  const Expr low = recur(where(squares, 0, degree), x + extra,
                         [&](auto, auto p, auto before) { return fma(x + x, p, -before); });
  const Expr one = constant(1, x.type());
  const Expr radicand = (x - 1) * (x + 1);
  Loop loop(where(squares, 63, 0), {one, one - 1, x, one, degree});
  const auto [t, u, base_t, base_u] = std::array{loop[0], loop[1], loop[2], loop[3]};
  const Expr takes = (loop[4] & 1) != 0;
  loop.end({where(takes, fma(t, base_t, radicand * u * base_u), t),
            where(takes, fma(t, base_u, u * base_t), u),
            fma(base_t, base_t, radicand * base_u * base_u), 2 * base_t * base_u, loop[4] >> 1},
           loop[4] > 1);
  return where(squares, fma(extra, loop[1], loop[0]), low);
}

template <class Function>
void define_polynomial(Definitions& d, const std::string& name, Function function) {
  // PyTorch has no derivatives for these.
  define_pointwise(d, "special_" + name, kRealToFloat, function)
      .samples("t[3,37]:-2..2, t[37]:-2..7\n float64[9]:0..1, int64[3,1]:{0,12,70}")
      .no_derivative();
}

template <ChebyshevKind kKind>
void define_chebyshev(Definitions& d, const std::string& letter) {
  define_polynomial(d, "chebyshev_polynomial_" + letter,
                    [](Expr x, Expr n) { return chebyshev(x, n, kKind); });
  define_polynomial(d, "shifted_chebyshev_polynomial_" + letter,
                    [](Expr x, Expr n) { return chebyshev(x + x - 1, n, kKind); });
}

}  // namespace

void define_orthogonal_polynomials(Definitions& d) {
  define_chebyshev<ChebyshevKind{0, 0}>(d, "t");
  define_chebyshev<ChebyshevKind{1, 0}>(d, "u");
  define_chebyshev<ChebyshevKind{1, -1}>(d, "v");
  define_chebyshev<ChebyshevKind{1, 1}>(d, "w");
  define_polynomial(d, "hermite_polynomial_h", [](Expr x, Expr n) {
    return recur(degree_of(n), x + x,
                 [&](auto k, auto p, auto before) { return 2 * (x * p - k * before); });
  });
  define_polynomial(d, "hermite_polynomial_he", [](Expr x, Expr n) {
    return recur(degree_of(n), x, [&](auto k, auto p, auto before) { return x * p - k * before; });
  });
  define_polynomial(d, "laguerre_polynomial_l", [](Expr x, Expr n) {
    return recur(degree_of(n), 1 - x, [&](auto k, auto p, auto before) {
      return ((k + k + (1 - x)) * p - k * before) / (k + 1);
    });
  });
  define_polynomial(d, "legendre_polynomial_p", [](Expr x, Expr n) {
    return recur(degree_of(n), x, [&](auto k, auto p, auto before) {
      return ((k + k + 1) * x * p - k * before) / (k + 1);
    });
  });
}

}  // namespace tenon
