// The loops over a tile's rows and columns, and the folds of a reduce.
#include "compiler/compiler.hpp"

#include <algorithm>
#include <cstddef>

#include "compiler/known_truths.hpp"
#include "compiler/node_code.hpp"
#include "compiler/scan_code.hpp"
#include "interpreter/operations.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;

// Guesses, which only weigh values against each other for registers.
constexpr double kRowTrips = 4;
constexpr double kColumnTrips = 8;

Virtual read_tile(Assembler& as, size_t offset) {
  const Virtual field = as.fresh(Bank::general);
  as.mov(as.out<Reg64>(field), as.ptr[as.rdi + offset]);
  return field;
}

struct TileFields {
  Virtual rows;
  Virtual columns;
  Virtual parameters;
};

class TileCode {
 public:
  // The main loops take `interleaved` packs at a time, to hide the instructions' latency.
  static void emit(RegisterCode& registers, const Schedule& schedule, int interleaved) {
    Assembler& as = registers.assembler();
    as.begin_function();
    const TileFields fields{read_tile(as, offsetof(Tile, rows)),
                            read_tile(as, offsetof(Tile, columns)),
                            read_tile(as, offsetof(Tile, parameters))};
    as.mov(as.rdi, as.ptr[as.rdi + offsetof(Tile, cursors)]);
    TileCode(registers, schedule, interleaved, fields).emit_rows();
    as.end_function();
  }

 private:
  TileCode(RegisterCode& registers, const Schedule& schedule, int interleaved,
           const TileFields& fields)
      : as_(registers.assembler()),
        registers_(registers),
        schedule_(schedule),
        interleaved_(interleaved),
        rows_(fields.rows),
        columns_(fields.columns),
        operands_(registers, schedule, columns_),
        nodes_(registers, schedule, operands_, fields.parameters),
        packs_(registers) {}

  void emit_rows() {
    divide_columns();
    nodes_.emit(schedule_.setup, {});
    Label next_row;
    as_.begin_loop(next_row, kRowTrips);
    for (const Pass& pass : schedule_.passes) emit_pass(pass);
    operands_.move_to_next_row();
    as_.dec(as_.in_out<Reg64>(rows_));
    as_.jump(Condition::nonzero, next_row);
    as_.end_loop();
    as_.mov(as_.eax, kPassed);
    as_.return_from_function();
    nodes_.emit_failures();
  }

  // What the loops over columns need is the same in every row.
  void divide_columns() {
    const auto masked = [&](int bits) {
      const Virtual count = as_.copy(columns_);
      as_.and_(as_.in_out<Reg64>(count), bits);
      return count;
    };
    for (int packs = 1; packs <= interleaved_; packs *= 2) {
      ends_[packs] = masked(-as_.lanes() * packs);
    }
    ragged_count_ = masked(as_.lanes() - 1);
    ragged_lanes_ = registers_.first_lanes(ragged_count_);
  }

  void emit_pass(const Pass& pass) {
    nodes_.emit(pass.row, {});
    if (!pass.visits_columns()) return;
    const bool scans = schedule_.primitive == TENON_SCAN;
    if (scans) scan_.emplace(registers_, schedule_, nodes_, *pass.fold);
    if (pass.fold && !scans) start_fold(*pass.fold);
    const Virtual column = as_.fresh(Bank::general);
    as_.mov(as_.out<Reg32>(column), 0);
    const int packs = pass.fold ? std::min(interleaved_, pass.fold->packs) : interleaved_;
    if (packs > 1) emit_whole_packs(pass, {column, packs}, kColumnTrips);
    emit_whole_packs(pass, {column, 1}, packs > 1 ? 1 : kColumnTrips);
    emit_ragged_end(pass, column);
    if (pass.fold && !scans) finish_fold(*pass.fold);
  }

  void emit_whole_packs(const Pass& pass, const Group& group, double trips) {
    Label next, done;
    const Virtual end = ends_.at(group.packs);
    as_.cmp(as_.in<Reg64>(group.column), as_.operand(end));
    as_.jump(Condition::not_less, done);
    as_.begin_loop(next, trips);
    emit_group(pass, group);
    as_.add(as_.in_out<Reg64>(group.column), as_.lanes() * group.packs);
    as_.cmp(as_.in<Reg64>(group.column), as_.operand(end));
    as_.jump(Condition::less, next);
    as_.end_loop();
    as_.bind(done);
  }

  void emit_ragged_end(const Pass& pass, Virtual column) {
    Label done;
    as_.cmp(as_.operand(ragged_count_), 0);
    as_.jump(Condition::zero, done);
    const Virtual live = as_.copy(ragged_lanes_);
    for (int most = fewest_lanes(pass); most < as_.lanes(); most *= 2) {
      Label longer;
      as_.cmp(as_.operand(ragged_count_), most);
      as_.jump(Condition::above, longer);
      emit_group(pass, {.column = column, .live = live, .halved = true, .most = most});
      as_.jump(Condition::always, done);
      as_.bind(longer);
    }
    emit_group(pass, {column, 1, live});
    as_.bind(done);
  }

  // A masked load waits for every cache line that its register spans. So a short pass that reads
  // rows from all over an operand gets versions with smaller registers, from this many lanes up.
  int fewest_lanes(const Pass& pass) const {
    constexpr size_t kLongestCopied = 48;
    constexpr int kSmallestRegister = 16;
    int lanes = as_.lanes();
    if (scan_ || pass.columns.size() > kLongestCopied) return lanes;
    for (const Value value : pass.columns) {
      const Node& node = schedule_.nodes[value];
      if (node.op == TENON_OP_GATHER && !schedule_.nodes[node.a].varying &&
          schedule_.access[node.imm] == Access::contiguous) {
        lanes = std::min(lanes, kSmallestRegister / operands_.size_of(node.imm));
      }
    }
    return lanes;
  }

  void emit_group(const Pass& pass, const Group& group) {
    const auto scan = std::ranges::find(pass.columns, kOpScan,
                                        [&](Value value) { return schedule_.nodes[value].op; });
    nodes_.emit({pass.columns.begin(), scan}, group);
    if (scan_) {
      for (int index = 0; index < group.packs; ++index) scan_->emit(index);
      nodes_.emit({scan + 1, pass.columns.end()}, group);
    } else if (pass.fold) {
      accumulate(*pass.fold, group);
    }
  }

  tenon_dtype state_type(const Fold& fold, size_t state) const {
    return schedule_.nodes[fold.states[state]].type;
  }

  void start_fold(const Fold& fold) {
    queue_.resize(fold.packs);
    for (Tuple& accumulator : queue_) {
      accumulator = tuple_of(fold, [&](size_t state) {
        return packs_.copy(state_type(fold, state), nodes_.pack(fold.identities[state], 0));
      });
    }
  }

  void accumulate(const Fold& fold, const Group& group) {
    std::vector<Tuple> moved(queue_.begin() + group.packs, queue_.end());
    for (int index = 0; index < group.packs; ++index) {
      const Tuple values =
          tuple_of(fold, [&](size_t state) { return nodes_.pack(fold.values[state], index); });
      Tuple& combined = moved.emplace_back(nodes_.combine(fold, queue_[index], values));
      for (size_t state = 0; group.live && state < combined.size(); ++state) {
        combined[state] = packs_.select(state_type(fold, state), group.live, combined[state],
                                        queue_[index][state]);
      }
    }
    for (size_t place = 0; place < queue_.size(); ++place) {
      for (size_t state = 0; state < fold.states.size(); ++state) {
        packs_.assign(queue_[place][state], moved[place][state]);
      }
    }
  }

  void finish_fold(const Fold& fold) {
    for (int half = fold.packs / 2; half > 0; half /= 2) {
      for (int place = 0; place < half; ++place) {
        queue_[place] = nodes_.combine(fold, queue_[place], queue_[place + half]);
      }
    }
    Tuple total = queue_[0];
    for (int half = as_.lanes() / 2; half > 0; half /= 2) {
      const Tuple later = tuple_of(fold, [&](size_t state) {
        return packs_.shift_down(state_type(fold, state), total[state], half);
      });
      total = nodes_.combine(fold, total, later, true);
    }
    for (size_t state = 0; state < total.size(); ++state) {
      nodes_.set_uniform(fold.states[state], packs_.spread(state_type(fold, state), total[state]));
    }
  }

  Assembler& as_;
  RegisterCode& registers_;
  const Schedule& schedule_;
  int interleaved_;
  Virtual rows_;
  Virtual columns_;
  std::map<int, Virtual> ends_;  // Of the whole groups of so many packs.
  Virtual ragged_count_;
  Virtual ragged_lanes_;
  OperandCode operands_;
  NodeCode nodes_;
  PackCode packs_;
  std::vector<Tuple> queue_;
  std::optional<ScanCode> scan_;
};

}  // namespace

MachineCode compile(const Schedule& source) {
  const InstructionSet host = host_instruction_set();
  const bool avx512 = host == InstructionSet::avx512;
  if (host == InstructionSet::other) return {};
  const Schedule schedule = with_known_truths(source);
  // Interleaves as many packs as the registers hold, while the loops fit the instruction cache.
  constexpr int64_t kLongestLoop = 600;
  // Two writes of a scatter may meet, so it takes its packs in order, unless one only sets a flag.
  const auto writes_values = [&](const Node& node) {
    return node.op == kOpScatter &&
           (node.rule != TENON_SCATTER_SET || schedule.nodes[node.a].op != TENON_OP_CONST ||
            schedule.nodes[node.b].varying || schedule.access[node.imm] != Access::broadcast);
  };
  int packs = std::ranges::count_if(schedule.nodes, writes_values) > 1 ? 1 : NodeCode::kMostPacks;
  while (packs > 1 &&
         packs * std::ranges::count_if(schedule.nodes, &Node::varying) > kLongestLoop) {
    packs /= 2;
  }
  for (;; packs /= 2) {
    Assembler as(avx512);
    const std::unique_ptr<RegisterCode> registers = avx512 ? avx512_code(as) : avx2_code(as);
    TileCode::emit(*registers, schedule, packs);
    as.allocate();
    if (packs > 1 && as.spills_within(kRowTrips * kColumnTrips) > packs) continue;
    TileCode::emit(*registers, schedule, packs);
    return as.finish();
  }
}

}  // namespace tenon::cpu
