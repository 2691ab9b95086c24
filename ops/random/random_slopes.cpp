// RReLU: a leaky ReLU whose slopes are random in training, and their mean otherwise.
#include "../pointwise/slopes.h"

namespace tenon {
namespace {

double mean_slope(const Scalar& lower, const Scalar& upper) {
  return (lower.real() + upper.real()) / 2;
}

// `noise` may be undefined. In training, it gets each element's slope.
Tensor leak_randomly(const Tensor& self, const Tensor& noise, const Scalar& lower,
                     const Scalar& upper, bool training, const Generator& generator) {
  require_dtype(self.dtype(), kFloats);
  require(!noise.defined() || noise.sizes() == self.sizes(), "self is {}, but noise is {}", self,
          noise);
  if (!training) return leaky_relu(self, mean_slope(lower, upper));
  const Tensor slopes = empty(self.sizes(), self.options());
  uniform_(slopes, lower.real(), upper.real(), generator);
  masked_fill_(slopes, ~(self <= 0), 1);
  if (noise.defined()) copy_(noise, slopes);
  return self * slopes;
}

Tensor leak_contiguously(const Tensor& self, const Tensor& noise, const Scalar& lower,
                         const Scalar& upper, bool training, const Generator& generator) {
  return leak_randomly(contiguous(self), noise, lower, upper, training, generator);
}

Tensor leak_gradient(const Tensor& grad, const Tensor& self, const Tensor& noise,
                     const Scalar& lower, const Scalar& upper, bool training, bool self_is_result) {
  return training ? noise * grad
                  : leaky_relu_backward(grad, self, mean_slope(lower, upper), self_is_result);
}

}  // namespace

void define_random_slopes(Definitions& d) {
  constexpr const char* kSamples = R"(
    t[3,7]:special, t[3,7]
    t[3,7]:special, t[3,7], 0.25, 0.25, True
    !t[3], t[4], 0.25, 0.5, True)";
  d.define("rrelu_with_noise", leak_contiguously).random().samples(kSamples);
  d.define("rrelu_with_noise_functional",
           [](const Tensor& self, const Tensor& noise, const Scalar& lower, const Scalar& upper,
              bool training, const Generator& generator) {
             const Tensor slopes = clone(detach(noise));
             return std::tuple(leak_randomly(self, slopes, lower, upper, training, generator),
                               slopes);
           })
      .random()
      .samples(kSamples);
  d.define("rrelu",
           [](const Tensor& self, const Scalar& lower, const Scalar& upper, bool training,
              const Generator& generator) {
             require(lower.real() <= upper.real(),
                     "lower can't be above upper, but they are {} and {}", lower, upper);
             return leak_contiguously(self, {}, lower, upper, training, generator);
           })
      .random()
      .samples("t[3,7]:special\n t[3,7], 0.25, 0.25, True\n !t[3], 0.5, 0.25");
  d.define("rrelu_with_noise_backward", leak_gradient).samples(R"(
    t[3,7], t[3,7], t[3,7], 0.25, 0.5, True, False
    t[3,7], t[3,7], t[3,7], 0.25, 0.5, False, False)");
}

}  // namespace tenon
