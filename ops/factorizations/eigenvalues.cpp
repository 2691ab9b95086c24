// Eigenvalues and eigenvectors, of Hermitian and of general matrices.
#include "batches.h"

namespace tenon {
namespace {

TensorPair decompose(int32_t variant, const Tensor& a, DType values_dtype, bool with_vectors) {
  const int64_t n = a.size(-1);
  const Tensor info = new_info(a);
  const Tensor values = new_vectors(a, n, values_dtype);
  const Tensor vectors =
      with_vectors ? new_matrices(a, n, n, promote(a.dtype(), values_dtype)) : left_out(a);
  const std::array outputs{info, values, vectors};
  factorize(variant, {a}, Tensors(outputs).first(with_vectors ? 3 : 2));
  require_success(info, Fault::NoConvergence);
  return {values, vectors};
}

TensorPair of_hermitian(const Tensor& a, std::string_view triangle, bool with_vectors) {
  require_square(a);
  const bool upper = triangle == "U" || triangle == "u";
  require(upper || triangle == "L" || triangle == "l", "UPLO is 'L' or 'U', not '{}'", triangle);
  return decompose(TENON_FACTOR_EIGH, upper ? adjoint_of(a) : a, real_dtype(a.dtype()),
                   with_vectors);
}

TensorPair of_general(const Tensor& a, bool with_vectors) {
  require_square(a);
  return decompose(TENON_FACTOR_EIG, a, complex_dtype(a.dtype()), with_vectors);
}

// Element (i, j) over conj(values[j] - values[i]), and `diagonal` on the diagonal.
Tensor over_gaps(const Tensor& x, const Tensor& values, const Tensor& diagonal) {
  const Tensor own = eye(x.size(-1), {.dtype = DType::Bool, .device = x.device()});
  const Tensor gaps = conjugated(unsqueeze(values, -2) - unsqueeze(values, -1));
  return where(own, unsqueeze(diagonal, -1), x / where(own, 1, gaps));
}

// Among Hermitian matrices. The eigenvalues' part exists even where they repeat.
Tensor hermitian_gradient(const Tensor& for_values, const Tensor& for_vectors, const Tensor& values,
                          const Tensor& v) {
  require(v.dim() >= 2, "the derivative needs the eigenvectors, which weren't computed");
  if (!for_vectors.defined()) return matmul(scale_columns(v, for_values), adjoint_of(v));
  const Tensor overlaps = matmul(adjoint_of(v), for_vectors);
  require_phase_free(diagonal_of(overlaps));
  const Tensor core = over_gaps((overlaps - adjoint_of(overlaps)) * 0.5, values, for_values);
  return matmul(matmul(v, core), adjoint_of(v));
}

Tensor general_gradient(const Tensor& for_values, const Tensor& for_vectors, const Tensor& values,
                        const Tensor& v, const Tensor& a) {
  const Tensor vh = adjoint_of(v);
  Tensor right = unsqueeze(for_values, -1) * vh;
  if (for_vectors.defined()) {
    const Tensor overlaps = matmul(vh, for_vectors);
    require_phase_free(diagonal_of(overlaps));
    // The vectors keep a length of 1.
    const Tensor along = scale_columns(matmul(vh, v), real(diagonal_of(overlaps)));
    right = matmul(over_gaps(overlaps - along, values, for_values), vh);
  }
  const Tensor gradient = linalg_solve(vh, right);
  return is_complex(a.dtype()) ? gradient : real(gradient);
}

}  // namespace

// Eigenvectors have no fixed sign or phase, and a general matrix's eigenvalues no fixed order.
void define_eigenvalues(Definitions& d) {
  d.define("_linalg_eigh", of_hermitian)
      .derivative("A <- grad, grad1?, result, result1", hermitian_gradient)
      .samples(R"(
    ~t[2,4,4]
    t[3,3], 'U', False
    t[2,0,0]
    !t[3,3], 'X'
    !t[3,2])");
  d.define("linalg_eigh", [](const Tensor& a, std::string_view triangle) {
     return _linalg_eigh(a, triangle, true);
   }).samples("~t[3,3], 'U'");
  d.define("linalg_eigvalsh", [](const Tensor& a, std::string_view triangle) {
     return std::get<0>(_linalg_eigh(a, triangle, wants_gradient(a)));
   }).samples("t[2,4,4]\n t[3,3], 'U'\n !float32[3,3]:{1,0,0,nan,1,0,0,1,1}");

  d.define("linalg_eig", [](const Tensor& a) { return of_general(a, true); })
      .derivative("self <- grad, grad1?, result, result1, self.meta", general_gradient)
      .samples("~t[2,4,4]\n t[0,0]\n !t[3,2]\n !float32[2,2]:{1,inf,0,1}");
  constexpr const char* kValueSamples = "~t[2,4,4]\n t[3,3]:{1,2,3,0,4,5,0,0,-6}\n !t[3,2]";
  d.define("_linalg_eigvals", [](const Tensor& a) {
     return std::get<0>(wants_gradient(a) ? linalg_eig(a) : of_general(a, false));
   }).samples(kValueSamples);
  d.alias("linalg_eigvals", "_linalg_eigvals");
}

}  // namespace tenon
