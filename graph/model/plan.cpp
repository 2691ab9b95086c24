#include "plan.h"

#include <tenon/compile.h>
#include <tenon/recorder.h>
#include <tenon/thread_state.h>

#include <algorithm>
#include <set>

#include "../files/context.h"
#include "../pt2/uses.h"
#include "scan.h"

namespace tenon::pt2 {
namespace {

using Slots = std::vector<Slot>;

std::set<Slot> made_by(Span<Node> nodes) {
  std::set<Slot> made;
  for (const Node& node : nodes) add_slots(node.outputs, made);
  return made;
}

// For each node, the block's own values that nothing needs after it.
std::vector<Slots> last_uses(const Block& block) {
  std::set<Slot> open = made_by(block.nodes);
  for (const Operand& result : block.results) {
    result.for_each_slot([&](Slot slot) { open.erase(slot); });
  }
  std::vector<Slots> dying(block.nodes.size());
  for (size_t i = block.nodes.size(); i-- > 0;) {
    std::set<Slot> touched = made_by(block.nodes[i]);
    add_uses(block.nodes[i], touched);
    for (const Slot slot : touched) {
      if (open.erase(slot) > 0) dying[i].push_back(slot);
    }
  }
  return dying;
}

// A plugin's own operator may too: only its kernel knows its results' shapes.
bool depends_on_data(const Node& node) {
  if (!node.blocks.empty()) return true;
  return node.op != nullptr && (node.op->effects.data_dependent || !node.op->defined());
}

template <class Work>
void at_node(const Node& node, const Work& work) {
  in_context([&] { return "node '" + node.name + "'"; }, work);
}

bool is_true(const Value& predicate) {
  if (predicate.is_tensor()) return predicate.tensor().item<bool>();
  require<TypeError>(predicate.is_scalar(), "a predicate can't be {}", predicate);
  return predicate.scalar().to<bool>();
}

}  // namespace

// Consecutive nodes that do the same work whenever their inputs have the same shapes.
class Plan::Segment {
 public:
  Segment(Span<Node> nodes, Span<Slots> dying, Span<Boxed> constants)
      : nodes_(nodes),
        dying_(dying.begin(), dying.end()),
        constants_(constants),
        compiled_([this](Span<Value> arguments) { return interpret(arguments); }) {
    std::set<Slot> made = made_by(nodes);
    std::set<Slot> used;
    for (const Node& node : nodes) add_uses(node, used);
    for (const Slot slot : used) {
      if (!made.contains(slot) && constants[slot].is_none()) inputs_.push_back(slot);
    }
    for (const Slots& slots : dying) {
      for (const Slot slot : slots) {
        if (made.erase(slot) == 0) spent_inputs_.push_back(slot);
      }
    }
    outputs_.assign(made.begin(), made.end());
  }

  void run(Frame& frame) const {
    std::vector<Value> arguments;
    arguments.reserve(inputs_.size());
    for (const Slot slot : inputs_) arguments.push_back(frame[slot]);
    std::vector<Boxed> results = call(arguments);
    for (size_t i = 0; i < outputs_.size(); ++i) frame.set(outputs_[i], std::move(results[i]));
    frame.clear(spent_inputs_);
  }

 private:
  std::vector<Boxed> call(Span<Value> arguments) const {
    // Inside a caller's own recording, the nodes simply become part of it.
    if (recordable_ && this_thread.recorder == nullptr) {
      try {
        return compiled_.call(arguments);
      } catch (const Unrecordable&) {
        recordable_ = false;
      }
    }
    return interpret(arguments);
  }

  std::vector<Boxed> interpret(Span<Value> arguments) const {
    Frame frame(constants_);
    for (size_t i = 0; i < inputs_.size(); ++i) frame.set(inputs_[i], Boxed(arguments[i]));
    for (size_t i = 0; i < nodes_.size(); ++i) {
      at_node(nodes_[i], [&] { frame.run(nodes_[i]); });
      frame.clear(dying_[i]);
    }
    std::vector<Boxed> results;
    results.reserve(outputs_.size());
    for (const Slot slot : outputs_) results.push_back(frame.take(slot));
    return results;
  }

  Span<Node> nodes_;
  std::vector<Slots> dying_;
  Span<Boxed> constants_;
  Slots inputs_;
  Slots spent_inputs_;
  Slots outputs_;
  CompiledFunction compiled_;
  mutable std::atomic<bool> recordable_{true};
};

// A segment, or one node that depends on data.
struct Plan::Step {
  std::unique_ptr<Segment> segment;
  const Node* node = nullptr;
  std::vector<Plan> blocks;
  Slots dying;
};

Plan::Plan(const Block& block, Span<Boxed> constants) : block_(&block) {
  const Span<Node> nodes = block.nodes;
  const std::vector<Slots> dying = last_uses(block);
  for (size_t at = 0; at < nodes.size();) {
    const Span<Node> rest = nodes.from(at);
    const auto count =
        static_cast<size_t>(std::ranges::find_if(rest, depends_on_data) - rest.begin());
    Step& step = steps_.emplace_back();
    if (count > 0) {
      step.segment =
          std::make_unique<Segment>(rest.first(count), Span<Slots>(&dying[at], count), constants);
      at += count;
    } else {
      step.node = &nodes[at];
      for (const Block& inner : step.node->blocks) step.blocks.emplace_back(inner, constants);
      step.dying = dying[at++];
    }
  }
  const std::set<Slot> made = made_by(nodes);
  for (const Operand& result : block.results) {
    if (result.slot && made.contains(*result.slot)) own_results_.push_back(*result.slot);
  }
}

Plan::Plan(Plan&&) noexcept = default;
Plan::~Plan() = default;

std::vector<Boxed> Plan::run(Frame& frame) const {
  for (const Step& step : steps_) {
    if (step.segment) {
      step.segment->run(frame);
    } else {
      at_node(*step.node, [&] { run_alone(step, frame); });
      frame.clear(step.dying);
    }
  }
  std::vector<Boxed> results = frame.read(Span<Operand>(block_->results));
  frame.clear(own_results_);
  return results;
}

void Plan::run_alone(const Step& step, Frame& frame) {
  const Node& node = *step.node;
  if (node.blocks.empty()) return frame.run(node);
  if (node.kind == Node::Kind::Cond) {
    const Plan& branch = step.blocks[is_true(frame.read(node.operands[0])) ? 0 : 1];
    return frame.write(node.outputs, branch.run(frame));
  }
  if (node.kind != Node::Kind::While) {
    return frame.write(node.outputs, run_scan(node, step.blocks[0], frame));
  }
  const Span<Operand> carried = node.carried;
  frame.write(carried, frame.read(Span<Operand>(node.operands)));
  bool ran = false;
  for (; is_true(step.blocks[0].run(frame)[0]); ran = true) {
    frame.write(carried, step.blocks[1].run(frame));
  }
  std::vector<Boxed> results = frame.read(carried);
  frame.write(carried, std::vector<Boxed>(carried.size()));
  // The results are never the operands themselves, which a later node may write.
  if (!ran) {
    for (Boxed& result : results) {
      result = map_tensors(result, [](const Tensor& tensor) { return tensor.clone(); });
    }
  }
  frame.write(node.outputs, std::move(results));
}

}  // namespace tenon::pt2
