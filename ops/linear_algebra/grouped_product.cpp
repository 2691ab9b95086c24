// A product for each group, as in a mixture of experts. An operand of rank 3 has a matrix for each
// group. One of rank 2 is cut into groups that end at the offsets.
#include <tenon/definitions.h>

#include "product.h"

namespace tenon {
namespace {

Tensor multiply_groups(const Tensor& self, const Tensor& mat2, const Tensor& offs,
                       const Tensor& bias, std::optional<DType> out_dtype) {
  require_factors(self, mat2);
  require<TypeError>(self.dtype() == DType::Float32 || is_half(self.dtype()),
                     "the factors must be float32, bfloat16 or float16, but are {}", self.dtype());
  require<TypeError>(out_dtype.value_or(self.dtype()) == self.dtype(),
                     "out_dtype must be the factors' dtype, {}", self.dtype());
  require<NotImplementedError>(!bias.defined(), "a bias is not implemented");
  const bool cuts_self = self.dim() == 2;
  const bool cuts_mat2 = mat2.dim() == 2;
  require((cuts_self || self.dim() == 3) && (cuts_mat2 || mat2.dim() == 3) &&
              self.size(-1) == mat2.size(-2),
          "the factors must have rank 2 or 3 and one inner size, but are {} and {}", self, mat2);
  require(offs.defined() == (cuts_self || cuts_mat2),
          "offs goes with a factor of rank 2, and the factors are {} and {}", self, mat2);
  if (!offs.defined()) return bmm(self, mat2);

  const Tensor& whole = cuts_self ? mat2 : self;
  require(offs.dim() == 1 && offs.dtype() == DType::Int32 &&
              (whole.dim() == 2 || whole.size(0) == offs.size(0)),
          "offs must be int32 with a value for each group of {}, but is {}", whole, offs);
  Shape sizes{self.size(-2), mat2.size(-1)};
  if (cuts_self && cuts_mat2) sizes.insert(0, offs.size(0));
  const Tensor result = new_zeros(self, sizes);
  const Tensor ends = to(offs, Device::cpu(), DType::Int64);
  for (int64_t group = 0, start = 0; group < ends.size(0); ++group) {
    const int64_t end = item(select(ends, 0, group)).integer();
    require(end >= start, "offs must not fall, but goes from {} to {}", start, end);
    const auto part = [&](const Tensor& x, int64_t axis) {
      return narrow(x, axis, start, end - start);
    };
    if (cuts_self && cuts_mat2) {
      write_product(select(result, 0, group), part(self, 1), part(mat2, 0));
    } else if (cuts_self) {
      write_product(part(result, 0), part(self, 0), select(mat2, 0, group));
    } else {
      write_product(part(result, 1), select(self, 0, group), part(mat2, 1));
    }
    start = end;
  }
  return result;
}

}  // namespace

void define_grouped_product(Definitions& d) {
  d.define("_grouped_mm", multiply_groups)
      .data_dependent()
      .derivative("self <- grad, mat2, offs",
                  [](const Tensor& grad, const Tensor& mat2, const Tensor& offs) {
                    return _grouped_mm(grad, transposed_matrices(mat2), offs);
                  })
      .derivative("mat2 <- grad, self, offs",
                  [](const Tensor& grad, const Tensor& self, const Tensor& offs) {
                    return _grouped_mm(transposed_matrices(self), grad, offs);
                  })
      .samples(R"(
    t[7,8], t[3,8,16], int32[3]:{2,2,7}
    t[2,5,8], t[8,16], int32[2]:{8,16}
    t[5,16], t[16,8], int32[2]:{8,16}
    t[2,5,8], t[2,8,16]
    !t[7,8], t[3,8,16]
    !t[7,8], t[3,8,16], int32[2]:{2,7})");
}

}  // namespace tenon
