// No two words are equal, so Highway's unstable vector sort gives the stable order. It is twice as
// fast on words of half the size, so they keep only the bits in which the ranks differ. If those
// don't fit, they keep the highest, and the few ties that this leaves are settled afterwards.
#include "sort/order.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <bit>
#include <limits>

namespace tenon::cpu::sorting {
namespace {

// Selections cut the words into a part for each thread.
template <class Word>
void sort_words(Word* words, int64_t count, int threads) {
  const int64_t parts = std::min<int64_t>(threads, count / (4 * kKeysPerThread));
  if (parts <= 1) return hwy::VQSort(words, count, hwy::SortAscending());
  const auto start = [&](int64_t part) { return std::min(part * ceil_div(count, parts), count); };
  for (auto span = static_cast<int64_t>(std::bit_ceil<uint64_t>(parts)); span > 0; span /= 2) {
    plugin::parallel_for(threads, ceil_div(parts, span), 1, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin * span; part < end * span; part += span) {
        const int64_t size = start(part + span) - start(part);
        const int64_t half = start(part + span / 2) - start(part);
        if (span == 1) {
          hwy::VQSort(words + start(part), size, hwy::SortAscending());
        } else if (half < size) {
          hwy::VQSelect(words + start(part), size, half, hwy::SortAscending());
        }
      }
    });
  }
}

template <class Rank, class Word>
class Sorter {
 public:
  Sorter(const Rank* ranks, const Survey<Rank>& survey, int place_bits)
      : ranks_(ranks),
        survey_(survey),
        place_bits_(place_bits),
        mask_((Word{1} << place_bits) - 1),
        steady_bits_(std::countr_one(survey.steady)) {}

  Order sort(Word* words, int64_t count, int64_t k, int threads) const {
    const auto packing = packing_below(std::bit_width(survey_.most - survey_.least));
    const auto pack = std::get<Pack<Rank, Word>>(kernels<Rank>().pack);
    in_parts(threads, survey_.ascends ? k : count,
             [&](int64_t begin, int64_t end) { pack(ranks_, begin, end, packing, words); });
    if (!survey_.ascends) {
      // A few dozen words go through one sorting network either way.
      if (count > 128 && k < count - count / 4) count = select(words, count, k, packing.shift);
      sort_words(words, count, threads);
      settle_ties(words, count, packing.shift);
    }
    return {words, sizeof(Word) == sizeof(uint64_t), mask_};
  }

 private:
  Packing<Rank, Word> packing_below(int top) const {
    const int room = std::numeric_limits<Word>::digits - place_bits_;
    const int shift = std::min(std::max(top - room, steady_bits_), std::max(top - 1, 0));
    return {survey_.least, shift, place_bits_};
  }
  Rank rank_of(Word word) const { return ranks_[word & mask_]; }
  bool ties(Word a, Word b) const { return (a ^ b) <= mask_; }

  // Moves the first k to the front, with any others that may yet beat them, and counts them all.
  int64_t select(Word* words, int64_t count, int64_t k, int shift) const {
    hwy::VQSelect(words, count, k - 1, hwy::SortAscending());
    if (shift <= steady_bits_) return k;
    const Word limit = words[k - 1] | mask_;
    const auto find = kernels<Word>().find_at_most;
    for (int64_t at = find(words, k, count, limit); at < count;
         at = find(words, at + 1, count, limit)) {
      std::swap(words[k++], words[at]);
    }
    return k;
  }

  // The words are sorted, and lack the ranks' bits below `shift`.
  // NOLINTNEXTLINE(misc-no-recursion): each level takes up more of at most 64 bits.
  void settle_ties(Word* words, int64_t count, int shift) const {
    if (shift <= steady_bits_) return;
    const Packing<Rank, Word> finer = packing_below(shift);
    const auto find = kernels<Word>().find_tie;
    int64_t settled = 0;
    for (int64_t at = find(words, 0, count, place_bits_); at < count;
         at = find(words, at, count, place_bits_)) {
      // Equal keys are in order already, and where there is one pair of them there are more.
      const int64_t stop = std::min(at + kBatch, count - 1);
      while (at < stop && rank_of(words[at]) <= rank_of(words[at + 1])) ++at;
      if (at == stop) continue;
      int64_t begin = at;
      int64_t end = at + 2;
      while (begin > settled && ties(words[begin - 1], words[at])) --begin;
      while (end < count && ties(words[end], words[at])) ++end;
      if (end - begin == 2) {
        std::swap(words[at], words[at + 1]);
      } else {
        for (int64_t i = begin; i < end; ++i) {
          words[i] = finer.word(rank_of(words[i]), words[i] & mask_);
        }
        sort_words(words + begin, end - begin, 1);
        settle_ties(words + begin, end - begin, finer.shift);
      }
      at = settled = end;
    }
  }

  const Rank* ranks_;
  Survey<Rank> survey_;
  int place_bits_;
  Word mask_;
  int steady_bits_;
};

}  // namespace

template <class Rank>
Order order_of(const Rank* ranks, int64_t count, int64_t k, int exponent_bits, int threads,
               Words words) {
  const Survey<Rank> survey = kernels<Rank>().survey(ranks, count);
  const int place_bits = std::bit_width<uint64_t>(count - 1);
  const int rank_bits =
      static_cast<int>(std::bit_width(survey.most - survey.least)) - std::countr_one(survey.steady);
  // Keys crowd into a few exponents. With this many bits after those, few of them tie.
  const int telling_bits = exponent_bits + place_bits + 3;
  if (place_bits + std::clamp(rank_bits, 1, telling_bits) <= 32) {
    return Sorter<Rank, uint32_t>(ranks, survey, place_bits).sort(words.narrow, count, k, threads);
  }
  return Sorter<Rank, uint64_t>(ranks, survey, place_bits).sort(words.wide, count, k, threads);
}

template Order order_of(const uint32_t*, int64_t, int64_t, int, int, Words);
template Order order_of(const uint64_t*, int64_t, int64_t, int, int, Words);

}  // namespace tenon::cpu::sorting
