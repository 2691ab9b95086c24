// Renders any primitive but convolution as kernels in a C-like language, and says how to launch
// them. A backend supplies a `Dialect` and a `Tuning`, compiles the text, and passes the arguments
// that source/frame.hpp lists.
#pragma once

#include <tenon/plugin/source/formulas.hpp>
#include <tenon/plugin/source/matmul.hpp>
#include <tenon/plugin/source/sort.hpp>

#include <memory>

namespace tenon::plugin::source {

inline std::unique_ptr<Generator> make_generator(const tenon_problem& problem,
                                                 const Dialect& dialect, const Tuning& tuning) {
  switch (problem.primitive) {
    case TENON_SORT: return std::make_unique<SortGenerator>(problem, dialect, tuning);
    case TENON_MATMUL: return std::make_unique<MatmulGenerator>(problem, dialect, tuning);
    default: return std::make_unique<FormulaGenerator>(problem, dialect, tuning);
  }
}

}  // namespace tenon::plugin::source
