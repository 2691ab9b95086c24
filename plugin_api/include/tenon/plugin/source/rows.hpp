// Reduce and scan kernels. With whole rows they run once, as pass -1. With cut rows, pass n leaves
// stage n's result for each segment in scratch, and one more pass makes the stores.
#pragma once

#include <tenon/plugin/source/frame.hpp>
#include <tenon/plugin/source/statements.hpp>

namespace tenon::plugin::source {

// The pieces of text for one stage.
struct StageText {
  std::string definitions;  // The type Tuple<n>, and the functions identity<n> and combine<n>.
  std::string own;          // Defines `own`, the element's tuple, from the stage's values.
  std::string element;      // Defines those values, and `own`.
  std::string states;       // Defines the stage's givens from the tuple `total<n>`.

  StageText(const Program& program, size_t number, size_t first_state) {
    const Program::Stage& stage = program.stages[number];
    const size_t count = stage.values.size();
    std::string members, identities, arguments, combined, values;
    std::vector<int32_t> results;
    for (size_t state = 0; state < count; ++state) {
      const tenon_dtype type = program.code[stage.values[state]].type;
      const auto line = [&](std::string_view pattern) {
        return fill(pattern, {{"T", type_name(type)},
                              {"n", number},
                              {"state", state},
                              {"later", count + state},
                              {"given", first_state + state}});
      };
      members += line("$T s$state; ");
      arguments += line("const $T given$state = earlier.s$state, given$later = later.s$state;\n");
      states += line("const $T given$given = total$n.s$state;\n");
      identities += constant(stage.identities[state], type) + ", ";
      results.push_back(stage.combine.stores[state].value);
      combined += value_name(results.back()) + ", ";
      values += value_name(stage.values[state]) + ", ";
    }
    definitions = fill(R"(
typedef struct { $members} Tuple$n;
FUNCTION Tuple$n identity$n(void) {
const Tuple$n tuple = {$identities};
return tuple;
}
FUNCTION Tuple$n combine$n(Tuple$n earlier, Tuple$n later) {
$arguments$statements
const Tuple$n tuple = {$combined};
return tuple;
}
)",
                       {{"n", number},
                        {"members", members},
                        {"identities", identities},
                        {"arguments", arguments},
                        {"statements", statements(stage.combine, results)},
                        {"combined", combined}});
    own = fill("const Tuple$n own = {$values};\n", {{"n", number}, {"values", values}});
    element = statements(program, stage.values) + own;
  }
};

// A lane sums short runs in order, and pairs runs of equal length as a binary counter carries, so
// rounding error grows only with the logarithm of a row's length.
inline constexpr std::string_view kReduceStage = R"(
SHARED Tuple$n shared$n[GROUP_SIZE];
Tuple$n total$n = identity$n();
{
  GLOBAL Tuple$n* const partials = (GLOBAL Tuple$n*)(scratch + $first * rows * parts);
  if (pass < 0 || pass == $n) {
    Tuple$n pending[48];
    i32 depth = 0;
    u64 runs = 0;
$walk
    while (depth > 0) total$n = combine$n(pending[--depth], total$n);
  } else if (pass > $n) {
    for (i64 other = lane; other < parts; other += lanes) {
      total$n = combine$n(total$n, partials[other * rows + row]);
    }
  }
  if (GROUP_SIZE > 1) {
    shared$n[LOCAL_ID] = total$n;
    BARRIER;
    for (i32 reach = GROUP_SIZE / 2; reach > 0; reach /= 2) {
      if (lane < reach && reach < lanes) {
        shared$n[LOCAL_ID] = combine$n(shared$n[LOCAL_ID], shared$n[LOCAL_ID + reach * lane_step]);
      }
      BARRIER;
    }
    total$n = shared$n[LOCAL_ID - lane * lane_step];
  }
  if (pass == $n && is_live && lane == 0) partials[team] = total$n;
}
$states)";

inline constexpr std::string_view kReduceStores = R"(
if (pass < 0 || pass == $last) {
  if (part == 0 && lane == 0) {
    const Place line = origin;
    const i64 column = 0;
$row  }
$elements}
)";

inline std::string reduce_kernel(const Program& program) {
  std::string definitions;
  std::string body;
  size_t first_state = 0;
  for (size_t number = 0; number < program.stages.size(); ++number) {
    const StageText stage(program, number, first_state);
    const auto numbered = [&](std::string_view text) { return fill(text, {{"n", number}}); };
    const std::string elements =
        walk({.element = stage.element + numbered("sum = combine$n(sum, own);\n"),
              .longest_run = "32 * lanes",
              .before_run = numbered("Tuple$n sum = identity$n();"),
              .after_run = numbered("for (u64 carry = ++runs; carry % 2 == 0; carry /= 2) "
                                    "sum = combine$n(pending[--depth], sum);\n"
                                    "pending[depth++] = sum;")});
    definitions += stage.definitions;
    body +=
        fill(kReduceStage,
             {{"n", number}, {"first", first_state}, {"walk", elements}, {"states", stage.states}});
    first_state += program.stages[number].values.size();
  }
  const std::string element = writes(program);
  body += fill(kReduceStores, {{"last", program.stages.size()},
                               {"row", writes(program, Extent::kPerRow)},
                               {"elements", element.empty() ? "" : walk({.element = element})}});
  return frame(program, definitions, body);
}

// Each lane has a stretch of the segment. It combines that, learns what comes before it, and goes
// over it again. Combinations keep their order, so they need not commute.
inline constexpr std::string_view kScan = R"(
SHARED Tuple0 shared[GROUP_SIZE];
GLOBAL Tuple0* const partials = (GLOBAL Tuple0*)scratch;
const Place line = origin;
const i64 stretch = (segment + lanes - 1) / lanes;
const i64 start = least(begin + lane * stretch, end);
const i64 stop = least(start + stretch, end);

Tuple0 total0 = identity0();
if (lanes > 1 || pass == 0) {
  for (i64 column = start; column < stop; ++column) {
$element    total0 = combine0(total0, own);
  }
}
shared[LOCAL_ID] = total0;
BARRIER;
for (i32 reach = 1; reach < GROUP_SIZE; reach *= 2) {
  if (lane >= reach) total0 = combine0(shared[LOCAL_ID - reach * lane_step], total0);
  BARRIER;
  shared[LOCAL_ID] = total0;
  BARRIER;
}

if (pass == 0) {
  if (is_live && lane == lanes - 1) partials[team] = total0;
} else if (is_live) {
  total0 = identity0();
  for (i64 other = 0; other < part; ++other) total0 = combine0(total0, partials[other * rows + row]);
  if (lane > 0) total0 = combine0(total0, shared[LOCAL_ID - lane_step]);
  for (i64 column = start; column < stop; ++column) {
    {
$element      total0 = combine0(total0, own);
    }
$states$writes  }
}
)";

inline std::string scan_kernel(const Program& program) {
  const StageText stage(program, 0, 0);
  return frame(
      program, stage.definitions,
      fill(kScan,
           {{"element", stage.element}, {"states", stage.states}, {"writes", writes(program)}}));
}

}  // namespace tenon::plugin::source
