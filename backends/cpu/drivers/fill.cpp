#include "drivers/fill.hpp"

#include <array>
#include <cstring>
#include <tenon/plugin/parallel.hpp>

#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/fill.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// `pattern` is 128 bytes that repeat every 16.
void repeat_pattern(uint8_t* to, int64_t bytes, const uint8_t* pattern) {
  constexpr hn::CappedTag<uint8_t, 64> d;
  constexpr int64_t kLine = 64;
  const auto head = std::min(bytes, -reinterpret_cast<intptr_t>(to) & (kLine - 1));
  std::memcpy(to, pattern, head);
  pattern += head;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  hn::Vec<decltype(d)> line[kLine / kLanes];
  for (int64_t at = 0; at < kLine; at += kLanes) line[at / kLanes] = hn::LoadU(d, pattern + at);
  int64_t done = head;
#pragma GCC unroll 4
  for (; done + kLine <= bytes; done += kLine) {
    for (int64_t at = 0; at < kLine; at += kLanes) hn::Store(line[at / kLanes], d, to + done + at);
  }
  std::memcpy(to + done, pattern, bytes - done);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(repeat_pattern);

void fill_with_first(std::byte* elements, int64_t size, int64_t count, int threads) {
  // Less than this takes one thread no longer than waking the others, and leaves it all in the
  // cache of the thread that usually writes next.
  constexpr int64_t kBytesForThread = int64_t{448} << 10;
  // Beyond the private caches, memset's whole-line writes are faster than vector stores.
  constexpr int64_t kBytesForMemset = int64_t{768} << 10;
  auto* const to = reinterpret_cast<uint8_t*>(elements);
  std::array<uint8_t, 128> pattern;
  for (int64_t at = 0; at < 16; ++at) pattern[at] = to[at & (size - 1)];
  for (size_t at = 16; at < pattern.size(); at += 16) std::memcpy(&pattern[at], pattern.data(), 16);
  plugin::parallel_for(threads, count, kBytesForThread / size, [&](int64_t begin, int64_t end) {
    const int64_t bytes = (end - begin) * size;
    if (bytes >= kBytesForMemset && std::memcmp(pattern.data(), &pattern[1], 16) == 0) {
      std::memset(to + begin * size, pattern[0], bytes);
    } else {
      HWY_DYNAMIC_DISPATCH(repeat_pattern)(to + begin * size, bytes, pattern.data());
    }
  });
}

}  // namespace tenon::cpu
#endif
