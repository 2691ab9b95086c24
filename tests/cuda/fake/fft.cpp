// Transforms by the definition. Like cuFFT's, one to reals spoils its input, and gives nonsense
// unless that is Hermitian.
#include <cufftXt.h>

#include <complex>
#include <map>
#include <numbers>

#include "fake.hpp"

namespace {

struct Plan {
  bool allocates = true;
  cufftType type = CUFFT_C2C;
  int64_t length = 0;
  int64_t rows = 0;
  CUstream stream = nullptr;
  void* work = nullptr;
};

std::map<cufftHandle, Plan> plans;

template <class Real>
void transform(const Plan& plan, void* input, void* output, int sign) {
  using Complex = std::complex<Real>;
  const bool from_reals = plan.type == CUFFT_R2C || plan.type == CUFFT_D2Z;
  const bool to_reals = plan.type == CUFFT_C2R || plan.type == CUFFT_Z2D;
  const int64_t n = plan.length;
  const int64_t half = n / 2 + 1;
  const auto term = [&](int64_t row, int64_t j) -> Complex {
    if (from_reals) return static_cast<Real*>(input)[row * n + j];
    const Complex* terms = static_cast<Complex*>(input) + row * (to_reals ? half : n);
    if (to_reals && (j == 0 || 2 * j == n) && terms[j].imag() != 0) return NAN;
    return to_reals && j >= half ? std::conj(terms[n - j]) : terms[j];
  };
  const int64_t count = from_reals ? half : n;
  for (int64_t index = 0; index < plan.rows * count; ++index) {
    Complex sum;
    for (int64_t j = 0; j < n; ++j) {
      const auto turns = static_cast<Real>(sign * j * (index % count) % n) / static_cast<Real>(n);
      sum += term(index / count, j) * std::polar<Real>(1, 2 * std::numbers::pi_v<Real> * turns);
    }
    if (to_reals) {
      static_cast<Real*>(output)[index] = sum.real();
    } else {
      static_cast<Complex*>(output)[index] = sum;
    }
  }
  if (to_reals) std::fill_n(static_cast<Complex*>(input), plan.rows * half, NAN);
}

}  // namespace

cufftResult cufftCreate(cufftHandle* handle) {
  static cufftHandle last = 0;
  plans[*handle = ++last];
  ++fake_cuda::state().live_objects;
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
  if (plans.erase(handle) == 0 || fake_cuda::current_context() == nullptr)
    return CUFFT_INVALID_PLAN;
  --fake_cuda::state().live_objects;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  plans.at(handle).allocates = allocates != 0;
  return plans.at(handle).length == 0 ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

// It refuses one length, as cuFFT does some.
cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* sizes, long long* in_sizes,
                                long long, long long, long long* out_sizes, long long, long long,
                                cufftType type, long long rows, size_t* work_bytes) {
  if (rank != 1 || in_sizes != nullptr || out_sizes != nullptr) return CUFFT_INVALID_VALUE;
  if (*sizes == 131) return CUFFT_INVALID_SIZE;
  plans.at(handle) = {plans.at(handle).allocates, type, *sizes, rows};
  *work_bytes = 64;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  plans.at(handle).stream = stream;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* work) {
  plans.at(handle).work = work;
  return CUFFT_SUCCESS;
}

// Real arrays too must be aligned as complex ones.
cufftResult cufftXtExec(cufftHandle handle, void* input, void* output, int direction) {
  const Plan& plan = plans.at(handle);
  const bool is_single = plan.type == CUFFT_C2C || plan.type == CUFFT_R2C || plan.type == CUFFT_C2R;
  if (!plan.allocates && plan.work == nullptr) return CUFFT_NO_WORKSPACE;
  const uintptr_t bits = reinterpret_cast<uintptr_t>(input) | reinterpret_cast<uintptr_t>(output);
  if (bits % (is_single ? 8 : 16) != 0) return CUFFT_INVALID_VALUE;
  const auto work = [=] {
    (is_single ? transform<float> : transform<double>)(plan, input, output, direction);
  };
  return fake_cuda::enqueue(plan.stream, work) ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
}
