// Connectionist temporal classification: the likelihood of a target over all its alignments.
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include <limits>

#include "ctc_alignments.h"

namespace tenon {
namespace {

Ints lengths_in(Ints lengths) { return lengths; }
std::vector<int64_t> lengths_in(const Tensor& lengths) {
  require_dtype(lengths.dtype(), kIntegers);
  return lengths.to_vector<int64_t>();
}

template <class Lengths>
std::tuple<Tensor, Tensor> losses_and_paths(const Tensor& log_probs, const Tensor& targets,
                                            Lengths input_lengths, Lengths target_lengths,
                                            int64_t blank, bool /*zero_infinity*/) {
  const Alignments alignments(log_probs, targets, lengths_in(input_lengths),
                              lengths_in(target_lengths), blank);
  const Tensor paths = alignments.paths(1);
  return {alignments.losses(paths, LossReduction::None, false), alignments.padded(paths)};
}

template <class Lengths>
Tensor gradient_of_losses(const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
                          Lengths input_lengths, Lengths target_lengths, const Tensor& losses,
                          const Tensor& paths, int64_t blank, bool zero_infinity) {
  return Alignments(log_probs, targets, lengths_in(input_lengths), lengths_in(target_lengths),
                    blank)
      .gradient(grad, losses, paths, zero_infinity);
}

template <class Lengths>
Tensor reduced_loss(const Tensor& log_probs, const Tensor& targets, Lengths input_lengths,
                    Lengths target_lengths, int64_t blank, int64_t reduction, bool zero_infinity) {
  const auto lengths = lengths_in(target_lengths);
  const bool has_batch = log_probs.dim() != 2;
  const auto steps = lengths_in(input_lengths);
  const Tensor batch = has_batch ? log_probs : unsqueeze(log_probs, 1);
  if (!wants_gradient({log_probs})) {
    const Alignments alignments(batch, targets, steps, lengths, blank);
    const Tensor losses =
        alignments.losses(alignments.paths(1), loss_reduction(reduction), zero_infinity);
    return has_batch ? losses : squeeze(losses);
  }
  Tensor losses =
      std::get<0>(_ctc_loss(batch, targets, Ints(steps), Ints(lengths), blank, zero_infinity));
  if (zero_infinity) losses = where(losses == std::numeric_limits<double>::infinity(), 0, losses);
  if (loss_reduction(reduction) == LossReduction::Mean) {
    losses = losses / clamp_min(Tensor::from_host(lengths.data(), losses.sizes(), DType::Int64,
                                                  losses.device()),
                                1);
  }
  return reduce_losses(has_batch ? losses : squeeze(losses), reduction);
}

// The gradient is linear in its first argument. It has no other derivative.
template <class Lengths>
Defined define_gradient(Definitions& d, const char* name) {
  return d.define(name, gradient_of_losses<Lengths>)
      .derivative(
          "grad <- grad, log_probs, targets, input_lengths, target_lengths, neg_log_likelihood, "
          "log_alpha, blank, zero_infinity",
          [](const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
             Lengths input_lengths, Lengths target_lengths, const Tensor& losses,
             const Tensor& paths, int64_t blank, bool zero_infinity) {
            return sum(
                grad * _ctc_loss_backward(ones_like(losses), log_probs, targets, input_lengths,
                                          target_lengths, losses, paths, blank, zero_infinity),
                Ints{0, 2});
          });
}

template <class Lengths>
Defined define_losses(Definitions& d, const char* name) {
  return d.define(name, losses_and_paths<Lengths>)
      .derivative(
          "log_probs <- grad, log_probs, targets, input_lengths, target_lengths, result, result1, "
          "blank, zero_infinity",
          [](const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
             Lengths input_lengths, Lengths target_lengths, const Tensor& losses,
             const Tensor& paths, int64_t blank, bool zero_infinity) {
            return _ctc_loss_backward(grad, log_probs, targets, input_lengths, target_lengths,
                                      losses, paths, blank, zero_infinity);
          });
}

}  // namespace

void define_ctc_loss(Definitions& d) {
  define_losses<Ints>(d, "_ctc_loss").samples(R"(
    t[5,2,4]:-3..0, int64[2,2]:{1,1,3,2}, [5,5], [2,2]
    !t[5,2,4], int64[2,2]:1..4, [5,6], [2,2])");
  define_losses<const Tensor&>(d, "_ctc_loss.Tensor").data_dependent().samples(R"(
    t[5,2,4]:-3..0, int32[4]:{1,1,0,2}, int64[2]:{5,5}, int32[2]:{2,2}, 3)");
  define_gradient<Ints>(d, "_ctc_loss_backward").samples(R"(
    float64[1], float64[2,1,3]:-3..0, int64[1,1]:{2}, [2], [1], float64[1]:1..2, float64[1,2,3]:-4..-1, 0)");
  define_gradient<const Tensor&>(d, "_ctc_loss_backward.Tensor").data_dependent().samples(R"(
    float64[1], float64[2,1,3]:-3..0, int64[1,1]:{2}, int64[1]:{2}, int64[1]:{1}, float64[1]:1..2, float64[1,2,3]:-4..-1, 0)");
  d.define("ctc_loss.IntList", reduced_loss<Ints>).samples(R"(
    t[6,3,4]:-3..0, int64[3,3]:{1,1,2,3,2,0,0,0,0}, [6,4,5], [3,2,0]
    t[3,3,4]:-3..0, int64[5]:{1,1,1,0,2}, [3,3,0], [3,2,0], 3, 0, True
    t[3,2,4]:-3..0, int64[2,3]:{1,1,1,1,2,3}, [3,0], [3,1], 0, 0
    t[5,4]:-3..0, int64[2]:{2,1}, [5], [2], 0, 0
    !t[5,1,4], int64[3]:1..4, [5], [2]
    !t[5,1,4], int64[2]:1..4, [5], [2], 4)");
  d.define("ctc_loss.Tensor", reduced_loss<const Tensor&>).data_dependent().samples(R"(
    t[6,2,4]:-3..0, int64[2,3]:1..4, int64[2]:{6,5}, int64[2]:{3,1}
    !t[6,2,4], int64[2,3]:1..4, float32[2]:{6,5}, int64[2]:{3,1})");
}

}  // namespace tenon
