#include "layout_cases.hpp"

#include <utility>

#include "../../conformance/cases/random_cases.hpp"

namespace tenon::layouts {
namespace {

using namespace conformance;
using plugin::source::Kind;
using Sizes = std::vector<int64_t>;

constexpr int64_t kReach = 64;

struct Layout {
  Sizes strides;
  int64_t offset = 0;  // Elements.
};

// A case whose last layout stands for all the further operands. A row's outputs are dense.
Case lay_out(int32_t primitive, const plugin::Program& program, const Sizes& sizes,
             uint32_t row_rank, const std::vector<Layout>& layouts, Sizes parameters = {}) {
  Random random(sizes.back());
  Case test{primitive, program, sizes, row_rank, {}, std::move(parameters)};
  for (size_t operand = 0; operand < program.operand_dtypes.size(); ++operand) {
    Layout layout = layouts[std::min(operand, layouts.size() - 1)];
    if (primitive == TENON_REDUCE && operand >= program.input_count &&
        program.stores[operand - program.input_count].per_row != 0) {
      layout = {Sizes(sizes.size())};
      for (int64_t axis = std::ssize(sizes) - row_rank - 1, next = 1; axis >= 0; --axis) {
        layout.strides[axis] = std::exchange(next, next * sizes[axis]);
      }
    }
    Array& array = test.add_array(random, layout.strides, kReach + layout.offset);
    array.offset = layout.offset * (array.bytes.empty() ? 1 : plugin::dtype_size(array.dtype));
  }
  return test;
}

struct Exact : Builder {
  int32_t as(tenon_dtype type, int32_t value) {
    return code[value].type == type ? value : emit(TENON_OP_CAST, type, value);
  }
  // Nearly every change of an element changes this.
  int32_t digest(tenon_dtype dtype) {
    const int32_t value = as(TENON_FLOAT32, load(dtype));
    const int32_t is_number = emit(TENON_OP_EQ, TENON_BOOL, value, value);
    const int32_t bits = emit(TENON_OP_BITCAST, TENON_INT32, value);
    return emit(TENON_OP_SELECT, TENON_INT32, is_number, bits,
                source(TENON_OP_CONST, TENON_INT32, 1));
  }
  int32_t apply(uint16_t op, int32_t a, int32_t b) { return emit(op, code[a].type, a, b); }
  void put(tenon_dtype dtype, int32_t value) {
    const int32_t small = apply(TENON_OP_REM, value, source(TENON_OP_CONST, code[value].type, 127));
    output(dtype, as(plugin::value_type(dtype), small));
  }
};

plugin::Program difference(tenon_dtype dtype) {
  Exact code;
  const int32_t first = code.digest(dtype);
  code.put(dtype, code.apply(TENON_OP_SUB, first, code.digest(dtype)));
  return code;
}

// Operands: indices, a table, the result. An index is masked, and then scaled by the parameter.
plugin::Program lookup(tenon_dtype dtype) {
  Exact code;
  const int32_t index = code.apply(TENON_OP_AND, code.load(TENON_INT64), code.integer(7));
  const int32_t step = code.source(TENON_OP_PARAM, TENON_INT64, code.parameter_count++);
  const int32_t mask = code.emit(TENON_OP_NE, TENON_BOOL, index, code.integer(5));
  const int32_t offset = code.apply(TENON_OP_MUL, index, step);
  code.output(dtype, code.emit(TENON_OP_GATHER, plugin::value_type(dtype), offset, mask, kNone,
                               code.declare_input(dtype)));
  return code;
}

// Operands: a position, a table, the result. The offset is |position * p - 9 * p| / p.
plugin::Program reflection() {
  Exact code;
  const int32_t place =
      code.source(TENON_OP_POSITION, TENON_INT64, code.declare_input(TENON_NO_DTYPE));
  const int32_t scale = code.source(TENON_OP_PARAM, TENON_INT64, code.parameter_count++);
  const int32_t far =
      code.apply(TENON_OP_MUL, code.apply(TENON_OP_SUB, place, code.integer(9)), scale);
  const int32_t offset = code.apply(TENON_OP_DIV, code.emit(TENON_OP_ABS, TENON_INT64, far), scale);
  code.output(TENON_BFLOAT16, code.emit(TENON_OP_GATHER, TENON_FLOAT32, offset,
                                        code.source(TENON_OP_CONST, TENON_BOOL, 1), kNone,
                                        code.declare_input(TENON_BFLOAT16)));
  return code;
}

// Operands: x, weights, the result, and a sum for each row. The second stage uses the first.
plugin::Program normalization(tenon_dtype dtype) {
  Exact code;
  const int32_t x = code.digest(dtype);
  const int32_t weight = code.digest(dtype);
  const int32_t first = code.stage(TENON_OP_ADD, x, 0);
  const int32_t second = code.stage(TENON_OP_ADD, code.apply(TENON_OP_XOR, x, first), 0);
  code.put(dtype, code.apply(TENON_OP_ADD, code.apply(TENON_OP_XOR, x, second), weight));
  code.output(TENON_INT32, second).per_row = 1;
  return code;
}

// The second stage and the store both use the floats of the first. All are small integers.
plugin::Program shared_floats() {
  Exact code;
  const int32_t seven = code.source(TENON_OP_CONST, TENON_INT32, 7);
  const int32_t x =
      code.as(TENON_FLOAT32, code.apply(TENON_OP_REM, code.digest(TENON_FLOAT32), seven));
  const int32_t square = code.apply(TENON_OP_MUL, x, x);
  const int32_t rest = code.apply(TENON_OP_SUB, code.stage(TENON_OP_MAX, square, 0), square);
  code.output(TENON_FLOAT32, code.apply(TENON_OP_MUL, rest, code.stage(TENON_OP_ADD, rest, 0)));
  return code;
}

plugin::Program total(tenon_dtype dtype) {
  Exact code;
  code.output(TENON_INT64, code.stage(TENON_OP_ADD, code.as(TENON_INT64, code.digest(dtype)), 0))
      .per_row = 1;
  return code;
}

// Composing the maps x -> a x + b is associative, but doesn't commute.
plugin::Program composition(tenon_dtype dtype) {
  Exact combine;
  for (int argument = 0; argument < 4; ++argument) {
    combine.source(TENON_OP_ARGUMENT, TENON_INT32, argument);
  }
  combine.stores = {
      {combine.apply(TENON_OP_MUL, 0, 2), kNone, kNone},
      {combine.apply(TENON_OP_ADD, combine.apply(TENON_OP_MUL, 1, 2), 3), kNone, kNone}};
  Exact code;
  const int32_t value = code.digest(dtype);
  const int32_t odd = code.apply(TENON_OP_OR, value, code.source(TENON_OP_CONST, TENON_INT32, 1));
  code.stages.push_back({{odd, value}, {1, 0}, combine});
  code.put(dtype, code.source(TENON_OP_STATE, TENON_INT32, 1));
  return code;
}

Case map(const plugin::Program& program, const Sizes& sizes, const std::vector<Layout>& layouts,
         const Sizes& parameters = {}) {
  return lay_out(TENON_MAP, program, sizes, 0, layouts, parameters);
}

Case rows(int32_t primitive, const plugin::Program& program, int64_t count, int64_t length) {
  return lay_out(primitive, program, {count, length}, 1, {{{length, 1}}});
}

Case columns(const plugin::Program& program, int64_t count, int64_t length) {
  return lay_out(TENON_REDUCE, program, {count, length}, 1, {{{1, count}}});
}

Case sorting(tenon_dtype dtype, bool descending, const Sizes& sizes, const Sizes& strides,
             int64_t k) {
  Case test = lay_out(TENON_SORT, {.operand_dtypes = {dtype, dtype, TENON_INT64}}, sizes, 1,
                      {{strides}}, {k});
  test.options = {.primitive = TENON_SORT, .key_dtype = dtype, .descending = descending};
  return test;
}

// The worst case for a selection: k of its buckets hold all the least keys.
Case crowded() {
  Case test = sorting(TENON_INT32, false, {1, 8192}, {0, 1}, 16);
  const std::span keys = test.arrays[0].as<int32_t>();
  for (int32_t place = 0; place < 8192; ++place) {
    keys[place] = place / 4 % 64 < 15 ? -place : place;
  }
  return test;
}

}  // namespace

std::vector<LayoutCase> map_cases() {
  const plugin::Program halves = difference(TENON_BFLOAT16);
  const plugin::Program floats = difference(TENON_FLOAT32);
  return {
      {"a tail", map(halves, {5003}, {{{1}, 8}}), Kind::kPackets, 8},
      {"only a tail", map(halves, {7}, {{{1}}}), Kind::kPackets, 8},
      {"bytes", map(difference(TENON_INT8), {4111}, {{{1}}}), Kind::kPackets, 16},
      {"half aligned", map(floats, {5003}, {{{1}}, {{1}, 2}, {{1}}}), Kind::kPackets, 2},
      {"odd rows", map(floats, {3, 41, 36}, {{{0, 37, 1}}, {{36, 0, 1}}, {{1476, 36, 1}}}),
       Kind::kPackets, 1},
      {"broadcast", map(floats, {3, 41, 36}, {{{41, 1, 0}}, {{0, 0, 1}}, {{1476, 36, 1}}}),
       Kind::kPackets, 4},
      {"transposed", map(halves, {72, 136}, {{{1, 72}}, {{136, 1}}}), Kind::kTiles, 8},
      {"permuted", map(floats, {67, 3, 35}, {{{1, 67, 201}, 1}, {{1, 0, 67}}, {{105, 35, 1}}}),
       Kind::kTiles, 1},
      {"aligned lookup",
       map(lookup(TENON_BFLOAT16), {50, 24}, {{{1, 0}}, {{0, 1}}, {{24, 1}}}, {8}), Kind::kPackets,
       8},
      {"odd lookup", map(lookup(TENON_BFLOAT16), {50, 24}, {{{1, 0}}, {{0, 1}}, {{24, 1}}}, {3}),
       Kind::kPackets, 8},
      {"narrow offsets", map(reflection(), {150, 30}, {{{0, 1}, 2}, {{30, 0}}, {{30, 1}}}, {1000}),
       Kind::kPackets, 2},
      {"wide offsets", map(reflection(), {150, 30}, {{{0, 1}, 2}, {{30, 0}}, {{30, 1}}}, {1 << 28}),
       Kind::kPackets, 2}};
}

std::vector<LayoutCase> reduce_cases() {
  const plugin::Program halves = normalization(TENON_BFLOAT16);
  const plugin::Program floats = normalization(TENON_FLOAT32);
  return {{"short rows", rows(TENON_REDUCE, floats, 301, 5), Kind::kRows, 1},
          {"a warp to a row", rows(TENON_REDUCE, halves, 11, 520), Kind::kRows, 8},
          {"two warps to a row", rows(TENON_REDUCE, floats, 5, 1000), Kind::kRows, 4},
          {"a long held row of two axes",
           lay_out(TENON_REDUCE, floats, {2, 3, 6000}, 2,
                   {{{18'000, 6000, 1}}, {{3, 1, 0}}, {{18'000, 6000, 1}}}),
           Kind::kRows, 4},
          {"cut rows", rows(TENON_REDUCE, floats, 2, 50'004), Kind::kRows, 4, 3},
          {"many trips", rows(TENON_REDUCE, total(TENON_INT8), 9, 34'001), Kind::kRows, 1},
          {"a total", rows(TENON_REDUCE, total(TENON_BFLOAT16), 1, 70'008), Kind::kRows, 8, 2},
          {"kept values", rows(TENON_REDUCE, shared_floats(), 9, 300), Kind::kRows, 4},
          {"held columns", columns(floats, 132, 30), Kind::kColumns, 4},
          {"cut columns", columns(total(TENON_FLOAT32), 132, 301), Kind::kColumns, 4, 2},
          {"few columns", columns(floats, 3, 5000), Kind::kColumns, 1, 3}};
}

std::vector<LayoutCase> scan_cases() {
  const plugin::Program floats = composition(TENON_FLOAT32);
  return {
      {"short rows", rows(TENON_SCAN, floats, 70, 7), Kind::kRows, 1},
      {"a warp to a row", rows(TENON_SCAN, composition(TENON_BFLOAT16), 65, 1048), Kind::kRows, 8},
      {"cut rows", rows(TENON_SCAN, floats, 2, 50'004), Kind::kRows, 4, 2}};
}

std::vector<LayoutCase> sort_cases() {
  return {
      {"short rows", sorting(TENON_FLOAT32, true, {7, 11, 37}, {1, 259, 7}, 37), Kind::kBlockSort},
      {"part of full rows", sorting(TENON_BOOL, false, {3, 500}, {500, 1}, 100), Kind::kBlockSort},
      {"few keys", sorting(TENON_BFLOAT16, true, {3, 2000}, {2000, 1}, 16), Kind::kSelection, 8},
      {"fewer packets than keys", sorting(TENON_INT8, false, {2, 256}, {256, 1}, 64),
       Kind::kSelection, 16},
      {"a short last segment", sorting(TENON_FLOAT32, false, {2, 16'387}, {1, 2}, 5),
       Kind::kSelection, 1, 2},
      {"crowded buckets", crowded(), Kind::kSelection, 4}};
}

std::vector<LayoutCase> random_cases(uint64_t seed) {
  constexpr uint32_t kNarrow =
      1 << TENON_BOOL | 1 << TENON_INT32 | 1 << TENON_BFLOAT16 | 1 << TENON_FLOAT32;
  std::vector<LayoutCase> cases;
  for (const int32_t primitive : {TENON_MAP, TENON_REDUCE, TENON_SCAN, TENON_SCATTER}) {
    RandomFormula formula(4 * seed + primitive, seed % 2 == 0 ? kNarrow : 0);
    Case test = primitive == TENON_MAP      ? make_map(formula, 9000, 20, 3)
                : primitive == TENON_REDUCE ? make_reduce(formula, 9000, 3)
                : primitive == TENON_SCAN   ? make_scan(formula, 9000)
                                            : make_scatter(formula, 3000);
    Random& random = formula.random();
    if (primitive == TENON_SCATTER) {
      // Only these rules give one result whatever the order, and only on integers.
      for (size_t index = 0; index < test.program.stores.size(); ++index) {
        tenon_store& store = test.program.stores[index];
        const bool is_float = plugin::is_float(test.program.code[store.value].type);
        store.rule = is_float ? TENON_SCATTER_MAX : TENON_SCATTER_ADD;
      }
    } else if (seed % 2 == 0) {
      const Sizes sizes{4 * between(random, 4, 12), 4 * between(random, 4, 70)};
      const Layout along{{sizes[1], 1}};
      const Layout first = primitive != TENON_SCAN && seed % 4 == 0 ? Layout{{1, sizes[0]}} : along;
      test = lay_out(primitive, test.program, sizes, primitive == TENON_MAP ? 0 : 1, {first, along},
                     test.parameters);
    }
    cases.push_back({"seed " + std::to_string(seed) + ", primitive " + std::to_string(primitive),
                     std::move(test), Kind::kGeneral});
  }
  return cases;
}

plugin::testing::Launch launch_on(const Case& test, cpu::testing::Outcome& outcome) {
  plugin::testing::Launch launch{test.sizes, {}, test.row_rank, test.parameters};
  for (Array& array : outcome.arrays) {
    launch.operands.push_back({array.bytes.data(), array.strides, array.offset});
  }
  return launch;
}

cpu::testing::Outcome expected_outcome(const Case& test) {
  if (test.primitive != TENON_SORT) return cpu::testing::evaluate(test);
  cpu::testing::Outcome outcome{.arrays = test.arrays};
  plugin::evaluate_sort(test.options.key_dtype, test.options.descending != 0,
                        launch_on(test, outcome).plain());
  return outcome;
}

}  // namespace tenon::layouts
