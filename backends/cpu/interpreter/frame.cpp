// One run of the interpreter.
#include <algorithm>
#include <cstring>

#include "engine/scratch.hpp"
#include "interpreter/interpreter.hpp"

namespace tenon::cpu {

class Interpreter::Frame {
 public:
  Frame(const Interpreter& interpreter, const Tile& tile, std::byte* scratch)
      : schedule_(interpreter.schedule_),
        nodes_(schedule_.nodes.data()),
        steps_(interpreter.steps_.data()),
        tile_(tile),
        scratch_(scratch),
        staging_{scratch + interpreter.staging_, kVarying},
        row_buffers_(scratch + interpreter.scratch_bytes_),
        lanes_(reinterpret_cast<Lanes*>(scratch) + 1) {
    lanes_[TENON_NO_VALUE] = {};
    for (Value value = 0; value < std::ssize(schedule_.nodes); ++value) {
      lanes_[value] = {home(value), nodes_[value].varying ? kVarying : 0};
    }
  }

  int run() {
    if (!execute(schedule_.setup, 1)) return failed_check_;
    for (row_ = 0; row_ < tile_.rows; ++row_) {
      for (const Pass& pass : schedule_.passes) {
        if (!run_pass(pass)) return failed_check_;
      }
    }
    return kPassed;
  }

 private:
  std::byte* home(Value value) const { return scratch_ + steps_[value].home; }
  size_t size_of(Value value) const { return lane_size(nodes_[value].type); }
  int64_t address(int64_t operand) const {
    const Cursor& cursor = tile_.cursors[operand];
    return cursor.address + row_ * cursor.row_step + column_ * cursor.column_step;
  }
  std::byte* row_buffer(int64_t index, Value value) const {
    return row_buffers_ + Schedule::row_buffer_offset(index, tile_.columns) +
           column_ * size_of(value);
  }
  // Runs a node's operation, which has one input.
  void convert(Value node, std::byte* out, const Lanes& input, size_t count) const {
    steps_[node].operation(out, input, input, input, count);
  }

  bool run_pass(const Pass& pass) {
    column_ = 0;
    if (!execute(pass.row, 1)) return false;
    if (!pass.visits_columns()) return true;
    fold_ = pass.fold ? &*pass.fold : nullptr;
    const bool reduces = fold_ != nullptr && schedule_.primitive == TENON_REDUCE;
    if (fold_ != nullptr) start_fold();
    for (; column_ < tile_.columns; column_ += kBlock) {
      const auto count = static_cast<size_t>(std::min(kBlock, tile_.columns - column_));
      if (!execute(pass.columns, count)) return false;
      if (reduces) accumulate(count);
    }
    if (reduces) finish_fold();
    return true;
  }

  // Returns false if a check fails.
  bool execute(const Section& section, size_t columns) {
    for (size_t place = 0; place < section.size(); ++place) {
      const Value value = section[place];
      const Node& node = nodes_[value];
      const Step& step = steps_[value];
      const size_t count = node.varying ? columns : 1;
      const Lanes& a = lanes_[node.a];
      switch (node.op) {
        case TENON_OP_CONST: fill(value, lane_bits(node.type, node.imm)); break;
        case TENON_OP_PARAM: fill(value, lane_bits(node.type, tile_.parameters[node.imm])); break;
        case TENON_OP_POSITION: count_positions(value, count); break;
        case TENON_OP_LOAD: load(value, address(node.imm), count); break;
        case TENON_OP_GATHER: gather(value, count); break;
        case TENON_OP_NARROW:
          convert(value, staging_.data, a, count);
          step.widening(home(value), staging_, staging_, staging_, count);
          break;
        case TENON_OP_LOOP: break;
        case TENON_OP_NEXT: convert(value, home(node.a), lanes_[node.b], count); break;
        case TENON_OP_END: place = step.jump; break;
        case kOpWhile:
          if (!contains(a, -1, count)) place = step.jump;
          break;
        case TENON_OP_CHECK:
          if (!contains(a, 0, count)) break;
          failed_check_ = static_cast<int>(node.imm);
          return false;
        case kOpStore: store(value, count); break;
        case kOpScatter:
          scatter_elements(schedule_.dtypes[node.imm], node.rule, address(node.imm),
                           tile_.cursors[node.imm].column_step, a, lanes_[node.b], lanes_[node.c],
                           count);
          break;
        case kOpKeep: convert(value, row_buffer(node.imm, node.a), a, count); break;
        case kOpRecall: lanes_[value].data = row_buffer(node.imm, value); break;
        case kOpScan: scan(count); break;
        default:
          if (step.store != TENON_NO_VALUE) {
            lanes_[value].data =
                count % kPack == 0 ? memory_at(address(nodes_[step.store].imm)) : home(value);
          }
          step.operation(lanes_[value].data, a, lanes_[node.b], lanes_[node.c], count);
      }
    }
    return true;
  }

  static bool contains(const Lanes& bools, int32_t truth, size_t count) {
    const auto* lanes = bools.from<int32_t>(0);
    int32_t found = 0;
#pragma omp simd reduction(| : found)
    for (size_t lane = 0; lane < count; ++lane) found |= ~(lanes[lane] ^ truth);
    return found != 0;
  }

  void fill(Value value, int64_t bits) const {
    if (is_wide(nodes_[value].type)) {
      std::fill_n(reinterpret_cast<int64_t*>(home(value)), kPack, bits);
    } else {
      std::fill_n(reinterpret_cast<int32_t*>(home(value)), kPack, static_cast<int32_t>(bits));
    }
  }

  void count_positions(Value value, size_t count) const {
    const int64_t first = address(nodes_[value].imm);
    const int64_t step = tile_.cursors[nodes_[value].imm].column_step;
    const int64_t padded = round_up(static_cast<int64_t>(count), kPack);
    auto* lanes = reinterpret_cast<int64_t*>(home(value));
#pragma omp simd
    for (int64_t lane = 0; lane < padded; ++lane) lanes[lane] = first + lane * step;
  }

  // Zeros in the unused lanes keep stale subnormals and NaNs off slow paths.
  void clear_last_staged_pack(int size, size_t count) const {
    std::memset(staging_.data + (count - 1) / kPack * kPack * size, 0, size_t{kPack} * size);
  }

  void load(Value value, int64_t from, size_t count) {
    const Node& node = nodes_[value];
    const int size = plugin::dtype_size(schedule_.dtypes[node.imm]);
    const int64_t step = tile_.cursors[node.imm].column_step;
    lanes_[value].data = home(value);
    if (step == size && count % kPack == 0) {
      if (steps_[value].borrows) {
        lanes_[value].data = memory_at(from);
      } else {
        convert(value, home(value), {memory_at(from), kVarying}, count);
      }
      return;
    }
    if (node.varying) clear_last_staged_pack(size, count);
    copy_elements(size, staging_.data, size, memory_at(from), step, node.varying ? count : kPack);
    convert(value, home(value), staging_, count);
  }

  void gather(Value value, size_t count) {
    const Node& node = nodes_[value];
    const int size = plugin::dtype_size(schedule_.dtypes[node.imm]);
    const Lanes& offsets = lanes_[node.a];
    const Lanes& mask = lanes_[node.b];
    if (!nodes_[node.a].varying && !contains(mask, 0, nodes_[node.b].varying ? count : 1)) {
      load(value, address(node.imm) + *offsets.from<int64_t>(0) * size, count);
      return;
    }
    clear_last_staged_pack(size, count);
    gather_elements(size, staging_.data, address(node.imm), tile_.cursors[node.imm].column_step,
                    offsets, mask, count);
    lanes_[value].data = home(value);
    convert(value, home(value), staging_, count);
  }

  void store(Value value, size_t count) const {
    const Node& node = nodes_[value];
    const int size = plugin::dtype_size(schedule_.dtypes[node.imm]);
    const int64_t step = tile_.cursors[node.imm].column_step;
    std::byte* to = memory_at(address(node.imm));
    if (step == size && count % kPack == 0) {
      if (steps_[node.a].store != value) convert(value, to, lanes_[node.a], count);
      return;
    }
    convert(value, staging_.data, lanes_[node.a], count);
    copy_elements(size, to, step, staging_.data, size, count);
  }

  // The running combination of state `index`.
  std::byte* total(size_t index) const { return home(fold_->earlier[index]); }
  size_t state_count() const { return fold_->states.size(); }
  size_t accumulator_lanes() const {
    return static_cast<size_t>(schedule_.pack_lanes) * fold_->packs;
  }

  // Combines the tuples at `earlier(index)` and `later(index)`, and writes to `result(index)`.
  template <class Earlier, class Later, class Result>
  void combine(size_t count, const Earlier& earlier, const Later& later, const Result& result) {
    for (size_t index = 0; index < state_count(); ++index) {
      lanes_[fold_->earlier[index]].data = earlier(index);
      lanes_[fold_->later[index]] = later(index);
    }
    execute(fold_->combine, count);
    for (size_t index = 0; index < state_count(); ++index) {
      const Value value = fold_->results[index];
      std::memcpy(result(index), home(value), count * size_of(value));
    }
  }

  void start_fold() const {
    for (size_t index = 0; index < state_count(); ++index) {
      convert(fold_->earlier[index], total(index), lanes_[fold_->identities[index]],
              accumulator_lanes());
    }
  }

  void accumulate(size_t count) {
    const auto totals = [&](size_t index) { return total(index); };
    for (size_t first = 0; first < count; first += accumulator_lanes()) {
      const auto values = [&](size_t index) {
        const Value value = fold_->values[index];
        const auto [data, index_mask] = lanes_[value];
        return Lanes{data + (first & index_mask) * size_of(value), index_mask};
      };
      combine(std::min(accumulator_lanes(), count - first), totals, values, totals);
    }
  }

  void finish_fold() {
    // The accumulators haven't moved, so put them in the order that their queue would now have.
    const size_t front = round_up(tile_.columns, schedule_.pack_lanes) % accumulator_lanes();
    for (size_t index = 0; index < state_count(); ++index) {
      const size_t size = size_of(fold_->states[index]);
      std::memcpy(total(index) + accumulator_lanes() * size, total(index), front * size);
    }
    const auto from_lane = [&](size_t lane, size_t index) {
      return total(index) + (front + lane) * size_of(fold_->states[index]);
    };
    const auto low = [&](size_t index) { return from_lane(0, index); };
    for (size_t half = accumulator_lanes() / 2; half > 0; half /= 2) {
      combine(
          half, low, [&](size_t index) { return Lanes{from_lane(half, index), kVarying}; }, low);
    }
    for (size_t index = 0; index < state_count(); ++index) {
      const int size = lane_size(nodes_[fold_->states[index]].type);
      copy_elements(size, home(fold_->states[index]), size, low(index), 0, kPack);
    }
  }

  void scan(size_t count) {
    const std::vector<Value>& states = fold_->states;
    for (size_t index = 0; index < state_count(); ++index) {
      convert(states[index], home(states[index]), lanes_[fold_->values[index]], count);
    }
    if (const Prefix prefix = steps_[states[0]].prefix) {
      prefix(home(states[0]), total(0), count);
      return;
    }
    const auto from_lane = [&](size_t lane) {
      return
          [&, lane](size_t index) { return home(states[index]) + lane * size_of(states[index]); };
    };
    // After each step, a lane holds the combination of twice as many elements up to it.
    const auto extend = [&](size_t lanes, const auto& earlier, size_t first) {
      const auto later = from_lane(first);
      combine(lanes, earlier, [&](size_t index) { return Lanes{later(index), kVarying}; }, later);
    };
    for (size_t first = 0; first < count; first += schedule_.pack_lanes) {
      const size_t lanes = std::min<size_t>(schedule_.pack_lanes, count - first);
      for (size_t reach = 1; reach < lanes; reach *= 2) {
        extend(lanes - reach, from_lane(first), first + reach);
      }
      extend(lanes, [&](size_t index) { return total(index); }, first);
      for (size_t index = 0; index < state_count(); ++index) {
        const int size = lane_size(nodes_[states[index]].type);
        copy_elements(size, total(index), size, from_lane(first + lanes - 1)(index), 0, kPack);
      }
    }
  }

  const Schedule& schedule_;
  const Node* nodes_;
  const Step* steps_;
  const Tile& tile_;
  std::byte* scratch_;
  Lanes staging_;
  std::byte* row_buffers_;
  Lanes* lanes_;  // For each node, and for TENON_NO_VALUE.
  const Fold* fold_ = nullptr;
  int64_t row_ = 0;
  int64_t column_ = 0;
  int failed_check_ = kPassed;
};

int Interpreter::run(const Tile& tile) const {
  Scratch scratch(scratch_bytes_ +
                  Schedule::row_buffer_offset(schedule_.row_buffers, tile.columns));
  return Frame(*this, tile, scratch.data()).run();
}

}  // namespace tenon::cpu
