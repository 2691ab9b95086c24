// Map: chooses the axes that tiles span, and cuts them into blocks where operands disagree on which
// axis is contiguous.
#include <algorithm>
#include <cstring>
#include <tenon/plugin/parallel.hpp>

#include "drivers/fill.hpp"
#include "drivers/flattening.hpp"
#include "drivers/primitives.hpp"
#include "drivers/space.hpp"
#include "drivers/transpose.hpp"

namespace tenon::cpu {
namespace {

// An axis shorter than this leaves most of a pack's lanes idle.
constexpr int64_t kShortAxis = 8;
// The fewest elements that are filled or copied as bytes.
constexpr int64_t kWorthBulk = 1024;

bool is_plain_copy(const Recipe& recipe) {
  // Copying bools also makes each 0 or 1.
  return recipe.code.size() == 1 && recipe.code[0].op == TENON_OP_LOAD &&
         recipe.dtypes.size() == 2 && recipe.writes.size() == 1 &&
         recipe.dtypes[0] == recipe.dtypes[1] && recipe.dtypes[0] != TENON_BOOL;
}

// The operands that decide the first input of these instructions: a loop's trips, or a gather's
// offset.
std::vector<int> operands_behind(const Recipe& recipe, uint16_t op) {
  std::vector<int> operands;
  std::vector<bool> decides(recipe.code.size());
  for (size_t value = recipe.code.size(); value-- > 0;) {
    const tenon_instruction& instruction = recipe.code[value];
    const auto mark = [&](Value input) {
      if (input != TENON_NO_VALUE) decides[input] = true;
    };
    if (instruction.op == op) mark(instruction.a);
    if (!decides[value]) continue;
    for (const Value input : {instruction.a, instruction.b, instruction.c}) mark(input);
    if (instruction.op == TENON_OP_LOAD || instruction.op == TENON_OP_GATHER ||
        instruction.op == TENON_OP_POSITION) {
      operands.push_back(static_cast<int>(instruction.imm));
    }
  }
  return operands;
}

class MapPlan {
 public:
  explicit MapPlan(Recipe source)
      : routine_(std::move(source)),
        flattening_(routine_.recipe()),
        copies_(is_plain_copy(routine_.recipe())),
        cost_(routine_.recipe().cost()),
        counting_(operands_behind(routine_.recipe(), TENON_OP_LOOP)),
        addressing_(operands_behind(routine_.recipe(), TENON_OP_GATHER)) {
    const Recipe& recipe = routine_.recipe();
    for (int operand = 0; operand < std::ssize(recipe.dtypes); ++operand) {
      if (recipe.uses(TENON_OP_LOAD, operand) && !recipe.uses(TENON_OP_GATHER, operand)) {
        loaded_.push_back(operand);
      }
      if (recipe.uses(TENON_OP_GATHER, operand)) gathered_.push_back(operand);
    }
  }

  void run(const tenon_launch& launch) const {
    if (launch.rank <= 2 && launch.sizes[launch.rank - 1] >= kWorthBulk &&
        (copy_bytes(launch) || fill_bytes(launch))) {
      return;
    }
    const bool keeps_rows = rows_share_loops(launch) || gathers_whole_rows(launch);
    if (!keeps_rows && !columns_share_loops(launch) && flattening_.run(launch, launch.threads))
      return;
    // With more tiles than this, it pays to choose their axes.
    constexpr int64_t kFewTiles = 12;
    if (routine_.is_small(launch) &&
        (launch.rank <= 2 || elements_in(launch, 0, launch.rank - 2) <= kFewTiles)) {
      routine_.run_directly(launch);
    } else if (keeps_rows) {
      const Space space(launch, routine_.element_sizes());
      sweep_in_parallel(routine_, space, launch.threads, map_unit(space));
    } else {
      run_large(Space(launch, routine_.element_sizes()), launch.threads);
    }
  }

 private:
  int64_t size_of(int operand) const { return routine_.element_sizes()[operand]; }
  bool is_contiguous(const Space& space, int axis, int operand) const {
    return space.step(axis, operand) == size_of(operand);
  }
  bool is_strided(const Space& space, int operand) const {
    return space.step(space.rank() - 1, operand) > size_of(operand);
  }

  static bool stay_along(const tenon_launch& launch, std::span<const int> operands, uint32_t axis) {
    return std::ranges::all_of(
        operands, [&](int operand) { return launch.operands[operand].strides[axis] == 0; });
  }
  bool reads_any(std::span<const int> operands) const {
    return std::ranges::any_of(
        operands, [&](int operand) { return routine_.recipe().dtypes[operand] != TENON_NO_DTYPE; });
  }

  // Whether each row reads the length of its loops. Lanes from several rows would wait and gather.
  bool rows_share_loops(const tenon_launch& launch) const {
    return launch.rank > 1 && reads_any(counting_) &&
           stay_along(launch, counting_, launch.rank - 1);
  }

  // Whether each gather is one load for a short row. That beats filling a pack from several rows,
  // unless their elements lie close together, as they tend to where no memory decides the offsets.
  bool gathers_whole_rows(const tenon_launch& launch) const {
    const uint32_t inner = launch.rank - 1;
    const int64_t columns = launch.sizes[inner];
    if (gathered_.empty() || inner == 0 || columns < 3 || columns > kShortAxis) return false;
    const auto is_packed = [&](int operand) {
      return launch.operands[operand].strides[inner] <= 1;
    };
    return (reads_any(addressing_) || (!counting_.empty() && columns > kShortAxis / 2)) &&
           stay_along(launch, addressing_, inner) && std::ranges::all_of(gathered_, is_packed) &&
           std::ranges::all_of(loaded_, is_packed);
  }

  // Whether many rows have the same loops in each column, so that lanes are best spent across them.
  bool columns_share_loops(const tenon_launch& launch) const {
    constexpr int64_t kManyRows = 128;
    return !counting_.empty() && launch.rank > 1 && launch.sizes[launch.rank - 2] >= kManyRows &&
           launch.sizes[launch.rank - 1] < kShortAxis &&
           stay_along(launch, counting_, launch.rank - 2);
  }

  // An outer axis along which an operand that is strided in the last is contiguous, or -1.
  int crossing_axis(const Space& space, int operand) const {
    if (!is_strided(space, operand)) return -1;
    for (int axis = space.rank() - 2; axis >= 0; --axis) {
      if (is_contiguous(space, axis, operand) && space.size(axis) >= kShortAxis) return axis;
    }
    return -1;
  }

  [[gnu::noinline]] void run_large(Space space, int threads) const {
    const int inner = space.rank() - 1;
    if (!routine_.recipe().writes.empty()) {
      const int axis = crossing_axis(space, routine_.recipe().writes[0].operand);
      if (axis >= 0) space.move_axis(axis, inner);
    }
    if (wastes_lanes(space)) {
      space.move_axis(inner - 1, inner);
      constexpr int64_t kWidestBlock = 1024;
      if (space.size(inner) <= kWidestBlock) {
        // Its rows share cache lines, so one thread takes them all.
        sweep_in_parallel(routine_, space, threads, space.elements(inner - 1, inner + 1));
      } else {
        run_blocks(space, threads, kShortAxis, kWidestBlock, {});
      }
      return;
    }
    for (const int operand : loaded_) {
      const int axis = crossing_axis(space, operand);
      if (axis < 0) continue;
      space.move_axis(axis, inner - 1);
      run_transposed(space, threads);
      return;
    }
    // Rows are cheaper than tiles, so a tile takes them from the longer of two axes.
    if (inner >= 2 && space.size(inner - 1) < 4 && space.size(inner) < 256 &&
        space.size(inner - 2) > space.size(inner - 1) && space.size(inner - 2) <= 256) {
      space.move_axis(inner - 2, inner - 1);
    }
    sweep_in_parallel(routine_, space, threads, map_unit(space));
  }

  // Whether strided access along the axis before the last beats a few lanes along the last.
  bool wastes_lanes(const Space& space) const {
    const int inner = space.rank() - 1;
    if (inner == 0 || space.size(inner) >= kShortAxis ||
        space.size(inner - 1) < std::clamp(4 * space.size(inner), kShortAxis, 2 * kShortAxis)) {
      return false;
    }
    const auto scatters = [&](const Write& write) { return is_strided(space, write.operand); };
    return cost_ > 8 * space.size(inner) ||
           std::ranges::any_of(routine_.recipe().writes, scatters) ||
           std::ranges::any_of(loaded_, [&](int operand) { return is_strided(space, operand); });
  }

  [[gnu::noinline]] bool copy_bytes(const tenon_launch& launch) const {
    const uint32_t inner = launch.rank - 1;
    const tenon_operand* operands = launch.operands;
    if (!copies_ || operands[0].strides[inner] != 1 || operands[1].strides[inner] != 1)
      return false;
    const int64_t size = size_of(0);
    const int64_t columns = launch.sizes[inner];
    // The kernel is faster while it fills whole vectors from the cache.
    if (size >= 4 && (inner > 0 || columns <= routine_.grain())) return false;
    const auto copy_range = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin / columns, column = begin % columns; begin < end;
           ++row, column = 0) {
        const int64_t count = std::min(columns - column, end - begin);
        const auto place = [&](const tenon_operand& operand) {
          return start_of(operand) + (row * operand.strides[0] + column) * size;
        };
        std::memmove(place(operands[1]), place(operands[0]), count * size);
        begin += count;
      }
    };
    plugin::parallel_for(launch.threads, elements_in(launch, 0, launch.rank), routine_.grain(),
                         copy_range);
    return true;
  }

  // A fill has inputs that stay in place, and one output, or the two parts of a complex one.
  [[gnu::noinline]] bool fill_bytes(const tenon_launch& launch) const {
    const std::span operands(launch.operands, routine_.element_sizes().size());
    const auto parts = std::ssize(routine_.recipe().writes);
    if (launch.rank > 1 || parts == 0 || parts > 2) return false;
    const auto first = static_cast<int>(std::ssize(operands) - parts);
    const int64_t size = size_of(first);
    for (int index = 0; index < std::ssize(operands); ++index) {
      if (operands[index].strides[0] != (index < first ? 0 : parts)) return false;
      if (index > first && (size_of(index) != size ||
                            start_of(operands[index]) != start_of(operands[first]) + size)) {
        return false;
      }
    }
    constexpr int64_t kOne = 1;
    tenon_launch one = launch;
    one.sizes = &kOne;
    run(one);
    fill_with_first(start_of(operands[first]), parts * size, launch.sizes[0], launch.threads);
    return true;
  }

  static std::byte* start_of(const tenon_operand& operand) {
    return memory_at(address_of(operand.buffer) + operand.offset);
  }

  void run_transposed(const Space& space, int threads) const {
    Few<int> staged;
    for (const int operand : loaded_) {
      if (is_strided(space, operand) && is_contiguous(space, space.rank() - 2, operand)) {
        staged.push_back(operand);
      }
    }
    run_blocks(space, threads, 64, 64, {staged.data(), staged.size()});
  }

  // Cuts the last two axes into blocks. The `staged` inputs are transposed into a buffer first.
  void run_blocks(const Space& space, int threads, int64_t height, int64_t width,
                  std::span<const int> staged) const {
    const int inner = space.rank() - 1;
    const int64_t rows = space.size(inner - 1);
    const int64_t columns = space.size(inner);
    const int64_t down = ceil_div(rows, height);
    const int64_t across = ceil_div(columns, width);
    const int64_t area = std::min(height, rows) * std::min(width, columns);
    const auto run_range = [&](int64_t begin, int64_t end) {
      Scratch buffer(staged.size() * height * width * sizeof(int64_t));
      for (int64_t index = begin; index < end; ++index) {
        const int64_t row = index / across % down * height;
        const int64_t column = index % across * width;
        Space block = space;
        block.select(inner - 1, index / across / down);
        block.narrow(inner - 1, row, std::min(height, rows - row));
        block.narrow(inner, column, std::min(width, columns - column));
        run_block(block, staged, buffer.data());
      }
    };
    plugin::parallel_for(threads, space.elements(0, inner - 1) * down * across,
                         ceil_div(grain_in(routine_, space), area), run_range);
  }

  void run_block(const Space& block, std::span<const int> staged, std::byte* buffer) const {
    Few<Cursor> cursors = block.cursors(block.rank() - 2);
    const Tile tile{cursors.data(), block.size(block.rank() - 2), block.size(block.rank() - 1),
                    block.parameters()};
    for (const int operand : staged) {
      const int64_t size = size_of(operand);
      const bool is_result = copies_ && cursors[1].column_step == size;
      const Cursor to =
          is_result ? cursors[1] : Cursor{address_of(buffer), tile.columns * size, size};
      transpose(size, memory_at(to.address), to.row_step, memory_at(cursors[operand].address),
                cursors[operand].column_step, tile.rows, tile.columns);
      if (is_result) return;
      cursors[operand] = to;
      buffer += round_up(tile.rows * to.row_step, 64);
    }
    routine_.run(tile);
  }

  Routine routine_;
  Flattening flattening_;
  bool copies_;
  int64_t cost_;
  std::vector<int> counting_;
  std::vector<int> addressing_;
  std::vector<int> gathered_;
  std::vector<int> loaded_;  // The inputs that only LOAD reads.
};

}  // namespace

constexpr tenon_primitive map_primitive = formula_primitive<MapPlan>(TENON_MAP);

}  // namespace tenon::cpu
