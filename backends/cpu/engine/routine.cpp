#include "engine/routine.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <tenon/plugin/guard.hpp>
#include <utility>

namespace tenon::cpu {
namespace {

// In elements. A call counts for `kCallWork` besides its own, so the fourth always compiles.
constexpr int64_t kWorkBeforeCompiling = 1 << 16;
constexpr int64_t kCallWork = kWorkBeforeCompiling / 4;

int64_t chill_from_environment() {
  const char* variable = std::getenv("TENON_CPU_ENGINE");
  const std::string_view engine = variable != nullptr ? variable : "";
  if (engine.empty()) return kWorkBeforeCompiling;
  if (engine == "compiler") return 1;
  if (engine == "interpreter") return 0;
  throw plugin::Failure(TENON_ERROR_VALUE, "TENON_CPU_ENGINE is '" + std::string(engine) +
                                               "', but must be 'interpreter' or 'compiler'");
}

}  // namespace

Kernel::Kernel(const Recipe& recipe, std::vector<Access> access)
    : recipe_(recipe),
      schedule_(recipe, std::move(access),
                host_instruction_set() == InstructionSet::avx2 ? kPack / 2 : kPack),
      interpreter_(schedule_) {}

void Kernel::fail(int check) const {
  throw plugin::Failure(recipe_.checks[check].status, recipe_.checks[check].message);
}

// Only the thread that uses up the chill compiles. The others interpret until it has finished.
void Kernel::warm(int64_t elements) {
  const int64_t work = elements + kCallWork;
  const int64_t before = chill_.fetch_sub(work, std::memory_order_relaxed);
  if (before <= 0 || before > work) return;
  try {
    code_ = compile(schedule_);
  } catch (const std::bad_alloc&) {
    chill_.store(before, std::memory_order_relaxed);  // So that a later call tries again.
    throw;
  }
  entry_.store(code_.entry(), std::memory_order_release);
}

Routine::Routine(Recipe recipe)
    : initial_chill_(chill_from_environment()), recipe_(std::move(recipe)) {
  work_ = recipe_.work();
  grain_ = grain_for(work_);
  for (const tenon_dtype dtype : recipe_.dtypes) {
    element_sizes_.push_back(element_size(dtype));
  }
}

Routine::~Routine() {
  for (Kernel* kernel = kernels_.load(); kernel != nullptr;) {
    delete std::exchange(kernel, kernel->next_);
  }
}

// Runs the tile, whose cursors these are, at each index of the axes before its own two.
void Routine::run_stack(const tenon_launch& launch, const Tile& tile, Cursor* cursors) const {
  const Kernel& chosen = kernel(cursors, elements_in(launch, 0, launch.rank));
  int64_t index[kMostDirectAxes] = {};
  for (;;) {
    chosen.run(tile);
    for (auto axis = static_cast<int>(launch.rank) - 3;; --axis) {
      const bool wraps = index[axis] + 1 == launch.sizes[axis];
      if (wraps && axis == 0) return;
      const int64_t distance = wraps ? -index[axis] : 1;
      index[axis] += distance;
      for (size_t operand = 0; operand < element_sizes_.size(); ++operand) {
        cursors[operand].address +=
            distance * launch.operands[operand].strides[axis] * element_sizes_[operand];
      }
      if (!wraps) break;
    }
  }
}

// Threads that race here each add an equal kernel, of which later calls find only the last.
Kernel* Routine::add_kernel(const Cursor* cursors) const {
  std::vector<Access> pattern(element_sizes_.size());
  for (size_t operand = 0; operand < pattern.size(); ++operand) {
    pattern[operand] = access(cursors, operand);
  }
  auto* kernel = new Kernel(recipe_, std::move(pattern));
  kernel->chill_.store(initial_chill_, std::memory_order_relaxed);
  while (!kernels_.compare_exchange_weak(kernel->next_, kernel)) {
  }
  return kernel;
}

}  // namespace tenon::cpu
