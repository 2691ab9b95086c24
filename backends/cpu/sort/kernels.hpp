// The vector loops around a sort. A key's rank is an unsigned integer in the wanted order. A word
// has some of a rank's bits, and below them the key's place in its row.
#pragma once

#include <cstdint>
#include <tuple>

namespace tenon::cpu::sorting {

// How many short rows are ordered together. No vector has more lanes.
constexpr int64_t kBatch = 16;

// From a key's bits to its rank. An integer is all magnitude.
struct Ranking {
  uint64_t sign = 0;
  uint64_t largest = UINT64_MAX;  // Greater magnitudes, of either sign, all count as `beyond`.
  uint64_t beyond = 0;
  uint64_t flip = 0;  // The bits that are inverted last.
  int exponent_bits = 0;
};

template <class Rank>
struct Survey {
  Rank least;
  Rank most;
  Rank steady;  // The low bits that are the same in every rank, as a mask.
  bool ascends;
};

template <class Rank, class Word>
struct Packing {
  Word word(Rank rank, Word place) const {
    return static_cast<Word>((rank - least) >> shift) << place_bits | place;
  }

  Rank least;
  int shift;
  int place_bits;
};

template <class Rank, class Word>
using Pack = void (*)(const Rank* ranks, int64_t begin, int64_t end, Packing<Rank, Word> packing,
                      Word* words);

// T is uint32_t or uint64_t.
template <class T>
struct Kernels {
  // Keys of 1 to 4 bytes have ranks of 4. Those of the ranks' size may be ranked in place.
  void (*rank)(const void* keys, int key_size, int64_t count, const Ranking& ranking, T* ranks);
  Survey<T> (*survey)(const T* ranks, int64_t count);
  std::tuple<Pack<T, uint32_t>, Pack<T, uint64_t>> pack;
  // These two give the first such index from `from` on, or else at least `count`.
  int64_t (*find_at_most)(const T* values, int64_t from, int64_t count, T limit);
  // A word that differs from the next only in its place.
  int64_t (*find_tie)(const T* words, int64_t from, int64_t count, int place_bits);
  // Deals whole rounds of ranks out to the groups, a multiple of kBatch, which keep their least.
  void (*lower)(T* minima, int64_t groups, const T* ranks, int64_t count);
  // Where each rank goes in its row's stable order. Both are laid out as [length][kBatch rows].
  void (*count_ahead)(const T* ranks, int64_t length, T* positions);
};

using AllKernels = std::tuple<Kernels<uint32_t>, Kernels<uint64_t>>;

const AllKernels& all_kernels();

template <class T>
const Kernels<T>& kernels() {
  static const Kernels<T>& chosen = std::get<Kernels<T>>(all_kernels());
  return chosen;
}

}  // namespace tenon::cpu::sorting
