// Always runs on channels-last activations, where oneDNN's fastest kernels are. Other layouts pass
// through scratch, so they share its format of weights.
#include <algorithm>

#include "epilogue.hpp"
#include "plan.hpp"

namespace tenon::onednn {
namespace {

using Step = dnnl::convolution_forward::primitive_desc;

constexpr size_t kChannelAxis = 1;
constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;

View operand_view(const tenon_layout& layout) {
  return {layout.dtype,
          {layout.sizes, layout.sizes + layout.rank},
          {layout.strides, layout.strides + layout.rank}};
}

View channels_last(const View& view) { return dense_view(view.dtype, view.sizes, kChannelAxis); }

// oneDNN wants groups as an axis of their own.
View grouped(View filters, int64_t groups) {
  if (groups == 1) return filters;
  filters.sizes[0] /= groups;
  filters.strides.insert(filters.strides.begin(), filters.strides[0] * filters.sizes[0]);
  filters.sizes.insert(filters.sizes.begin(), groups);
  return filters;
}

std::vector<View> operand_views(const tenon_problem& problem) {
  std::vector<View> views(problem.layout_count);
  std::ranges::transform(std::span(problem.layouts, problem.layout_count), views.begin(),
                         operand_view);
  return views;
}

// The forward pass, as oneDNN describes it. A step is empty if oneDNN has no kernel.
struct Geometry {
  Geometry(const tenon_problem& problem, const View& input, const View& filters, const View& output)
      : overlaps(input.may_overlap() || filters.may_overlap() || output.may_overlap()),
        source(channels_last(input).descriptor()),
        weights(filters.any_format()),
        destination(channels_last(output).descriptor()),
        stride(problem.stride, problem.stride + input.sizes.size() - 2),
        padding(problem.padding, problem.padding + stride.size()),
        gaps(problem.dilation, problem.dilation + stride.size()) {
    for (int64_t& gap : gaps) --gap;
  }

  Step forward(const Descriptor& bias, const dnnl::primitive_attr& attributes,
               dnnl::prop_kind kind = dnnl::prop_kind::forward_inference) const {
    return {engine(),
            kind,
            kDirect,
            source,
            weights,
            bias,
            destination,
            stride,
            gaps,
            padding,
            padding,
            attributes,
            /*allow_empty=*/true};
  }

  // A gradient is described with a forward step, as a hint.
  template <class Gradient>
  Gradient::primitive_desc gradient() const {
    const Step hint = forward({}, step_attributes(), dnnl::prop_kind::forward_training);
    if (!hint) return {};
    return {engine(), kDirect, source,  weights, destination,       stride,
            gaps,     padding, padding, hint,    step_attributes(), /*allow_empty=*/true};
  }

  bool overlaps;
  Descriptor source, weights, destination;
  Sizes stride, padding, gaps;
};

Place operand(Plan& plan, int64_t number, const View& view, const Descriptor& wanted) {
  return plan.steps.converted({Place::kOperand, number, view.descriptor()}, wanted);
}

// Adds a step that writes the result, through scratch unless that has the step's format.
void add_last_step(const tenon_problem& problem, Plan& plan, const dnnl::primitive_desc_base& step,
                   std::vector<Argument> arguments, int result_name, const Descriptor& written,
                   const View& result) {
  const Place target{Place::kOperand, problem.layout_count - 1, result.descriptor()};
  const bool in_place = target.descriptor == written;
  const Place output = in_place ? target : plan.steps.reserve_scratch(written);
  arguments.push_back({result_name, output});
  plan.steps.add(step, std::move(arguments));
  if (!in_place) plan.steps.add_reorder(output, target);
}

}  // namespace

bool plan_convolution(const tenon_problem& problem, Plan& plan) {
  const std::vector<View> views = operand_views(problem);
  const View filters = grouped(views[1], problem.groups);
  const View& result = views.back();
  const Geometry geometry(problem, views[0], filters, result);
  if (geometry.overlaps) return false;
  std::optional<Epilogue> epilogue =
      translate_epilogue(problem.formula, std::span(views).subspan(2, views.size() - 3),
                         channels_last(result), kChannelAxis);
  if (!epilogue) return false;

  const Step step = geometry.forward(
      epilogue->bias ? epilogue->bias->descriptor.reshape({result.sizes[kChannelAxis]})
                     : Descriptor(),
      epilogue->attributes);
  if (!step || is_reference_kernel(step)) return false;
  if (epilogue->attributes.get_post_ops().len() > 0 && !is_fused_kernel(step)) return false;

  std::vector<Argument> arguments = std::move(epilogue->arguments);
  if (epilogue->bias) {
    arguments.push_back(
        {DNNL_ARG_BIAS, {epilogue->bias->kind, epilogue->bias->value, step.bias_desc()}});
  }
  arguments.push_back(
      {DNNL_ARG_WEIGHTS, plan.weights(problem, filters.descriptor(), step.weights_desc())});
  arguments.push_back({DNNL_ARG_SRC, operand(plan, 0, views[0], step.src_desc())});
  add_last_step(problem, plan, step, std::move(arguments), DNNL_ARG_DST, step.dst_desc(), result);
  return true;
}

bool plan_input_gradient(const tenon_problem& problem, Plan& plan) {
  if (problem.formula != nullptr) return false;
  const std::vector<View> views = operand_views(problem);
  const View filters = grouped(views[1], problem.groups);
  const Geometry geometry(problem, views[2], filters, views[0]);
  if (geometry.overlaps) return false;
  const auto step = geometry.gradient<dnnl::convolution_backward_data>();
  if (!step || is_reference_kernel(step)) return false;
  add_last_step(
      problem, plan, step,
      {{DNNL_ARG_DIFF_DST, operand(plan, 0, views[0], step.diff_dst_desc())},
       {DNNL_ARG_WEIGHTS, plan.weights(problem, filters.descriptor(), step.weights_desc())}},
      DNNL_ARG_DIFF_SRC, step.diff_src_desc(), views[2]);
  return true;
}

bool plan_weight_gradient(const tenon_problem& problem, Plan& plan) {
  if (problem.formula != nullptr) return false;
  const std::vector<View> views = operand_views(problem);
  const View filters = grouped(views[2], problem.groups);
  const Geometry geometry(problem, views[0], filters, views[1]);
  if (geometry.overlaps) return false;
  const auto step = geometry.gradient<dnnl::convolution_backward_weights>();
  if (!step || is_reference_kernel(step)) return false;
  add_last_step(problem, plan, step,
                {{DNNL_ARG_SRC, operand(plan, 0, views[0], step.src_desc())},
                 {DNNL_ARG_DIFF_DST, operand(plan, 1, views[1], step.diff_dst_desc())}},
                DNNL_ARG_DIFF_WEIGHTS, step.diff_weights_desc(), filters);
  return true;
}

}  // namespace tenon::onednn
