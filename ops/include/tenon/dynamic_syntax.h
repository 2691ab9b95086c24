// Indexing and literals whose form is known only at run time, as in a language binding.
#pragma once

#include <tenon/syntax.h>
#include <tenon/value.h>

namespace tenon {

// Python's `self[indices]`.
Tensor subscript(const Tensor& self, Span<Index> indices);
// Python's `self[indices] = value`, for a tensor or a number.
void assign_subscript(const Tensor& self, Span<Index> indices, const Value& value);

// As `tensor`, from the numbers in row-major order.
Tensor tensor_of_numbers(Ints sizes, Span<Value> numbers, const TensorOptions& options);

}  // namespace tenon
