// cuSOLVER's and cuBLAS's dense routines, for any of LAPACK's four dtypes.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "device.hpp"

namespace tenon::cuda {

template <>
void check(cublasStatus_t status, const char* call);
template <>
void check(cusolverStatus_t status, const char* call);

// A routine's four versions differ only in what their pointers point to, so each has the type of
// the one for float32.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a declarator.
#define TENON_CUDA_ROUTINE(member, like, name) \
  Import<decltype(like)> member { library, name }
// NOLINTEND(bugprone-macro-parentheses)

struct Solver {
  static const Solver& of(tenon_dtype dtype);

  const Library& library;
  std::string prefix;  // "cusolverDnS"
  bool is_complex;
  TENON_CUDA_IMPORT(cusolverDnCreate);
  TENON_CUDA_IMPORT(cusolverDnSetStream);
  TENON_CUDA_ROUTINE(getrf, cusolverDnSgetrf, prefix + "getrf");
  TENON_CUDA_ROUTINE(getrf_size, cusolverDnSgetrf_bufferSize, prefix + "getrf_bufferSize");
  TENON_CUDA_ROUTINE(potrf, cusolverDnSpotrf, prefix + "potrf");
  TENON_CUDA_ROUTINE(potrf_size, cusolverDnSpotrf_bufferSize, prefix + "potrf_bufferSize");
  TENON_CUDA_ROUTINE(geqrf, cusolverDnSgeqrf, prefix + "geqrf");
  TENON_CUDA_ROUTINE(geqrf_size, cusolverDnSgeqrf_bufferSize, prefix + "geqrf_bufferSize");
  TENON_CUDA_ROUTINE(gesvd, cusolverDnSgesvd, prefix + "gesvd");
  TENON_CUDA_ROUTINE(gesvd_size, cusolverDnSgesvd_bufferSize, prefix + "gesvd_bufferSize");
  TENON_CUDA_ROUTINE(orgqr, cusolverDnSorgqr, prefix + (is_complex ? "ungqr" : "orgqr"));
  TENON_CUDA_ROUTINE(orgqr_size, cusolverDnSorgqr_bufferSize,
                     prefix + (is_complex ? "ungqr" : "orgqr") + "_bufferSize");
  TENON_CUDA_ROUTINE(syevd, cusolverDnSsyevd, prefix + (is_complex ? "heevd" : "syevd"));
  TENON_CUDA_ROUTINE(syevd_size, cusolverDnSsyevd_bufferSize,
                     prefix + (is_complex ? "heevd" : "syevd") + "_bufferSize");
};

struct DenseBlas {
  static const DenseBlas& of(tenon_dtype dtype);

  const Library& library;
  std::string prefix;  // "cublasS"
  TENON_CUDA_IMPORT(cublasCreate);
  TENON_CUDA_IMPORT(cublasSetStream);
  TENON_CUDA_ROUTINE(geam, cublasSgeam, prefix + "geam");
  TENON_CUDA_ROUTINE(trsm, cublasStrsm, prefix + "trsm_v2");
};

// A library's handle for the queue's device, on that queue. One thread at a time has it.
template <class Handle>
struct Lease {
  std::unique_lock<std::mutex> lock;
  Handle handle;
};

Lease<cusolverDnHandle_t> lease_solver(Device& device, CUstream stream);
Lease<cublasHandle_t> lease_blas(Device& device, CUstream stream);

}  // namespace tenon::cuda
