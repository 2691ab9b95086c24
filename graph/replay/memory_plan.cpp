#include <algorithm>
#include <map>
#include <set>

#include "graph.h"
#include "index_map.h"

namespace tenon::graph {
namespace {

constexpr int64_t kAlignment = 256;

// Hands out the lowest gap that fits, so that a few ranges stay in the caches. Where there are many
// gaps, and none of the lowest fits, it is the smallest that does.
class Arena {
 public:
  int64_t take(int64_t bytes) {
    const int64_t length =
        checked_add(std::max<int64_t>(bytes, 1), kAlignment - 1) / kAlignment * kAlignment;
    const auto gap = gap_for(length);
    const int64_t start = gap != gaps_.end() ? gap->first : top_;
    const int64_t end = checked_add(start, length);
    if (gap != gaps_.end()) {
      open_gap(end, close_gap(gap));
    } else {
      top_ = end;
    }
    ends_.emplace(start, end);
    size_ = std::max(size_, end);
    return start;
  }

  void give_back(int64_t start) {
    int64_t end = ends_.extract(start).mapped();
    if (const auto above = gaps_.find(end); above != gaps_.end()) end = close_gap(above);
    const auto next = gaps_.lower_bound(start);
    if (next != gaps_.begin() && std::prev(next)->second == start) {
      start = std::prev(next)->first;
      close_gap(std::prev(next));
    }
    if (end == top_) {
      top_ = start;
    } else {
      open_gap(start, end);
    }
  }

  int64_t size() const { return size_; }

 private:
  using Gaps = std::map<int64_t, int64_t>;  // From start to end.
  static constexpr int kLowestGaps = 64;

  Gaps::iterator gap_for(int64_t length) {
    const auto smallest = by_length_.lower_bound({length, 0});
    if (smallest == by_length_.end()) return gaps_.end();
    auto gap = gaps_.begin();
    for (int tried = 0; tried < kLowestGaps; ++tried, ++gap) {
      if (gap->second - gap->first >= length) return gap;
    }
    return gaps_.find(smallest->second);
  }

  void open_gap(int64_t start, int64_t end) {
    if (start == end) return;
    gaps_.emplace(start, end);
    by_length_.emplace(end - start, start);
  }

  // Returns its end.
  int64_t close_gap(Gaps::iterator gap) {
    const auto [start, end] = *gap;
    by_length_.erase({end - start, start});
    gaps_.erase(gap);
    return end;
  }

  std::unordered_map<int64_t, int64_t> ends_;  // Of the ranges that are taken.
  Gaps gaps_;                                  // Those below `top_`.
  std::set<std::pair<int64_t, int64_t>> by_length_;
  int64_t top_ = 0;
  int64_t size_ = 0;
};

size_t last_use(const Buffer& buffer) {
  return std::max(buffer.writers.empty() ? 0 : buffer.writers.back(),
                  buffer.readers.empty() ? 0 : buffer.readers.back());
}

// Whether a map can write this output over that input, element for element.
bool can_overwrite(const Task& task, const Operand& output, const Operand& input) {
  Operand in_place = output;
  in_place.storage = input.storage;
  return output.storage->bytes() == input.storage->bytes() &&
         std::ranges::all_of(task.operands, [&](const Operand& other) {
           return other.storage != input.storage || same_access(other, in_place);
         });
}

class Planner {
 public:
  explicit Planner(Graph& graph) : graph_(graph) {}

  void place_operands(size_t place) {
    const Node& node = graph_.nodes[place];
    std::vector<const Operand*> ending;
    each_operand(node, [&](const Operand& operand, size_t i) {
      const Buffer& buffer = graph_.buffer(operand);
      if (buffer.role != Buffer::Temporary) return;
      if (!offsets_.contains(operand.storage)) {
        const auto reusable = std::ranges::find_if(ending, [&](const Operand* input) {
          return !node.is_opaque() && node.task.primitive == TENON_MAP && node.writes(i) &&
                 input < &node.task.operands[node.task.first_output()] && covers_storage(operand) &&
                 can_overwrite(node.task, operand, *input);
        });
        offsets_[operand.storage] = reusable != ending.end()
                                        ? offsets_.at((*reusable)->storage)
                                        : arena(operand).take(operand.storage->bytes());
        if (reusable != ending.end()) ending.erase(reusable);
      }
      const auto same_buffer = [&](const Operand* other) {
        return other->storage == operand.storage;
      };
      if (last_use(buffer) == place && std::ranges::none_of(ending, same_buffer))
        ending.push_back(&operand);
    });
    for (const Operand* operand : ending) arena(*operand).give_back(offsets_.at(operand->storage));
  }

  void move_into_arenas() {
    std::map<int32_t, StorageBody*> workspaces;
    for (const auto& [device, arena] : arenas_) {
      workspaces[device] = graph_.add_temporary(arena.size(), Device::from_code(device));
    }
    for (Node& node : graph_.nodes) {
      each_operand(node, [&](Operand& operand, size_t /*number*/) {
        const auto offset = offsets_.find(operand.storage);
        if (offset == offsets_.end()) return;
        operand.offset += offset->second / item_size(operand.dtype);
        operand.storage = workspaces.at(operand.storage->device().code());
      });
    }
  }

 private:
  Arena& arena(const Operand& operand) { return arenas_[operand.storage->device().code()]; }

  Graph& graph_;
  std::map<int32_t, Arena> arenas_;
  std::unordered_map<const StorageBody*, int64_t> offsets_;
};

}  // namespace

void plan_memory(Graph& graph) {
  Planner planner(graph);
  for (size_t place = 0; place < graph.nodes.size(); ++place) planner.place_operands(place);
  planner.move_into_arenas();
  graph.index();
}

}  // namespace tenon::graph
