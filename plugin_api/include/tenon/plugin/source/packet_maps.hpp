// The specialised kernels for maps and scatters.
#pragma once

#include <tenon/plugin/source/packets.hpp>
#include <tenon/plugin/source/shaping.hpp>

namespace tenon::plugin::source {

// All loads come before any store, so that they overlap. A packet past the end repeats the
// work-item's own first, which nothing else writes.
inline constexpr std::string_view kPacketMap = R"(
const u32 first = (group * (GROUP_SIZE * UNROLL) + LOCAL_ID) * VECTOR;
const u32 end = length - length % VECTOR;
Place places[UNROLL];
$declarations
if (first < end) {
  EACH(u, UNROLL) {
    const u32 index = first + u * (GROUP_SIZE * VECTOR);
    places[u] = moved(start, axes, 0, RANK, index < end ? index : first);
$loads  }
  EACH(u, UNROLL) $outputs
  EACH(u, UNROLL) if (first + u * (GROUP_SIZE * VECTOR) < end) {
$stores  }
}
)";

inline constexpr std::string_view kPacketTail = R"(
if (group == 0 && end + LOCAL_ID < length) {
  const i32 u = 0;
  places[u] = moved(start, axes, 0, RANK, end + LOCAL_ID);
$loads$outputs$stores}
)";

inline std::string packet_map_kernel(const Program& program, const Accesses& accesses,
                                     const Variant& variant) {
  const auto body = [&](std::string_view pattern, const Variant& width) {
    const PacketText text(program, accesses, width);
    return fill(pattern, {{"declarations", text.declarations()},
                          {"loads", text.loads(accesses.loaded)},
                          {"outputs", text.outputs()},
                          {"stores", text.stores()}});
  };
  Variant single = variant;
  single.vector = 1;
  const bool has_tail = variant.rank == 1 && variant.vector > 1;
  return packet_frame(program, variant, "",
                      body(kPacketMap, variant) + (has_tail ? body(kPacketTail, single) : ""));
}

// An atomic update finds the word around an element, so outputs count from their buffers' starts.
inline constexpr std::string_view kPacketScatter = R"(
#undef AT
#define AT(n) (here.at[n] + ((n) < $inputs ? 0 : words[$header + (n)]))
const u32 index = group * GROUP_SIZE + LOCAL_ID;
if (index < length) {
  Place here = start;
$rewind  here = moved(start, axes, 0, RANK, index);
$writes}
)";

inline std::string packet_scatter_kernel(const Program& program, const Accesses& accesses,
                                         const Variant& variant) {
  const PacketText text(program, accesses, variant);
  return packet_frame(
      program, variant, "",
      fill(kPacketScatter, {{"inputs", program.input_count},
                            {"header", kHeaderWords},
                            {"rewind", text.each(accesses.stored, "m$n -= AT($n);\n")},
                            {"writes", writes(program, Extent::kPerElement, Updates::kAtomic)}}));
}

// A group has a square of the last two axes. It reads the staged inputs down the square, and all
// else across it. MAJOR and MINOR are a packet's coordinates in either order.
inline constexpr std::string_view kTileMap = R"(
#define SIDE $side
#define MAJOR ((u * GROUP_SIZE + LOCAL_ID) * VECTOR / SIDE)
#define MINOR (LOCAL_ID * VECTOR % SIDE)
$tiles
const i32 height = SIZE(RANK - 2), width = SIZE(RANK - 1);
const u32 across = (width + SIDE - 1) / SIDE, down = (height + SIDE - 1) / SIDE;
const i32 left = group % across * SIDE, top = group / across % down * SIDE;
const u32 plane = group / across / down;
const Place origin = moved(start, axes, 0, RANK - 2, plane < rows ? plane : 0);
Place places[UNROLL];
bool is_live[UNROLL];
$declarations
EACH(u, UNROLL) {
  const bool is_inside = left + MAJOR < width && top + MINOR < height;
  const i32 x = is_inside ? left + MAJOR : left, y = is_inside ? top + MINOR : top;
$fetch}
EACH(u, UNROLL) {
  is_live[u] = plane < rows && top + MAJOR < height && left + MINOR < width;
  const i32 x = is_live[u] ? left + MINOR : left, y = is_live[u] ? top + MAJOR : top;
  EACH(n, OPERANDS) places[u].at[n] = origin.at[n] + y * STRIDE(RANK - 2, n) + x * STRIDE(RANK - 1, n);
$loads}
EACH(u, UNROLL) {
$put}
BARRIER;
EACH(u, UNROLL) if (is_live[u]) {
$take$outputs$stores}
)";

inline std::string tile_map_kernel(const Program& program, const Accesses& accesses,
                                   const Variant& variant) {
  const PacketText text(program, accesses, variant);
  const auto staged = [&](std::string_view pattern) { return text.each(variant.staged, pattern); };
  // A word of padding puts a tile's columns in different banks.
  return packet_frame(
      program, variant, "",
      fill(kTileMap,
           {{"side", tile_side(variant.group_size)},
            {"tiles", staged("SHARED $M tile$n[SIDE][SIDE + ($bits + 31) / $bits];\n")},
            {"declarations", text.declarations()},
            {"fetch",
             staged("load$bits(x$n[u], m$n + (origin.at[$n] + y + x * STRIDE(ALONG, $n)));\n")},
            {"loads", text.loads(accesses.loaded & ~variant.staged)},
            {"put", staged("EACH(e, VECTOR) tile$n[MAJOR][MINOR + e] = x$n[u][e];\n")},
            {"take", staged("EACH(e, VECTOR) x$n[u][e] = tile$n[MINOR + e][MAJOR];\n")},
            {"outputs", text.outputs()},
            {"stores", text.stores()}}));
}

}  // namespace tenon::plugin::source
