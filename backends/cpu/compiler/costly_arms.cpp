#include "compiler/costly_arms.hpp"

#include <algorithm>
#include <tuple>

namespace tenon::cpu {
namespace {

constexpr int kWorthABranch = 14;  // In `instruction_cost`'s units.
constexpr int kAlways = 0;
constexpr int kUnused = -1;

bool is_movable(const Node& node) {
  return node.varying && ((node.op >= TENON_OP_ADD && node.op <= TENON_OP_SHRU) ||
                          (node.op >= TENON_OP_FIRST_LOWERED && node.op < TENON_OP_END_OF_LOWERED));
}

bool ends_stretch(uint16_t op) {
  return (op >= TENON_OP_LOOP && op <= TENON_OP_END) || op == kOpWhile || op == kOpScan;
}

}  // namespace

// A case is a condition with one truth, within another case. Each node gets the narrowest case that
// covers all its uses, so selections by one condition share their arms' nodes.
class CostlyArms::Finder {
 public:
  Finder(const Schedule& schedule, CostlyArms& found)
      : schedule_(schedule), found_(found), case_of_(schedule.nodes.size(), kUnused) {}

  void run() {
    find_cases();
    for (const Pass& pass : schedule_.passes) {
      for (const Value value : pass.columns) {
        if (costly_case(value) == kAlways) fill_arms(value);
      }
    }
  }

 private:
  struct Case {
    int parent;  // Always has a lower number.
    int cost = 0;
  };

  // Numbers the stretches of straight code, which a node can't leave. 0 is outside the columns.
  std::vector<int> stretches() const {
    std::vector<int> stretch_of(schedule_.nodes.size());
    int stretch = 0;
    for (const Pass& pass : schedule_.passes) {
      ++stretch;
      for (const Value value : pass.columns) {
        if (ends_stretch(schedule_.nodes[value].op)) ++stretch;
        stretch_of[value] = stretch;
      }
    }
    return stretch_of;
  }

  void find_cases() {
    for (const Pass& pass : schedule_.passes) {
      if (!pass.fold) continue;
      for (const Value value : pass.fold->values) use(value, kAlways);
    }
    const std::vector<int> stretch_of = stretches();
    for (auto value = static_cast<Value>(case_of_.size()); value-- > 0;) {
      const Node& node = schedule_.nodes[value];
      int& own = case_of_[value];
      if (own == kUnused || stretch_of[value] == 0 || !is_movable(node)) own = kAlways;
      for (int outer = own; outer != kAlways; outer = cases_[outer].parent) {
        cases_[outer].cost += instruction_cost(node.op);
      }
      const auto use_in = [&](Value input, int needed) {
        if (input == TENON_NO_VALUE) return;
        use(input, stretch_of[input] == stretch_of[value] ? needed : kAlways);
      };
      const bool selects = node.op == TENON_OP_SELECT;
      use_in(node.a, own);
      use_in(node.b, selects ? arm_case(value, true) : own);
      use_in(node.c, selects ? arm_case(value, false) : own);
    }
  }

  int arm_case(Value select, bool truth) {
    const int parent = case_of_[select];
    const auto [place, is_new] = numbers_.try_emplace({parent, schedule_.nodes[select].a, truth},
                                                      static_cast<int>(cases_.size()));
    if (is_new) cases_.push_back({parent});
    return place->second;
  }

  void use(Value value, int needed) {
    int& own = case_of_[value];
    own = own == kUnused ? needed : covering(own, needed);
  }

  int covering(int a, int b) const {
    while (a != b) {
      int& inner = a > b ? a : b;
      inner = cases_[inner].parent;
    }
    return a;
  }

  int costly_case(Value value) const {
    int own = case_of_[value];
    while (own != kAlways && cases_[own].cost < kWorthABranch) own = cases_[own].parent;
    return own;
  }

  // Goes in the order of emission, so that a shared node is in the first arm to need it.
  void fill_arms(Value value) {
    const Node& node = schedule_.nodes[value];
    if (node.op != TENON_OP_SELECT) return;
    for (const bool truth : {true, false}) {
      const int wanted = arm_case(value, truth);
      if (cases_[wanted].cost < kWorthABranch) continue;
      const Section arm = take(truth ? node.b : node.c, wanted);
      for (const Value inner : arm) fill_arms(inner);
      found_.arms_[{value, truth}] = arm;
    }
  }

  // The nodes of one case that `root` needs, and that no arm has yet.
  Section take(Value root, int wanted) {
    std::vector<bool> needed(root + 1);
    needed[root] = true;
    Section arm;
    for (Value value = root; value >= 0; --value) {
      const bool is_inside = covering(case_of_[value], wanted) == wanted;
      if (!needed[value] || !is_inside || found_.held_[value]) continue;
      if (costly_case(value) == wanted) {
        found_.held_[value] = true;
        arm.push_back(value);
      }
      const Node& node = schedule_.nodes[value];
      for (const Value input : {node.a, node.b, node.c}) {
        if (input != TENON_NO_VALUE) needed[input] = true;
      }
    }
    std::ranges::reverse(arm);
    return arm;
  }

  const Schedule& schedule_;
  CostlyArms& found_;
  std::vector<int> case_of_;
  std::vector<Case> cases_{{kAlways}};
  std::map<std::tuple<int, Value, bool>, int> numbers_;
};

CostlyArms::CostlyArms(const Schedule& schedule) : held_(schedule.nodes.size()) {
  Finder(schedule, *this).run();
}

std::span<const Value> CostlyArms::arm(Value select, bool truth) const {
  const auto found = arms_.find({select, truth});
  return found == arms_.end() ? std::span<const Value>() : found->second;
}

}  // namespace tenon::cpu
