// The stable order of one row's ranks.
#pragma once

#include <tenon/plugin/parallel.hpp>

#include "engine/tile.hpp"
#include "sort/kernels.hpp"

namespace tenon::cpu::sorting {

constexpr int64_t kKeysPerThread = 4096;  // Fewer don't repay waking a thread.

// Shares a row's places among threads.
template <class Body>
void in_parts(int threads, int64_t count, const Body& body) {
  if (threads == 1) return body(0, count);
  plugin::parallel_for(threads, count, 4 * kKeysPerThread, body);
}

// Places in their order, as the low bits of words of either size.
struct Order {
  template <class Visit>
  void visit(const Visit& visit) const {
    if (is_wide) return visit(static_cast<const uint64_t*>(words));
    visit(static_cast<const uint32_t*>(words));
  }

  const void* words;
  bool is_wide;
  uint64_t place_mask;
};

// Room for a word for each rank, in either size. Only one is used.
struct Words {
  uint32_t* narrow;
  uint64_t* wide;
};

// The first k of the order.
template <class Rank>
Order order_of(const Rank* ranks, int64_t count, int64_t k, int exponent_bits, int threads,
               Words words);

}  // namespace tenon::cpu::sorting
