// Batches of matrices: their checks, their layout for TENON_FACTORIZATION, and their algebra.
#pragma once

#include <tenon/definitions.h>
#include <tenon/plugin/variants.h>
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "linear_algebra/product.h"

namespace tenon {

using TensorPair = std::tuple<Tensor, Tensor>;
using TensorTriple = std::tuple<Tensor, Tensor, Tensor>;
using TensorQuadruple = std::tuple<Tensor, Tensor, Tensor, Tensor>;

// Rank 2 or more, in one of LAPACK's four dtypes.
void require_matrices(const Tensor& a);
void require_square(const Tensor& a);
// Checks a x = b, or x a = b, and gives the batch that the two broadcast to.
Shape system_batch(const Tensor& a, const Tensor& b, bool left = true);
// Whether b stands for one vector, or for one for each matrix of a.
bool is_vectors(const Tensor& a, const Tensor& b);

inline Ints batch_of(const Tensor& a) { return a.sizes().first(a.sizes().size() - 2); }
inline int64_t shorter_side(const Tensor& a) { return std::min(a.size(-2), a.size(-1)); }
Shape in_batch(Ints batch, Ints item);

// Uninitialised, with an item for each matrix of `a`. Matrices are column-major.
Tensor new_matrices(const Tensor& a, int64_t rows, int64_t columns,
                    std::optional<DType> dtype = {});
Tensor new_vectors(const Tensor& a, int64_t count, DType dtype);
Tensor new_info(const Tensor& a);
// What an operator returns for a result that wasn't asked for.
Tensor left_out(const Tensor& a, std::optional<DType> dtype = {});

// `a` broadcast to the batch, as dense column-major matrices; itself if it is that already.
Tensor column_major(const Tensor& a, Ints batch);
inline Tensor column_major(const Tensor& a) { return column_major(a, batch_of(a)); }
// A column-major copy of the lower or upper triangle, with zeros for the rest.
Tensor triangle_of(const Tensor& a, bool upper);

// Runs a TENON_FACTOR_ variant. All operands have the first one's batch. If any is empty, the
// outputs are zeros.
void factorize(int32_t variant, Tensors inputs, Tensors outputs);

// What a routine's `info` means when it isn't 0.
enum class Fault : uint8_t { Singular, NotPositiveDefinite, NoConvergence };
void require_success(const Tensor& info, Fault fault);

// Whether the elements can be read now: not on `meta`, and not while recording.
bool has_values(const Tensor& tensor);
double epsilon_of(DType dtype);

// The rest only call operators, so gradients pass through them.

inline Tensor adjoint_of(const Tensor& a) { return conjugated(transposed_matrices(a)); }
inline Tensor diagonal_of(const Tensor& a) { return diagonal(a, 0, -2, -1); }
inline Tensor real_part(const Tensor& a) { return is_complex(a.dtype()) ? real(a) : a; }
// A view of one identity matrix, with a's sizes.
Tensor identity_like(const Tensor& a);
// a diag(scales)
inline Tensor scale_columns(const Tensor& a, const Tensor& scales) {
  return a * unsqueeze(scales, -2);
}
// The gradient of the matrix in a solve, from the solution and the right-hand side's gradient.
Tensor coefficient_gradient(const Tensor& b_gradient, const Tensor& x, bool left);
// A complex eigenvector or singular vector has no fixed phase. Given the diagonal of V^H times V's
// gradient, this fails if the loss depends on that phase.
void require_phase_free(const Tensor& overlaps);

}  // namespace tenon
