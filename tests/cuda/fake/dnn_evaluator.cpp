// cuDNN's operations on the host, in float64.
#include <cmath>

#include "../../../conformance/cases/guarded_array.hpp"
#include "dnn.hpp"

namespace fake_cuda {
namespace {

using tenon::conformance::Sizes;
using Name = Described::Name;

// Row-major. An axis of size 1 broadcasts.
struct Array {
  explicit Array(const Described& tensor)
      : sizes(tensor.list<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        values(std::reduce(sizes.begin(), sizes.end(), 1L, std::multiplies())) {}

  double& at(const Sizes& place) {
    int64_t index = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      index = index * sizes[axis] + (sizes[axis] == 1 ? 0 : place[axis]);
    }
    return values.at(index);
  }

  template <class Visit>
  void each(const Visit& visit) {
    Sizes place(sizes.size());
    for (double& value : values) {
      visit(place, value);
      for (size_t axis = place.size(); axis-- > 0;) {
        if (++place[axis] < sizes[axis]) break;
        place[axis] = 0;
      }
    }
  }

  Sizes sizes;
  std::vector<double> values;
};

class Evaluator {
 public:
  explicit Evaluator(const std::map<int64_t, void*>& addresses) : addresses_(addresses) {}

  void run(const Described& operation) {
    operation_ = &operation;
    switch (operation.type) {
      case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: multiply(); break;
      case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: pointwise(); break;
      case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: reduce(); break;
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
        convolve(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                 input(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X),
                 input(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W),
                 output(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y));
        break;
      case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        convolve(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                 output(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX),
                 input(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W),
                 input(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY));
        break;
      default:
        convolve(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                 input(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X),
                 output(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW),
                 input(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY));
    }
    if (!output_->values.contains(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) transfer(*output_, true);
  }

 private:
  Array& input(Name name) {
    const Described& tensor = operation_->part(name);
    if (tensor.values.contains(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) return arrays_.at(&tensor);
    if (arrays_.try_emplace(&tensor, tensor).second) transfer(tensor, false);
    return arrays_.at(&tensor);
  }

  Array& output(Name name) {
    output_ = &operation_->part(name);
    return arrays_.try_emplace(output_, *output_).first->second;
  }

  void transfer(const Described& tensor, bool stores) {
    namespace evaluator = tenon::plugin::evaluator;
    static const std::map<cudnnDataType_t, tenon_dtype> dtypes{
        {CUDNN_DATA_HALF, TENON_FLOAT16},
        {CUDNN_DATA_BFLOAT16, TENON_BFLOAT16},
        {CUDNN_DATA_FLOAT, TENON_FLOAT32},
        {CUDNN_DATA_DOUBLE, TENON_FLOAT64}};
    const tenon_dtype dtype = dtypes.at(tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE));
    const tenon_dtype type = tenon::plugin::value_type(dtype);
    const auto strides = tensor.list<int64_t>(CUDNN_ATTR_TENSOR_STRIDES);
    auto* start =
        static_cast<uint8_t*>(addresses_.at(tensor.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID)));
    if (std::bit_cast<int64_t>(start) % tensor.one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) !=
        0) {
      throw std::runtime_error("an array is less aligned than its descriptor says");
    }
    arrays_.at(&tensor).each([&](const Sizes& place, double& value) {
      uint8_t* element =
          start + std::inner_product(place.begin(), place.end(), strides.begin(), 0L) *
                      tenon::plugin::dtype_size(dtype);
      if (stores) {
        store(element, dtype, cast(evaluator::Value(value), TENON_FLOAT64, type));
      } else {
        value = cast(evaluator::load(element, dtype), type, TENON_FLOAT64).as<double>();
      }
    });
  }

  void multiply() {
    Array& a = input(CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    Array& b = input(CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    output(CUDNN_ATTR_OPERATION_MATMUL_CDESC).each([&](const Sizes& at, double& sum) {
      const double* row = &a.at({at[0], at[1], at[2], 0});
      const double* column = &b.at({at[0], at[1] / (a.sizes[1] / b.sizes[1]), 0, at[3]});
      for (int64_t k = 0; k < a.sizes[3]; ++k) sum += row[k] * column[k * b.sizes[3]];
    });
  }

  void pointwise() {
    const Described& function = operation_->part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const auto mode = function.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    Array& first = input(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    const auto or_first = [&](Name name) -> Array& {
      return operation_->parts.contains(name) ? input(name) : first;
    };
    Array& second = or_first(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    Array& third = or_first(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    const int64_t axis =
        mode == CUDNN_POINTWISE_GEN_INDEX ? function.one<int64_t>(CUDNN_ATTR_POINTWISE_AXIS) : 0;
    output(CUDNN_ATTR_OPERATION_POINTWISE_YDESC).each([&](const Sizes& at, double& y) {
      const double x = first.at(at);
      const double b = second.at(at);
      switch (mode) {
        case CUDNN_POINTWISE_ADD: y = x + b; break;
        case CUDNN_POINTWISE_SUB: y = x - b; break;
        case CUDNN_POINTWISE_MUL: y = x * b; break;
        case CUDNN_POINTWISE_DIV: y = x / b; break;
        case CUDNN_POINTWISE_EXP: y = std::exp(x); break;
        case CUDNN_POINTWISE_LOG: y = std::log(x); break;
        case CUDNN_POINTWISE_CMP_GE: y = x >= b ? 1 : 0; break;
        case CUDNN_POINTWISE_GEN_INDEX: y = static_cast<double>(at[axis]); break;
        case CUDNN_POINTWISE_BINARY_SELECT: y = third.at(at) != 0 ? x : b; break;
        default: throw std::runtime_error("the stand-in lacks this pointwise mode");
      }
    });
  }

  void reduce() {
    const bool is_max =
        operation_->part(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
            .one<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_MAX;
    Array& y = output(CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
    std::ranges::fill(y.values, is_max ? -INFINITY : 0);
    input(CUDNN_ATTR_OPERATION_REDUCTION_XDESC).each([&](const Sizes& at, double x) {
      y.at(at) = is_max ? std::max(y.at(at), x) : y.at(at) + x;
    });
  }

  // Whichever of the three is the output gathers the products of the other two.
  void convolve(Name name, Array& x, Array& w, Array& y) {
    const Described& window = operation_->part(name);
    const auto stride = window.list<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    const auto padding = window.list<int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
    const auto dilation = window.list<int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
    if (window.one<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) !=
        CUDNN_CROSS_CORRELATION) {
      throw std::runtime_error("the stand-in doesn't flip filters");
    }
    const Array* result = &arrays_.at(output_);
    const int64_t filters_in_group = w.sizes[0] / (x.sizes[1] / w.sizes[1]);
    y.each([&](const Sizes& at, double& sum) {
      w.each([&](const Sizes& tap, double& weight) {
        if (tap[0] != at[1]) return;
        Sizes source{at[0], tap[0] / filters_in_group * w.sizes[1] + tap[1]};
        for (size_t axis = 0; axis < stride.size(); ++axis) {
          source.push_back(at[axis + 2] * stride[axis] - padding[axis] +
                           tap[axis + 2] * dilation[axis]);
          if (source.back() < 0 || source.back() >= x.sizes[axis + 2]) return;
        }
        if (result == &y) sum += x.at(source) * weight;
        if (result == &x) x.at(source) += sum * weight;
        if (result == &w) weight += x.at(source) * sum;
      });
    });
  }

  const std::map<int64_t, void*>& addresses_;
  std::map<const Described*, Array> arrays_;
  const Described* operation_ = nullptr;
  const Described* output_ = nullptr;
};

}  // namespace

void evaluate(const Described& graph, const std::map<int64_t, void*>& addresses) {
  Evaluator evaluator(addresses);
  for (const auto& operation : graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    evaluator.run(*operation);
  }
}

}  // namespace fake_cuda
