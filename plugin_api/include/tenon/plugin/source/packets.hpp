// What the specialised kernels share. They take the general kernel's arguments, and their words end
// with a `divisor_word` for each axis.
#pragma once

#include <tenon/plugin/source/accesses.hpp>
#include <tenon/plugin/source/frame.hpp>
#include <tenon/plugin/source/statements.hpp>

namespace tenon::plugin::source {

inline constexpr std::string_view kPacketFrame = R"(
#define OPERANDS $operands
#define RANK $rank
#define ROW_AXIS $rowAxis
#define ALONG $along
#define VECTOR $vector
#define UNROLL $unroll
#define LANES $lanes
#define WARP $warp
#define EACH(i, count) _Pragma("unroll") for (i32 i = 0; i < (count); ++i)
#define SIZE(axis) ((u32)axes[(axis) * (OPERANDS + 1)])
#define STRIDE(axis, n) ((axis) == ALONG && ($known >> (n) & 1) ? (i32)($unit >> (n) & 1) \
                                                 : (i32)axes[(axis) * (OPERANDS + 1) + 1 + (n)])
#define AT(n) (here.at[n] + e * STRIDE(ALONG, n))

// Elements from each operand's first.
typedef struct { i32 at[OPERANDS]; } Place;

// To element number `index` of the axes from `first` up to `last`.
FUNCTION Place moved(Place place, GLOBAL const i64* axes, i32 first, i32 last, u32 index) {
  EACH(back, RANK) {
    const i32 axis = RANK - 1 - back;
    if (axis < first || axis >= last) continue;
    const u64 divisor = axes[RANK * (OPERANDS + 1) + axis];
    const u32 rest =
        axis == first ? 0 : ((u32)((u64)index * (u32)divisor >> 32) + index) >> (u32)(divisor >> 32);
    const i32 coordinate = index - rest * SIZE(axis);
    EACH(n, OPERANDS) place.at[n] += coordinate * STRIDE(axis, n);
    index = rest;
  }
  return place;
}
$moves$definitions
KERNEL void run(GLOBAL const i64* words, GLOBAL u32* failure, GLOBAL u64* scratch, i32 pass$buffers) {
  GLOBAL const i64* const axes = words + $axes;
  const u32 rows = words[2];
  const u32 length = words[3];
  const u32 parts = words[4];
  const u32 segment = words[5];
  const u32 group = GROUP_ID;
$parameters
  Place start;
$starts
  u32 failed = 0;
$body
  if (failed && *failure == 0) compare_swap32(failure, 0u, (u32)words[8] + failed - 1);
}
)";

// A packet moves as whole words. A gather's alignment is known only as it runs.
inline constexpr std::string_view kPacketMoves = R"(
typedef struct __attribute__((aligned($bytes))) { $W word[VECTOR / $share]; } Packet$n;
FUNCTION void unpack$n(u$n* to, Packet$n packet) {
  EACH(e, VECTOR) to[e] = (u$n)(packet.word[e / $share] >> e % $share * $n);
}
FUNCTION Packet$n packed$n(const u$n* from) {
  Packet$n packet;
  EACH(w, VECTOR / $share) packet.word[w] = 0;
  EACH(e, VECTOR) packet.word[e / $share] |= ($W)from[e] << e % $share * $n;
  return packet;
}
FUNCTION void load$n(u$n* to, GLOBAL const u$n* from) { unpack$n(to, *(GLOBAL const Packet$n*)from); }
FUNCTION void store$n(GLOBAL u$n* to, const u$n* from) { *(GLOBAL Packet$n*)to = packed$n(from); }
FUNCTION i32 gather$n(u$n* to, GLOBAL const u$n* from, i32 mask) {
  Packet$n packet;
  if (mask && (u64)from % $bytes == 0) {
    packet = *(GLOBAL const Packet$n*)from;
  } else {
    EACH(e, VECTOR) to[e] = mask ? from[e] : 0;
    packet = packed$n(to);
  }
  unpack$n(to, packet);
  return 0;
}
)";

// A specialised kernel, less the prelude. `body` may use all that the frame defines.
inline std::string packet_frame(const Program& program, const Variant& variant,
                                std::string_view definitions, std::string_view body) {
  std::string starts;
  int widths = 0;
  for (size_t operand = 0; operand < program.operand_dtypes.size(); ++operand) {
    const tenon_dtype dtype = program.operand_dtypes[operand];
    if (dtype != TENON_NO_DTYPE) widths |= bit_width(dtype);
    starts += fill(dtype == TENON_NO_DTYPE ? "  start.at[$n] = words[$word];\n"
                                           : "  start.at[$n] = 0, m$n += words[$word];\n",
                   {{"n", operand}, {"word", kHeaderWords + operand}});
  }
  std::string moves;
  for (int bits = 8; bits <= 64 && bits * variant.vector <= 8 * kPacketBytes; bits *= 2) {
    if ((widths & bits) == 0) continue;
    const int word = std::max(bits, std::min(bits * variant.vector, 32));
    moves += fill(kPacketMoves, {{"n", bits},
                                 {"W", "u" + std::to_string(word)},
                                 {"share", word / bits},
                                 {"bytes", bits * variant.vector / 8}});
  }
  const auto mask = [](Operands operands) { return std::to_string(operands) + "ul"; };
  return fill(kPacketFrame, {{"operands", program.operand_dtypes.size()},
                             {"rank", variant.rank},
                             {"rowAxis", variant.row_axis},
                             {"along", variant.packet_axis()},
                             {"vector", variant.vector},
                             {"unroll", variant.unroll},
                             {"lanes", variant.lanes},
                             {"warp", kWarp},
                             {"known", mask(variant.unit | variant.uniform)},
                             {"unit", mask(variant.unit)},
                             {"moves", moves},
                             {"definitions", definitions},
                             {"buffers", buffer_arguments(program)},
                             {"axes", word_count(program, 0)},
                             {"parameters", parameter_values(program)},
                             {"starts", starts},
                             {"body", body}});
}

// A formula as statements for packet number `u`, which is at `places[u]`. The bits of operand n's
// element e are x<n>[u][e].
class PacketText {
 public:
  PacketText(const Program& program, const Accesses& accesses, const Variant& variant)
      : program_(program), accesses_(accesses), variant_(variant) {}

  // The pattern for each operand, with its number $n, memory type $M and width $bits.
  std::string each(Operands operands, std::string_view pattern) const {
    std::string text;
    for (; operands != 0; operands &= operands - 1) {
      const int number = std::countr_zero(operands);
      const tenon_dtype dtype = program_.operand_dtypes[number];
      text += fill(pattern, {{"n", number},
                             {"M", memory_type(dtype)},
                             {"bits", bit_width(dtype)},
                             {"vector", variant_.vector}});
    }
    return text;
  }

  std::string declarations() const {
    return each(accesses_.loaded | accesses_.stored, "$M x$n[UNROLL][VECTOR];\n");
  }

  std::string loads(Operands operands) const {
    return each(operands & whole(), "load$bits(x$n[u], m$n + places[u].at[$n]);\n") +
           each(operands & ~whole(),
                "EACH(e, $vector) x$n[u][e] = m$n[places[u].at[$n] + e * STRIDE(ALONG, $n)];\n");
  }

  std::string stores() const {
    return each(accesses_.stored & whole(), "store$bits(m$n + places[u].at[$n], x$n[u]);\n") +
           each(accesses_.stored & ~whole(),
                "EACH(e, $vector) m$n[places[u].at[$n] + e * STRIDE(ALONG, $n)] = x$n[u][e];\n");
  }

  // For each element `e`: `before`, the statements that define `results`, and `after`.
  std::string elements(std::string_view before, const std::vector<int32_t>& results,
                       std::string_view after) const {
    std::string gathered;
    for (const Accesses::Gather& gather : accesses_.gathers) {
      if (!is_whole(gather)) continue;
      gathered +=
          fill("$M g$n[VECTOR];\n",
               {{"M", memory_type(program_.operand_dtypes[gather.operand])}, {"n", gather.value}});
    }
    const auto render = [this](const Program&, int32_t value) { return packet_expression(value); };
    return fill(
        "{\nconst Place here = places[u];\n$gathered\n"
        "EACH(e, $vector) {\n$before$statements$after}\n}\n",
        {{"gathered", gathered},
         {"vector", variant_.vector},
         {"before", before},
         {"statements", statements(program_, results, render)},
         {"after", after}});
  }

  // From now on these values are read from k<n>[u][e], and not computed again.
  void recall(const std::vector<int32_t>& values) {
    kept_.insert(kept_.end(), values.begin(), values.end());
  }

  // Makes the checks, and computes what `stores` writes.
  std::string outputs(std::string_view before = "") const {
    std::string after;
    for (size_t index = 0; index < program_.stores.size(); ++index) {
      const size_t operand = program_.input_count + index;
      if (program_.stores[index].per_row != 0) continue;
      after += fill("x$n[u][e] = $bits;\n",
                    {{"n", operand},
                     {"bits", to_bits(program_.operand_dtypes[operand],
                                      value_name(program_.stores[index].value))}});
    }
    return elements(before, written_values(program_), after);
  }

 private:
  // The operands whose packets are one access.
  Operands whole() const { return variant_.vector > 1 ? variant_.unit : 0; }

  bool is_whole(const Accesses::Gather& gather) const {
    return gather.is_shared(variant_) && (whole() & bit_of(gather.operand)) != 0;
  }

  bool is_narrow(int32_t value) const {
    return variant_.is_narrow && accesses_.bounds.is_index(value);
  }

  // An index is still declared as i64. Compilers drop a widening that is only narrowed again.
  std::string packet_expression(int32_t value) const {
    const auto& [op, type, reserved, a, b, c, imm] = program_.code[value];
    const auto narrowed = [](int32_t input) { return "((i32)" + value_name(input) + ")"; };
    if (std::ranges::count(kept_, value) != 0) return fill("k$n[u][e]", {{"n", value}});
    if (op == TENON_OP_LOAD) {
      return from_bits(program_.operand_dtypes[imm], fill("x$n[u][e]", {{"n", imm}}));
    }
    if (op == TENON_OP_GATHER) {
      const auto gather = std::ranges::find(accesses_.gathers, value, &Accesses::Gather::value);
      const tenon_dtype dtype = program_.operand_dtypes[imm];
      return from_bits(dtype,
                       fill(is_whole(*gather)
                                ? "(e == 0 ? gather$bits(g$v, m$n + (AT($n) + $a), $b) : 0, g$v[e])"
                                : "($M)($b ? m$n[AT($n) + $a] : 0)",
                            {{"n", imm},
                             {"v", value},
                             {"M", memory_type(dtype)},
                             {"bits", bit_width(dtype)},
                             {"a", is_narrow(a) ? narrowed(a) : value_name(a)},
                             {"b", value_name(b)}}));
    }
    if (!is_narrow(value)) return expression(program_, value);
    if (a == TENON_NO_VALUE) return "(i32)" + expression(program_, value);
    return operation(op, TENON_INT32, narrowed(a), narrowed(b), narrowed(c));
  }

  const Program& program_;
  const Accesses& accesses_;
  Variant variant_;
  std::vector<int32_t> kept_;
};

}  // namespace tenon::plugin::source
