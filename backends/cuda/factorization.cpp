// LAPACK's routines through cuSOLVER and cuBLAS, a matrix at a time. They work in place, so each
// starts with a copy of its input.
#include <cmath>

#include "lapack.hpp"
#include "plan.hpp"

namespace tenon::cuda {
namespace {

size_t element_bytes(tenon_dtype dtype) {
  if (dtype == TENON_COMPLEX128) return 16;
  return dtype == TENON_FLOAT64 || dtype == TENON_COMPLEX64 ? 8 : 4;
}

// One member of an operand's batch.
struct Member {
  explicit Member(const tenon_layout& layout)
      : rows(layout.rank > 1 ? layout.sizes[1] : 1),
        columns(layout.rank > 2 ? layout.sizes[2] : 1),
        bytes(rows * columns * element_bytes(layout.dtype)) {}

  int64_t rows, columns;
  size_t bytes;
};

// Device memory, as whatever pointer a routine takes.
struct Address {
  template <class Element>
  operator Element*() const {
    return static_cast<Element*>(handle_of(value));
  }

  CUdeviceptr value = 0;
};

// One launch of a factorization.
class Work {
 public:
  Work(Queue& queue, const tenon_launch& launch, tenon_dtype dtype, int64_t batch,
       const std::vector<Member>& members)
      : queue_(queue),
        launch_(launch),
        dtype_(dtype),
        batch_(batch),
        members_(members),
        m_(static_cast<int>(members[0].rows)),
        n_(static_cast<int>(members[0].columns)) {}

  void lu() const {
    copy_all(1, 0);
    const auto [lock, handle] = lease_solver(queue_.device(), queue_.handle());
    int size = 0;
    solver().getrf_size(handle, m_, n_, at(1, 0), m_, &size);
    const Space work(*this, size);
    for (int64_t i = 0; i < batch_; ++i) {
      solver().getrf(handle, m_, n_, at(1, i), m_, work.address(), at(2, i), at(3, i));
    }
  }

  void cholesky() const {
    copy_all(1, 0);
    const auto [lock, handle] = lease_solver(queue_.device(), queue_.handle());
    int size = 0;
    solver().potrf_size(handle, CUBLAS_FILL_MODE_LOWER, n_, at(1, 0), n_, &size);
    const Space work(*this, size);
    for (int64_t i = 0; i < batch_; ++i) {
      solver().potrf(handle, CUBLAS_FILL_MODE_LOWER, n_, at(1, i), n_, work.address(), size,
                     at(2, i));
    }
  }

  void qr() const {
    copy_all(1, 0);
    const auto [lock, handle] = lease_solver(queue_.device(), queue_.handle());
    int size = 0;
    solver().geqrf_size(handle, m_, n_, at(1, 0), m_, &size);
    const Space work(*this, size), info(*this, 1);
    for (int64_t i = 0; i < batch_; ++i) {
      solver().geqrf(handle, m_, n_, at(1, i), m_, at(2, i), work.address(), size, info.address());
    }
  }

  void form_q() const {
    copy_all(2, 0);
    const auto k = static_cast<int>(members_[1].rows);
    const auto [lock, handle] = lease_solver(queue_.device(), queue_.handle());
    int size = 0;
    solver().orgqr_size(handle, m_, n_, k, at(2, 0), m_, at(1, 0), &size);
    const Space work(*this, size), info(*this, 1);
    for (int64_t i = 0; i < batch_; ++i) {
      solver().orgqr(handle, m_, n_, k, at(2, i), m_, at(1, i), work.address(), size,
                     info.address());
    }
  }

  void eigh() const {
    const bool has_vectors = members_.size() > 3;
    const auto job = has_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    const Space spare(*this, has_vectors ? 0 : n_ * n_);
    const auto matrix = [&](int64_t i) { return has_vectors ? at(3, i) : spare.address(); };
    const auto [lock, handle] = lease_solver(queue_.device(), queue_.handle());
    int size = 0;
    solver().syevd_size(handle, job, CUBLAS_FILL_MODE_LOWER, n_, matrix(0), n_, at(2, 0), &size);
    const Space work(*this, size);
    for (int64_t i = 0; i < batch_; ++i) {
      if (n_ > 1 && worst_element(i, true) != FP_NORMAL) {
        give_up(i, n_ > 2);
        continue;
      }
      copy(matrix(i), at(0, i), members_[0].bytes);
      solver().syevd(handle, job, CUBLAS_FILL_MODE_LOWER, n_, matrix(i), n_, at(2, i),
                     work.address(), size, at(1, i));
    }
  }

  // cuSOLVER takes no wide matrix. Transposing one transposes its two factors, and swaps them.
  void svd() const {
    const bool has_vectors = members_.size() > 3;
    const bool is_wide = m_ < n_;
    const auto [k, length] = std::minmax(m_, n_);
    const int width =
        has_vectors ? static_cast<int>(std::max(members_[3].columns, members_[4].rows)) : 0;
    const signed char job = !has_vectors ? 'N' : width == k ? 'S' : 'A';
    const Space tall(*this, length * k), unconverged(*this, k);
    const Space left(*this, is_wide ? length * width : 0), right(*this, is_wide ? k * k : 0);
    const auto [lock, handle] = lease_solver(queue_.device(), queue_.handle());
    int size = 0;
    solver().gesvd_size(handle, length, k, &size);
    const Space work(*this, size);
    for (int64_t i = 0; i < batch_; ++i) {
      if (const int worst = worst_element(i, false); worst != FP_NORMAL) {
        give_up(i, worst == FP_NAN);
        continue;
      }
      is_wide ? transpose(tall.address(), at(0, i), m_, n_)
              : copy(tall.address(), at(0, i), members_[0].bytes);
      const bool is_direct = has_vectors && !is_wide;
      solver().gesvd(handle, job, job, length, k, tall.address(), length, at(2, i),
                     is_direct ? at(3, i) : left.address(), length,
                     is_direct ? at(4, i) : right.address(), k, work.address(), size,
                     unconverged.address(), at(1, i));
      if (!has_vectors || is_direct) continue;
      transpose(at(3, i), right.address(), k, k);
      transpose(at(4, i), left.address(), length, width);
    }
  }

  void solve(cublasFillMode_t triangle, cublasDiagType_t diagonal) const {
    copy_all(2, 1);
    const auto [lock, handle] = lease_blas(queue_.device(), queue_.handle());
    for (int64_t i = 0; i < batch_; ++i) {
      DenseBlas::of(dtype_).trsm(handle, CUBLAS_SIDE_LEFT, triangle, CUBLAS_OP_N, diagonal, m_,
                                 static_cast<int>(members_[1].columns), factor<1>(), at(0, i), m_,
                                 at(2, i), m_);
    }
  }

 private:
  // Scratch for this many elements.
  struct Space {
    Space(const Work& work, int count) : scratch(work.queue_, count * element_bytes(work.dtype_)) {}
    Address address() const { return {scratch.address()}; }

    Scratch scratch;
  };

  const Solver& solver() const { return Solver::of(dtype_); }

  template <int value>
  const float* factor() const {
    return static_cast<const float*>(host_scalar<value>(dtype_));
  }

  Address at(size_t operand, int64_t index) const {
    return {address_of(launch_.operands[operand]) + index * members_[operand].bytes};
  }

  void copy(Address to, Address from, size_t bytes) const {
    driver().cuMemcpyDtoDAsync(to.value, from.value, bytes, queue_.handle());
  }

  void copy_all(size_t to, size_t from) const {
    copy(at(to, 0), at(from, 0), batch_ * members_[from].bytes);
  }

  // FP_NAN, FP_INFINITE or FP_NORMAL. cuSOLVER's iterations aren't documented to end on the first
  // two. They wait for the stream themselves, so the host looks.
  int worst_element(int64_t index, bool in_lower_triangle) const {
    const auto among = [&]<class Real>(Real /*type*/) {
      std::vector<Real> parts(members_[0].bytes / sizeof(Real));
      driver().cuMemcpyDtoHAsync(parts.data(), at(0, index).value, members_[0].bytes,
                                 queue_.handle());
      driver().cuStreamSynchronize(queue_.handle());
      const size_t width = element_bytes(dtype_) / sizeof(Real);
      int worst = FP_NORMAL;
      for (size_t part = 0; part < parts.size() && worst != FP_NAN; ++part) {
        if (std::isfinite(parts[part])) continue;
        const size_t element = part / width;
        if (!in_lower_triangle || element % m_ >= element / m_)
          worst = std::fpclassify(parts[part]);
      }
      return worst;
    };
    return dtype_ == TENON_FLOAT32 || dtype_ == TENON_COMPLEX64 ? among(0.0F) : among(0.0);
  }

  // Sets `info` as `cpu` would, and the other outputs to NaN.
  void give_up(int64_t index, bool is_error) const {
    driver().cuMemsetD32Async(at(1, index).value, is_error ? 1 : 0, 1, queue_.handle());
    for (size_t output = 2; output < members_.size(); ++output) {
      driver().cuMemsetD32Async(at(output, index).value, UINT32_MAX,
                                members_[output].bytes / sizeof(uint32_t), queue_.handle());
    }
  }

  // The sizes are those of `from`.
  void transpose(Address to, Address from, int rows, int columns) const {
    const auto [lock, handle] = lease_blas(queue_.device(), queue_.handle());
    DenseBlas::of(dtype_).geam(handle, CUBLAS_OP_T, CUBLAS_OP_N, columns, rows, factor<1>(), from,
                               rows, factor<0>(), to, columns, to, columns);
  }

  Queue& queue_;
  const tenon_launch& launch_;
  tenon_dtype dtype_;
  int64_t batch_;
  const std::vector<Member>& members_;
  int m_, n_;
};

using Routine = void (*)(const Work&);

template <auto method, auto... arguments>
constexpr Routine kRoutine = [](const Work& work) { (work.*method)(arguments...); };

Routine routine_for(int32_t variant) {
  constexpr auto kLower = CUBLAS_FILL_MODE_LOWER;
  constexpr auto kUpper = CUBLAS_FILL_MODE_UPPER;
  switch (variant) {
    case TENON_FACTOR_LU: return kRoutine<&Work::lu>;
    case TENON_FACTOR_CHOLESKY: return kRoutine<&Work::cholesky>;
    case TENON_FACTOR_QR: return kRoutine<&Work::qr>;
    case TENON_FACTOR_FORM_Q: return kRoutine<&Work::form_q>;
    case TENON_FACTOR_SVD: return kRoutine<&Work::svd>;
    case TENON_FACTOR_EIGH: return kRoutine<&Work::eigh>;
    case TENON_FACTOR_SOLVE_LOWER: return kRoutine<&Work::solve, kLower, CUBLAS_DIAG_NON_UNIT>;
    case TENON_FACTOR_SOLVE_UPPER: return kRoutine<&Work::solve, kUpper, CUBLAS_DIAG_NON_UNIT>;
    case TENON_FACTOR_SOLVE_UNIT_LOWER: return kRoutine<&Work::solve, kLower, CUBLAS_DIAG_UNIT>;
    case TENON_FACTOR_SOLVE_UNIT_UPPER: return kRoutine<&Work::solve, kUpper, CUBLAS_DIAG_UNIT>;
    default: return nullptr;
  }
}

class FactorizationPlan final : public Plan {
 public:
  FactorizationPlan(const tenon_problem& problem, Routine routine)
      : routine_(routine),
        dtype_(problem.layouts[0].dtype),
        batch_(problem.layouts[0].sizes[0]),
        members_(problem.layouts, problem.layouts + problem.layout_count) {}

  // Sizes are ints, and work arrays are a few times a matrix's size.
  bool fits() const {
    return std::ranges::all_of(
        members_, [](const Member& member) { return member.rows * member.columns <= 1 << 28; });
  }

  // cuSOLVER may wait for the stream.
  bool is_capturable() const override { return false; }

  void run(Queue& queue, const tenon_launch& launch) override {
    routine_(Work(queue, launch, dtype_, batch_, members_));
  }

 private:
  Routine routine_;
  tenon_dtype dtype_;
  int64_t batch_;
  std::vector<Member> members_;
};

}  // namespace

std::unique_ptr<Plan> make_factorization_plan(Device& /*device*/, const tenon_problem& problem) {
  const Routine routine = routine_for(problem.variant);
  if (routine == nullptr) return nullptr;
  auto plan = std::make_unique<FactorizationPlan>(problem, routine);
  if (!plan->fits()) return nullptr;
  return plan;
}

}  // namespace tenon::cuda
