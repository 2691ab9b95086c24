// Fourier transforms and factorizations.
#include <tenon/plugin/variants.h>

#include <complex>
#include <numbers>

#include "../../backends/cuda/kernel_source.hpp"
#include "on_fake_driver.hpp"

namespace tenon::cuda {
namespace {

using Complex = std::complex<double>;

// A batch of two column-major matrices, vectors or numbers, at an address that is only as aligned
// as its elements.
struct Batch {
  Batch(tenon_dtype type, Sizes shape) : dtype(type), sizes(std::move(shape)) {
    sizes.insert(sizes.begin(), 2);
    bytes.assign((2 * rows() * columns() + 2) * size(), 0xff);
  }

  int64_t rows() const { return sizes.size() > 1 ? sizes[1] : 1; }
  int64_t columns() const { return sizes.size() > 2 ? sizes[2] : 1; }
  bool is_complex() const { return dtype == TENON_COMPLEX64 || dtype == TENON_COMPLEX128; }
  bool is_double() const { return dtype == TENON_FLOAT64 || dtype == TENON_COMPLEX128; }
  int64_t size() const { return int64_t{is_double() ? 8 : 4} * (is_complex() ? 2 : 1); }

  template <class Part>
  Part* parts(int64_t member, int64_t row, int64_t column = 0) {
    return reinterpret_cast<Part*>(
        &bytes[(1 + (member * columns() + column) * rows() + row) * size()]);
  }
  Complex operator()(int64_t member, int64_t row, int64_t column = 0) {
    const auto read = [&](const auto* at) { return Complex(at[0], is_complex() ? at[1] : 0); };
    if (dtype == TENON_INT32) return *parts<int32_t>(member, row);
    return is_double() ? read(parts<double>(member, row, column))
                       : read(parts<float>(member, row, column));
  }
  template <class Value>
  Batch& fill(const Value& value) {
    each([&](int64_t member, int64_t row, int64_t column) {
      const Complex number = value(member, row, column);
      const auto write = [&]<class Part>(Part* at) {
        at[0] = static_cast<Part>(number.real());
        if (is_complex()) at[1] = static_cast<Part>(number.imag());
      };
      is_double() ? write(parts<double>(member, row, column))
                  : write(parts<float>(member, row, column));
    });
    return *this;
  }
  template <class Visit>
  void each(const Visit& visit) const {
    for (int64_t i = 0; i < 2 * rows() * columns(); ++i) {
      visit(i / (rows() * columns()), i % rows(), i / rows() % columns());
    }
  }

  tenon_dtype dtype;
  Sizes sizes;
  std::vector<uint8_t> bytes;
};

// Each element must be the sum of `count` terms.
template <class Term>
void expect_sums(Batch expected, int64_t count, const Term& term) {
  expected.each([&](int64_t member, int64_t row, int64_t column) {
    Complex sum;
    for (int64_t k = 0; k < count; ++k) sum += term(member, row, column, k);
    EXPECT_LT(std::abs(sum - expected(member, row, column)), expected.is_double() ? 1e-12 : 1e-4);
  });
}

class CudaRoutines : public Cuda, public ::testing::WithParamInterface<tenon_dtype> {
 protected:
  const tenon_dtype dtype = GetParam();
  const tenon_dtype real = Batch(dtype, {}).is_double() ? TENON_FLOAT64 : TENON_FLOAT32;

  Batch randoms(tenon_dtype type, const Sizes& sizes) {
    std::uniform_real_distribution<double> uniform(-1, 1);
    return Batch(type, sizes).fill([&](auto...) {
      return Complex{uniform(random_), uniform(random_)};
    });
  }

  tenon_status call(tenon_problem problem, const std::vector<Batch*>& inputs,
                    std::vector<Batch*> operands) {
    operands.insert(operands.begin(), inputs.begin(), inputs.end());
    std::vector<Batch> before;
    std::vector<tenon_layout> layouts;
    std::vector<tenon_operand> places;
    for (Batch* operand : operands) {
      before.push_back(*operand);
      layouts.push_back(
          {operand->dtype, static_cast<uint32_t>(operand->sizes.size()), operand->sizes.data()});
      places.push_back({operand->bytes.data(), operand->size()});
    }
    problem.layout_count = layouts.size();
    problem.layouts = layouts.data();
    const tenon_status status = run(problem, tenon_launch{.operands = places.data()});
    for (size_t i = 0; i < operands.size(); ++i) {
      EXPECT_TRUE(i >= inputs.size() || operands[i]->bytes == before[i].bytes);
      EXPECT_EQ(operands[i]->bytes.end()[-operands[i]->size()], 0xff);
    }
    return status;
  }

  void factor(int32_t variant, const std::vector<Batch*>& inputs,
              const std::vector<Batch*>& outputs) {
    ASSERT_EQ(call({.primitive = TENON_FACTORIZATION, .variant = variant}, inputs, outputs),
              TENON_OK)
        << last_error;
    EXPECT_FALSE(is_capturable);
  }

  // Positive definite, as its lower triangle says.
  Batch hermitian(int64_t n) {
    Batch lower = randoms(dtype, {n, n});
    return Batch(dtype, {n, n}).fill([&](int64_t m, int64_t i, int64_t j) {
      return i == j ? Complex(9) : i > j ? lower(m, i, j) : std::conj(lower(m, j, i));
    });
  }

  static Batch spoilt_above(Batch a) {
    return Batch(a).fill([&](int64_t m, int64_t i, int64_t j) { return i >= j ? a(m, i, j) : 77; });
  }

  Batch info{TENON_INT32, {}};

 private:
  conformance::Random random_ = testing::seeded(4);
};

TEST_P(CudaRoutines, Transforms) {
  const tenon_dtype complex = real == TENON_FLOAT64 ? TENON_COMPLEX128 : TENON_COMPLEX64;
  const bool is_real = dtype == real;
  for (const int64_t n : {6, 7}) {
    const auto turn = [&](int64_t steps) {
      return std::polar(1.0,
                        2 * std::numbers::pi * static_cast<double>(steps) / static_cast<double>(n));
    };
    Batch x = randoms(dtype, {n}), terms(complex, {is_real ? n / 2 + 1 : n}), back(dtype, {n});
    tenon_problem problem{.primitive = TENON_FFT, .scale = 1};
    problem.variant = is_real ? TENON_FFT_REAL_FORWARD : TENON_FFT_FORWARD;
    ASSERT_EQ(call(problem, {&x}, {&terms}), TENON_OK) << last_error;
    expect_sums(terms, n,
                [&](int64_t m, int64_t k, int64_t, int64_t j) { return x(m, j) * turn(-j * k); });

    terms.fill([&](int64_t m, int64_t k, int64_t) {
      return terms(m, k) + Complex(0, is_real && (k == 0 || 2 * k == n) ? 5 : 0);
    });
    // The stand-in runs no kernel, so this is the scaling's.
    state().on_launch = [&](const fake_cuda::Launch& launch) {
      const int64_t* words = launch.arguments + kFirstBufferWord + 2;
      const int64_t* scale = words + source::kHeaderWords + 2;
      const auto scale_all = [&](auto* values, auto factor) {
        for (int64_t i = 0; i < scale[1]; ++i) values[i] *= factor;
      };
      real == TENON_FLOAT64
          ? scale_all(std::bit_cast<double*>(words[-1]), std::bit_cast<double>(*scale))
          : scale_all(std::bit_cast<float*>(words[-1]),
                      std::bit_cast<float>(static_cast<int32_t>(*scale)));
    };
    problem.variant = is_real ? TENON_FFT_REAL_INVERSE : TENON_FFT_INVERSE;
    problem.scale = 1.0 / static_cast<double>(n);
    ASSERT_EQ(call(problem, {&terms}, {&back}), TENON_OK) << last_error;
    expect_sums(x, 1, [&](int64_t m, int64_t j, int64_t, int64_t) { return back(m, j); });
  }
}

TEST_P(CudaRoutines, Lu) {
  Batch a = randoms(dtype, {4, 3}), lu(dtype, {4, 3}), pivots(TENON_INT32, {3});
  factor(TENON_FACTOR_LU, {&a}, {&lu, &pivots, &info});
  expect_sums(a, 3, [&](int64_t m, int64_t i, int64_t j, int64_t k) {
    for (int64_t step = 0; step < 3; ++step) {
      const int64_t other = std::llround(pivots(m, step).real()) - 1;
      i = i == step ? other : i == other ? step : i;
    }
    return k > i || k > j ? 0 : (k == i ? 1 : lu(m, i, k)) * lu(m, k, j);
  });
  EXPECT_TRUE(info(0, 0) == 0.0 && info(1, 0) == 0.0);
}

TEST_P(CudaRoutines, Cholesky) {
  Batch a = hermitian(3), given = spoilt_above(a), l(dtype, {3, 3});
  factor(TENON_FACTOR_CHOLESKY, {&given}, {&l, &info});
  expect_sums(a, 3, [&](int64_t m, int64_t i, int64_t j, int64_t k) {
    return k > i || k > j ? 0 : l(m, i, k) * std::conj(l(m, j, k));
  });
  given.fill([&](int64_t m, int64_t i, int64_t j) { return m * i * j == 1 ? -1 : a(m, i, j); });
  factor(TENON_FACTOR_CHOLESKY, {&given}, {&l, &info});
  EXPECT_TRUE(info(0, 0) == 0.0 && info(1, 0) == 2.0);
}

TEST_P(CudaRoutines, Qr) {
  Batch a = randoms(dtype, {5, 3}), r(dtype, {5, 3}), tau(dtype, {3}), q(dtype, {5, 3});
  factor(TENON_FACTOR_QR, {&a}, {&r, &tau});
  factor(TENON_FACTOR_FORM_Q, {&r, &tau}, {&q});
  expect_sums(a, 3, [&](int64_t m, int64_t i, int64_t j, int64_t k) {
    return k > j ? 0 : q(m, i, k) * r(m, k, j);
  });
}

TEST_P(CudaRoutines, Eigh) {
  Batch a = hermitian(4), given = spoilt_above(a), w(real, {4}), alone = w, v(dtype, {4, 4});
  factor(TENON_FACTOR_EIGH, {&given}, {&info, &w, &v});
  expect_sums(a, 4, [&](int64_t m, int64_t i, int64_t j, int64_t k) {
    return v(m, i, k) * w(m, k) * std::conj(v(m, j, k));
  });
  factor(TENON_FACTOR_EIGH, {&given}, {&info, &alone});
  expect_sums(w, 1, [&](int64_t m, int64_t i, int64_t, int64_t) { return alone(m, i); });
}

TEST_P(CudaRoutines, SvdOfTallAndWideMatrices) {
  for (const Sizes& sizes : {Sizes{5, 3}, Sizes{3, 5}, Sizes{3, 3}}) {
    Batch a = randoms(dtype, sizes), s(real, {3}), alone = s;
    for (const Sizes& inner : {Sizes{3, 3}, sizes}) {
      Batch u(dtype, {sizes[0], inner[0]}), vh(dtype, {inner[1], sizes[1]});
      factor(TENON_FACTOR_SVD, {&a}, {&info, &s, &u, &vh});
      expect_sums(a, 3, [&](int64_t m, int64_t i, int64_t j, int64_t k) {
        return u(m, i, k) * s(m, k) * vh(m, k, j);
      });
      const Batch identity = Batch(dtype, {inner[1], inner[1]}).fill([](auto, auto i, auto j) {
        return i == j ? 1 : 0;
      });
      expect_sums(identity, sizes[1], [&](int64_t m, int64_t i, int64_t j, int64_t k) {
        return vh(m, i, k) * std::conj(vh(m, j, k));
      });
    }
    factor(TENON_FACTOR_SVD, {&a}, {&info, &alone});
    expect_sums(s, 1, [&](int64_t m, int64_t i, int64_t, int64_t) { return alone(m, i); });
  }
}

TEST_P(CudaRoutines, IterationsNeverSeeWhatIsNotFinite) {
  Batch a = hermitian(3), w(real, {3}), v(dtype, {3, 3});
  a.fill([&](int64_t m, int64_t i, int64_t j) {
    return m == 0 && i < j ? INFINITY : m == 1 && i > j ? NAN : a(m, i, j);
  });
  w.fill([](auto...) { return 0; });
  factor(TENON_FACTOR_EIGH, {&a}, {&info, &w, &v});
  EXPECT_TRUE(info(0, 0) == 0.0 && w(0, 2).real() > 0);
  EXPECT_TRUE(info(1, 0) == 1.0 && std::isnan(w(1, 2).real()));
  factor(TENON_FACTOR_SVD, {&a}, {&info, &w});
  EXPECT_TRUE(info(0, 0) == 0.0 && std::isnan(w(0, 2).real()) && info(1, 0) == 1.0);
}

TEST_P(CudaRoutines, TriangularSolves) {
  Batch a = hermitian(3), b = randoms(dtype, {3, 2}), x(dtype, {3, 2});
  for (int32_t variant = TENON_FACTOR_SOLVE_LOWER; variant <= TENON_FACTOR_SOLVE_UNIT_UPPER;
       ++variant) {
    const bool is_lower =
        variant == TENON_FACTOR_SOLVE_LOWER || variant == TENON_FACTOR_SOLVE_UNIT_LOWER;
    factor(variant, {&a, &b}, {&x});
    expect_sums(b, 3, [&](int64_t m, int64_t i, int64_t j, int64_t k) {
      if (i == k && variant >= TENON_FACTOR_SOLVE_UNIT_LOWER) return x(m, k, j);
      return (is_lower ? k > i : k < i) ? 0 : a(m, i, k) * x(m, k, j);
    });
  }
}

TEST_P(CudaRoutines, UnknownVariantsAndRefusedSizesAreDeclined) {
  Batch a(dtype, {131}), b = a;
  for (const tenon_problem& problem :
       {tenon_problem{.primitive = TENON_FFT, .variant = TENON_FFT_FORWARD, .scale = 1},
        tenon_problem{.primitive = TENON_FFT, .variant = 99},
        tenon_problem{.primitive = TENON_FACTORIZATION, .variant = TENON_FACTOR_EIG},
        tenon_problem{.primitive = TENON_FACTORIZATION, .variant = 99}}) {
    EXPECT_EQ(call(problem, {&a}, {&b}), TENON_DECLINED);
  }
}

INSTANTIATE_TEST_SUITE_P(Dtypes, CudaRoutines,
                         ::testing::Values(TENON_FLOAT32, TENON_FLOAT64, TENON_COMPLEX64,
                                           TENON_COMPLEX128));

}  // namespace
}  // namespace tenon::cuda
