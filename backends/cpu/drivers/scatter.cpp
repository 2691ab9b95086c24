// Scatter runs on one thread, in the launch's order, so that duplicates always meet the same way.
#include "drivers/flattening.hpp"
#include "drivers/primitives.hpp"

namespace tenon::cpu {
namespace {

class ScatterPlan {
 public:
  explicit ScatterPlan(Recipe recipe)
      : routine_(std::move(recipe)), flattening_(routine_.recipe()) {}

  void run(const tenon_launch& launch) const {
    if (flattening_.run(launch, 1)) return;
    if (routine_.is_small(launch)) {
      routine_.run_directly(launch);
    } else {
      sweep(routine_, Space(launch, routine_.element_sizes()));
    }
  }

 private:
  Routine routine_;
  Flattening flattening_;
};

}  // namespace

constexpr tenon_primitive scatter_primitive = formula_primitive<ScatterPlan>(TENON_SCATTER);

}  // namespace tenon::cpu
