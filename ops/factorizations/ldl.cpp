// A = L D L^T, or L D L^H, with Bunch and Kaufman's pivoting, and the solve that uses it.
#include "batches.h"

namespace tenon {
namespace {

TensorTriple factor(const Tensor& a, bool hermitian, bool check_errors) {
  require_square(a);
  const Tensor packed = new_matrices(a, a.size(-1), a.size(-1));
  const Tensor pivots = new_vectors(a, a.size(-1), DType::Int32);
  const Tensor info = new_info(a);
  factorize(hermitian ? TENON_FACTOR_HERMITIAN_LDL : TENON_FACTOR_LDL, {triangle_of(a, false)},
            {packed, pivots, info});
  if (check_errors) require_success(info, Fault::Singular);
  return {packed, pivots, info};
}

Tensor solve_factored(const Tensor& packed, const Tensor& pivots, const Tensor& b, bool hermitian) {
  const Shape batch = system_batch(packed, b);
  const int64_t n = packed.size(-1);
  require<TypeError>(category(pivots.dtype()) == Category::Integer,
                     "the pivots must be integers, but are {}", pivots);
  require(pivots.sizes() == in_batch(batch_of(packed), {n}),
          "the pivots are {}, which doesn't fit the factors, {}", pivots, packed);
  // One that is out of range stays so in 32 bits.
  const Tensor narrowed = to(clamp(to(pivots, DType::Int64), -n - 1, n + 1), DType::Int32);
  const Tensor sides = column_major(b, batch);
  Tensor x = new_matrices(sides, n, b.size(-1));
  factorize(hermitian ? TENON_FACTOR_SOLVE_HERMITIAN_LDL : TENON_FACTOR_SOLVE_LDL,
            {column_major(packed, batch), expand(narrowed, in_batch(batch, {n})), sides}, {x});
  return x;
}

}  // namespace

void define_ldl(Definitions& d) {
  d.define("linalg_ldl_factor_ex", factor).samples(R"(
    t[2,4,4]
    t[3,3]:{0,9,9,2,0,9,3,4,1}, hermitian=True
    t[2,2]:{4,1-2j,1+2j,5}, hermitian=True
    t[0,0]
    !t[3,2])");
  d.define("linalg_ldl_factor", [](const Tensor& a, bool hermitian) {
     const auto [packed, pivots, info] = linalg_ldl_factor_ex(a, hermitian, true);
     return TensorPair(packed, pivots);
   }).samples("t[3,3]\n !t[2,2]:{0,0,0,0}");
  d.define("linalg_ldl_solve", solve_factored).samples(R"(
    t[3,3]:1..2, int32[3]:{2,2,3}, t[2,3,2]
    t[3,3]:{1,0,0,3,1,0,1,-1,2}, int64[3]:{-3,-3,3}, t[3,2], hermitian=True
    !t[3,3], int32[3]:{1,2,4}, t[3,2]
    !t[3,3], float32[3], t[3,2])");
}

}  // namespace tenon
