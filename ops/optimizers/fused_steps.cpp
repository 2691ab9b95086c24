// Optimisers' steps, with one map for each parameter. Nothing is read on the host, so a recorded
// step follows the step count, a learning rate in a tensor, and loss scaling.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include <cmath>
#include <cstring>

#include "single.h"

namespace tenon {
namespace {

// A step's launch has these inputs, then its state, then its own. It writes the parameter, the
// unscaled gradient and the state.
enum Input : uint8_t { kParameter, kGradient, kGradientScale, kFoundInfinity, kState };

struct Step {
  Tensors parameters;
  Tensors gradients;
  double weight_decay;
  bool maximize;
  const Tensor& gradient_scale;
  const Tensor& found_infinity;

  // Before anything is written, so that a bad call changes nothing.
  void check(Span<Tensors> states) const {
    for (const Tensors list : states) require_beside(list);
    require_beside(gradients);
    for (const Tensor& parameter : parameters) require_dtype(parameter.dtype(), kFloats);
    single(gradient_scale, "grad_scale");
    single(found_infinity, "found_inf");
  }

  void check_counts(Tensors counts) const {
    require(counts.size() == parameters.size(), "there are {} step counts for {} parameters",
            counts.size(), parameters.size());
    for (const Tensor& count : counts) single(count, "a step count");
  }

  // It takes parameter 0 and options 0 and 1.
  Launch launch(size_t index, Tensors state) const {
    Launch launch(parameters[index].sizes());
    launch.input(parameters[index])
        .input(gradients[index])
        .input(single(gradient_scale, "grad_scale"))
        .input(single(found_infinity, "found_inf"))
        .parameter(weight_decay)
        .option(weight_decay != 0 ? 1 : 0)
        .option(maximize ? 1 : 0)
        .output(parameters[index])
        .output(gradient_scale.defined() ? gradients[index] : Tensor());
    for (const Tensor& part : state) launch.input(part).output(part);
    return launch;
  }

 private:
  void require_beside(Tensors list) const {
    require(list.size() == parameters.size(), "a list has {} tensors, but there are {} parameters",
            list.size(), parameters.size());
    for (size_t i = 0; i < list.size(); ++i) {
      require(list[i].sizes() == parameters[i].sizes() &&
                  list[i].dtype() == parameters[i].dtype() &&
                  list[i].device() == parameters[i].device(),
              "{} on {} doesn't match its parameter, {} on {}", list[i], list[i].device(),
              parameters[i], parameters[i].device());
    }
  }
};

// A `Step`'s launch, in its formula.
class TracedStep {
 public:
  explicit TracedStep(Trace& t) : t_(t), type_(t.input(kParameter).type()) {
    gradient_ = t.input(kGradient);
    if (t.input(kGradientScale).defined()) gradient_ = gradient_ / input(kGradientScale);
    write(1, kGradient, gradient_);
  }

  Expr input(int i) const { return t_.input(i, type_); }
  Expr number(int i) const { return t_.parameter(i, type_); }
  Expr state(int n) const { return input(kState + n); }
  Expr gradient() const { return t_.option(1) != 0 ? -gradient_ : gradient_; }
  bool decays() const { return t_.option(0) != 0; }
  Expr decayed_gradient() const {
    return decays() ? gradient() + input(kParameter) * number(0) : gradient();
  }

  void set_parameter(const Expr& value) const { write(0, kParameter, value); }
  void set_state(int n, const Expr& value) const { write(2 + n, kState + n, value); }

 private:
  void write(int output, int before, const Expr& value) const {
    const Expr found = t_.input(kFoundInfinity);
    t_.output(output, found.defined() ? where(found == 1, t_.input(before), value) : value);
  }

  Trace& t_;
  DType type_;
  Expr gradient_;
};

Value rate_of(double rate) { return rate; }
Tensor rate_of(const Tensor& rate) { return single(rate, "lr"); }

// For what depends on the step count but on no element, and so is computed once.
Tensor coefficient_for(const Tensor& parameter) {
  return Tensor::allocate({}, compute_dtype(parameter.dtype()), parameter.device());
}

// 1 - beta^count, which keeps its precision for a beta near 1.
void adam_coefficients_formula(Trace& t) {
  const DType type = t.output_dtype(0);
  const auto filled = [&](int n) { return -expm1(t.input(1, type) * t.parameter(n, type)); };
  t.output(0, t.input(0, type) / filled(0));
  t.output(1, 1 / sqrt(filled(1)));
}

void adam_formula(Trace& t) {
  enum : uint8_t { kRate = kState + 3, kStepSize, kCorrection };
  const TracedStep step(t);
  const bool is_decoupled = t.option(2) != 0;
  const Expr gradient = is_decoupled ? step.gradient() : step.decayed_gradient();
  const Expr mean = step.state(0) + step.number(1) * (gradient - step.state(0));
  const Expr square = step.state(1) * step.number(2) + step.number(3) * gradient * gradient;
  const Expr largest = step.state(2).defined() ? maximum(step.state(2), square) : square;
  Expr start = step.input(kParameter);
  if (is_decoupled && step.decays()) start = start * (1 - step.input(kRate) * step.number(0));
  step.set_parameter(start - step.input(kStepSize) * mean /
                                 (sqrt(largest) * step.input(kCorrection) + step.number(4)));
  step.set_state(0, mean);
  step.set_state(1, square);
  if (step.state(2).defined()) step.set_state(2, largest);
}

template <class Rate, bool Decoupled>
void adam_step(Tensors self, Tensors grads, Tensors means, Tensors squares, Tensors largest_squares,
               Tensors counts, Rate lr, double beta1, double beta2, double weight_decay, double eps,
               bool amsgrad, bool maximize, const Tensor& grad_scale, const Tensor& found_inf) {
  const Step step{self, grads, weight_decay, maximize, grad_scale, found_inf};
  step.check({means, squares, amsgrad ? largest_squares : squares});
  step.check_counts(counts);
  require(amsgrad || largest_squares.empty(), "max_exp_avg_sqs must be empty without amsgrad");
  require(beta1 >= 0 && beta2 >= 0, "the betas can't be negative, but are {} and {}", beta1, beta2);
  const auto rate = rate_of(lr);
  for (size_t i = 0; i < self.size(); ++i) {
    const Tensor step_size = coefficient_for(self[i]);
    const Tensor correction = coefficient_for(self[i]);
    Launch({})
        .input(rate)
        .input(single(counts[i], "a step count"))
        .parameter(std::log(beta1))
        .parameter(std::log(beta2))
        .output(step_size)
        .output(correction)
        .map("adam_coefficients", adam_coefficients_formula);
    step.launch(i, {means[i], squares[i], amsgrad ? largest_squares[i] : Tensor()})
        .input(rate)
        .input(step_size)
        .input(correction)
        .parameter(1 - beta1)
        .parameter(beta2)
        .parameter(1 - beta2)
        .parameter(eps)
        .option(Decoupled ? 1 : 0)
        .map("adam", adam_formula);
  }
}

void descent_formula(Trace& t) {
  const TracedStep step(t);
  Expr direction = step.decayed_gradient();
  if (step.state(0).defined()) {
    const Expr velocity =
        t.option(2) != 0 ? direction : step.state(0) * step.number(1) + direction * step.number(2);
    direction = t.option(3) != 0 ? direction + step.number(1) * velocity : velocity;
    step.set_state(0, velocity);
  }
  step.set_parameter(step.input(kParameter) - step.input(kState + 1) * direction);
}

template <class Rate>
void descent_step(Tensors self, Tensors grads, Tensors velocities, double weight_decay,
                  double momentum, Rate lr, double dampening, bool nesterov, bool maximize,
                  bool is_first_step, const Tensor& grad_scale, const Tensor& found_inf) {
  const Step step{self, grads, weight_decay, maximize, grad_scale, found_inf};
  step.check({momentum != 0 ? velocities : grads});
  require(momentum != 0 || velocities.empty(),
          "momentum_buffer_list must be empty without momentum");
  const auto rate = rate_of(lr);
  for (size_t i = 0; i < self.size(); ++i) {
    step.launch(i, {momentum != 0 ? velocities[i] : Tensor()})
        .input(rate)
        .parameter(momentum)
        .parameter(1 - dampening)
        .option(is_first_step ? 1 : 0)
        .option(nesterov ? 1 : 0)
        .map("sgd", descent_formula);
  }
}

template <class Rate>
void adagrad_step(Tensors self, Tensors grads, Tensors sums, Tensors counts, Rate lr,
                  double lr_decay, double weight_decay, double eps, bool maximize,
                  const Tensor& grad_scale, const Tensor& found_inf) {
  const Step step{self, grads, weight_decay, maximize, grad_scale, found_inf};
  step.check({sums});
  step.check_counts(counts);
  const auto rate = rate_of(lr);
  for (size_t i = 0; i < self.size(); ++i) {
    step.launch(i, {sums[i]})
        .input(rate)
        .input(single(counts[i], "a step count"))
        .parameter(lr_decay)
        .parameter(eps)
        .map("adagrad", [](Trace& t) {
          const TracedStep step(t);
          const Expr gradient = step.decayed_gradient();
          const Expr sum = step.state(0) + gradient * gradient;
          const Expr slowing = 1 + (step.input(kState + 2) - 1) * step.number(1);
          step.set_parameter(step.input(kParameter) - step.input(kState + 1) * gradient /
                                                          ((sqrt(sum) + step.number(2)) * slowing));
          step.set_state(0, sum);
        });
  }
}

// Each `$` in the lines stands for the learning rate.
template <class Rate>
const char* with_rate(std::string lines) {
  for (size_t at = 0; (at = lines.find('$')) != std::string::npos;) {
    lines.replace(at, 1, std::is_same_v<Rate, double> ? "lr=0.25" : "lr=float32[]:{0.25}");
  }
  return strdup(lines.c_str());  // Its operator keeps it for good.
}

template <class Rate>
void define_steps(Definitions& d, const std::string& overload) {
  static const char* const kAdamSamples = with_rate<Rate>(R"(
    [t[37],t[2,3]], [t[37],t[2,3]], [t[37],t[2,3]], [t[37]:1..3,t[2,3]:1..3], [], [float32[]:{1},float32[]:{7}], $, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False
    [t[9]], [t[9]], [t[9]], [t[9]:1..3], [t[9]:1..3], [float32[]:{3}], $, beta1=0.5, beta2=0.75, weight_decay=0.5, eps=0.1, amsgrad=True, maximize=True, grad_scale=float32[]:{4}, found_inf=float32[]:{0}
    [float32[9]], [float32[9]], [float32[9]], [float32[9]], [], [float32[]:{3}], $, beta1=0.5, beta2=0.75, weight_decay=0.5, eps=0.1, amsgrad=False, maximize=False, grad_scale=float32[]:{4}, found_inf=float32[]:{1}
    ![float32[9]], [], [float32[9]], [float32[9]], [], [float32[]:{3}], $, beta1=0.5, beta2=0.75, weight_decay=0.5, eps=0.1, amsgrad=False, maximize=False)");
  d.define("_fused_adam_" + overload, adam_step<Rate, false>).samples(kAdamSamples);
  d.define("_fused_adamw_" + overload, adam_step<Rate, true>).samples(kAdamSamples);
  static const char* const kDescentSamples = with_rate<Rate>(R"(
    [t[37],t[2,3]], [t[37],t[2,3]], [], weight_decay=0.0, momentum=0.0, $, dampening=0.0, nesterov=False, maximize=False, is_first_step=False
    [t[9]], [t[9]], [t[9]], weight_decay=0.5, momentum=0.75, $, dampening=0.25, nesterov=True, maximize=True, is_first_step=False, grad_scale=float32[]:{4}, found_inf=float32[]:{0}
    [float32[9]], [float32[9]], [float32[9]], weight_decay=0.5, momentum=0.75, $, dampening=0.25, nesterov=False, maximize=False, is_first_step=True
    [float32[9]], [float32[9]], [float32[9]], weight_decay=0.5, momentum=0.75, $, dampening=0.0, nesterov=False, maximize=False, is_first_step=False, found_inf=float32[]:{1})");
  d.define("_fused_sgd_" + overload, descent_step<Rate>).samples(kDescentSamples);
  static const char* const kAdagradSamples = with_rate<Rate>(R"(
    [t[37],t[2,3]], [t[37],t[2,3]], [t[37]:1..3,t[2,3]:1..3], [float32[]:{1},float32[]:{7}], $, lr_decay=0.5, weight_decay=0.0, eps=1e-10, maximize=False
    [t[9]], [t[9]], [t[9]:1..3], [float32[]:{3}], $, lr_decay=0.0, weight_decay=0.5, eps=0.1, maximize=True, grad_scale=float32[]:{4}, found_inf=float32[]:{0})");
  d.define("_fused_adagrad_" + overload, adagrad_step<Rate>).samples(kAdagradSamples);
}

}  // namespace

void define_fused_steps(Definitions& d) {
  define_steps<double>(d, "");
  define_steps<const Tensor&>(d, ".tensor_lr");
}

}  // namespace tenon
