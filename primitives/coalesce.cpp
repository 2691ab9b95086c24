#include "coalesce.h"

namespace tenon {
namespace {

// Whether `later` should be the slower axis. The first operand that moves along both decides.
bool should_swap(const Unmerged& launch, int64_t earlier, int64_t later) {
  const size_t count = launch.operands.size();
  const size_t start = launch.primitive == TENON_MAP ? launch.first_output : 0;
  for (size_t i = start; i < start + count; ++i) {
    const tenon_operand& operand = launch.operands[i < count ? i : i - count];
    const int64_t a = operand.strides[earlier];
    const int64_t b = operand.strides[later];
    if (a != 0 && b != 0 && a != b && operand.buffer != nullptr) return a < b;
  }
  return false;
}

// A scatter's order decides among duplicates, but those never differ on an axis that its outputs
// move along. Such an axis stays last if it is contiguous, and none gives way to a short one.
bool scatter_may_swap(const Unmerged& launch, int64_t earlier, int64_t later) {
  constexpr int64_t kShortAxis = 8;
  bool earlier_is_free = true;
  bool later_is_free = true;
  for (size_t i = launch.first_output; i < launch.operands.size(); ++i) {
    const int64_t* strides = launch.operands[i].strides;
    if (strides[later] == 1) return false;
    earlier_is_free &= strides[earlier] != 0;
    later_is_free &= strides[later] != 0;
  }
  return (earlier_is_free || later_is_free) && launch.sizes[earlier] >= kShortAxis;
}

bool can_merge(const Unmerged& launch, int64_t slow, int64_t fast) {
  for (const tenon_operand& operand : launch.operands) {
    if (operand.strides[slow] != operand.strides[fast] * launch.sizes[fast]) return false;
  }
  return true;
}

// Each merged axis has a size, and the strides of one of the caller's axes (-1: none).
struct MergedAxes {
  int64_t* sizes;
  int64_t* sources;
  size_t rank = 0;

  void add(const Unmerged& launch, bool in_row) {
    int64_t* axes = sources + rank;
    size_t count = 0;
    for (int64_t axis = 0; axis < launch.sizes.ssize(); ++axis) {
      if (launch.sizes[axis] == 1 || has_axis(launch.row, axis) != in_row) continue;
      if (launch.sizes[axis] == 0) return push(0, -1);
      size_t place = count++;
      for (; place > 0 && should_swap(launch, axes[place - 1], axis) &&
             (launch.primitive != TENON_SCATTER || scatter_may_swap(launch, axes[place - 1], axis));
           --place) {
        axes[place] = axes[place - 1];
      }
      axes[place] = axis;
    }
    for (size_t i = 0; i < count; ++i) {
      const int64_t axis = axes[i];
      const bool merges = i > 0 && can_merge(launch, sources[rank - 1], axis);
      push(launch.sizes[axis] * (merges ? sizes[--rank] : 1), axis);
    }
  }

  void push(int64_t size, int64_t source) {
    sizes[rank] = size;
    sources[rank++] = source;
  }
};

}  // namespace

void run_coalesced(const Plan& plan, Device device, Unmerged& launch) {
  const size_t most = launch.sizes.size() + 1;
  SmallVector<int64_t, 160> words;
  words.resize_for_overwrite(most * (launch.operands.size() + 2));
  MergedAxes axes{words.data(), words.data() + most};

  const bool has_rows = launch.primitive != TENON_MAP && launch.primitive != TENON_SCATTER;
  axes.add(launch, false);
  const size_t outer_rank = has_rows ? axes.rank : 0;
  if (has_rows) axes.add(launch, true);
  if (axes.rank == outer_rank) axes.push(1, -1);

  int64_t* next = words.data() + 2 * most;
  for (tenon_operand& operand : launch.operands) {
    const int64_t* given = std::exchange(operand.strides, next);
    for (const int64_t source : Ints(axes.sources, axes.rank)) {
      *next++ = source < 0 ? 0 : given[source];
    }
  }
  tenon_launch merged{.size = sizeof(tenon_launch),
                      .rank = static_cast<uint32_t>(axes.rank),
                      .row_rank = static_cast<uint32_t>(has_rows ? axes.rank - outer_rank : 0),
                      .sizes = axes.sizes,
                      .operands = launch.operands.data(),
                      .parameters = launch.parameters,
                      .stream = launch.stream};
  plan.run(merged, device);
}

}  // namespace tenon
