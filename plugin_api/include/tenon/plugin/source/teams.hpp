// How the lanes of a team combine their tuples: by shuffles within a warp, and through shared
// memory between warps. Every work-item of a group must make each call.
#pragma once

#include <tenon/plugin/source/rows.hpp>

namespace tenon::plugin::source {

// A dialect with no shuffles runs the same steps through shared memory.
inline constexpr std::string_view kPeer = R"(
FUNCTION Tuple$n peer$n(Tuple$n tuple, IN_SHARED Tuple$n* shared, i32 source) {
#ifdef SHUFFLE
$shuffles#else
  shared[LOCAL_ID] = tuple;
  BARRIER;
  tuple = shared[LOCAL_ID / WARP * WARP + (source & (WARP - 1))];
  BARRIER;
#endif
  return tuple;
}
)";

// Gives every lane the team's total.
inline constexpr std::string_view kTeamTotal = R"(
FUNCTION Tuple$n team_total$n(Tuple$n tuple, IN_SHARED Tuple$n* shared) {
  for (i32 reach = LANE_STEP; reach < WARP && reach < LANE_STEP * LANES; reach *= 2) {
    tuple = combine$n(tuple, peer$n(tuple, shared, LOCAL_ID ^ reach));
  }
#if LANE_STEP == 1 && LANES > WARP
  if (LOCAL_ID % WARP == 0) shared[LOCAL_ID / WARP] = tuple;
  BARRIER;
  tuple = shared[LOCAL_ID / LANES * (LANES / WARP) + LOCAL_ID % (LANES / WARP)];
  BARRIER;
  for (i32 reach = 1; reach < LANES / WARP; reach *= 2) {
    tuple = combine$n(tuple, peer$n(tuple, shared, LOCAL_ID ^ reach));
  }
#elif LANE_STEP > 1 && LANES > 1
  const i32 gap = LANE_STEP > WARP ? LANE_STEP : WARP;
  shared[LOCAL_ID] = tuple;
  BARRIER;
  tuple = shared[LOCAL_ID % gap];
  for (i32 next = gap; next < GROUP_SIZE; next += gap) {
    tuple = combine$n(tuple, shared[next + LOCAL_ID % gap]);
  }
  BARRIER;
#endif
  return tuple;
}
)";

// Gives each lane the carry combined with the earlier lanes' tuples, and adds them all to the
// carry.
inline constexpr std::string_view kTeamScan = R"(
FUNCTION Tuple0 team_scan(Tuple0 tuple, Tuple0* carry, IN_SHARED Tuple0* shared) {
  const i32 lane = LOCAL_ID % LANES;
  for (i32 reach = 1; reach < WARP && reach < LANES; reach *= 2) {
    const Tuple0 earlier = peer0(tuple, shared, LOCAL_ID - reach);
    if (lane % WARP >= reach) tuple = combine0(earlier, tuple);
  }
  const Tuple0 earlier = peer0(tuple, shared, LOCAL_ID - 1);
  Tuple0 before = *carry;
#if LANES > WARP
  if (lane % WARP == WARP - 1) shared[LOCAL_ID / WARP] = tuple;
  BARRIER;
  EACH(warp, LANES / WARP) {
    if (warp == lane / WARP) before = *carry;
    *carry = combine0(*carry, shared[(LOCAL_ID - lane) / WARP + warp]);
  }
  BARRIER;
#else
  *carry = combine0(before, peer0(tuple, shared, LOCAL_ID | (LANES - 1)));
#endif
  if (lane % WARP > 0) before = combine0(before, earlier);
  return before;
}
)";

// Defines peer<n>, which gives the tuple of another work-item in the warp.
inline std::string peer_function(const Program& program, size_t stage) {
  std::string shuffles;
  for (size_t state = 0; state < program.stages[stage].values.size(); ++state) {
    shuffles += fill("  tuple.s$n = SHUFFLE(tuple.s$n, source & (WARP - 1));\n", {{"n", state}});
  }
  return fill(kPeer, {{"n", stage}, {"shuffles", shuffles}});
}

}  // namespace tenon::plugin::source
