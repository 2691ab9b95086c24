#include "sort/kernels.hpp"

#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sort/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::sorting::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, kBatch>;
template <class T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <class D, class V>
HWY_INLINE hn::Vec<D> resized(D d, V v) {
  if constexpr (sizeof(hn::TFromD<D>) > sizeof(hn::TFromV<V>)) {
    return hn::PromoteTo(d, v);
  } else if constexpr (sizeof(hn::TFromD<D>) < sizeof(hn::TFromV<V>)) {
    return hn::TruncateTo(d, v);
  } else {
    return v;
  }
}

// These two touch no more than `left` elements.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from, int64_t left) {
  return HWY_LIKELY(left >= int64_t{hn::MaxLanes(D())}) ? hn::LoadU(d, from)
                                                        : hn::LoadN(d, from, left);
}

template <class D>
HWY_INLINE void store(hn::Vec<D> v, D d, hn::TFromD<D>* to, int64_t left) {
  HWY_LIKELY(left >= int64_t{hn::MaxLanes(D())}) ? hn::StoreU(v, d, to)
                                                 : hn::StoreN(v, d, to, left);
}

template <class Bits, class T>
void rank_keys(const Bits* keys, int64_t count, const Ranking& ranking, T* ranks) {
  const Tag<T> d;
  const hn::Rebind<Bits, Tag<T>> stored;
  const auto sign = hn::Set(d, static_cast<T>(ranking.sign));
  const auto largest = hn::Set(d, static_cast<T>(ranking.largest));
  const auto beyond = hn::Set(d, static_cast<T>(ranking.sign + ranking.beyond));
  const auto flip = hn::Set(d, static_cast<T>(ranking.flip));
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const auto bits = resized(d, load(stored, keys + i, count - i));
    const auto magnitude = hn::AndNot(sign, bits);
    const auto rank =
        hn::IfThenElse(hn::Eq(magnitude, bits), hn::Add(sign, bits), hn::Sub(sign, magnitude));
    store(hn::Xor(hn::IfThenElse(hn::Gt(magnitude, largest), beyond, rank), flip), d, ranks + i,
          count - i);
  }
}

template <class T>
void rank(const void* keys, int key_size, int64_t count, const Ranking& ranking, T* ranks) {
  if constexpr (sizeof(T) == 4) {
    if (key_size == 1) return rank_keys(static_cast<const uint8_t*>(keys), count, ranking, ranks);
    if (key_size == 2) return rank_keys(static_cast<const uint16_t*>(keys), count, ranking, ranks);
  }
  rank_keys(static_cast<const T*>(keys), count, ranking, ranks);
}

template <class T>
Survey<T> survey(const T* ranks, int64_t count) {
  const Tag<T> d;
  const auto last = hn::Set(d, ranks[count - 1]);
  auto least = last;
  auto most = last;
  auto varying = hn::Zero(d);
  auto falls = hn::MaskFalse(d);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const bool is_inner = i + kLanes<T> < count;
    const auto some =
        is_inner ? hn::LoadU(d, ranks + i) : hn::LoadNOr(last, d, ranks + i, count - i);
    const auto next =
        is_inner ? hn::LoadU(d, ranks + i + 1) : hn::LoadNOr(last, d, ranks + i + 1, count - i - 1);
    least = hn::Min(least, some);
    most = hn::Max(most, some);
    varying = hn::Or(varying, hn::Xor(some, last));
    falls = hn::Or(falls, hn::Gt(some, next));
  }

  const T steady = hn::ReduceMin(d, hn::AndNot(varying, hn::Sub(varying, hn::Set(d, 1))));
  return {hn::ReduceMin(d, least), hn::ReduceMax(d, most), steady, hn::AllFalse(d, falls)};
}

template <class Rank, class Word>
void pack(const Rank* ranks, int64_t begin, int64_t end, Packing<Rank, Word> packing, Word* words) {
  using Wider = hwy::If<(sizeof(Rank) > sizeof(Word)), Rank, Word>;
  const hn::Rebind<Rank, Tag<Wider>> from;
  const hn::Rebind<Word, Tag<Wider>> to;
  auto places = hn::Iota(to, begin);
  for (int64_t i = begin; i < end; i += kLanes<Wider>) {
    const auto excess = hn::Sub(load(from, ranks + i, end - i), hn::Set(from, packing.least));
    const auto top = resized(to, hn::ShiftRightSame(excess, packing.shift));
    store(hn::Or(hn::ShiftLeftSame(top, packing.place_bits), places), to, words + i, end - i);
    places = hn::Add(places, hn::Set(to, kLanes<Wider>));
  }
}

template <class T>
int64_t find_at_most(const T* values, int64_t from, int64_t count, T limit) {
  const Tag<T> d;
  for (; from < count; from += kLanes<T>) {
    const auto found = hn::Le(load(d, values + from, count - from), hn::Set(d, limit));
    if (!hn::AllFalse(d, found)) return from + hn::FindKnownFirstTrue(d, found);
  }
  return count;
}

template <class T>
int64_t find_tie(const T* words, int64_t from, int64_t count, int place_bits) {
  const Tag<T> d;
  for (; from < count - 1; from += kLanes<T>) {
    const auto change =
        hn::Xor(load(d, words + from, count - from), load(d, words + from + 1, count - from - 1));
    const auto found = hn::Lt(change, hn::Set(d, T{1} << place_bits));
    if (hn::AllFalse(d, found)) continue;
    from += hn::FindKnownFirstTrue(d, found);
    break;
  }
  return from < count - 1 ? from : count;
}

template <class T>
void lower(T* minima, int64_t groups, const T* ranks, int64_t count) {
  const Tag<T> d;
  for (int64_t group = 0; group < groups; group += kLanes<T>) {
    auto least = hn::LoadU(d, minima + group);
    for (int64_t round = 0; round + groups <= count; round += groups) {
      least = hn::Min(least, hn::LoadU(d, ranks + round + group));
    }
    hn::StoreU(least, d, minima + group);
  }
}

template <class T>
void count_ahead(const T* ranks, int64_t length, T* positions) {
  const Tag<T> d;
  for (int64_t lane = 0; lane < kBatch; lane += kLanes<T>) {
    const auto at = [&](int64_t place)
                        HWY_ATTR { return hn::LoadU(d, ranks + place * kBatch + lane); };
    for (int64_t place = 0; place < length; ++place) {
      const auto own = at(place);
      auto ahead = hn::Set(d, static_cast<T>(place));
      for (int64_t other = 0; other < place; ++other) {
        ahead = hn::Add(ahead, hn::VecFromMask(d, hn::Gt(at(other), own)));
      }
      for (int64_t other = place + 1; other < length; ++other) {
        ahead = hn::Sub(ahead, hn::VecFromMask(d, hn::Lt(at(other), own)));
      }
      hn::StoreU(ahead, d, positions + place * kBatch + lane);
    }
  }
}

template <class T>
constexpr Kernels<T> kKernels{
    .rank = rank<T>,
    .survey = survey<T>,
    .pack = {pack<T, uint32_t>, pack<T, uint64_t>},
    .find_at_most = find_at_most<T>,
    .find_tie = find_tie<T>,
    .lower = lower<T>,
    .count_ahead = count_ahead<T>,
};

constexpr AllKernels kAllKernels{kKernels<uint32_t>, kKernels<uint64_t>};

}  // namespace

const AllKernels* target_kernels() { return &kAllKernels; }

}  // namespace tenon::cpu::sorting::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::sorting {

HWY_EXPORT(target_kernels);

const AllKernels& all_kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace tenon::cpu::sorting
#endif
