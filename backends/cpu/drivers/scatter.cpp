// Scatter runs on one thread, in the launch's order, so that duplicates always meet the same way.
#include "drivers/primitives.hpp"
#include "drivers/space.hpp"

namespace tenon::cpu {
namespace {

class ScatterPlan {
 public:
  explicit ScatterPlan(Recipe recipe) : routine_(std::move(recipe)) {}

  void run(const tenon_launch& launch) const {
    if (routine_.is_small(launch)) {
      routine_.run_directly(launch);
    } else {
      sweep(routine_, Space(launch, routine_.element_sizes()));
    }
  }

 private:
  Routine routine_;
};

}  // namespace

constexpr tenon_primitive scatter_primitive = formula_primitive<ScatterPlan>(TENON_SCATTER);

}  // namespace tenon::cpu
