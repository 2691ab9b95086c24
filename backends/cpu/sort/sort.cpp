// Turns keys into ranks, and their order into results. Short rows are ordered a batch at a time by
// counting. Of a long row, a small k sorts only the keys that can be among the first.
#include "sort/sort.hpp"

#include <hwy/contrib/sort/vqsort.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <tenon/plugin/guard.hpp>
#include <type_traits>
#include <vector>

#include "engine/scratch.hpp"
#include "sort/order.hpp"

namespace tenon::cpu::sorting {
namespace {

constexpr int64_t kLongestCounted = 32;  // Counting takes the square of a row's length.

std::optional<Ranking> ascending_ranking(tenon_dtype dtype) {
  const int width = 8 * plugin::dtype_size(dtype);
  const uint64_t sign = uint64_t{1} << (width - 1);
  // NaN takes the quiet one's bits, which leave the low ones alone.
  const auto floats = [&](int exponent_bits) {
    const uint64_t step = sign >> exponent_bits;
    return Ranking{sign, sign - step, sign - step / 2, 0, exponent_bits};
  };
  switch (dtype) {
    case TENON_BOOL: return Ranking{.largest = 0, .beyond = 1};
    case TENON_UINT8: return Ranking{};
    case TENON_INT8:
    case TENON_INT16:
    case TENON_INT32:
    case TENON_INT64: return Ranking{.flip = sign};
    case TENON_FLOAT16: return floats(5);
    case TENON_BFLOAT16:
    case TENON_FLOAT32: return floats(8);
    case TENON_FLOAT64: return floats(11);
    default: return std::nullopt;
  }
}

Words words_in(std::byte* memory) {
  return {reinterpret_cast<uint32_t*>(memory), reinterpret_cast<uint64_t*>(memory)};
}

// Far fewer page faults, in whatever whole huge pages the memory has.
void prefer_huge_pages(void* memory, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, memory, bytes) == nullptr) return;
  madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

struct Plan {
  tenon_dtype dtype;
  Ranking ranking;
};

template <class T>
struct Row {
  Row(const tenon_launch& launch, int operand_index, int64_t row) {
    const tenon_operand& operand = launch.operands[operand_index];
    data = reinterpret_cast<T*>(static_cast<std::byte*>(operand.buffer) + operand.offset);
    stride = operand.strides[launch.rank - 1];
    if (launch.rank == 1) return;
    for (uint32_t axis = launch.rank - 2; axis > 0; --axis) {
      data += row % launch.sizes[axis] * operand.strides[axis];
      row /= launch.sizes[axis];
    }
    data += row * operand.strides[0];
  }

  T& operator[](int64_t index) const { return data[index * stride]; }

  T* data;
  int64_t stride;
};

// `Bits` is the unsigned integer of a key's size.
template <class Bits>
class Rows {
 public:
  Rows(const Plan& plan, const tenon_launch& launch)
      : plan_(plan),
        launch_(launch),
        length_(launch.sizes[launch.rank - 1]),
        k_(launch.parameters[0]) {}

  void sort(int64_t begin, int64_t end, int threads) const {
    if (length_ <= kLongestCounted && 3 * (end - begin) > length_) {
      for (; begin < end; begin += kBatch) count_batch(begin, std::min(kBatch, end - begin));
    } else if (length_ >= 8 * groups()) {
      sort_candidates(begin, end);
    } else {
      sort_whole(begin, end, threads);
    }
  }

 private:
  using Rank = std::conditional_t<sizeof(Bits) == sizeof(uint64_t), uint64_t, uint32_t>;
  using Keys = Row<const Bits>;

  int64_t groups() const { return round_up(2 * k_, kBatch); }

  void rank(const Keys& keys, int64_t first, int64_t count, Rank* ranks) const {
    if (keys.stride == 1) {
      return kernels_.rank(&keys[first], sizeof(Bits), count, plan_.ranking, ranks);
    }
    for (int64_t i = 0; i < count; ++i) ranks[i] = keys[first + i];
    kernels_.rank(ranks, sizeof(Rank), count, plan_.ranking, ranks);
  }

  template <class PlaceAt>
  void write(int64_t row, int64_t begin, int64_t end, const PlaceAt& place_at) const {
    const Keys keys(launch_, 0, row);
    const Row<Bits> sorted(launch_, 1, row);
    const Row<int64_t> places(launch_, 2, row);
    const bool are_bools = sizeof(Bits) == 1 && plan_.dtype == TENON_BOOL;
    for (int64_t index = begin; index < end; ++index) {
      const int64_t place = place_at(index);
      const Bits key = keys[place];
      places[index] = place;
      sorted[index] = are_bools ? Bits{key != 0} : key;
    }
  }

  void count_batch(int64_t first, int64_t rows) const {
    alignas(64) std::array<Rank, kLongestCounted * kBatch> ranks;
    alignas(64) std::array<Rank, kLongestCounted * kBatch> positions;
    if (rows < kBatch) std::fill_n(ranks.begin(), length_ * kBatch, 0);
    const int64_t length = length_;
    for (int64_t row = 0; row < rows; ++row) {
      const Keys keys(launch_, 0, first + row);
      for (int64_t place = 0; place < length; ++place) ranks[place * kBatch + row] = keys[place];
    }
    kernels_.rank(ranks.data(), sizeof(Rank), length * kBatch, plan_.ranking, ranks.data());
    kernels_.count_ahead(ranks.data(), length, positions.data());
    Rank* order = ranks.data();
    for (int64_t place = 0; place < length; ++place) {
      for (int64_t row = 0; row < rows; ++row) {
        order[row * kLongestCounted + positions[place * kBatch + row]] = place;
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      write(first + row, 0, k_,
            [own = order + row * kLongestCounted](int64_t i) { return own[i]; });
    }
  }

  void sort_whole(int64_t first, int64_t last, int threads) const {
    const size_t bytes = length_ * (sizeof(uint64_t) + sizeof(Rank));
    Scratch memory(bytes);
    prefer_huge_pages(memory.data(), bytes);
    for (int64_t row = first; row < last; ++row) {
      const Keys keys(launch_, 0, row);
      // Fresh pages cost more than the sort, so results that have room are used until they're due.
      const auto result_or = [&](int operand, auto* spare) {
        const Row<std::remove_pointer_t<decltype(spare)>> result(launch_, operand, row);
        return k_ == length_ && result.stride == 1 ? result.data : spare;
      };
      Words words = words_in(memory.data());
      auto* ranks = reinterpret_cast<Rank*>(words.wide + length_);
      if (sizeof(Rank) == sizeof(Bits)) ranks = result_or(1, ranks);
      words.wide = result_or(2, words.wide);
      in_parts(threads, length_,
               [&](int64_t begin, int64_t end) { rank(keys, begin, end - begin, ranks + begin); });
      const Order order = order_of(ranks, length_, k_, plan_.ranking.exponent_bits, threads, words);
      order.visit([&](const auto* sorted) {
        in_parts(threads, k_, [&](int64_t begin, int64_t end) {
          write(row, begin, end,
                [sorted, mask = order.place_mask](int64_t i) { return sorted[i] & mask; });
        });
      });
    }
  }

  // The keys are dealt out to groups. The k-th least of the groups' minima has k keys at or before
  // it, so no later key is a candidate.
  void sort_candidates(int64_t first, int64_t last) const {
    const int64_t groups = this->groups();
    const int64_t piece = std::min(length_, groups * std::max<int64_t>(4096 / groups, 32));
    Scratch memory((groups + piece) * sizeof(Rank));
    auto* minima = reinterpret_cast<Rank*>(memory.data());
    Rank* ranks = minima + groups;
    std::vector<Rank> candidates;
    std::vector<int64_t> places;
    candidates.reserve(groups);
    places.reserve(groups);
    for (int64_t row = first; row < last; ++row) {
      const Keys keys(launch_, 0, row);
      std::fill_n(minima, groups, std::numeric_limits<Rank>::max());
      candidates.clear();
      places.clear();
      for (int64_t start = 0; start < length_; start += piece) {
        const int64_t count = std::min(piece, length_ - start);
        rank(keys, start, count, ranks);
        kernels_.lower(minima, groups, ranks, count);
        hwy::VQSelect(minima, groups, k_ - 1, hwy::SortAscending());
        Rank limit = minima[k_ - 1];
        int64_t equals = 0;  // Only the first k of those at the limit can matter.
        for (int64_t at = kernels_.find_at_most(ranks, 0, count, limit); at < count;
             at = kernels_.find_at_most(ranks, at + 1, count, limit)) {
          candidates.push_back(ranks[at]);
          places.push_back(start + at);
          equals += ranks[at] == minima[k_ - 1] ? 1 : 0;
          if (equals < k_ || limit < minima[k_ - 1]) continue;
          if (limit == 0) break;
          --limit;
        }
      }
      write_candidates(row, candidates, places);
    }
  }

  void write_candidates(int64_t row, const std::vector<Rank>& ranks,
                        const std::vector<int64_t>& places) const {
    Scratch memory(ranks.size() * sizeof(uint64_t));
    const Order order = order_of(ranks.data(), std::ssize(places), k_, plan_.ranking.exponent_bits,
                                 1, words_in(memory.data()));
    order.visit([&](const auto* words) {
      write(row, 0, k_, [&](int64_t i) { return places[words[i] & order.place_mask]; });
    });
  }

  const Plan& plan_;
  const tenon_launch& launch_;
  const Kernels<Rank>& kernels_ = kernels<Rank>();
  int64_t length_;
  int64_t k_;
};

// Threads share out the rows, as far as that is even. They share each of the rest, if it is long.
template <class Bits>
void sort_rows(const Plan& plan, const tenon_launch& launch) {
  const Rows<Bits> rows(plan, launch);
  const int64_t length = launch.sizes[launch.rank - 1];
  int64_t count = 1;
  for (uint32_t axis = 0; axis + 1 < launch.rank; ++axis) count *= launch.sizes[axis];
  const bool is_long = length >= 8 * kKeysPerThread && launch.parameters[0] > length / 16;
  const int threads = is_long ? plugin::usable_threads(launch.threads) : 1;
  const int64_t whole = count - count % threads;
  plugin::parallel_for(launch.threads, whole, kKeysPerThread / length,
                       [&](int64_t begin, int64_t end) { rows.sort(begin, end, 1); });
  if (whole < count) rows.sort(whole, count, threads);
}

tenon_status prepare(const tenon_problem* problem, tenon_plan* out) {
  return plugin::guarded([&]() -> tenon_status {
    std::optional<Ranking> ranking = ascending_ranking(problem->key_dtype);
    if (!ranking) return TENON_DECLINED;
    if (problem->descending != 0) ranking->flip = ~ranking->flip;
    out->handle = new Plan{problem->key_dtype, *ranking};
    return TENON_OK;
  });
}

tenon_status run(void* handle, const tenon_launch* launch) {
  return plugin::guarded([&] {
    const auto& plan = *static_cast<const Plan*>(handle);
    if (launch->parameters[0] == 0) return;
    switch (plugin::dtype_size(plan.dtype)) {
      case 1: return sort_rows<uint8_t>(plan, *launch);
      case 2: return sort_rows<uint16_t>(plan, *launch);
      case 4: return sort_rows<uint32_t>(plan, *launch);
      default: return sort_rows<uint64_t>(plan, *launch);
    }
  });
}

}  // namespace
}  // namespace tenon::cpu::sorting

const tenon_primitive tenon::cpu::sort_primitive = {
    .size = sizeof(tenon_primitive),
    .device = "cpu",
    .primitive = TENON_SORT,
    .prepare = sorting::prepare,
    .run = sorting::run,
    .release = [](void* handle) { delete static_cast<sorting::Plan*>(handle); },
};
