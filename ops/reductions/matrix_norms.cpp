// The matrix norms, and linalg_norm, which takes vectors too.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include <cmath>

namespace tenon {
namespace {

Shape matrix_axes(const Tensor& self, Ints dims) {
  require(self.dim() >= 2 && dims.size() == 2, "dim is {}, but must be two dimensions of {}", dims,
          self);
  Shape axes{wrap_dim(dims[0], self.dim()), wrap_dim(dims[1], self.dim())};
  require(axes[0] != axes[1], "dim is {}, but the two must differ", dims);
  return axes;
}

// Along the first of the two axes; the second has size 1.
Tensor singular_values(const Tensor& self, Ints axes, std::optional<DType> dtype) {
  require<TypeError>(!is_half(self.dtype()), "not defined for {}", self.dtype());
  require_dtype(self.dtype(), kFloats | kComplexes);
  const DType wide = dtype.value_or(self.dtype());
  require<TypeError>(
      category(wide) == category(self.dtype()) && promote(wide, self.dtype()) == wide,
      "dtype must be {} or wider, but is {}", self.dtype(), wide);
  const Tensor values = linalg_svdvals(movedim(to(self, wide), axes, {-2, -1}));
  return movedim(unsqueeze(values, -1), {-2, -1}, axes);
}

Tensor norm_by_name(const Tensor& self, std::string_view ord, Ints dims, bool keepdim,
                    std::optional<DType> dtype) {
  require(ord == "fro" || ord == "nuc", "ord is 'fro' or 'nuc', not '{}'", ord);
  const Shape axes = matrix_axes(self, dims);
  return ord == "fro" ? linalg_vector_norm(self, 2, Ints(axes), keepdim, dtype)
                      : sum(singular_values(self, axes, dtype), Ints(axes), keepdim);
}

// The largest singular value (2), or sum of magnitudes in a column (1) or a row (infinity); if
// negative, the smallest.
Tensor norm_by_order(const Tensor& self, const Scalar& ord, Ints dims, bool keepdim,
                     std::optional<DType> dtype) {
  const Shape axes = matrix_axes(self, dims);
  const double size = std::abs(ord.real());
  require(!ord.is_complex() && (size == 1 || size == 2 || std::isinf(size)),
          "a matrix's norm has no order {}", ord);
  const Tensor values =
      size == 2 ? singular_values(self, axes, dtype)
                : linalg_vector_norm(self, 1, Ints{axes[size == 1 ? 0 : 1]}, true, dtype);
  if (ord.real() < 0) return amin(values, axes, keepdim);
  // The largest of no values is 0.
  return values.numel() == 0 ? sum(detach(values), Ints(axes), keepdim)
                             : amax(values, axes, keepdim);
}

Shape given_or_all(const Tensor& self, OptionalInts dims) {
  if (dims) return Shape(*dims);
  require(self.dim() == 1 || self.dim() == 2, "with ord and no dim, {} must have rank 1 or 2",
          self);
  return self.dim() == 1 ? Shape{0} : Shape{0, 1};
}

Tensor any_norm(const Tensor& self, const std::optional<Scalar>& ord, OptionalInts dims,
                bool keepdim, std::optional<DType> dtype) {
  require(!dims || dims->size() == 1 || dims->size() == 2, "dim must have one value or two");
  if (!ord) return linalg_vector_norm(self, 2, dims, keepdim, dtype);
  const Shape axes = given_or_all(self, dims);
  return axes.size() == 2 ? norm_by_order(self, *ord, axes, keepdim, dtype)
                          : linalg_vector_norm(self, *ord, dims, keepdim, dtype);
}

}  // namespace

void define_matrix_norms(Definitions& d) {
  d.define("linalg_matrix_norm", norm_by_order).samples(R"(
    t[2,3,5], 1
    t[2,3,5], -inf, [2,0], True
    t[3,2,4], 2, [2,0], True
    t[3,5], -2
    t[3,0], 1
    !t[3,5], 3
    !t[3], 1)");
  d.define("linalg_matrix_norm.str_ord", norm_by_name).samples(R"(
    t[2,3,5]
    t[2,3,5], 'fro', [0,1], True
    t[3,2,4], 'nuc', [0,2]
    !t[3,5], 'fro', [1,-1])");
  d.define("linalg_norm", any_norm).samples(R"(
    t[2,3,5]
    t[3,5], None, [-1], True
    t[3,5], 2, [1]
    t[7], 3
    t[3,5], inf
    t[2,3,5], -1, [0,2]
    !t[2,3,5], 1
    !t[2,3,5], None, [0,1,2])");
  d.define("linalg_norm.ord_str", [](const Tensor& self, std::string_view ord, OptionalInts dims,
                                     bool keepdim, std::optional<DType> dtype) {
     return norm_by_name(self, ord, given_or_all(self, dims), keepdim, dtype);
   }).samples(R"(
    t[3,5], 'fro'
    t[2,3,5], 'fro', [0,2], True
    !t[3], 'fro')");
  d.define("frobenius_norm.dim", [](const Tensor& self, Ints dims, bool keepdim) {
     require(dims.size() <= 2, "dim is {}, but must have at most two values", dims);
     return linalg_vector_norm(self, 2, dims, keepdim);
   }).samples("t[2,3,4], [0,2], True\n t[2,3], []\n !t[2,3,4], [0,1,2]");
  d.define("nuclear_norm.dim", [](const Tensor& self, Ints dims, bool keepdim) {
     return norm_by_name(self, "nuc", dims, keepdim, {});
   }).samples("t[3,2,4], [0,2], True");
  d.define("nuclear_norm", [](const Tensor& self, bool keepdim) {
     return norm_by_name(self, "nuc", {-2, -1}, keepdim, {});
   }).samples("t[3,4]\n !t[3]");
  d.alias("linalg_diagonal", "diagonal");
}

}  // namespace tenon
