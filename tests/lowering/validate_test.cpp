// Malformed formulas never reach a backend.
#include <gtest/gtest.h>
#include <tenon/task.h>

#include "../../conformance/cases/program_builder.hpp"

namespace tenon::testing {
namespace {

using Written = conformance::Builder;

// Each row's sum, doubled three times in a loop.
Written doubled_sum() {
  Written it;
  const int32_t sum = it.stage(TENON_OP_ADD, it.load(TENON_FLOAT32), 0);
  const int32_t loop = it.emit(TENON_OP_LOOP, TENON_INT64, it.integer(3));
  const int32_t carry = it.emit(TENON_OP_CARRY, TENON_FLOAT32, sum);
  const int32_t twice = it.emit(TENON_OP_ADD, TENON_FLOAT32, carry, carry);
  it.emit(TENON_OP_NEXT, TENON_NO_DTYPE, carry, twice);
  it.emit(TENON_OP_END, TENON_NO_DTYPE, loop);
  it.output(TENON_FLOAT32, carry).per_row = 1;
  return it;
}

std::string complaint(int primitive, const Program& program) {
  try {
    Kernel::intern(primitive, program);
    return "none";
  } catch (const ValueError& error) {
    return error.what();
  }
}

TEST(Validate, NamesWhatIsMalformed) {
  enum { kLoad, kState, kCount, kLoop, kCarry, kTwice, kNext };
  const std::pair<void (*)(Written&), const char*> faults[] = {
      {[](Written&) {}, "none"},
      {[](Written& it) { it.code[kLoad].imm = 1; }, "instruction 0 "},
      {[](Written& it) { it.code[kState].imm = -1; }, "instruction 1 "},
      {[](Written& it) { it.code[kCarry].a = kTwice; }, "instruction 4 "},
      {[](Written& it) { it.code[kTwice].b = kCount; }, "instruction 5 "},
      {[](Written& it) { it.code[kTwice].op = TENON_OP_SHL; }, "instruction 5 "},
      {[](Written& it) { it.code[kTwice].op = TENON_OP_END_OF_LOWERED; }, "instruction 5 "},
      {[](Written& it) { it.code[kNext].a = kLoad; }, "instruction 6 "},
      {[](Written& it) { it.code[kNext] = it.code[kTwice]; }, "instruction 7 "},
      {[](Written& it) { it.code.pop_back(); }, "a loop has no end"},
      {[](Written& it) { it.stores[0].value = kTwice; }, "store 0 "},
      {[](Written& it) { it.stores[0].offset = kCount; }, "store 0 "},
      {[](Written& it) { it.operand_dtypes.pop_back(); }, "1 dtypes for 1 inputs and 1 stores"},
      {[](Written& it) { it.operand_dtypes[0] = TENON_COMPLEX64; }, "operand 0 "},
      {[](Written& it) { it.stages[0].values = {kCarry}; }, "state 0 before it is known"},
      {[](Written& it) { it.stages[0].identities.clear(); }, "an identity for each"},
      {[](Written& it) { it.stages[0].combine.code[1].imm = 2; }, "instruction 1 "},
  };
  for (const auto& [spoil, expected] : faults) {
    Written program = doubled_sum();
    spoil(program);
    const std::string said = complaint(TENON_REDUCE, program);
    EXPECT_NE(said.find(expected), std::string::npos) << said << ", not: " << expected;
  }
  EXPECT_EQ(complaint(TENON_MAP, doubled_sum()),
            "the formula '' is malformed: primitive 0 can't have 1 stages");
}

}  // namespace
}  // namespace tenon::testing
