// An input is a primitive and a formula, a byte to a field; `read_program` gives their order. What
// the validator accepts must run in the reference evaluator, and still be accepted once lowered.
#include <tenon/formula/builder.h>

#include <array>
#include <limits>
#include <tenon/plugin/evaluator/formulas.hpp>

#include "../../primitives/formula/validate.h"
#include "harness.h"

using namespace tenon;
using namespace tenon::fuzz;
namespace evaluator = plugin::evaluator;

namespace {

class Bytes {
 public:
  explicit Bytes(std::string_view rest) : rest_(rest) {}

  // Zeros follow the end.
  uint8_t byte() {
    if (rest_.empty()) return 0;
    const auto first = static_cast<uint8_t>(rest_[0]);
    rest_.remove_prefix(1);
    return first;
  }
  // 0 is no value.
  int32_t value() { return byte() - 1; }
  int64_t number() {
    using Limits = std::numeric_limits<int64_t>;
    constexpr std::array<int64_t, 8> kOdd{-1,
                                          Limits::min(),
                                          Limits::max(),
                                          int64_t{1} << 31,
                                          int64_t{1} << 32,
                                          int64_t{1} << 61,
                                          plugin::bits_from_real(1.5),
                                          plugin::bits_from_real(-1e30)};
    const uint8_t code = byte();
    return code < 128 ? code : kOdd[code % kOdd.size()];
  }

 private:
  std::string_view rest_;
};

Program read_program(Bytes& in, int depth) {
  Program program;
  program.input_count = in.byte() % 8;
  program.parameter_count = in.byte() % 4;
  program.checks.resize(in.byte() % 3, {TENON_ERROR_VALUE, "a check failed"});
  program.operand_dtypes.resize(in.byte() % 12);
  for (tenon_dtype& dtype : program.operand_dtypes) dtype = in.byte();
  program.stores.resize(in.byte() % 4);
  for (tenon_store& store : program.stores) {
    store = {in.value(), in.value(), in.value(), in.byte(), in.byte(), 0};
  }
  program.stages.resize(depth < 2 ? in.byte() % 3 : 0);
  for (Program::Stage& stage : program.stages) {
    stage.values.resize(in.byte() % 3);
    for (int32_t& value : stage.values) value = in.value();
    stage.identities.resize(in.byte() % 3);
    for (int64_t& identity : stage.identities) identity = in.number();
    stage.combine = read_program(in, depth + 1);
  }
  program.code.resize(in.byte() % 64);
  for (tenon_instruction& it : program.code) {
    it = {in.byte(), in.byte(), 0, in.value(), in.value(), in.value(), in.number()};
  }
  return program;
}

// A long loop is honest work. Every element in memory is 2, and parameters are small.
bool ends_soon(const Program& program) {
  int loops = 0;
  for (const tenon_instruction& it : program.code) {
    if (it.op != TENON_OP_LOOP) continue;
    const tenon_instruction& count = program.code[it.a];
    const bool is_small = count.op == TENON_OP_CONST
                              ? count.imm <= 4
                              : count.op <= TENON_OP_POSITION || count.op == TENON_OP_LOOP;
    if (!is_small || ++loops > 4) return false;
  }
  return true;
}

void run(int primitive, const Program& program, int64_t row_length) {
  constexpr int kElements = 6;
  const std::array<int64_t, 2> sizes{2, primitive == TENON_REDUCE ? row_length : 3};
  const std::array<int64_t, 2> strides{3, 1};
  std::vector<int64_t> parameters(program.parameter_count, 3);
  std::vector<std::vector<std::byte>> buffers;
  std::vector<size_t> bounds;
  std::vector<tenon_operand> operands;
  for (const tenon_dtype dtype : program.operand_dtypes) {
    const int width = dtype != TENON_NO_DTYPE ? plugin::dtype_size(dtype) : 0;
    std::vector<std::byte>& buffer = buffers.emplace_back(kElements * width);
    for (size_t at = 0; at < buffer.size(); at += width) buffer[at] = std::byte{2};
    bounds.push_back(buffer.size());
    operands.push_back({buffer.data(), 0, strides.data()});
  }
  const tenon_launch launch{.rank = sizes.size(),
                            .row_rank = 1,
                            .sizes = sizes.data(),
                            .operands = operands.data(),
                            .parameters = parameters.data()};
  evaluator::Element element(launch, bounds);
  try {
    if (primitive == TENON_REDUCE) return evaluator::reduce(program, element);
    if (primitive == TENON_SCAN) return evaluator::scan(program, element);
    if (primitive < TENON_MATMUL) return evaluator::map(program, element);
    const std::array product{evaluator::Value(1.5F)};
    evaluator::Writer(program, element).write(product);
  } catch (const plugin::Failure& failure) {
    insist(failure.status() != TENON_ERROR_PLUGIN, "the evaluator knows every valid instruction");
  }
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Bytes in(as_text(data, size));
  const int primitive = in.byte() % 8;
  const int64_t row_length = in.byte() % 4;
  const Program program = read_program(in, 0);
  if (!succeeds([&] { validate(primitive, program); })) return 0;
  if (ends_soon(program)) run(primitive, program, row_length);
  // Lowering is slow, and may bring in a loop, which an epilogue or a combining formula can't have.
  if (row_length == 0 && primitive < TENON_MATMUL && program.stages.empty()) {
    validate(primitive, lower(program, nullptr));
  }
  return 0;
}
