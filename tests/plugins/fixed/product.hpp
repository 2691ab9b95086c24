// The slots that matmul and convolution share.
#pragma once

#include <tenon/plugin/guard.hpp>

#include "fixed.hpp"
#include "signature.hpp"

namespace fixed {

// `Product` is made from a problem, and has:
//   kPrimitive, and kBiasTag, which names the one epilogue that it knows;
//   takes(problem), for any limits beyond the epilogue's;
//   packed_elements(), and format(), which with b's layout settles the packed bytes;
//   pack(b, tiles) and run(a, tiles, bias, result), where the bias may be null.
template <class Product>
class ProductSlots {
 public:
  static constexpr tenon_primitive primitive() noexcept {
    return {.size = sizeof(tenon_primitive),
            .device = kName,
            .primitive = Product::kPrimitive,
            .dtypes = 1U << TENON_FLOAT32,
            .prepare = prepare,
            .run = run,
            .pack = pack,
            .release = release};
  }

 private:
  struct Plan {
    Product product;
    bool has_bias;
    bool is_packed;
  };

  static tenon_status prepare(const tenon_problem* problem, tenon_plan* plan) {
    const bool has_bias = problem->formula != nullptr;
    if (!Product::takes(*problem) ||
        (has_bias && !Signature{Product::kBiasTag, "f"}.matches(*problem->formula))) {
      return TENON_DECLINED;
    }
    return tenon::plugin::guarded([&] {
      auto* made = new Plan{Product(*problem), has_bias, problem->b_is_constant != 0};
      plan->handle = made;
      plan->packed_format = made->product.format() * TENON_PRIMITIVE_COUNT + Product::kPrimitive;
      (made->is_packed ? plan->packed_bytes : plan->scratch_bytes) =
          made->product.packed_elements() * sizeof(float);
    });
  }

  static tenon_status pack(void* plan, const tenon_launch* launch) {
    static_cast<const Plan*>(plan)->product.pack(data_of(launch->operands[0]),
                                                 data_of(launch->operands[1]));
    return TENON_OK;
  }

  static tenon_status run(void* plan, const tenon_launch* launch) {
    const auto& [product, has_bias, is_packed] = *static_cast<const Plan*>(plan);
    const tenon_operand* operands = launch->operands;
    float* tiles = is_packed ? data_of(operands[1]) : static_cast<float*>(launch->scratch);
    if (!is_packed) product.pack(data_of(operands[1]), tiles);
    return tenon::plugin::guarded([&] {
      product.run(data_of(operands[0]), tiles, has_bias ? data_of(operands[2]) : nullptr,
                  data_of(operands[has_bias ? 3 : 2]));
    });
  }

  static void release(void* plan) { delete static_cast<Plan*>(plan); }
};

}  // namespace fixed
