// The map that the plugin runs around a library's work.
#pragma once

#include <tenon/plugin/program.hpp>

#include "plan.hpp"

namespace tenon::cuda {

// From operand 0 to operand 1, times the first parameter if it `scales`.
inline std::unique_ptr<Plan> make_copy_plan(Device& device, tenon_dtype dtype, bool scales) {
  constexpr int32_t none = TENON_NO_VALUE;
  const tenon_dtype type = plugin::value_type(dtype);
  plugin::Program program{.code = {{TENON_OP_LOAD, type, 0, none, none, none, 0}},
                          .operand_dtypes = {dtype, dtype},
                          .stores = {{.value = scales ? 2 : 0, .offset = none, .mask = none}}};
  program.input_count = 1;
  if (scales) {
    program.parameter_count = 1;
    program.code.push_back({TENON_OP_PARAM, type, 0, none, none, none, 0});
    program.code.push_back({TENON_OP_MUL, type, 0, 0, 1, none, 0});
  }
  const plugin::FormulaView formula(program);
  return make_generated_plan(device, {.primitive = TENON_MAP, .formula = formula.get()});
}

}  // namespace tenon::cuda
