#include "drivers/flattening.hpp"

#include <algorithm>
#include <numeric>

#include "interpreter/operations.hpp"

namespace tenon::cpu {
namespace {

constexpr Value kNone = TENON_NO_VALUE;
constexpr int64_t kSmallLaunch = 4096;

// Where a table stays on one zero, its kernel reads the operand as the source's would.
Recipe with_tables(const Recipe& source, int tables) {
  Recipe recipe{.primitive = source.primitive, .dtypes = source.dtypes, .checks = source.checks};
  std::vector<Value> shifts(tables);
  for (Value& shift : shifts) shift = recipe.add_load(recipe.add_operand(TENON_INT64));
  const Value always = recipe.add_source(TENON_OP_CONST, TENON_BOOL, 1);
  const auto add = [&](const tenon_instruction& instruction) {
    recipe.code.push_back(instruction);
    return static_cast<Value>(recipe.code.size() - 1);
  };
  const auto shifted = [&](Value offset, int64_t operand) {
    if (offset == kNone) return shifts[operand];
    return recipe.add(TENON_OP_ADD, TENON_INT64, offset, shifts[operand]);
  };
  std::vector<Value> renamed;
  const auto rename = [&](Value& value) { value = value == kNone ? kNone : renamed[value]; };
  for (tenon_instruction instruction : source.code) {
    for (Value* input : {&instruction.a, &instruction.b, &instruction.c}) rename(*input);
    if (instruction.op == TENON_OP_LOAD) {
      instruction.op = TENON_OP_GATHER;
      instruction.b = always;
    }
    if (instruction.op == TENON_OP_GATHER) instruction.a = shifted(instruction.a, instruction.imm);
    const Value value = add(instruction);
    renamed.push_back(instruction.op == TENON_OP_POSITION ? shifted(value, instruction.imm)
                                                          : value);
  }
  for (Write write : source.writes) {
    for (Value* input : {&write.value, &write.offset, &write.mask}) rename(*input);
    if (write.operand < tables) write.offset = shifted(write.offset, write.operand);
    recipe.writes.push_back(write);
  }
  return recipe;
}

// Whether the operand's stride stays the same through the axes from `first` on.
bool moves_evenly(const tenon_launch& launch, int operand, uint32_t first) {
  const int64_t* strides = launch.operands[operand].strides;
  int64_t stride = strides[launch.rank - 1];
  for (uint32_t axis = launch.rank - 1; axis > first; --axis) {
    stride *= launch.sizes[axis];
    if (launch.sizes[axis - 1] > 1 && strides[axis - 1] != stride) return false;
  }
  return true;
}

// The offsets of the first `columns` elements of the axes from `first` on.
void fill_table(int64_t* table, int64_t columns, const tenon_launch& launch, int operand,
                uint32_t first) {
  table[0] = 0;
  for (int64_t filled = 1, axis = launch.rank - 1; filled < columns; --axis) {
    const int64_t stride = launch.operands[operand].strides[axis];
    const int64_t end = axis == first ? columns : filled * launch.sizes[axis];
    for (int64_t offset = stride, run = filled; filled < end; offset += stride) {
      for (int64_t index = 0; index < run; ++index) table[filled++] = table[index] + offset;
    }
  }
}

std::atomic<int64_t> flattenings_made{0};

}  // namespace

// Laying out a small launch takes longer than running it, so each thread keeps its latest few.
struct Flattening::Remembered {
  static constexpr int kBits = 3;
  static constexpr size_t kMostKeyWords = 96;
  static constexpr int64_t kMostWords = 1024;

  int64_t key[kMostKeyWords];  // The serial number, the rank, the sizes and the strides.
  Cut cut;
  int64_t words[kMostWords];
};

Flattening::Flattening(const Recipe& source)
    : serial_(++flattenings_made),
      operand_count_(static_cast<int>(source.dtypes.size())),
      tables_(operand_count_ -
              static_cast<int>(source.primitive == TENON_SCATTER ? 0 : source.writes.size())),
      is_costly_(source.cost() >= 12),
      longest_row_(host_instruction_set() == InstructionSet::avx2 ? kPack / 4 : kPack / 2),
      routine_(with_tables(source, tables_)) {}

// A short row of a cheap formula costs less than a gather, unless it needs one itself.
bool Flattening::pays(const tenon_launch& launch) const {
  const uint32_t inner = launch.rank - 1;
  if (launch.sizes[inner] == 1 || elements_in(launch, 0, inner) < 4) return false;
  for (int operand = 0; operand < tables_ && !is_costly_; ++operand) {
    if (launch.operands[operand].strides[inner] > 1) return true;
  }
  return is_costly_;
}

Flattening::Cut Flattening::choose_cut(const tenon_launch& launch) const {
  // Tables take time to fill.
  const int64_t capacity = elements_in(launch, 0, launch.rank) < kSmallLaunch ? 128 : 256;
  const auto outputs_allow = [&](uint32_t axis) {
    for (int operand = tables_; operand < operand_count_; ++operand) {
      if (!moves_evenly(launch, operand, axis)) return false;
    }
    return true;
  };
  uint32_t axis = launch.rank - 2;
  while (axis > 0 && elements_in(launch, axis, launch.rank) <= capacity && outputs_allow(axis)) {
    --axis;
  }
  const int64_t size = launch.sizes[axis];
  const int64_t slice = elements_in(launch, axis + 1, launch.rank);
  int64_t length = outputs_allow(axis) ? std::min(capacity / slice, size) : 1;
  const int64_t whole_packs = kPack / std::gcd<int64_t>(kPack, slice);
  if (length < size && length >= whole_packs) length -= length % whole_packs;
  // What a cut leaves over is run last.
  const bool keeps_order = routine_.recipe().primitive == TENON_SCATTER;
  while (keeps_order && axis > 0 && size % length != 0) --length;
  return {axis, length, slice, size / length, size % length * slice};
}

// The new launch's sizes, its operands' and tables' strides, and the tables that are needed.
int64_t Flattening::words_for(const tenon_launch& launch, const Cut& cut) const {
  int64_t words = int64_t{cut.axis + 2} * (1 + operand_count_ + tables_);
  for (int operand = 0; operand < tables_; ++operand) {
    if (!moves_evenly(launch, operand, cut.axis + (cut.length == 1)))
      words += cut.length * cut.slice;
  }
  return words;
}

void Flattening::lay_out(const tenon_launch& launch, const Cut& cut, int64_t* words) const {
  const uint32_t axis = cut.axis;
  const int64_t rank = axis + 2;
  const int64_t columns = cut.length * cut.slice;
  std::copy_n(launch.sizes, axis, words);
  words[axis] = cut.rows;
  words[axis + 1] = columns;
  int64_t* table_strides = words + rank * (1 + operand_count_);
  int64_t* table = std::fill_n(table_strides, rank * tables_, 0);
  for (int operand = 0; operand < operand_count_; ++operand) {
    const int64_t* given = launch.operands[operand].strides;
    int64_t* strides = words + rank * (1 + operand);
    std::copy_n(given, axis, strides);
    strides[axis] = given[axis] * cut.length;
    strides[axis + 1] = given[launch.rank - 1];
    if (operand >= tables_ || moves_evenly(launch, operand, axis + (cut.length == 1))) continue;
    strides[axis + 1] = 0;
    table_strides[rank * operand + axis + 1] = 1;
    fill_table(table, columns, launch, operand, axis);
    table += columns;
  }
}

void Flattening::run_laid_out(const tenon_launch& launch, const Cut& cut, const int64_t* words,
                              int threads) const {
  static constexpr int64_t kZero = 0;
  const uint32_t rank = cut.axis + 2;
  Few<tenon_operand> operands(operand_count_ + tables_, boost::container::default_init);
  const int64_t* strides = words + rank;
  for (int operand = 0; operand < operand_count_; ++operand, strides += rank) {
    operands[operand] = {launch.operands[operand].buffer, launch.operands[operand].offset, strides};
  }
  const int64_t* table = strides + int64_t{rank} * tables_;
  for (int operand = 0; operand < tables_; ++operand, strides += rank) {
    const bool is_needed = strides[rank - 1] != 0;
    operands[operand_count_ + operand] = {nullptr, address_of(is_needed ? table : &kZero), strides};
    if (is_needed) table += words[rank - 1];
  }
  tenon_launch flat{
      .rank = rank, .sizes = words, .operands = operands.data(), .parameters = launch.parameters};
  const auto run_flat = [&] {
    if (routine_.is_small(flat, std::min(kSmallLaunch, 2 * routine_.grain()))) {
      routine_.run_directly(flat);
    } else {
      sweep_in_parallel(routine_, Space(flat, routine_.element_sizes()), threads,
                        flat.sizes[rank - 1]);
    }
  };
  run_flat();
  if (cut.rest == 0) return;
  Few<int64_t> sizes(words, words + rank);
  sizes[rank - 2] = 1;
  sizes[rank - 1] = cut.rest;
  flat.sizes = sizes.data();
  for (int index = 0; index < operand_count_; ++index) {
    operands[index].offset +=
        cut.rows * operands[index].strides[rank - 2] * routine_.element_sizes()[index];
  }
  run_flat();
}

bool Flattening::run_short_rows(const tenon_launch& launch, int threads) const {
  if (!pays(launch)) return false;
  const size_t key_words = 2 + size_t{launch.rank} * (1 + operand_count_);
  int64_t key[Remembered::kMostKeyWords];
  Remembered* slot = nullptr;
  if (key_words <= Remembered::kMostKeyWords) {
    int64_t* next = key;
    uint64_t hash = 0;
    const auto add = [&](int64_t word) { hash = std::rotl(hash, 5) + (*next++ = word); };
    add(serial_);
    add(launch.rank);
    for (uint32_t axis = 0; axis < launch.rank; ++axis) {
      add(launch.sizes[axis]);
      for (int index = 0; index < operand_count_; ++index)
        add(launch.operands[index].strides[axis]);
    }
    thread_local Remembered latest[1 << Remembered::kBits];
    slot = &latest[hash * 0x9e3779b97f4a7c15 >> (64 - Remembered::kBits)];
    int64_t difference = 0;
    for (size_t index = 0; index < key_words; ++index) difference |= key[index] ^ slot->key[index];
    if (difference == 0) {
      run_laid_out(launch, slot->cut, slot->words, threads);
      return true;
    }
  }

  const Cut cut = choose_cut(launch);
  if (cut.length * cut.slice == launch.sizes[launch.rank - 1]) return false;
  const int64_t count = words_for(launch, cut);
  Scratch scratch(count * sizeof(int64_t));
  auto* words = reinterpret_cast<int64_t*>(scratch.data());
  if (slot != nullptr && count <= Remembered::kMostWords) {
    std::copy_n(key, key_words, slot->key);
    slot->cut = cut;
    words = slot->words;
  }
  lay_out(launch, cut, words);
  run_laid_out(launch, cut, words, threads);
  return true;
}

}  // namespace tenon::cpu
