// Products with epilogues, and their answers.
#pragma once

#include "../plugin_api/program_builder.hpp"
#include "convolution_cases.hpp"

namespace tenon::testing {

using plugin::testing::Builder;
using plugin::testing::kNone;

// Writes an epilogue onto a product, with the operands and parameters that it reads.
class Chain {
 public:
  Chain(Product product, size_t channel_axis)
      : product_(std::move(product)),
        result_(product_.operands.back()),
        channel_axis_(channel_axis) {
    product_.operands.pop_back();
  }

  int32_t product() { return code_.source(TENON_OP_ARGUMENT, TENON_FLOAT32, 0); }
  int32_t apply(uint16_t op, int32_t a, int32_t b = kNone, int32_t c = kNone) {
    return code_.emit(op, TENON_FLOAT32, a, b, c);
  }
  int32_t narrow(int32_t value, tenon_dtype dtype) {
    return code_.emit(TENON_OP_NARROW, TENON_FLOAT32, value, kNone, kNone, dtype);
  }
  int32_t constant(double value) {
    return code_.source(TENON_OP_CONST, TENON_FLOAT32, plugin::bits_from_real(value));
  }
  int32_t parameter(double value) {
    product_.parameters.push_back(plugin::bits_from_real(value));
    return code_.source(TENON_OP_PARAM, TENON_FLOAT32, code_.parameter_count++);
  }
  int32_t load(const Sizes& strides) {
    product_.operands.emplace_back(result_.dtype, result_.sizes, strides).fill_reals(random_);
    return code_.load(result_.dtype);
  }
  int32_t per_element() { return load(result_.strides); }
  int32_t per_channel() {
    Sizes strides(result_.sizes.size());
    strides[channel_axis_] = 1;
    return load(strides);
  }
  int32_t biased() { return apply(TENON_OP_ADD, product(), per_channel()); }

  Product store(int32_t value) {
    code_.output(result_.dtype, value);
    product_.epilogue = code_;
    product_.operands.push_back(result_);
    return product_;
  }

 private:
  Product product_;
  GuardedArray result_;
  size_t channel_axis_;
  Builder code_;
  Random random_ = seeded(1);
};

// The evaluator has no convolution, so it gets the sums as a batch of 1x1 matrices to multiply
// by 1.
inline GuardedArray reference(const Product& product) {
  if (product.options.primitive == TENON_MATMUL) return reference_matmul(product);
  Product plain = product;
  plain.operands.back() = GuardedArray(TENON_FLOAT32, product.operands.back().sizes);
  Product scaling = product;
  scaling.operands[0] = reference_convolution(plain);
  scaling.operands[1] = GuardedArray(TENON_FLOAT32, {1}).fill([] { return 1; });
  scaling.operands[1].sizes = scaling.operands[0].sizes;
  scaling.operands[1].strides.assign(scaling.operands[0].sizes.size(), 0);
  for (GuardedArray& operand : scaling.operands) {
    operand.sizes.insert(operand.sizes.end(), 2, 1);
    operand.strides.insert(operand.strides.end(), 2, 0);
  }
  return reference_matmul(scaling);
}

}  // namespace tenon::testing
