// cuSOLVER's and cuBLAS's dense routines on OpenBLAS, which checks their sizes and strides, with
// the limits that NVIDIA's add. One library stands for both.
#include <cublas_v2.h>
#include <cusolverDn.h>
#include <dlfcn.h>

#include <cstring>
#include <string>
#include <vector>

#include "fake.hpp"

struct cusolverDnContext {
  CUstream stream;
};
struct cublasContext {
  CUstream stream;
};

namespace {

constexpr int kWork = 4096;

// Fortran takes everything by address. With a null `info`, LAPACK would crash, as cuSOLVER does.
template <class... Arguments>
void fortran(const std::string& name, Arguments... arguments) {
  static void* const library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_DEEPBIND);
  const auto address = []<class Argument>(Argument& argument) -> const void* {
    if constexpr (std::is_pointer_v<Argument>) {
      return argument;
    } else {
      return &argument;
    }
  };
  using Routine = void (*)(decltype(address(arguments))..., size_t, size_t, size_t, size_t);
  reinterpret_cast<Routine>(dlsym(library, (name + '_').c_str()))(address(arguments)..., 1, 1, 1,
                                                                  1);
}

// It fills the work array, which shows if that overlaps anything. It can't be captured.
template <class Element, class Body>
cusolverStatus_t solve(cusolverDnHandle_t handle, bool is_valid, Element* work, int size,
                       const Body& body) {
  if (!is_valid || work == nullptr || size < kWork) return CUSOLVER_STATUS_INVALID_VALUE;
  const bool queued =
      !fake_cuda::is_capturing(handle->stream) && fake_cuda::enqueue(handle->stream, [=] {
        std::memset(work, 0xff, kWork * sizeof(Element));
        body();
      });
  return queued ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

cusolverStatus_t work_size(int* size) {
  *size = kWork;
  return CUSOLVER_STATUS_SUCCESS;
}

char letter(cublasFillMode_t triangle) { return triangle == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U'; }

template <class Real, class Element>
bool equals(const Element* factor, Real value) {
  const auto* parts = reinterpret_cast<const Real*>(factor);
  return parts[0] == value && (sizeof(Element) == sizeof(Real) || parts[1] == 0);
}

template <class Body>
cublasStatus_t blas(cublasHandle_t handle, bool is_valid, const Body& body) {
  return is_valid && fake_cuda::enqueue(handle->stream, body) ? CUBLAS_STATUS_SUCCESS
                                                              : CUBLAS_STATUS_INVALID_VALUE;
}

}  // namespace

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext();
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

// Each has the header's own signature, or it wouldn't be exported under that name.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parts of names.
#define ROUTINES(L, l, T, Real, orgqr, syevd)                                                      \
  cusolverStatus_t cusolverDn##L##getrf_bufferSize(cusolverDnHandle_t, int, int, T*, int,          \
                                                   int* size) {                                    \
    return work_size(size);                                                                        \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##getrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda,    \
                                        T* work, int* pivots, int* info) {                         \
    return solve(handle, pivots != nullptr, work, kWork,                                           \
                 [=] { fortran(#l "getrf", m, n, a, lda, pivots, info); });                        \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##potrf_bufferSize(cusolverDnHandle_t, cublasFillMode_t, int, T*,  \
                                                   int, int* size) {                               \
    return work_size(size);                                                                        \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##potrf(cusolverDnHandle_t handle, cublasFillMode_t triangle,      \
                                        int n, T* a, int lda, T* work, int size, int* info) {      \
    return solve(handle, true, work, size,                                                         \
                 [=] { fortran(#l "potrf", letter(triangle), n, a, lda, info); });                 \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##geqrf_bufferSize(cusolverDnHandle_t, int, int, T*, int,          \
                                                   int* size) {                                    \
    return work_size(size);                                                                        \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##geqrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda,    \
                                        T* tau, T* work, int size, int* info) {                    \
    return solve(handle, true, work, size,                                                         \
                 [=] { fortran(#l "geqrf", m, n, a, lda, tau, work, size, info); });               \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##orgqr##_bufferSize(cusolverDnHandle_t, int, int, int, const T*,  \
                                                     int, const T*, int* size) {                   \
    return work_size(size);                                                                        \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##orgqr(cusolverDnHandle_t handle, int m, int n, int k, T* a,      \
                                        int lda, const T* tau, T* work, int size, int* info) {     \
    return solve(handle, m >= n && n >= k, work, size,                                             \
                 [=] { fortran(#l #orgqr, m, n, k, a, lda, tau, work, size, info); });             \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##syevd##_bufferSize(cusolverDnHandle_t, cusolverEigMode_t,        \
                                                     cublasFillMode_t, int, const T*, int,         \
                                                     const Real*, int* size) {                     \
    return work_size(size);                                                                        \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##syevd(cusolverDnHandle_t handle, cusolverEigMode_t mode,         \
                                        cublasFillMode_t triangle, int n, T* a, int lda, Real* w,  \
                                        T* work, int size, int* info) {                            \
    return solve(handle, true, work, size, [=] {                                                   \
      const char job = mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N';                               \
      std::vector<Real> reals(kWork);                                                              \
      sizeof(T) == sizeof(Real)                                                                    \
          ? fortran(#l "syev", job, letter(triangle), n, a, lda, w, work, size, info)              \
          : fortran(#l "heev", job, letter(triangle), n, a, lda, w, work, size, reals.data(),      \
                    info);                                                                         \
    });                                                                                            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##gesvd_bufferSize(cusolverDnHandle_t, int, int, int* size) {      \
    return work_size(size);                                                                        \
  }                                                                                                \
  cusolverStatus_t cusolverDn##L##gesvd(                                                           \
      cusolverDnHandle_t handle, signed char left, signed char right, int m, int n, T* a, int lda, \
      Real* s, T* u, int ldu, T* vh, int ldvh, T* work, int size, Real*, int* info) {              \
    return solve(handle, m >= n && ldu >= m && ldvh >= n, work, size, [=] {                        \
      std::vector<Real> reals(kWork);                                                              \
      sizeof(T) == sizeof(Real)                                                                    \
          ? fortran(#l "gesvd", left, right, m, n, a, lda, s, u, ldu, vh, ldvh, work, size, info)  \
          : fortran(#l "gesvd", left, right, m, n, a, lda, s, u, ldu, vh, ldvh, work, size,        \
                    reals.data(), info);                                                           \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##L##trsm_v2(cublasHandle_t handle, cublasSideMode_t side,                  \
                                    cublasFillMode_t triangle, cublasOperation_t operation,        \
                                    cublasDiagType_t diagonal, int m, int n, const T* alpha,       \
                                    const T* a, int lda, T* b, int ldb) {                          \
    return blas(handle, side == CUBLAS_SIDE_LEFT && operation == CUBLAS_OP_N,                      \
                [=, scale = *alpha] {                                                              \
                  fortran(#l "trsm", 'L', letter(triangle), 'N',                                   \
                          diagonal == CUBLAS_DIAG_UNIT ? 'U' : 'N', m, n, scale, a, lda, b, ldb);  \
                });                                                                                \
  }                                                                                                \
  cublasStatus_t cublas##L##geam(                                                                  \
      cublasHandle_t handle, cublasOperation_t first, cublasOperation_t second, int m, int n,      \
      const T* alpha, const T* a, int lda, const T* beta, const T*, int ldb, T* c, int ldc) {      \
    const bool transposes = first == CUBLAS_OP_T && second == CUBLAS_OP_N &&                       \
                            equals(alpha, Real(1)) && equals(beta, Real(0));                       \
    return blas(handle, transposes && a != c && lda >= n && ldb == ldc && ldc >= m, [=] {          \
      for (int i = 0; i < m * n; ++i) c[i / m * ldc + i % m] = a[i % m * lda + i / m];             \
    });                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

ROUTINES(S, s, float, float, orgqr, syevd)
ROUTINES(D, d, double, double, orgqr, syevd)
ROUTINES(C, c, cuComplex, float, ungqr, heevd)
ROUTINES(Z, z, cuDoubleComplex, double, ungqr, heevd)
