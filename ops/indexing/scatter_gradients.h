// The derivatives of the operators that write by one index tensor. `grad` is the result's.
#pragma once

#include <tenon/definitions.h>

namespace tenon {

// For the source of whole slices, and for that of single elements.
Tensor slices_gradient(const Tensor& grad, int64_t dim, const Tensor& index, Ints source_sizes);
Tensor elements_gradient(const Tensor& grad, int64_t dim, const Tensor& index, Ints source_sizes);

// For self and the source of `scatter_reduce`. Ties share equally.
std::tuple<Tensor, Tensor> reduction_gradients(const Tensor& grad, const Tensor& self, int64_t dim,
                                               const Tensor& index, const Tensor& source,
                                               std::string_view reduce, bool include_self,
                                               const Tensor& result);

}  // namespace tenon
