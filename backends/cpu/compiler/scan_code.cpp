#include "compiler/scan_code.hpp"

namespace tenon::cpu {

ScanCode::ScanCode(RegisterCode& registers, const Schedule& schedule, NodeCode& nodes,
                   const Fold& fold)
    : as_(registers.assembler()),
      registers_(registers),
      schedule_(schedule),
      nodes_(nodes),
      fold_(fold),
      packs_(registers),
      total_(tuple_of(fold, [&](size_t state) {
        return PackCode(registers, true)
            .copy(type_of(state), nodes.pack(fold.identities[state], 0));
      })) {
  for (int reach = 1; reach < as_.lanes() && !is_rounded(schedule, fold); reach *= 2) {
    leaders_.push_back(registers.first_lanes(as_.constant(Bank::general, reach)));
  }
}

void ScanCode::emit(int index) {
  const Tuple values =
      tuple_of(fold_, [&](size_t state) { return nodes_.pack(fold_.values[state], index); });
  const Tuple states = is_rounded(schedule_, fold_) ? in_sequence(values) : by_doubling(values);
  for (size_t state = 0; state < states.size(); ++state) {
    nodes_.set_pack(fold_.states[state], index, states[state]);
  }
}

Tuple ScanCode::in_sequence(const Tuple& values) {
  const tenon_dtype type = type_of(0);
  const int size = plugin::dtype_size(type);
  const uint16_t op = schedule_.nodes[fold_.results[0]].op;
  MemoryCode memory(registers_, size);
  const Place staged{};
  memory.store(staged, values[0]);
  for (int lane = 0; lane < as_.lanes(); ++lane) {
    const Xbyak::Address element = as_.ptr[as_.at(staged + lane * size)];
    const Xmm total = as_.in_out<Xmm>(total_[0].low);
    if (op == TENON_OP_ADD) {
      size == 8 ? as_.vaddsd(total, total, element) : as_.vaddss(total, total, element);
    } else {
      size == 8 ? as_.vmulsd(total, total, element) : as_.vmulss(total, total, element);
    }
    memory.store_first(staged + lane * size, total_[0]);
  }
  return {memory.load(staged)};
}

Tuple ScanCode::by_doubling(Tuple values) {
  for (size_t step = 0; step < leaders_.size(); ++step) {
    const Tuple earlier = tuple_of(fold_, [&](size_t state) {
      return packs_.shift_up(type_of(state), values[state], 1 << step);
    });
    const Tuple combined = nodes_.combine(fold_, earlier, values);
    values = tuple_of(fold_, [&](size_t state) {
      return packs_.select(type_of(state), leaders_[step], values[state], combined[state]);
    });
  }
  values = nodes_.combine(fold_, total_, values);
  for (size_t state = 0; state < values.size(); ++state) {
    const tenon_dtype type = type_of(state);
    packs_.assign(total_[state],
                  packs_.spread(type, packs_.shift_up(type, Pack(values[state].high), 1)));
  }
  return values;
}

}  // namespace tenon::cpu
