// The shapes of a reduction.
#pragma once

#include <tenon/definitions.h>
#include <tenon/promotion.h>

namespace tenon {

class Reduction {
 public:
  // Over all axes.
  explicit Reduction(const Tensor& self)
      : self_(self), axes_(axis_range(0, self.dim())), count_(self.numel()) {}
  // No dimensions at all also means all axes.
  Reduction(const Tensor& self, OptionalInts dims, bool keepdim);
  Reduction(const Tensor& self, std::optional<int64_t> dim, bool keepdim)
      : Reduction(self, dim ? OptionalInts(Ints(*dim)) : OptionalInts(), keepdim) {}

  const Tensor& self() const { return self_; }
  Axes axes() const { return axes_; }
  // How many elements go into each of the result's.
  int64_t count() const { return count_; }
  Ints result_sizes() const { return sizes_; }
  // For operations with no identity.
  void require_elements() const;
  // For a position that counts through the reduced elements in row-major order.
  Shape place_strides() const;

  // A result or its gradient, with the reduced axes back at size 1.
  Tensor restored(const Tensor& reduced) const;
  // The sum of each row of a tensor that has the input's sizes, laid out in that way.
  Tensor row_sums(const Tensor& x) const { return sum(x, dims(), true); }
  Shape dims() const;

  Tensor make_result(Results& results, DType dtype, int index = 0) const {
    return results.make(index, sizes_, dtype, self_.device());
  }
  // Computes result 0 by a formula of input 0 alone.
  Tensor run(Results& results, DType dtype, const char* tag, Formula formula) const {
    Tensor result = make_result(results, dtype);
    Launch(self_.sizes(), axes_).borrowing().input(self_).row_output(result).reduce(tag, formula);
    return result;
  }

 private:
  const Tensor& self_;
  Axes axes_ = 0;
  int64_t count_ = 1;
  Shape sizes_;
};

// The one that is asked for, or else the out tensor's, or else `usual`.
inline DType result_dtype(const Results& results, std::optional<DType> dtype, DType usual) {
  const Results::Destinations* outs = results.destinations();
  if (outs == nullptr) return dtype.value_or(usual);
  const Tensor& out = outs->tensors[0].tensor();
  require<TypeError>(dtype.value_or(out.dtype()) == out.dtype(),
                     "dtype is {}, but the result goes to {}", dtype.value_or(usual), out);
  return out.dtype();
}

// For sums and products, where integers and bools usually widen to int64.
inline DType total_dtype(const Results& results, const Tensor& self, std::optional<DType> dtype) {
  const DType total =
      result_dtype(results, dtype, is_integral(self.dtype()) ? DType::Int64 : self.dtype());
  require_dtype(total, kComputable);
  return total;
}

// Input 0, as if it had first been converted to output 0's dtype.
inline Expr converted_input(Trace& t) {
  const DType dtype = t.output_dtype(0);
  return t.input_dtype(0) == dtype ? t.input(0) : convert(t.input(0, dtype), dtype);
}

inline Expr squared_magnitude(const Expr& x) {
  return is_complex(x.type()) ? real(x) * real(x) + imag(x) * imag(x) : x * x;
}

// 0 where the divisor is, as are its derivatives.
inline Tensor quotient_or_zero(const Tensor& x, const Tensor& divisor) {
  const Tensor is_zero = eq(divisor, 0);
  return where(is_zero, 0, div(x, where(is_zero, 1, divisor)));
}

// The gradient of an extreme or a median: equal shares for the elements that are `chosen`.
inline Tensor shared_among(const Reduction& reduction, const Tensor& grad, const Tensor& chosen) {
  return mul(div(reduction.restored(grad), reduction.row_sums(chosen)), chosen);
}
// The same for all the elements that have one value, which may be NaN.
Tensor shared_among_equals(const Tensor& grad, const Tensor& self, const Tensor& value);

}  // namespace tenon
