// Decides, once for each schedule, how each node is run and where its lanes are kept.
#include "interpreter/interpreter.hpp"

#include <algorithm>
#include <string>
#include <tenon/plugin/guard.hpp>

namespace tenon::cpu {

Interpreter::Interpreter(const Schedule& schedule)
    : schedule_(schedule), steps_(schedule.nodes.size()) {
  reserve(std::ssize(steps_) * int64_t{sizeof(Lanes)} + int64_t{sizeof(Lanes)});
  staging_ = reserve(kBlock * int64_t{sizeof(int64_t)});
  for (Value value = 0; value < std::ssize(steps_); ++value) choose_operation(value);
  assign_homes(schedule.setup, {});
  for (const Pass& pass : schedule.passes) {
    link_loops(pass.row);
    link_loops(pass.columns);
    avoid_copies(pass);
    assign_homes(pass.row, {});
    assign_homes(pass.columns, pass.fold ? pass.fold->values : std::span<const Value>());
    if (!pass.fold) continue;
    const Fold& fold = *pass.fold;
    assign_homes(fold.combine, fold.results);
    // The running combination is kept in the homes of the earlier tuple.
    for (const Value value : fold.earlier) steps_[value].home = reserve_for(value);
    for (const Value value : fold.states) steps_[value].home = reserve_for(value);
    choose_prefix(fold);
  }
}

void Interpreter::choose_operation(Value value) {
  const Node& node = schedule_.nodes[value];
  const auto type_of = [&](Value input) { return schedule_.nodes[input].type; };
  Step& step = steps_[value];
  switch (node.op) {
    case TENON_OP_CONST:
    case TENON_OP_PARAM:
    case TENON_OP_POSITION:
    case TENON_OP_LOOP:
    case TENON_OP_END:
    case TENON_OP_CHECK:
    case kOpWhile:
    case kOpScatter:
    case kOpRecall:
    case kOpScan: return;
    case TENON_OP_LOAD:
    case TENON_OP_GATHER: step.operation = find_widening(schedule_.dtypes[node.imm]); return;
    case kOpStore: step.operation = find_narrowing(schedule_.dtypes[node.imm]); return;
    case TENON_OP_NARROW:
      step.operation = find_narrowing(static_cast<tenon_dtype>(node.imm));
      step.widening = find_widening(static_cast<tenon_dtype>(node.imm));
      return;
    case TENON_OP_ARGUMENT:
    case TENON_OP_STATE: step.operation = find_arithmetic(TENON_OP_CARRY, node.type); return;
    case TENON_OP_NEXT:
    case kOpKeep: step.operation = find_arithmetic(TENON_OP_CARRY, type_of(node.a)); return;
    case TENON_OP_CAST: step.operation = find_cast(type_of(node.a), node.type); return;
    case TENON_OP_SELECT: step.operation = find_arithmetic(node.op, node.type); return;
    default: break;
  }
  if (node.op >= TENON_OP_FIRST_LOWERED) {
    step.operation = find_math(node.op, node.type);
  } else if (node.a != TENON_NO_VALUE) {
    step.operation = find_arithmetic(node.op, type_of(node.a));
  }
  if (step.operation == nullptr) {
    throw plugin::Failure(TENON_ERROR_NOT_IMPLEMENTED, "the cpu backend has no instruction " +
                                                           std::to_string(node.op) + " for dtype " +
                                                           std::to_string(node.type));
  }
}

void Interpreter::choose_prefix(const Fold& fold) {
  const Value state = fold.states[0];
  steps_[state].prefix =
      find_prefix(sole_instruction(schedule_, fold), schedule_.nodes[state].type);
}

void Interpreter::link_loops(const Section& section) {
  struct Open {
    size_t start;
    Value test;
  };
  std::vector<Open> open;
  for (size_t place = 0; place < section.size(); ++place) {
    const Value value = section[place];
    switch (schedule_.nodes[value].op) {
      case TENON_OP_LOOP: open.push_back({place, TENON_NO_VALUE}); break;
      case kOpWhile: open.back().test = value; break;
      case TENON_OP_END:
        steps_[value].jump = open.back().start;
        steps_[open.back().test].jump = place;
        open.pop_back();
        break;
      default: break;
    }
  }
}

void Interpreter::avoid_copies(const Pass& pass) {
  const auto is_plain = [&](const Node& node) {
    const tenon_dtype dtype = schedule_.dtypes[node.imm];
    return schedule_.access[node.imm] == Access::contiguous && dtype != TENON_BOOL &&
           dtype == plugin::value_type(dtype);
  };
  std::vector<Value> stores;
  for (const Value value : pass.columns) {
    const Node& node = schedule_.nodes[value];
    if (node.op == TENON_OP_LOAD || node.op == TENON_OP_GATHER) {
      steps_[value].borrows = is_plain(node);
    }
    if (node.op == kOpStore) stores.push_back(value);
  }
  // One store may overwrite the input that another is about to write out.
  if (stores.size() > 1) {
    for (const Value store : stores) steps_[schedule_.nodes[store].a].borrows = false;
  }
  if (stores.empty() || stores[0] == pass.columns[0]) return;
  // The node just before the first store is the last to read any input.
  const Value last = *(std::ranges::find(pass.columns, stores[0]) - 1);
  const Node& node = schedule_.nodes[last];
  const Node& store = schedule_.nodes[stores[0]];
  if (store.a == last && is_plain(store) && node.varying && node.op >= TENON_OP_ADD &&
      node.op <= TENON_OP_SHRU) {
    steps_[last].store = stores[0];
  }
}

// Varying values share homes once they are dead, unless they are among the section's `results`.
void Interpreter::assign_homes(const Section& section, std::span<const Value> results) {
  constexpr size_t kElsewhere = SIZE_MAX;
  std::vector<size_t> defined(steps_.size(), kElsewhere);
  std::vector<size_t> last_use(steps_.size(), 0);
  std::vector<std::pair<size_t, size_t>> loops;  // The open ones' first and last places.
  for (size_t place = 0; place < section.size(); ++place) {
    const Value value = section[place];
    const Node& node = schedule_.nodes[value];
    defined[value] = last_use[value] = place;
    if (node.op == TENON_OP_LOOP) {
      const auto test =
          std::find_if(section.begin() + static_cast<ptrdiff_t>(place), section.end(),
                       [&](Value next) { return schedule_.nodes[next].op == kOpWhile; });
      loops.emplace_back(place, steps_[*test].jump);
    }
    if (node.op == TENON_OP_END) loops.pop_back();
    for (const Value input : {node.a, node.b, node.c}) {
      if (input == TENON_NO_VALUE) continue;
      last_use[input] = std::max(last_use[input], place);
      for (const auto& [first, last] : loops) {
        if (defined[input] < first) last_use[input] = std::max(last_use[input], last);
      }
    }
  }
  for (const Value value : results) last_use[value] = section.size();

  std::vector<std::vector<Value>> dying(section.size() + 1);
  std::vector<size_t> vacant[2];
  for (size_t place = 0; place < section.size(); ++place) {
    const Value value = section[place];
    const Node& node = schedule_.nodes[value];
    std::vector<size_t>& homes = vacant[is_wide(node.type) ? 1 : 0];
    if (node.type != TENON_NO_DTYPE) {
      if (node.varying && !homes.empty()) {
        steps_[value].home = homes.back();
        homes.pop_back();
      } else {
        steps_[value].home = reserve_for(value);
      }
      if (node.varying) dying[last_use[value]].push_back(value);
    }
    for (const Value dead : dying[place]) {
      vacant[is_wide(schedule_.nodes[dead].type) ? 1 : 0].push_back(steps_[dead].home);
    }
  }
}

size_t Interpreter::reserve(int64_t bytes) {
  const size_t start = scratch_bytes_;
  scratch_bytes_ += round_up(bytes, 64);
  return start;
}

size_t Interpreter::reserve_for(Value value) {
  const Node& node = schedule_.nodes[value];
  // A scan reads whole packs from any lane, so a block has one to spare.
  return reserve((node.varying ? kBlock + kPack : kPack) * lane_size(node.type));
}

}  // namespace tenon::cpu
