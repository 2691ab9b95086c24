// Names on a tensor's dimensions. Operators that take names are called by name, as in
// `call("aten::sum.dim_DimnameList", {x, "rows"})`.
#pragma once

#include <tenon/tensor.h>

#include <string>
#include <vector>

namespace tenon {

// One for each dimension: an identifier, or "*" for none.
using Names = std::vector<std::string>;
inline constexpr const char* kUnnamed = "*";

Names names_of(const Tensor& tensor);
// Changes the names of this tensor, as all its handles see it, and returns it.
Tensor set_names(const Tensor& tensor, Names names);

}  // namespace tenon
