// LAPACK's routines on one column-major matrix, under one name for the four element types.
#pragma once

#include <complex>
#include <cstdint>
#include <new>
#include <tuple>
#include <type_traits>

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <cblas.h>
#include <lapacke.h>

namespace tenon::cpu {

template <class T>
struct Lapack {
  using Real = decltype(std::abs(T()));
  static constexpr bool kComplex = !std::is_same_v<T, Real>;

  // From LAPACK's s, d, c and z.
  static constexpr auto choose(auto... versions) {
    return std::get<(kComplex ? 2 : 0) + (sizeof(Real) == 8 ? 1 : 0)>(std::tuple(versions...));
  }

#define TENON_LAPACK(real, complex) \
  choose(LAPACKE_s##real, LAPACKE_d##real, LAPACKE_c##complex, LAPACKE_z##complex)
  static constexpr auto kGetrf = TENON_LAPACK(getrf_work, getrf_work);
  static constexpr auto kPotrf = TENON_LAPACK(potrf_work, potrf_work);
  static constexpr auto kGeqrf = TENON_LAPACK(geqrf_work, geqrf_work);
  static constexpr auto kOrgqr = TENON_LAPACK(orgqr_work, ungqr_work);
  static constexpr auto kGesdd = TENON_LAPACK(gesdd, gesdd);
  static constexpr auto kSyevd = TENON_LAPACK(syevd, heevd);
  static constexpr auto kGeev = TENON_LAPACK(geev, geev);
  static constexpr auto kSytrf = TENON_LAPACK(sytrf, sytrf);
  static constexpr auto kHetrf = TENON_LAPACK(sytrf, hetrf);
  static constexpr auto kSytrs = TENON_LAPACK(sytrs_work, sytrs_work);
  static constexpr auto kHetrs = TENON_LAPACK(sytrs_work, hetrs_work);
#undef TENON_LAPACK

  // Gives `info`.
  static int32_t call(auto routine, auto... arguments) {
    const lapack_int info = routine(LAPACK_COL_MAJOR, arguments...);
    if (info == LAPACK_WORK_MEMORY_ERROR) throw std::bad_alloc();
    return info;
  }

  // Overwrites b[n, columns] with x, where a x = b.
  static void solve_triangular(bool lower, bool unit, int n, int columns, const T* a, T* b) {
    const CBLAS_UPLO triangle = lower ? CblasLower : CblasUpper;
    const CBLAS_DIAG diagonal = unit ? CblasUnit : CblasNonUnit;
    if (columns == 1) {
      constexpr auto kTrsv = choose(cblas_strsv, cblas_dtrsv, cblas_ctrsv, cblas_ztrsv);
      return kTrsv(CblasColMajor, triangle, CblasNoTrans, diagonal, n, a, n, b, 1);
    }
    static constexpr T kOne = 1;
    constexpr auto kTrsm = choose(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm);
    kTrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, n, columns,
          choose(kOne, kOne, &kOne, &kOne), a, n, b, n);
  }
};

}  // namespace tenon::cpu
