#include "panels/groups.hpp"

#include <tenon/plugin/parallel.hpp>

#include "drivers/space.hpp"

namespace tenon::cpu::panels {

Groups::Groups(const tenon_problem& whole)
    : count_(whole.groups),
      problem_(whole),
      layouts_(whole.layouts, whole.layouts + whole.layout_count),
      sizes_(layouts_.size()) {
  for (size_t operand = 0; operand < layouts_.size(); ++operand) {
    tenon_layout& layout = layouts_[operand];
    std::vector<int64_t>& sizes = sizes_[operand];
    sizes.assign(layout.sizes, layout.sizes + layout.rank);
    layout.sizes = sizes.data();
    const size_t axis = operand == 1 ? 0 : 1;
    const bool is_broadcast = sizes[axis] == 1;
    if (!is_broadcast) sizes[axis] /= count_;
    steps_.push_back(
        is_broadcast ? 0 : sizes[axis] * layout.strides[axis] * element_size(layout.dtype));
  }
  const int64_t threads = std::max(whole.threads, 1);
  if (count_ % threads == 0 || count_ >= 4 * threads) workers_ = threads;
  problem_.layouts = layouts_.data();
  problem_.groups = 1;
  if (workers_ > 1) problem_.threads = 1;
}

void Groups::widen(tenon_plan& plan) {
  packed_bytes_ = static_cast<int64_t>(plan.packed_bytes);
  scratch_bytes_ = round_up(static_cast<int64_t>(plan.scratch_bytes), kLineBytes);
  plan.packed_bytes *= count_;
  plan.packed_format |= static_cast<uint64_t>(count_) << 16;
  plan.scratch_bytes = workers_ * scratch_bytes_;
}

void Groups::run(const tenon_launch& launch, const Work& work) const {
  plugin::parallel_for(launch.threads, workers_, 1, [&](int64_t first, int64_t last) {
    Few<tenon_operand> operands(launch.operands, launch.operands + steps_.size());
    tenon_launch one = launch;
    one.operands = operands.data();
    one.scratch = static_cast<std::byte*>(launch.scratch) + first * scratch_bytes_;
    if (workers_ > 1) one.threads = 1;
    for (int64_t group = count_ * first / workers_; group < count_ * last / workers_; ++group) {
      for (size_t i = 0; i < operands.size(); ++i) {
        operands[i].offset =
            launch.operands[i].offset + group * (i == 1 ? packed_bytes_ : steps_[i]);
      }
      work(one);
    }
  });
}

void Groups::pack(const tenon_launch& launch, const Work& work) const {
  std::array operands{launch.operands[0], launch.operands[1]};
  tenon_launch one = launch;
  one.operands = operands.data();
  for (int64_t group = 0; group < count_; ++group) {
    work(one);
    operands[0].offset += steps_[1];
    operands[1].offset += packed_bytes_;
  }
}

}  // namespace tenon::cpu::panels
