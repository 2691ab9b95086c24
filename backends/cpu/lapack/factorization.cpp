#include "factorization.hpp"

#include <tenon/plugin/variants.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/parallel.hpp>
#include <vector>

#include "engine/scratch.hpp"
#include "matmul_block.hpp"
#include "plain_loops.hpp"
#include "routines.hpp"
#include "substitution.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kWorkPerThread = 1 << 17;  // Multiply-adds. Less doesn't repay waking a thread.
constexpr int64_t kWorkPerCall = 256;
constexpr int64_t kColumnsPerThread = 16;
constexpr int kPlainSide = 8;     // Up to here, plain loops are faster for real matrices.
constexpr int kPanelSide = 1024;  // Up to here, `substitute` is faster than BLAS.

struct Plan {
  // One item of an operand's batch. A vector has one column.
  struct Item {
    int rows = 1;
    int columns = 1;

    int64_t count() const { return int64_t{rows} * columns; }
  };

  int32_t variant;
  int64_t batches;
  std::vector<Item> items{};
  void (*run)(const Plan&, const tenon_launch&) = nullptr;
};

template <class T>
bool is_nan(const T& value) {
  return std::isnan(std::real(value)) || std::isnan(std::imag(value));
}

template <class T>
bool is_finite(const T& value) {
  return std::isfinite(std::real(value)) && std::isfinite(std::imag(value));
}

// The work on one matrix of the batch.
template <class T>
class Problem {
 public:
  Problem(const Plan& plan, const tenon_launch& launch, int64_t batch)
      : plan_(plan), launch_(launch), batch_(batch) {}

  void run() const {
    switch (plan_.variant) {
      case TENON_FACTOR_LU: return lu();
      case TENON_FACTOR_CHOLESKY: return cholesky();
      case TENON_FACTOR_QR: return call_for_qr(L::kGeqrf, m_, n_, copy(0, 1), m_, at(2));
      case TENON_FACTOR_FORM_Q:
        return call_for_qr(L::kOrgqr, m_, n_, rows(1), copy(0, 2), m_, at(1));
      case TENON_FACTOR_SVD: return svd();
      case TENON_FACTOR_EIGH: return eigh();
      case TENON_FACTOR_EIG: return eig();
      case TENON_FACTOR_LDL: return ldl(L::kSytrf);
      case TENON_FACTOR_HERMITIAN_LDL: return ldl(L::kHetrf);
      case TENON_FACTOR_SOLVE_LDL: return solve_ldl(L::kSytrs);
      case TENON_FACTOR_SOLVE_HERMITIAN_LDL: return solve_ldl(L::kHetrs);
      case TENON_FACTOR_SOLVE_LOWER: return solve_triangular(true, false);
      case TENON_FACTOR_SOLVE_UPPER: return solve_triangular(false, false);
      case TENON_FACTOR_SOLVE_UNIT_LOWER: return solve_triangular(true, true);
      default: return solve_triangular(false, true);
    }
  }

 private:
  using L = Lapack<T>;
  using Real = typename L::Real;
  using Complex = std::complex<Real>;

  bool has(size_t operand) const { return operand < plan_.items.size(); }
  int rows(size_t operand) const { return has(operand) ? plan_.items[operand].rows : 1; }
  int columns(size_t operand) const { return plan_.items[operand].columns; }
  int64_t count(size_t operand) const { return has(operand) ? plan_.items[operand].count() : 0; }

  // Null for an output that is left out.
  template <class Element = T>
  Element* at(size_t operand) const {
    if (!has(operand)) return nullptr;
    const tenon_operand& place = launch_.operands[operand];
    return reinterpret_cast<Element*>(static_cast<std::byte*>(place.buffer) + place.offset) +
           batch_ * count(operand);
  }
  int32_t& info(size_t operand) const { return *at<int32_t>(operand); }

  // LAPACK works in place.
  T* copy(size_t from, size_t to) const {
    std::copy_n(at(from), count(from), at(to));
    return at(to);
  }
  std::vector<T> spare_copy() const { return {at(0), at(0) + count(0)}; }

  template <class Element = T>
  void fill_with_nan(size_t operand) const {
    std::fill_n(at<Element>(operand), count(operand), std::numeric_limits<Real>::quiet_NaN());
  }

  bool is_small() const { return !L::kComplex && m_ == n_ && n_ <= kPlainSide; }

  void lu() const {
    T* a = copy(0, 1);
    auto* pivots = at<int32_t>(2);
    if (is_small()) {
      info(3) = with_size(n_, [&](auto n) { return plain_lu(n, n, a, pivots); });
      return;
    }
    info(3) = L::call(L::kGetrf, m_, n_, a, m_, pivots);
    // OpenBLAS neither swaps nor divides for a pivot that is NaN or subnormal.
    for (int64_t i = 0; i < std::min(m_, n_); ++i) {
      const T pivot = a[i * m_ + i];
      if (pivot == T(0) || std::abs(pivot) >= 2 * std::numeric_limits<Real>::min()) continue;
      info(3) = plain_lu(int64_t{m_}, int64_t{n_}, copy(0, 1), pivots);
      return;
    }
  }

  void cholesky() const {
    T* factor = copy(0, 1);
    if constexpr (!L::kComplex) {
      if (is_small()) {
        info(2) = with_size(n_, [&](auto n) { return plain_cholesky(n, factor); });
        return;
      }
    }
    info(2) = L::call(L::kPotrf, 'L', n_, factor, n_);
    // OpenBLAS takes a NaN for a positive pivot.
    for (int i = info(2) == 0 ? n_ : info(2) - 1; i > 0; --i) {
      if (is_nan(factor[(i - 1) * (n_ + int64_t{1})])) info(2) = i;
    }
  }

  // Asking for the workspace's size takes as long as a small matrix does.
  void call_for_qr(auto routine, auto... arguments) const {
    constexpr int64_t kBlock = 32;  // LAPACK's own. Any size from 1 up is allowed.
    const int64_t count = std::min<int64_t>(kBlock * n_, std::numeric_limits<int32_t>::max());
    Scratch work(count * sizeof(T));
    L::call(routine, arguments..., reinterpret_cast<T*>(work.data()), static_cast<int>(count));
  }

  // The three iterations aren't sure to end on values that aren't finite, so they never see any.

  void svd() const {
    std::vector<T> a = spare_copy();
    if (!std::ranges::all_of(a, is_finite<T>)) {
      info(1) = std::ranges::any_of(a, is_nan<T>) ? 1 : 0;
      fill_with_nan<Real>(2);
      fill_with_nan(3);
      return fill_with_nan(4);
    }
    const bool thin = has(3) && columns(3) == rows(4);
    const char job = !has(3) ? 'N' : thin ? 'S' : 'A';
    info(1) = L::call(L::kGesdd, job, m_, n_, a.data(), m_, at<Real>(2), at(3), m_, at(4), rows(4));
  }

  void eigh() const {
    std::vector<T> spare = has(3) ? std::vector<T>() : spare_copy();
    T* a = has(3) ? copy(0, 3) : spare.data();
    for (int64_t column = 0; column < n_ && n_ > 1; ++column) {
      if (std::all_of(a + column * (n_ + 1), a + (column + 1) * n_, is_finite<T>)) continue;
      info(1) = n_ > 2 ? 1 : 0;  // Smaller ones have closed forms.
      fill_with_nan<Real>(2);
      return fill_with_nan(3);
    }
    info(1) = L::call(L::kSyevd, has(3) ? 'V' : 'N', 'L', n_, a, n_, at<Real>(2));
  }

  void eig() const {
    std::vector<T> a = spare_copy();
    if (!std::ranges::all_of(a, is_finite<T>)) {
      info(1) = 1;
      fill_with_nan<Complex>(2);
      return fill_with_nan<Complex>(3);
    }
    const char job = has(3) ? 'V' : 'N';
    if constexpr (L::kComplex) {
      info(1) = L::call(L::kGeev, 'N', job, n_, a.data(), n_, at(2), nullptr, 1, at(3), n_);
    } else {
      std::vector<T> real(n_), imag(n_), vectors(count(3));
      info(1) = L::call(L::kGeev, 'N', job, n_, a.data(), n_, real.data(), imag.data(), nullptr, 1,
                        vectors.data(), n_);
      for (int i = 0; i < n_; ++i) at<Complex>(2)[i] = {real[i], imag[i]};
      if (has(3)) join_pairs(imag, vectors, at<Complex>(3));
    }
  }

  // A conjugate pair of eigenvectors comes as its real part and then its imaginary part.
  void join_pairs(const std::vector<T>& imag, const std::vector<T>& parts, Complex* out) const {
    std::ranges::copy(parts, out);
    for (int64_t column = 0; column + 1 < n_; ++column) {
      if (imag[column] <= 0) continue;
      for (int64_t i = column * n_; i < (column + 1) * n_; ++i) {
        out[i] = {parts[i], parts[i + n_]};
        out[i + n_] = std::conj(out[i]);
      }
    }
  }

  void ldl(auto routine) const {
    info(3) = L::call(routine, 'L', n_, copy(0, 1), n_, at<int32_t>(2));
  }

  void solve_ldl(auto routine) const {
    const int32_t* pivots = at<int32_t>(1);
    for (int i = 0; i < n_; i += pivots[i] < 0 ? 2 : 1) {
      const bool is_pair = pivots[i] < 0 && i + 1 < n_ && pivots[i + 1] < 0;
      const int64_t row = is_pair ? -int64_t{std::min(pivots[i], pivots[i + 1])} : pivots[i];
      if (row >= 1 && row <= n_) continue;
      throw plugin::Failure(TENON_ERROR_VALUE,
                            "a pivot must be a row's number, or one of two negated ones");
    }
    if constexpr (!L::kComplex) {
      if (columns(2) > 1) {
        return lapack::substitute<T>({.data = at(0), .n = n_, .pivots = pivots}, at(2), at(3),
                                     columns(2));
      }
    }
    L::call(routine, 'L', n_, columns(2), at(0), n_, pivots, copy(2, 3), n_);
  }

  void solve_triangular(bool lower, bool unit) const {
    if (is_small() && columns(1) <= kPlainSide) {
      return with_size(n_, [&](auto n) {
        for (int64_t first = 0; first < count(1); first += n) {
          lower ? plain_substitution<true>(n, unit, at(0), at(1) + first, at(2) + first)
                : plain_substitution<false>(n, unit, at(0), at(1) + first, at(2) + first);
        }
      });
    }
    const int64_t grain = std::max(kColumnsPerThread, kWorkPerThread / count(0));
    plugin::parallel_for(launch_.threads, columns(1), grain, [&](int64_t begin, int64_t end) {
      const T* b = at(1) + begin * n_;
      T* x = at(2) + begin * n_;
      if constexpr (!L::kComplex) {
        if (columns(1) > 1 && n_ <= kPanelSide) {
          return lapack::substitute<T>({at(0), n_, lower, unit}, b, x, end - begin);
        }
      }
      std::copy_n(b, (end - begin) * n_, x);
      L::solve_triangular(lower, unit, n_, static_cast<int>(end - begin), at(0), x);
    });
  }

  const Plan& plan_;
  const tenon_launch& launch_;
  int64_t batch_;
  int m_ = rows(0);
  int n_ = columns(0);
};

template <class T>
void run_batch(const Plan& plan, const tenon_launch& launch) {
  const int64_t work = plan.items[0].count() * plan.items[0].columns + kWorkPerCall;
  plugin::parallel_for(launch.threads, plan.batches, kWorkPerThread / work,
                       [&](int64_t begin, int64_t end) {
                         for (int64_t batch = begin; batch < end; ++batch)
                           Problem<T>(plan, launch, batch).run();
                       });
}

// LAPACK counts in 32 bits, and the largest workspace is under 5 k^2 elements.
bool fits_lapack(const tenon_problem& problem) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  for (uint32_t i = 0; i < problem.layout_count; ++i) {
    const tenon_layout& layout = problem.layouts[i];
    if (std::any_of(layout.sizes + 1, layout.sizes + layout.rank,
                    [](int64_t size) { return size > kMost; })) {
      return false;
    }
  }
  const int64_t k = std::min(problem.layouts[0].sizes[1], problem.layouts[0].sizes[2]);
  const bool iterates = problem.variant == TENON_FACTOR_SVD || problem.variant == TENON_FACTOR_EIGH;
  return !iterates || k * k <= kMost / 5;
}

tenon_status prepare(const tenon_problem* problem, tenon_plan* out) {
  return plugin::guarded([&]() -> tenon_status {
    if (problem->variant > TENON_FACTOR_SOLVE_HERMITIAN_LDL || !fits_lapack(*problem)) {
      return TENON_DECLINED;
    }
    auto plan = std::make_unique<Plan>(problem->variant, problem->layouts[0].sizes[0]);
    for (uint32_t i = 0; i < problem->layout_count; ++i) {
      const tenon_layout& layout = problem->layouts[i];
      const auto size = [&](uint32_t axis) {
        return axis < layout.rank ? static_cast<int>(layout.sizes[axis]) : 1;
      };
      plan->items.push_back({size(1), size(2)});
    }
    switch (problem->layouts[0].dtype) {
      case TENON_FLOAT32: plan->run = run_batch<float>; break;
      case TENON_FLOAT64: plan->run = run_batch<double>; break;
      case TENON_COMPLEX64: plan->run = run_batch<std::complex<float>>; break;
      case TENON_COMPLEX128: plan->run = run_batch<std::complex<double>>; break;
      default: return TENON_DECLINED;
    }
    make_blas_serial();
    // NaNs are to spread, and not to be errors.
    [[maybe_unused]] static const bool once = (LAPACKE_set_nancheck(0), true);
    out->handle = plan.release();
    return TENON_OK;
  });
}

tenon_status run(void* handle, const tenon_launch* launch) {
  const auto* plan = static_cast<const Plan*>(handle);
  return plugin::guarded([&] { plan->run(*plan, *launch); });
}

}  // namespace

const tenon_primitive factorization_primitive = {
    .size = sizeof(tenon_primitive),
    .device = "cpu",
    .primitive = TENON_FACTORIZATION,
    .prepare = prepare,
    .run = run,
    .release = [](void* handle) { delete static_cast<Plan*>(handle); },
};

}  // namespace tenon::cpu
