#include "compiler/known_truths.hpp"

#include <algorithm>
#include <numeric>

namespace tenon::cpu {
namespace {

class Simplifier {
 public:
  explicit Simplifier(Schedule& schedule)
      : schedule_(schedule),
        truth_(static_cast<Value>(schedule.nodes.size())),
        replacement_(truth_ + 1),
        known_{truth_} {
    schedule.nodes.push_back({.op = TENON_OP_CONST, .type = TENON_BOOL, .imm = 1});
    schedule.setup.insert(schedule.setup.begin(), truth_);
    std::iota(replacement_.begin(), replacement_.end(), 0);
  }

  void run() {
    visit(schedule_.setup);
    for (Pass& pass : schedule_.passes) {
      visit(pass.row);
      const size_t outside = known_.size();
      visit(pass.columns);
      known_.resize(outside);
      if (!pass.fold) continue;
      for (Value& value : pass.fold->values) value = replacement_[value];
      for (const Value value : pass.fold->combine) replace_inputs(schedule_.nodes[value]);
    }
  }

 private:
  void replace_inputs(Node& node) const {
    for (Value* input : {&node.a, &node.b, &node.c}) {
      if (*input != TENON_NO_VALUE) *input = replacement_[*input];
    }
  }

  void visit(Section& section) {
    std::vector<size_t> outside;  // How much was known before each open loop.
    for (const Value value : section) {
      Node& node = schedule_.nodes[value];
      replace_inputs(node);
      switch (node.op) {
        case TENON_OP_LOOP: outside.push_back(known_.size()); break;
        case TENON_OP_END:
          known_.resize(outside.back());
          outside.pop_back();
          break;
        case kOpWhile:
        case TENON_OP_CHECK: learn(node.a); break;
        case TENON_OP_GATHER: node.b = holds(node.b) ? truth_ : node.b; break;
        case kOpScatter: node.c = holds(node.c) ? truth_ : node.c; break;
        case TENON_OP_SELECT:
          if (holds(node.a)) replace(value, node.b);
          break;
        case TENON_OP_AND:
          if (holds(node.a) || holds(node.b)) replace(value, holds(node.a) ? node.b : node.a);
          break;
        default: break;
      }
    }
    std::erase_if(section, [&](Value value) { return replacement_[value] != value; });
  }

  // A carried value changes under its name.
  bool is_fixed(Value value) const {
    const Node& node = schedule_.nodes[value];
    return !node.varying && node.op != TENON_OP_CARRY;
  }

  bool holds(Value condition) const { return std::ranges::count(known_, condition) > 0; }

  void learn(Value condition) {
    if (!is_fixed(condition)) return;
    known_.push_back(condition);
    const Node& node = schedule_.nodes[condition];
    if (node.op != TENON_OP_AND) return;
    learn(node.a);
    learn(node.b);
  }

  void replace(Value value, Value equal) {
    if (!is_fixed(value) || !is_fixed(equal)) return;
    replacement_[value] = equal;
    schedule_.nodes[value] = {TENON_OP_CONST};  // So that it counts as nothing's user.
  }

  Schedule& schedule_;
  Value truth_;
  std::vector<Value> replacement_;
  std::vector<Value> known_;
};

}  // namespace

Schedule with_known_truths(Schedule schedule) {
  Simplifier(schedule).run();
  return schedule;
}

}  // namespace tenon::cpu
