// Images and volumes read at given places, where -1 and 1 are the edges.
#include <tenon/definitions.h>
#include <tenon/wants_gradient.h>

#include "grid_sampling.h"

namespace tenon {
namespace {

using namespace grid_sampling;

template <int64_t Rank>
Tensor sample(Results& results, const Tensor& input, const Tensor& grid, int64_t interpolation,
              int64_t padding, bool align_corners) {
  const Sampling sampling(input, grid, Rank, interpolation, padding, align_corners);
  Tensor result = results.make(0, sampling.sizes, input.dtype(), input.device());
  launch_sampling(sampling, result, input, grid);
  return result;
}

template <int64_t Rank>
Gradients gradients(const Tensor& grad_output, const Tensor& input, const Tensor& grid,
                    int64_t interpolation, int64_t padding, bool align_corners,
                    Span<bool> output_mask) {
  const Sampling sampling(input, grid, Rank, interpolation, padding, align_corners);
  require_gradient(grad_output, sampling.sizes, input);
  require(output_mask.size() == 2, "output_mask must have 2 values, but has {}",
          output_mask.size());
  if (wants_gradient({grad_output, input, grid})) {
    return differentiable_gradients(sampling, grad_output, input, grid, output_mask[0]);
  }
  return {output_mask[0] ? input_gradient(sampling, grad_output, input, grid) : Tensor(),
          grid_gradient(sampling, grad_output, input, grid)};
}

template <int64_t Rank>
void define_rank(Definitions& d, const char* samples, const char* backward_samples) {
  const std::string name = "grid_sampler_" + std::to_string(Rank) + "d";
  d.define(name, sample<Rank>)
      .derivative(
          "input, grid <- grad, input, grid, interpolation_mode, padding_mode, "
          "align_corners, needs",
          Rank == 2 ? grid_sampler_2d_backward : grid_sampler_3d_backward)
      .samples(samples);
  d.define(name + "_backward", gradients<Rank>).samples(backward_samples);
}

}  // namespace

void define_grid_sample(Definitions& d) {
  define_rank<2>(d, R"(
    t[2,3,4,5], t[2,3,7,2]:-1.5..1.5, 0, 0, False
    t[2,3,4,5], t[2,3,7,2]:-1.5..1.5, 0, 1, True
    float64[2,3,4,5], float64[2,3,7,2], 0, 2, False
    float32[2,3,4,5], float32[2,3,7,2], 1, 2, True
    float32[2,3,4,5], float32[2,3,7,2]:-1.5..1.5, 1, 0, False
    float32[2,3,4,5], float32[2,3,7,2]:-1.5..1.5, 2, 0, True
    float64[2,3,4,5], float64[2,3,7,2], 2, 2, False
    float32[1,2,1,1], float32[1,2,2,2], 0, 2, True
    float32[1,1,2,2], float32[1,1,2,2]:{1e30,0,0,-1e30}, 0, 0, False
    !t[2,3,4,5], t[1,3,7,2], 0, 0, False
    !t[2,3,4,5], t[2,3,7,3], 0, 0, False)",
                 R"(
    t[2,2,2,3]:-1..1, t[2,2,4,5]:-1..1, t[2,2,3,2]:-1.5..1.5, 0, 0, False, [True,True]
    float64[1,2,2,3], float64[1,2,4,5], float64[1,2,3,2]:-2..2, 2, 1, True, [False,True])");
  define_rank<3>(d, R"(
    float32[2,2,3,4,5], float32[2,2,2,3,3]:-1.5..1.5, 0, 0, False
    float64[1,2,3,4,5], float64[1,2,2,3,3], 1, 2, True
    !t[1,2,3,4,5], t[1,2,2,3,3], 2, 0, False)",
                 R"(
    float64[1,2,1,2,3], float64[1,2,3,4,2], float64[1,1,2,3,3]:-2..2, 0, 2, False, [True,True])");
  d.define("grid_sampler", [](const Tensor& input, const Tensor& grid, int64_t interpolation,
                              int64_t padding, bool align_corners) {
     return (input.dim() == 5 ? grid_sampler_3d : grid_sampler_2d)(input, grid, interpolation,
                                                                   padding, align_corners);
   }).samples("t[2,3,4,5], t[2,3,7,2]:-1.5..1.5, 0, 0, False");
  d.define("_grid_sampler_2d_cpu_fallback", grid_sampler_2d)
      .samples("float32[2,3,4,5], float32[2,3,2,2]:-1.5..1.5, 0, 0, False");
  d.define("_grid_sampler_2d_cpu_fallback_backward", [](const Tensor& grad_output,
                                                        const Tensor& input, const Tensor& grid,
                                                        int64_t interpolation, int64_t padding,
                                                        bool align_corners) {
     return grid_sampler_2d_backward(grad_output, input, grid, interpolation, padding,
                                     align_corners, {true, true});
   }).samples("float32[1,2,2,3]:-1..1, float32[1,2,4,5], float32[1,2,3,2]:-1..1, 0, 1, True");
}

}  // namespace tenon
