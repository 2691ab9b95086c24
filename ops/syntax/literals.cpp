// Tensors from numbers in braces.
#include <tenon/dynamic_syntax.h>
#include <tenon/promotion.h>

#include <complex>

namespace tenon {
namespace {

template <class T, class Stored = T>
Tensor host_tensor(Ints sizes, Span<Value> numbers) {
  std::vector<Stored> stored;
  stored.reserve(numbers.size());
  for (const Value& number : numbers) stored.push_back(number.scalar().to<T>());
  return Tensor::from_host(stored.data(), sizes, dtype_of<T>());
}

// In the widest dtype of the wanted one's category, so that each number is rounded once.
Tensor widest_tensor(Ints sizes, Span<Value> numbers, DType wanted) {
  switch (category(wanted)) {
    case Category::Bool: return host_tensor<bool, uint8_t>(sizes, numbers);
    case Category::Integer: return host_tensor<int64_t>(sizes, numbers);
    case Category::Float: return host_tensor<double>(sizes, numbers);
    default: return host_tensor<std::complex<double>>(sizes, numbers);
  }
}

}  // namespace

Literal::Literal(std::initializer_list<Literal> rows) : sizes_{std::ssize(rows)} {
  if (rows.size() > 0) sizes_.append(rows.begin()->sizes());
  for (const Literal& row : rows) {
    require(row.sizes() == sizes().from(1), "the rows differ in shape: {} and {}", sizes().from(1),
            row.sizes());
    numbers_.insert(numbers_.end(), row.numbers_.begin(), row.numbers_.end());
  }
}

Tensor tensor_of_numbers(Ints sizes, Span<Value> numbers, const TensorOptions& options) {
  require(element_count(sizes) == numbers.ssize(), "{} numbers don't fill the shape {}",
          numbers.size(), sizes);
  const DType dtype = options.dtype     ? *options.dtype
                      : numbers.empty() ? DType::Float32
                                        : promoted_dtype(numbers);
  for (const Value& number : numbers) require_fits(number.scalar(), dtype);
  return widest_tensor(sizes, numbers, dtype).to(dtype).to(options);
}

Tensor tensor(const Literal& values, const TensorOptions& options) {
  const std::vector<Value> numbers(values.numbers().begin(), values.numbers().end());
  return tensor_of_numbers(values.sizes(), numbers, options);
}

}  // namespace tenon
