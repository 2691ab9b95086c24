// Sums, products, means and counts.
#include "recurrence.h"
#include "reduction.h"

namespace tenon {
namespace {

using OptionalDType = std::optional<DType>;

Tensor sum_of(Results& results, const Reduction& reduction, OptionalDType dtype) {
  return reduction.run(results, total_dtype(results, reduction.self(), dtype), "sum",
                       [](Trace& t) { t.output(0, t.sum(converted_input(t))); });
}

Tensor sum_without_nan(Results& results, const Reduction& reduction, OptionalDType dtype) {
  require_dtype(reduction.self().dtype(), kOrdered);
  return reduction.run(
      results, total_dtype(results, reduction.self(), dtype), "nansum",
      [](Trace& t) { t.output(0, t.sum(where(isnan(t.input(0)), false, converted_input(t)))); });
}

Tensor product_of(Results& results, const Reduction& reduction, OptionalDType dtype) {
  return reduction.run(results, total_dtype(results, reduction.self(), dtype), "prod",
                       [](Trace& t) { t.output(0, t.prod(converted_input(t))); });
}

Tensor mean_of(Results& results, const Reduction& reduction, OptionalDType dtype) {
  const Tensor& self = reduction.self();
  require_dtype(dtype.value_or(self.dtype()), kFloats | kComplexes);
  Tensor result = reduction.make_result(results, result_dtype(results, dtype, self.dtype()));
  require_dtype(result.dtype(), kFloats | kComplexes);
  Launch(self.sizes(), reduction.axes())
      .input(self)
      .parameter(static_cast<double>(reduction.count()))
      .row_output(result)
      .reduce("mean", [](Trace& t) {
        const Expr total = t.sum(t.input(0, t.output_dtype(0)));
        t.output(0, total / t.parameter(0, real_dtype(total.type())));
      });
  return result;
}

template <auto Reduce>
Tensor over_all(Results& results, const Tensor& self, OptionalDType dtype) {
  return Reduce(results, Reduction(self), dtype);
}

template <auto Reduce, class Dims>
Tensor over(Results& results, const Tensor& self, Dims dims, bool keepdim, OptionalDType dtype) {
  return Reduce(results, Reduction(self, OptionalInts(dims), keepdim), dtype);
}

Tensor sum_gradient(const Tensor& grad, const Tensor& self, OptionalInts dims) {
  return expand(Reduction(self, dims, true).restored(grad), self.sizes());
}

Tensor mean_gradient(const Tensor& grad, const Tensor& self, OptionalInts dims) {
  return sum_gradient(div(grad, std::max<int64_t>(Reduction(self, dims, true).count(), 1)), self,
                      dims);
}

// For each element, the product of the rest of its row. Dividing would fail at zeros.
Tensor product_of_others(const Tensor& x, int64_t dim) {
  const Tensor after = flip(cumprod(shifted(flip(x, dim), dim, 1, 1), dim), dim);
  return mul(cumprod(shifted(x, dim, 1, 1), dim), after);
}

Tensor product_gradient(const Tensor& grad, const Tensor& self, int64_t dim) {
  if (self.dim() == 0) return grad;
  return mul(Reduction(self, std::optional(dim), true).restored(grad),
             conj(product_of_others(to(self, promote(self.dtype(), grad.dtype())), dim)));
}

Tensor mean_without_nan(const Tensor& self, OptionalInts dims, bool keepdim, OptionalDType dtype) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  if (dtype) require_dtype(*dtype, kFloats | kComplexes);
  return div(nansum(self, dims, keepdim, dtype), sum(eq(self, self), dims, keepdim));
}

Tensor summed_to(const Tensor& self, Ints sizes) {
  const int64_t extra = self.dim() - sizes.ssize();
  require(extra >= 0, "{} has fewer axes than {}", self, sizes);
  if (sizes.empty()) return sum(self);
  Shape dims;
  for (int64_t axis = 0; axis < self.dim(); ++axis) {
    if (axis >= extra && sizes[axis - extra] == self.size(axis)) continue;
    require(axis < extra || sizes[axis - extra] == 1, "{} doesn't broadcast to {}", sizes, self);
    dims.push_back(axis);
  }
  return dims.empty() ? self : view(sum(self, dims, true), sizes);
}

Tensor diagonal_sum(const Tensor& self) {
  require(self.dim() == 2, "self must be a matrix, but is {}", self);
  require_dtype(self.dtype(), kNumbers);
  return sum(diagonal(self));
}

Tensor diagonal_sum_gradient(const Tensor& grad, Ints sizes) {
  require(sizes.size() == 2, "the sizes must be a matrix's, but are {}", sizes);
  require(grad.dim() == 0, "grad must have rank 0, but is {}", grad);
  Tensor result = new_zeros(grad, sizes);
  copy_(diagonal(result), grad);
  return result;
}

// The exclusive or of the elements' bits, as int64 or float64.
Tensor hash_of(Results& results, const Tensor& self, Ints dims, bool keepdim, int64_t mode) {
  require(mode == 0, "the only mode is 0, not {}", mode);
  require_dtype(self.dtype(), kOrdered);
  const Reduction reduction(self, OptionalInts(dims), keepdim);
  reduction.require_elements();
  return reduction.run(results, DType::UInt64, "hash_tensor", [](Trace& t) {
    const Expr bits = is_integral(t.input_dtype(0)) ? t.input(0, DType::Int64)
                                                    : bitcast(t.input(0, DType::Float64));
    t.output(0, t.combine({bits}, {0},
                          [](Span<Expr> a, Span<Expr> b) { return Exprs{a[0] ^ b[0]}; })[0]);
  });
}

template <class Dims>
Tensor nonzero_count(Results& results, const Tensor& self, Dims dims) {
  return Reduction(self, dims, false).run(results, DType::Int64, "count_nonzero", [](Trace& t) {
    t.output(0, t.sum(cast(t.input(0, DType::Bool), DType::Int64)));
  });
}

enum Quantifier : uint8_t { kAny, kAll };

DType truth_dtype(const Tensor& self) {
  return self.dtype() == DType::UInt8 ? DType::UInt8 : DType::Bool;
}

Tensor truth_of_each(Results& results, const Tensor& self) {
  Tensor result = results.make(0, self.sizes(), truth_dtype(self), self.device());
  Launch(self.sizes()).input(self).output(result).map("is_nonzero", [](Trace& t) {
    t.output(0, t.input(0, DType::Bool));
  });
  return result;
}

template <Quantifier Which>
Tensor truth_of(Results& results, const Reduction& reduction) {
  const DType dtype = truth_dtype(reduction.self());
  return reduction.run(results, dtype, Which == kAny ? "any" : "all", [](Trace& t) {
    // Integers combine faster than bools.
    const Expr x = cast(t.input(0, DType::Bool), DType::Int32);
    t.output(0, (Which == kAny ? t.max(x) : t.min(x)) > 0);
  });
}

template <Quantifier Which>
void define_quantifier(Definitions& d, const std::string& name) {
  d.define(name, [](Results& results, const Tensor& self) {
     return truth_of<Which>(results, Reduction(self));
   }).samples(R"(
    t[3,37]:1..3
    t[4]:{0,0,0,0}
    t[4]:{0,0,1,0}
    t[0])");
  d.define(name + ".dim", [](Results& results, const Tensor& self, int64_t dim, bool keepdim) {
     return truth_of<Which>(results, Reduction(self, std::optional(dim), keepdim));
   }).samples(R"(
    t[3,2]:{0,0,1,0,1,1}, 1
    t[9,2]:special, -1, True
    t[3,0], 1
    t[], 0
    !t[3], 1)");
  d.define("_is_" + name + "_true", [](Results& results, const Tensor& self) {
     require_dtype(self.dtype(), kBool);
     return truth_of<Which>(results, Reduction(self));
   }).samples(R"(
    bool[2]:{1,1}
    bool[2]:{0,1}
    !int64[2])");
  // Here alone, an empty list means no axes.
  d.define(name + ".dims", [](Results& results, const Tensor& self, OptionalInts dims,
                              bool keepdim) {
     if (!dims || !dims->empty()) return truth_of<Which>(results, Reduction(self, dims, keepdim));
     return truth_of_each(results, self);
   }).samples(R"(
    bool[2,5,2], [0,2]
    t[3,2]:{0,0,1,0,1,1}, None, True
    t[3,2]:{0,0,1,0,1,1}, [])");
}

}  // namespace

void define_sums(Definitions& d) {
  constexpr const char* kWholeSamples = R"(
    t[3,37]
    t[4,5]:special
    t[]
    t[0,3]
    int16[5], dtype='float64')";
  constexpr const char* kAxesSamples = R"(
    t[3,37], [1]
    t[37,19], [0], True
    t[2,3,4,5]:channels_last, [-1,0]
    t[4,5]:special, None
    t[4,5], [], True
    t[], [0]
    t[3,0], [1]
    t[3,0], [0]
    float32[3,5], [1], dtype='float64'
    !t[3,4], [2]
    !t[3,4], [1,-1])";
  d.define("sum", over_all<sum_of>)
      .derivative("self <- grad, self.sizes",
                  [](const Tensor& grad, Ints sizes) { return expand(grad, sizes); })
      .samples(kWholeSamples);
  d.define("sum.dim_IntList", over<sum_of, OptionalInts>)
      .derivative("self <- grad, self.meta, dim", sum_gradient)
      .samples(kAxesSamples);
  d.define("nansum", over<sum_without_nan, OptionalInts>)
      .derivative("self <- grad, self, dim",
                  [](const Tensor& grad, const Tensor& self, OptionalInts dims) {
                    return mul(sum_gradient(grad, self, dims), eq(self, self));
                  })
      .samples(kAxesSamples);
  d.define("mean", over_all<mean_of>)
      .derivative(
          "self <- grad, self.meta",
          [](const Tensor& grad, const Tensor& self) { return mean_gradient(grad, self, {}); })
      .samples(kWholeSamples);
  d.define("mean.dim", over<mean_of, OptionalInts>)
      .derivative("self <- grad, self.meta, dim", mean_gradient)
      .samples(kAxesSamples);
  d.define("prod", over_all<product_of>)
      .derivative("self <- grad, self",
                  [](const Tensor& grad, const Tensor& self) {
                    return reshape(product_gradient(grad, flatten(self), 0), self.sizes());
                  })
      .samples(R"(
    t[2,3]
    t[]
    t[0,3]
    int16[5], dtype='float64')");
  d.define("prod.dim_int", over<product_of, int64_t>)
      .derivative("self <- grad, self, dim", product_gradient)
      .samples(R"(
    t[3,3]:{1,0,2,0,3,0,1,2,3}, 1
    t[19,3], 1
    t[3,19], 0, True
    t[3,0], 1
    !t[3], 1)");
  d.define("nanmean", mean_without_nan).samples(R"(
    t[4,5]:special, [1]
    float32[2,2]:{nan,nan,1,nan}, [1], True
    t[3,5], dtype='float64'
    t[3,0], [1]
    !t[3], [1])");
  d.define("sum_to_size", summed_to).returns_input().samples(R"(
    t[2,3,4], [3,1]
    t[3,4], [3,4]
    t[3,4], []
    !t[3,4], [2,4]
    !t[4], [1,4])");
  d.define("trace", diagonal_sum).samples(R"(
    t[3,5]
    t[0,2]
    !t[3])");
  d.define("trace_backward", diagonal_sum_gradient).samples(R"(
    t[], [3,5]
    !t[], [3])");
  d.define("hash_tensor", hash_of).samples(R"(
    t[3,19]
    t[5,3], [0], keepdim=True
    !t[0]
    !t[3], mode=1)");
  d.define("count_nonzero", nonzero_count<std::optional<int64_t>>).samples(R"(
    t[3,37]:special
    t[3,2]:{0,0,1,0,1,1}, 1)");
  d.define("count_nonzero.dim_IntList", nonzero_count<Ints>).samples(R"(
    t[3,4,5]:special, [0,2]
    t[3,4]:special, []
    t[3,0], [1])");
  define_quantifier<kAny>(d, "any");
  define_quantifier<kAll>(d, "all");
}

}  // namespace tenon
