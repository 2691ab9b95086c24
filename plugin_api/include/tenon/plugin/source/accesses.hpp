// How a formula touches memory, and so how wide a launch's packets can be.
#pragma once

#include <tenon/plugin/evaluator/machine.hpp>
#include <tenon/plugin/source/bounds.hpp>
#include <tenon/plugin/source/geometry.hpp>
#include <tenon/plugin/source/variant.hpp>

namespace tenon::plugin::source {

inline constexpr int kPacketBytes = 16;
inline constexpr size_t kMostPacketOperands = 63;  // The last bit stands for loops and states.

// The operands that computing these values LOADs.
inline Operands loaded_for(const Program& program, const std::vector<int32_t>& results) {
  Operands loaded = 0;
  for (const int32_t value : evaluator::instructions_for(program, results)) {
    if (program.code[value].op == TENON_OP_LOAD) loaded |= bit_of(program.code[value].imm);
  }
  return loaded;
}

struct Accesses {
  struct Gather {
    int32_t value;
    size_t operand;
    Operands sources;  // What its offset and its mask depend on.

    // Whether all of a packet's elements have the same offset and mask.
    bool is_shared(const Variant& variant) const { return (sources & ~variant.uniform) == 0; }
  };

  explicit Accesses(const Program& program) : bounds(program) {
    if (program.operand_dtypes.size() > kMostPacketOperands) return;
    std::vector<Operands> sources(program.code.size());
    int depth = 0;
    for (int32_t value = 0; value < std::ssize(program.code); ++value) {
      const auto& [op, type, reserved, a, b, c, imm] = program.code[value];
      depth += (op == TENON_OP_LOOP ? 1 : 0) - (op == TENON_OP_END ? 1 : 0);
      Operands& own = sources[value];
      if (depth > 0 || op == TENON_OP_STATE) own = bit_of(kMostPacketOperands);
      for (const int32_t input : {a, b, c}) own |= input == TENON_NO_VALUE ? 0 : sources[input];
      if (op == TENON_OP_GATHER) gathers.push_back({value, static_cast<size_t>(imm), own});
      if (op == TENON_OP_GATHER || op == TENON_OP_LOAD || op == TENON_OP_POSITION) {
        own |= bit_of(imm);
      }
      if (op == TENON_OP_LOAD) loaded |= bit_of(imm);
    }
    for (const Program::Stage& stage : program.stages)
      combined |= loaded_for(program, stage.values);
    for (size_t index = 0; index < program.stores.size(); ++index) {
      if (program.stores[index].per_row == 0) stored |= bit_of(program.input_count + index);
    }
  }

  IndexBounds bounds;
  std::vector<Gather> gathers;
  Operands loaded = 0;
  Operands combined = 0;  // Loaded by a stage.
  Operands stored = 0;    // At each element.
};

// Whether a launch is worth a specialised kernel, and can have one.
inline bool can_specialize(const Program& program, const tenon_launch& launch,
                           const Tuning& tuning) {
  constexpr uint32_t kMostAxes = 8;
  double elements = 1;
  for (uint32_t axis = 0; axis < launch.rank; ++axis) {
    elements *= static_cast<double>(launch.sizes[axis]);
  }
  if (elements < static_cast<double>(tuning.specialize_from) || elements >= kNarrowLimit ||
      tuning.group_size < kWarp || launch.rank > kMostAxes ||
      program.operand_dtypes.size() > kMostPacketOperands) {
    return false;
  }
  for (size_t operand = 0; operand < program.operand_dtypes.size(); ++operand) {
    if (reach_of(program, launch, operand) >= kNarrowLimit) return false;
  }
  return true;
}

// A variant with packets of one element.
inline Variant classify(Kind kind, const Program& program, const tenon_launch& launch,
                        const Tuning& tuning) {
  Variant variant{.kind = kind,
                  .group_size = tuning.group_size,
                  .rank = static_cast<int>(launch.rank),
                  .row_axis = static_cast<int>(launch.rank - launch.row_rank)};
  for (size_t operand = 0; operand < program.operand_dtypes.size(); ++operand) {
    const int64_t stride = launch.operands[operand].strides[variant.packet_axis()];
    if (stride == 0) variant.uniform |= bit_of(operand);
    if (stride == 1) variant.unit |= bit_of(operand);
  }
  return variant;
}

// The longest packets along `axis` that each of these operands can move in one aligned access.
inline int aligned_vector(const Program& program, const tenon_launch& launch, const Tuning& tuning,
                          Operands operands, int axis) {
  uint64_t multiples = kPacketBytes;
  for (; operands != 0; operands &= operands - 1) {
    const int number = std::countr_zero(operands);
    const tenon_operand& operand = launch.operands[number];
    const uint64_t base =
        tuning.buffers_are_addresses ? std::bit_cast<uintptr_t>(operand.buffer) : 0;
    const auto size = static_cast<unsigned>(dtype_size(program.operand_dtypes[number]));
    multiples |= ((base + operand.offset) | kPacketBytes) >> std::countr_zero(size);
    for (int other = 0; other < static_cast<int>(launch.rank); ++other) {
      if (other != axis && launch.sizes[other] > 1) multiples |= operand.strides[other];
    }
  }
  return 1 << std::countr_zero(multiples);
}

// The largest power of two that divides a size, up to a packet's most elements.
inline int dividing_vector(int64_t size) {
  return 1 << std::countr_zero(static_cast<uint64_t>(size | kPacketBytes));
}

// How many elements a work-item may take at once. Each is a copy of the formula to compile.
inline int most_elements(const Program& program) {
  constexpr size_t kMostInstructions = 4096;
  return static_cast<int>(
      std::bit_floor(std::clamp<size_t>(kMostInstructions / (program.code.size() + 1), 1, 32)));
}

// The vector for a classified variant, whatever the size of its packet axis.
inline int choose_vector(const Program& program, const Accesses& accesses, const Variant& variant,
                         const tenon_launch& launch, const Tuning& tuning) {
  const Operands moved = accesses.loaded | accesses.stored;
  const Operands near = variant.unit | variant.uniform | variant.staged;
  int vector = aligned_vector(program, launch, tuning, moved & variant.unit, variant.packet_axis());
  bool has_whole = (moved & variant.unit) != 0;
  bool has_scattered = (moved & ~near) != 0;
  for (const Accesses::Gather& gather : accesses.gathers) {
    if (!gather.is_shared(variant) || (near & bit_of(gather.operand)) == 0) {
      has_scattered = true;
    } else if ((variant.unit & bit_of(gather.operand)) != 0) {
      has_whole = true;
      vector = std::min(vector, kPacketBytes / dtype_size(program.operand_dtypes[gather.operand]));
    }
  }
  // Long packets would spread the single accesses of a warp over many lines of the cache.
  return std::min({vector, has_whole && !has_scattered ? vector : 2, most_elements(program)});
}

}  // namespace tenon::plugin::source
