// Tensors that are uninitialised, or hold one value.
#include <tenon/contiguous_map.h>

#include <algorithm>

#include "options.h"
#include "sparse/parts.h"

namespace tenon {
namespace {

using Format = std::optional<MemoryFormat>;

bool asks_for_sparse(const TensorOptions& options) {
  return options.layout && options.layout != Layout::Strided;
}

Tensor make_empty(Results& results, Ints sizes, const TensorOptions& options, Format format) {
  if (asks_for_sparse(options)) return sparse::all_zeros(sizes, options);
  if (!format) return make_new(results, sizes, options);
  return make_strided(results, sizes, strides_for(sizes, *format), options);
}

Tensor make_permuted(Results& results, Ints sizes, Ints order, const TensorOptions& options) {
  bool is_permutation = order.size() == sizes.size();
  for (int64_t axis = 0; axis < sizes.ssize(); ++axis) {
    is_permutation &= std::ranges::count(order, axis) == 1;
  }
  require(is_permutation, "physical_layout must name each axis of {} once, but is {}", sizes,
          order);
  return make_strided(results, sizes, strides_in_order(sizes, order), options);
}

// Writing one value to elements that share memory is harmless, so it is allowed.
Tensor without_repeats(const Tensor& tensor) {
  if (tensor.is_contiguous() || !repeats_elements(tensor.sizes(), tensor.strides())) return tensor;
  Shape sizes(tensor.sizes());
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.stride(axis) == 0) sizes[axis] = 1;
  }
  return tensor.view_with(sizes, tensor.strides(), tensor.storage_offset());
}

Tensor fill_with(const Tensor& self, const Value& value) {
  const Formula formula = [](Trace& t) { t.output(0, t.input(0, t.output_dtype(0))); };
  if (map_contiguous("fill", formula, {value}, 0, self)) return self;
  const Tensor target = without_repeats(self);
  Launch(target.sizes()).borrowing().input(value).output(target).map("fill", formula);
  return self;
}

Tensor fill_number(const Tensor& self, const Scalar& value) {
  const DType dtype = self.dtype();
  // PyTorch lets a lone element of a short float overflow, and models' masks rely on it.
  const bool may_overflow = self.numel() == 1 && (is_half(dtype) || is_float8(dtype));
  require_fits(value, may_overflow ? DType::Float64 : dtype);
  if (dtype == DType::Bool) return fill_with(self, value.to<bool>());
  // Converting here spares the device a float64 parameter.
  if (is_integral(dtype) && value.real() < 0x1p63) return fill_with(self, value.integer());
  return fill_with(self, value);
}

Tensor fill_tensor(const Tensor& self, const Tensor& value) {
  require(value.dim() == 0, "value must have rank 0, but is {}", value);
  return fill_with(self, value.device().is_cpu() ? value : to(value, {.device = self.device()}));
}

Tensor overwritten(const Tensor& grad) { return zeros_like(grad); }

// zeros and ones, in their three forms.
template <int kValue>
void define_constant(Definitions& d, const std::string& name) {
  d.define(name, [](Results& results, Ints sizes, const TensorOptions& options) {
     if (kValue == 0 && asks_for_sparse(options)) return sparse::all_zeros(sizes, options);
     return fill_with(make_new(results, sizes, options), kValue);
   }).samples(R"(
    [3,4]
    [], dtype='bool'
    [2,0], dtype='int8'
    [5], dtype='complex64', device='cpu'
    ![-1])");
  d.define(name + "_like", [](Results& results, const Tensor& self, const TensorOptions& options,
                              Format format) {
     return fill_with(make_like(results, self, options, format), kValue);
   }).samples(R"(
    t[3,4]:transposed
    t[2,3,4,5], dtype='int16', memory_format='channels_last')");
  d.define("new_" + name, [](Results& results, const Tensor& self, Ints sizes,
                             const TensorOptions& options) {
     return fill_with(make_new(results, sizes, options_like(self, options)), kValue);
   }).samples(R"(
    t[2], [3,4]
    t[2], [], dtype='bool')");
}

void define_empty(Definitions& d) {
  d.define("empty.memory_format", make_empty).samples(R"(
    ~[3,4]
    ~[2,0,3], dtype='int8'
    ~[2,3,4,5], memory_format='channels_last'
    ![3,4], memory_format='channels_last'
    ![3,-1]
    ![4294967296,4294967296])");
  d.define("empty_strided", [](Results& results, Ints sizes, Ints strides,
                               const TensorOptions& options) {
     return make_strided(results, sizes, strides, options);
   }).samples(R"(
    ~[3,4], [1,5]
    ~[3,4], [0,1], dtype='float64'
    ![3,4], [1]
    ![3,4], [-4,1])");
  d.define("empty_permuted", make_permuted).samples(R"(
    ~[2,3,4], [2,0,1]
    ![2,3], [0,0]
    ![2,3], [0,-1]
    ![2,3], [0])");
  d.define("empty_like", [](Results& results, const Tensor& self, const TensorOptions& options,
                            Format format) {
     return make_like(results, self, options, format);
   }).samples(R"(
    ~t[3,4]:transposed
    ~t[2,3,4,5]:channels_last, dtype='int8', memory_format='contiguous_format')");
  d.define("new_empty", [](Results& results, const Tensor& self, Ints sizes,
                           const TensorOptions& options) {
     return make_new(results, sizes, options_like(self, options));
   }).samples("~t[2], [3,4]");
  d.define("new_empty_strided", [](Results& results, const Tensor& self, Ints sizes, Ints strides,
                                   const TensorOptions& options) {
     return make_strided(results, sizes, strides, options_like(self, options));
   }).samples("~t[2], [3,4], [1,3]");
}

void define_full(Definitions& d) {
  d.define("full", [](Results& results, Ints sizes, const Scalar& value,
                      const TensorOptions& options) {
     return fill_number(make_new(results, sizes, options, promoted_dtype(Value(value))), value);
   }).samples(R"(
    [3,4], 2.5
    [3], 9007199254740993
    [3], True
    [3], 2+1j
    [3], -2.7, dtype='int8'
    [3], -1, dtype='uint8'
    [3], -inf, dtype='float16'
    [], 1e10, dtype='float16'
    ![3], 1e10, dtype='float16'
    ![3], 128, dtype='int8'
    ![3], nan, dtype='int32'
    ![3], 2+1j, dtype='float32')");
  d.define("full_like", [](Results& results, const Tensor& self, const Scalar& value,
                           const TensorOptions& options, Format format) {
     return fill_number(make_like(results, self, options, format), value);
   }).samples(R"(
    t[3,4]:transposed, 2.5
    t[3], 300
    t[3], 7, dtype='float64')");
  d.define("new_full", [](Results& results, const Tensor& self, Ints sizes, const Scalar& value,
                          const TensorOptions& options) {
     return fill_number(make_new(results, sizes, options_like(self, options)), value);
   }).samples("t[2], [3,4], 2.5");
  d.define("scalar_tensor", [](Results& results, const Scalar& value,
                               const TensorOptions& options) {
     return fill_number(make_new(results, {}, options), value);
   }).samples(R"(
    3
    -inf, dtype='bfloat16'
    -1e30, dtype='float16'
    2.5, dtype='int64'
    !1e300)");
}

}  // namespace

void define_factories(Definitions& d) {
  define_empty(d);
  define_full(d);
  define_constant<0>(d, "zeros");
  define_constant<1>(d, "ones");
  d.define("fill_.Scalar", fill_number)
      .samples(R"(
    t[3,4], 2.5
    t[3,4], -3
    t[3], 1e6
    t[3], 2+1j
    t[0], 1)")
      .derivative("self <- grad", overwritten);
  d.define("fill_.Tensor", fill_tensor)
      .samples(R"(
    t[3,4], t[]
    t[3,4], float64[]:0..4
    !t[3], t[1])")
      .derivative("self <- grad", overwritten)
      .derivative("value <- grad", [](const Tensor& grad) { return grad; });
  d.define("zero_", [](const Tensor& self) { return fill_with(self, 0); })
      .samples("t[3,4]")
      .derivative("self <- grad", overwritten);
  d.define("_efficientzerotensor", [](Ints sizes, const TensorOptions& options) {
     return zeros(sizes, options);
   }).samples("[2,3]\n [2], dtype='int16'\n ![-1]");
}

}  // namespace tenon
