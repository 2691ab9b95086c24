// What matmul and convolution share: views of operands, a plan and its packed weights.
#pragma once

#include <optional>

#include "sequence.hpp"

namespace tenon::onednn {

using Sizes = dnnl::memory::dims;

// An operand as oneDNN will see it, where that differs from the problem's layout.
struct View {
  tenon_dtype dtype;
  Sizes sizes, strides;

  // Whether two elements may share an address, which oneDNN can't describe.
  bool may_overlap() const;
  // Whether each axis longer than 1 has the same stride in both.
  bool is_laid_out_as(const View& other) const;
  Descriptor descriptor() const;
  // Leaves the format for oneDNN to choose.
  Descriptor any_format() const;
};

// A view with no gaps, whose axis `fastest` is innermost and whose others are in order.
View dense_view(tenon_dtype dtype, const Sizes& sizes, size_t fastest);

// Whether oneDNN chose a generated kernel that applies its post-ops in registers.
bool is_fused_kernel(const dnnl::primitive_desc_base& step);
bool is_reference_kernel(const dnnl::primitive_desc_base& step);

class Plan {
 public:
  Sequence steps;

  // Where the steps find b in the wanted format. A constant is packed; anything else is converted
  // on each run if it has to be.
  Place weights(const tenon_problem& problem, const Descriptor& given, const Descriptor& wanted);

  void describe(tenon_plan& plan) const;
  void pack(const tenon_launch& launch) const;

 private:
  struct Packing {
    Descriptor from, to;
  };
  std::optional<Packing> packing_;
};

// Each fills in the plan, or returns false to decline.
bool plan_matmul(const tenon_problem& problem, Plan& plan);
bool plan_convolution(const tenon_problem& problem, Plan& plan);
bool plan_input_gradient(const tenon_problem& problem, Plan& plan);
bool plan_weight_gradient(const tenon_problem& problem, Plan& plan);

}  // namespace tenon::onednn
