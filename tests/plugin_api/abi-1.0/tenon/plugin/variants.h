/* The operands of the primitives that stand for a library's routine, by `tenon_problem.variant`.
 * C99.
 *
 * Each is prepared for one set of `layouts`: the inputs, then the outputs, which overlap nothing.
 * `layout_count` tells which optional ones are there. No input is written, and no operand is empty.
 */
#ifndef TENON_PLUGIN_VARIANTS_H
#define TENON_PLUGIN_VARIANTS_H

/* TENON_ATTENTION: softmax(scale * query * key^T + mask) * value, with any strides.
 *
 *   query[batch, heads, L, E], key[batch, groups, S, E], value[batch, groups, S, V],
 *   and perhaps mask[batch, heads, L, S] -> result[batch, heads, L, V]
 *
 * Head h uses group h / (heads / groups). All have one float dtype, but a mask may be BOOL, where
 * false stands for -infinity. A row whose scores are all -infinity gives zeros. */
enum {
  TENON_ATTEND_TO_ALL,
  TENON_ATTEND_CAUSALLY /* Query i sees keys 0 to i. There is no mask. */
};

/* TENON_FFT: x[rows, ...] -> y[rows, ...], both contiguous: the discrete Fourier transform of each
 * row, of any length n, times `scale`. The dtypes are FLOAT32 and COMPLEX64, or their doubles. */
enum {
  TENON_FFT_FORWARD,      /* Complex to complex, with exp(-2 pi i j k / n). */
  TENON_FFT_INVERSE,      /* Complex to complex, with exp(+2 pi i j k / n). */
  TENON_FFT_REAL_FORWARD, /* n reals to the first n / 2 + 1 terms. */
  /* Those terms to n reals. The imaginary parts of terms 0 and n / 2 (n even) are ignored. */
  TENON_FFT_REAL_INVERSE
};

/* TENON_FACTORIZATION: LAPACK's routines, with LAPACK's conventions, on each matrix of a batch.
 *
 * A matrix operand is [batch, m, n] with strides {m * n, 1, m}, in FLOAT32, FLOAT64, COMPLEX64 or
 * COMPLEX128. A vector is a contiguous [batch, count]. k is min(m, n). `pivots` are INT32 and count
 * from 1. `info` is INT32[batch], and 0 for success. Outputs in brackets may be left out.
 * Any element may be NaN or infinite. A plugin declines the variants that it lacks. */
enum {
  TENON_FACTOR_LU,               /* getrf: a -> lu, pivots[k], info */
  TENON_FACTOR_CHOLESKY,         /* potrf: a's lower triangle -> l, with anything above it; info */
  TENON_FACTOR_QR,               /* geqrf: a -> reflectors, tau[k] */
  TENON_FACTOR_FORM_Q,           /* orgqr: reflectors[m, n], tau -> q[m, n] */
  TENON_FACTOR_SVD,              /* gesdd: a -> info, s[k], [u[m, k or m], vh[k or n, n]] */
  TENON_FACTOR_EIGH,             /* syevd: a's lower triangle -> info, w[n], [v] */
  TENON_FACTOR_EIG,              /* geev: a -> info, w[n], [v]; w and v are complex */
  TENON_FACTOR_SOLVE_LOWER,      /* trsm: a's lower triangle, b -> x, where a x = b */
  TENON_FACTOR_SOLVE_UPPER,      /* The same with the upper triangle. */
  TENON_FACTOR_SOLVE_UNIT_LOWER, /* The same two, with the diagonal taken as ones. */
  TENON_FACTOR_SOLVE_UNIT_UPPER,
  TENON_FACTOR_LDL, /* sytrf: a's lower triangle -> ld, with a's upper one; pivots, info */
  TENON_FACTOR_HERMITIAN_LDL, /* hetrf: the same */
  TENON_FACTOR_SOLVE_LDL,     /* sytrs: ld, pivots, b -> x. A pivot out of range is an error. */
  TENON_FACTOR_SOLVE_HERMITIAN_LDL /* hetrs: the same */
};

#endif
