// The specialised kernels for reduces and scans. Their passes are those of the general kernel.
#pragma once

#include <tenon/plugin/source/packets.hpp>
#include <tenon/plugin/source/teams.hpp>

namespace tenon::plugin::source {

// A team has ROWS rows, and a packet has RUN elements of each.
inline constexpr std::string_view kTeamShape = R"(
#define ROWS ($across ? VECTOR : 1)
#define RUN (VECTOR / ROWS)
#define TEAMS (GROUP_SIZE / LANES)
#define LANE_STEP ($across ? TEAMS : 1)
#define IS_HELD $held
#define IS_PASS(number) (IS_HELD || pass < 0 || pass == (number))
#define EACH_TRIP for (u32 next = begin; next < end; next += LANES * UNROLL * RUN)
)";

// A group's teams all have the same part. One that is left over repeats row 0, and stores nothing.
inline constexpr std::string_view kTeamPlace = R"(
const u32 lane = LOCAL_ID / LANE_STEP % LANES;
const u32 team = LANE_STEP == 1 ? LOCAL_ID / LANES : LOCAL_ID % TEAMS;
const u32 part_groups = (rows + TEAMS * ROWS - 1) / (TEAMS * ROWS);
const u32 part = IS_HELD ? 0 : group / part_groups;
const u32 wanted_row = ((group - part * part_groups) * TEAMS + team) * ROWS;
const bool has_row = wanted_row < rows && part < parts;
const u32 row = has_row ? wanted_row : 0;
const u32 begin = part < parts ? part * segment : 0;
const u32 end = begin + segment < length ? begin + segment : length;
const Place origin = moved(start, axes, 0, ROW_AXIS, row);
Place places[UNROLL];
bool is_live[UNROLL];
)";

// A packet past the end repeats the segment's first, so that no branch keeps loads apart.
inline constexpr std::string_view kFetch = R"(EACH(u, UNROLL) {
  const u32 index = $next + (u * LANES + lane) * RUN;
  is_live[u] = index < end;
  places[u] = moved(origin, axes, ROW_AXIS, RANK, is_live[u] ? index : begin);
$loads}
)";

inline constexpr std::string_view kCombinePackets = R"(EACH(u, UNROLL) {
  Tuple$n packet[ROWS];
$elements  if (is_live[u]) EACH(r, ROWS) $sum[r] = combine$n($sum[r], packet[r]);
}
)";

// Summing by trips, and then by runs of trips, keeps the rounding error down.
inline constexpr std::string_view kStreamedStage = R"(
GLOBAL Tuple$n* const partials$n = (GLOBAL Tuple$n*)(scratch + (u64)$first * rows * parts) + row;
if (IS_PASS($n)) {
  Tuple$n run[ROWS], trip[ROWS];
  EACH(r, ROWS) run[r] = identity$n();
  u32 trips = 0;
  EACH_TRIP {
    EACH(r, ROWS) trip[r] = identity$n();
$fetch$combine    EACH(r, ROWS) run[r] = combine$n(run[r], trip[r]);
    if (++trips % 16 == 0) {
      EACH(r, ROWS) totals$n[r] = combine$n(totals$n[r], run[r]), run[r] = identity$n();
    }
  }
  EACH(r, ROWS) totals$n[r] = combine$n(totals$n[r], run[r]);
} else if (pass > $n) {
  for (u32 other = lane; other < parts; other += LANES) {
    EACH(r, ROWS) totals$n[r] = combine$n(totals$n[r], partials$n[other * rows + r]);
  }
}
EACH(r, ROWS) totals$n[r] = team_total$n(totals$n[r], shared$n);
if (pass == $n && has_row && lane == 0) EACH(r, ROWS) partials$n[part * rows + r] = totals$n[r];
)";

inline constexpr std::string_view kHeldStage =
    "$combine EACH(r, ROWS) totals$n[r] = team_total$n(totals$n[r], shared$n);\n";

inline constexpr std::string_view kPacketStores = R"(
if (IS_PASS($last) && has_row) {
  if (part == 0 && lane == 0) EACH(e, ROWS) {
    const Place here = origin;
$states$row  }
$elements}
)";

inline std::string team_shape(const Variant& variant) {
  return fill(kTeamShape, {{"across", variant.kind == Kind::kColumns ? 1 : 0},
                           {"held", variant.is_held ? 1 : 0}});
}

// For each stage, the floats that it is the first to compute and that later work goes on from, such
// as a softmax's exponentials. A held row keeps them.
inline std::vector<std::vector<int32_t>> values_to_keep(const Program& program) {
  const size_t stages = program.stages.size();
  std::vector<size_t> phase(program.code.size(), stages + 1);
  const auto mark = [&](size_t number, const std::vector<int32_t>& results) {
    for (const int32_t value : evaluator::instructions_for(program, results)) {
      phase[value] = std::min(phase[value], number);
    }
  };
  for (size_t stage = 0; stage < stages; ++stage) mark(stage, program.stages[stage].values);
  mark(stages, written_values(program));

  std::vector<std::vector<int32_t>> kept(stages);
  int depth = 0;
  for (int32_t value = 0; value < std::ssize(program.code); ++value) {
    const uint16_t op = program.code[value].op;
    depth += (op == TENON_OP_LOOP ? 1 : 0) - (op == TENON_OP_END ? 1 : 0);
    const bool is_arithmetic = (op >= TENON_OP_ADD && op <= TENON_OP_ROUND) || op == TENON_OP_EXP;
    if (depth > 0 || !is_arithmetic || !is_float(program.code[value].type)) continue;
    for (size_t user = value; user < phase.size(); ++user) {
      const tenon_instruction& later = program.code[user];
      if ((later.a == value || later.b == value || later.c == value) && phase[user] <= stages &&
          phase[user] > phase[value]) {
        kept[phase[value]].push_back(value);
        break;
      }
    }
  }
  return kept;
}

inline std::string packet_reduce_kernel(const Program& program, const Accesses& accesses,
                                        const Variant& variant) {
  PacketText text(program, accesses, variant);
  const auto fetch = [&](Operands operands) {
    return fill(kFetch,
                {{"next", variant.is_held ? "0" : "next"}, {"loads", text.loads(operands)}});
  };
  std::string definitions = team_shape(variant);
  std::string body = std::string(kTeamPlace) + text.declarations();
  if (variant.is_held) body += fetch(accesses.combined);
  std::string states;  // Of the stages so far, for element e.
  const auto kept = variant.is_held ? values_to_keep(program)
                                    : std::vector<std::vector<int32_t>>(program.stages.size());
  size_t first_state = 0;
  for (size_t number = 0; number < program.stages.size(); ++number) {
    const std::vector<int32_t>& values = program.stages[number].values;
    const StageText stage(program, number, first_state);
    const auto numbered = [&](std::string_view pattern) { return fill(pattern, {{"n", number}}); };
    std::string gather =
        numbered("packet[e % ROWS] = e < ROWS ? own : combine$n(packet[0], own);\n");
    for (const int32_t value : kept[number]) {
      body += fill("$T k$n[UNROLL][VECTOR];\n",
                   {{"T", type_name(program.code[value].type)}, {"n", value}});
      gather += fill("k$n[u][e] = v$n;\n", {{"n", value}});
    }
    const std::string combine =
        fill(kCombinePackets, {{"n", number},
                               {"sum", variant.is_held ? numbered("totals$n") : "trip"},
                               {"elements", text.elements(states, values, stage.own + gather)}});
    definitions += stage.definitions + peer_function(program, number) + numbered(kTeamTotal);
    body += numbered(
        "SHARED Tuple$n shared$n[GROUP_SIZE];\nTuple$n totals$n[ROWS];\n"
        "EACH(r, ROWS) totals$n[r] = identity$n();\n");
    body += fill(variant.is_held ? kHeldStage : kStreamedStage,
                 {{"n", number},
                  {"first", first_state},
                  {"fetch", fetch(loaded_for(program, values))},
                  {"combine", combine}});
    states += numbered("const Tuple$n total$n = totals$n[e % ROWS];\n") + stage.states;
    text.recall(kept[number]);
    first_state += values.size();
  }

  std::string elements;
  if (const std::vector<int32_t> written = written_values(program); !written.empty()) {
    // What no stage reads is loaded late when a row is held, to spare registers.
    const Operands loaded = loaded_for(program, written);
    const Operands late = variant.is_held ? loaded & ~accesses.combined : 0;
    // Only the stores are in a branch, so that packets share what is computed from the states.
    elements = "EACH(u, UNROLL) {\n" + text.loads(late) + text.outputs(states) +
               "if (is_live[u]) {\n" + text.stores() + "}\n}\n";
    if (!variant.is_held) elements = "EACH_TRIP {\n" + fetch(loaded) + elements + "}\n";
  }
  body += fill(kPacketStores, {{"last", program.stages.size()},
                               {"states", states},
                               {"row", writes(program, Extent::kPerRow)},
                               {"elements", elements}});
  return packet_frame(program, variant, definitions, body);
}

inline constexpr std::string_view kPacketScan = R"(
SHARED Tuple0 shared[GROUP_SIZE];
GLOBAL Tuple0* const partials = (GLOBAL Tuple0*)scratch + row;
Tuple0 carry = identity0();
for (u32 next = 0; next < (pass == 1 && part < parts ? part : 0); next += LANES) {
  team_scan(next + lane < part ? partials[(next + lane) * rows] : identity0(), &carry, shared);
}
EACH_TRIP {
$fetch  EACH(u, UNROLL) {
    Tuple0 running[VECTOR];
$elements    const Tuple0 before = team_scan(is_live[u] ? running[VECTOR - 1] : identity0(), &carry, shared);
    if (pass != 0 && has_row && is_live[u]) {
$outputs$stores    }
  }
}
if (pass == 0 && has_row && lane == 0) partials[part * rows] = carry;
)";

inline std::string packet_scan_kernel(const Program& program, const Accesses& accesses,
                                      const Variant& variant) {
  const PacketText text(program, accesses, variant);
  const StageText stage(program, 0, 0);
  const std::string running =
      stage.own + "running[e] = own;\nif (e > 0) running[e] = combine0(running[e - 1], own);\n";
  const std::string states = "const Tuple0 total0 = combine0(before, running[e]);\n" + stage.states;
  return packet_frame(
      program, variant,
      team_shape(variant) + stage.definitions + peer_function(program, 0) + std::string(kTeamScan),
      std::string(kTeamPlace) + text.declarations() +
          fill(kPacketScan,
               {{"fetch", fill(kFetch, {{"next", "next"}, {"loads", text.loads(accesses.loaded)}})},
                {"elements", text.elements("", program.stages[0].values, running)},
                {"outputs", text.outputs(states)},
                {"stores", text.stores()}}));
}

}  // namespace tenon::plugin::source
