#include "engine/schedule.hpp"

#include <algorithm>
#include <stdexcept>

#include "engine/dataflow.hpp"

namespace tenon::cpu {
namespace {

constexpr Value kNone = TENON_NO_VALUE;

class Scheduler {
 public:
  Scheduler(const Recipe& recipe, Schedule& schedule)
      : recipe_(recipe),
        schedule_(schedule),
        flow_(recipe, schedule.access),
        node_of_(recipe.code.size(), kNone),
        history_(recipe.code.size()) {}

  void run() {
    const int stages = static_cast<int>(recipe_.stages.size());
    if (recipe_.primitive == TENON_SCAN) {
      schedule_.passes.emplace_back();
      compute(recipe_.stages[0].values);
      add_fold(recipe_.stages[0]);
      add(Level::column, {.op = kOpScan, .varying = true});
      forget_columns();
      add_effects(0, {});
      return;
    }
    for (int index = 0; index <= stages; ++index) {
      schedule_.passes.emplace_back();
      add_effects(index, index < stages ? recipe_.stages[index].values : std::vector<Value>());
      if (index < stages) add_fold(recipe_.stages[index]);
      forget_columns();
    }
    add_row_writes();
  }

 private:
  // Where an earlier pass computed a value.
  struct History {
    size_t pass = 0;
    Value node = kNone;
    int row_buffer = -1;
  };

  struct OpenLoop {
    Value counter;
    Value staying;  // A CARRY: the column hasn't left. None if only the trip count ends the loop.
    Value running;
    bool diverges;
    Value guard;  // The columns in the innermost diverging loop; none if there is none.
    std::vector<std::pair<Value, Value>> updates;
  };

  Pass& pass() { return schedule_.passes.back(); }
  const Node& node(Value value) const { return schedule_.nodes[value]; }
  bool varies(Value value) const { return value != kNone && node(value).varying; }
  Value renamed(Value value) const { return value == kNone ? kNone : node_of_[value]; }
  Value guard() const { return loops_.empty() ? kNone : loops_.back().guard; }

  Value declare(Node node) {
    node.varying |= varies(node.a) || varies(node.b) || varies(node.c);
    schedule_.nodes.push_back(node);
    return static_cast<Value>(schedule_.nodes.size() - 1);
  }
  Value add(Section& section, const Node& node) { return section.emplace_back(declare(node)); }
  Value add(Level level, const Node& node) {
    if (level == Level::tile) return add(schedule_.setup, node);
    return add(level == Level::row ? pass().row : pass().columns, node);
  }
  Value constant(tenon_dtype type, int64_t bits) {
    return add(Level::tile, {.op = TENON_OP_CONST, .type = type, .imm = bits});
  }
  Value both(Value a, Value b) {
    if (a == kNone || b == kNone) return a == kNone ? b : a;
    return add(Level::column, {TENON_OP_AND, TENON_BOOL, a, b});
  }

  // Computes `roots`, with the checks and per-element writes that pass `index` is the first to
  // allow.
  void add_effects(int index, std::vector<Value> roots) {
    const auto is_due = [&](const Write& write) {
      return !write.per_row && flow_[write.value].pass == index;
    };
    for (Value value = 0; value < std::ssize(recipe_.code); ++value) {
      if (recipe_.code[value].op == TENON_OP_CHECK && flow_[value].pass == index) {
        roots.push_back(value);
      }
    }
    for (const Write& write : recipe_.writes) {
      if (is_due(write)) roots.insert(roots.end(), {write.value, write.offset, write.mask});
    }
    compute(roots);
    for (const Write& write : recipe_.writes) {
      if (!is_due(write)) continue;
      Node store{.op = kOpStore, .a = renamed(write.value), .imm = write.operand, .varying = true};
      if (recipe_.primitive == TENON_SCATTER) {
        store.op = kOpScatter;
        store.b = write.offset == kNone ? constant(TENON_INT64, 0) : renamed(write.offset);
        store.c = write.mask == kNone ? constant(TENON_BOOL, 1) : renamed(write.mask);
        store.rule = write.rule;
      }
      add(Level::column, store);
    }
  }

  void add_row_writes() {
    std::vector<Value> roots;
    for (const Write& write : recipe_.writes) {
      if (!write.per_row) continue;
      if (flow_[write.value].varying)
        throw std::logic_error("a per-row store varies along its row");
      roots.push_back(write.value);
    }
    if (roots.empty()) return;
    schedule_.passes.emplace_back();
    compute(roots);
    // Only uniform loops, and what follows from them, can have gone to the columns.
    pass().row.insert(pass().row.end(), pass().columns.begin(), pass().columns.end());
    pass().columns.clear();
    for (const Write& write : recipe_.writes) {
      if (!write.per_row) continue;
      add(Level::row, {.op = kOpStore, .a = renamed(write.value), .imm = write.operand});
    }
  }

  void add_fold(const Stage& stage) {
    Fold fold;
    int registers = 0;
    for (size_t index = 0; index < stage.values.size(); ++index) {
      const tenon_dtype type = recipe_.code[stage.values[index]].type;
      const Node argument{.op = TENON_OP_ARGUMENT, .type = type, .varying = true};
      fold.values.push_back(renamed(stage.values[index]));
      fold.identities.push_back(constant(type, stage.identities[index]));
      fold.earlier.push_back(declare(argument));
      fold.later.push_back(declare(argument));
      fold.states.push_back(states_.emplace_back(declare(
          {.op = TENON_OP_STATE, .type = type, .varying = recipe_.primitive == TENON_SCAN})));
      registers += is_wide(type) || type == TENON_BOOL ? 2 : 1;
    }
    // Several accumulators hide the combination's latency, but they have to fit in registers.
    fold.packs = registers <= 2 && node(fold.states[0]).type != TENON_BOOL ? 4 : 2;
    add_combine(stage.combine, fold);
    pass().fold = std::move(fold);
  }

  void add_combine(const plugin::Program& combine, Fold& fold) {
    std::vector<Value> nodes;
    const auto input = [&](Value value) { return value == kNone ? kNone : nodes[value]; };
    const auto count = std::ssize(fold.states);
    for (const auto& [op, type, reserved, a, b, c, imm] : combine.code) {
      if (op == TENON_OP_ARGUMENT) {
        nodes.push_back(imm < count ? fold.earlier[imm] : fold.later[imm - count]);
        continue;
      }
      const Value added = declare({op, type, input(a), input(b), input(c), imm});
      (varies(added) ? fold.combine : schedule_.setup).push_back(added);
      nodes.push_back(added);
    }
    for (const tenon_store& store : combine.stores) {
      Value result = nodes[store.value];
      if (node(result).op == TENON_OP_ARGUMENT || !varies(result)) {
        result =
            add(fold.combine,
                {.op = TENON_OP_CARRY, .type = node(result).type, .a = result, .varying = true});
      }
      fold.results.push_back(result);
    }
  }

  // Adds the nodes for `pending` and for all that they need.
  void compute(std::vector<Value> pending) {
    enum class Action : uint8_t { skip, translate, recall };
    std::vector<Action> actions(recipe_.code.size(), Action::skip);
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (value == kNone || node_of_[value] != kNone || actions[value] != Action::skip) continue;
      actions[value] = keep_from_earlier_pass(value) ? Action::recall : Action::translate;
      if (actions[value] == Action::recall) continue;
      for (const Value need : flow_.needs(value)) pending.push_back(need);
    }
    for (Value value = 0; value < std::ssize(actions); ++value) {
      if (actions[value] == Action::translate) translate(value);
      if (actions[value] == Action::recall) {
        node_of_[value] = add(Level::column, {.op = kOpRecall,
                                              .type = recipe_.code[value].type,
                                              .imm = history_[value].row_buffer,
                                              .varying = true});
      }
    }
  }

  void forget_columns() {
    for (Value value = 0; value < std::ssize(node_of_); ++value) {
      if (flow_[value].level != Level::column || node_of_[value] == kNone) continue;
      const tenon_dtype type = recipe_.code[value].type;
      if (recipe_.primitive == TENON_REDUCE && flow_[value].varying && flow_[value].loop == kNone &&
          type != TENON_BOOL && type != TENON_NO_DTYPE && history_[value].node == kNone) {
        history_[value] = {schedule_.passes.size() - 1, node_of_[value]};
      }
      node_of_[value] = kNone;
    }
  }

  // Whether the value is in a row buffer. Puts it in one if that beats computing it again.
  bool keep_from_earlier_pass(Value value) {
    constexpr int kWorthKeeping = 3;
    History& history = history_[value];
    if (history.node == kNone) return false;
    if (history.row_buffer >= 0) return true;
    if (recomputing_cost(value, kWorthKeeping) < kWorthKeeping) return false;
    history.row_buffer = schedule_.row_buffers;
    schedule_.row_buffers += is_wide(recipe_.code[value].type) ? 2 : 1;
    add(schedule_.passes[history.pass].columns,
        {.op = kOpKeep, .a = history.node, .imm = history.row_buffer});
    return true;
  }

  // Stops counting at `limit`.
  int recomputing_cost(Value value, int limit) const {
    if (value == kNone || !flow_[value].varying) return 0;
    if (history_[value].row_buffer >= 0) return 1;
    const tenon_instruction& instruction = recipe_.code[value];
    if (instruction.op == TENON_OP_LOAD && schedule_.access[instruction.imm] > Access::contiguous) {
      return limit;
    }
    int cost = instruction_cost(instruction.op);
    for (const Value need : flow_.needs(value)) {
      if (cost < limit) cost += recomputing_cost(need, limit - cost);
    }
    return cost;
  }

  void translate(Value value) {
    const auto& [op, type, reserved, a, b, c, imm] = recipe_.code[value];
    Node node{op, type, renamed(a), renamed(b), renamed(c), imm, flow_[value].varying};
    switch (op) {
      case TENON_OP_STATE: node_of_[value] = states_[imm]; return;
      case TENON_OP_LOOP: node_of_[value] = open_loop(value); return;
      case TENON_OP_CARRY: node_of_[value] = add_carry(node); return;
      case TENON_OP_NEXT: loops_.back().updates.emplace_back(node.a, node.b); return;
      case TENON_OP_END: close_loop(node.b); return;
      // Uniform gathers and checks need no guard, since some column is still in the loop.
      case TENON_OP_GATHER:
        if (node.varying) node.b = both(node.b, guard());
        break;
      case TENON_OP_CHECK:
        if (node.varying && guard() != kNone) {
          const Value idle = add(Level::column, {TENON_OP_NOT, TENON_BOOL, guard()});
          node.a = add(Level::column, {TENON_OP_OR, TENON_BOOL, node.a, idle});
        }
        break;
      default: break;
    }
    node_of_[value] = add(flow_[value].level, node);
  }

  // Puts a CARRY just before the innermost LOOP. Nothing that it reads comes after that.
  Value add_carry(const Node& carry) {
    Section& columns = pass().columns;
    const Value added = declare(carry);
    columns.insert(std::ranges::find(columns, loops_.back().counter), added);
    return added;
  }

  // Returns the counter.
  Value open_loop(Value value) {
    OpenLoop loop{.staying = kNone, .diverges = flow_.diverges(value)};
    loop.counter = add(Level::column, {TENON_OP_CARRY, TENON_INT64, constant(TENON_INT64, 0)});
    if (recipe_.code[flow_[value].closer].b != kNone) {
      loop.staying = add(Level::column, {.op = TENON_OP_CARRY,
                                         .type = TENON_BOOL,
                                         .a = constant(TENON_BOOL, 1),
                                         .varying = loop.diverges});
    }
    add(Level::column, {TENON_OP_LOOP});
    const Value trips = renamed(recipe_.code[value].a);
    const Value below = add(Level::column, {TENON_OP_LT, TENON_BOOL, loop.counter, trips});
    loop.running = both(below, loop.staying);
    if (loop.diverges) loop.running = both(loop.running, guard());
    loop.guard = loop.diverges ? loop.running : guard();
    add(Level::column, {.op = kOpWhile, .a = loop.running});
    return loops_.emplace_back(std::move(loop)).counter;
  }

  void close_loop(Value stays) {
    OpenLoop loop = std::move(loops_.back());
    loops_.pop_back();
    for (auto& [carry, next] : loop.updates) {
      if (!loop.diverges) continue;
      next = add(Level::column, {TENON_OP_SELECT, node(carry).type, loop.running, next, carry});
    }
    if (stays != kNone) loop.updates.emplace_back(loop.staying, both(loop.running, stays));
    loop.updates.emplace_back(
        loop.counter,
        add(Level::column, {TENON_OP_ADD, TENON_INT64, loop.counter, constant(TENON_INT64, 1)}));
    // The updates take effect together, so one that reads an overwritten CARRY reads a copy.
    std::vector<Value> overwritten;
    for (auto& [carry, next] : loop.updates) {
      overwritten.push_back(carry);
      if (std::ranges::count(overwritten, next) == 0) continue;
      next = add(Level::column, {TENON_OP_CARRY, node(next).type, next});
    }
    for (const auto& [carry, next] : loop.updates) {
      add(Level::column, {.op = TENON_OP_NEXT, .a = carry, .b = next});
    }
    add(Level::column, {TENON_OP_END});
  }

  const Recipe& recipe_;
  Schedule& schedule_;
  const Dataflow flow_;
  std::vector<Value> node_of_;
  std::vector<History> history_;
  std::vector<Value> states_;
  std::vector<OpenLoop> loops_;
};

}  // namespace

Schedule::Schedule(const Recipe& recipe, std::vector<Access> operand_access, int lanes)
    : primitive(recipe.primitive),
      dtypes(recipe.dtypes),
      access(std::move(operand_access)),
      pack_lanes(lanes) {
  Scheduler(recipe, *this).run();
}

}  // namespace tenon::cpu
