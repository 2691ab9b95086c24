// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
#include <tenon/formula/philox.h>

#include "functions.h"

namespace tenon {

PhiloxWords philox_words(const Expr& key, const Expr& counter) {
  // Each 32-bit word is the low half of an Int64. The high half is cleared only where it matters.
  const auto low = [](const Expr& pair) { return pair & int64_t{UINT32_MAX}; };
  const auto high = [](const Expr& pair) { return shift_right_unsigned(pair, 32); };
  const Expr zero = constant(0, DType::Int64);
  PhiloxWords words{counter, high(counter), zero, zero};
  for (int64_t round = 0; round < 10; ++round) {
    const Expr first = low(words[0]) * int64_t{0xD2511F53};
    const Expr second = low(words[2]) * int64_t{0xCD9E8D57};
    words = {high(second) ^ words[1] ^ (key + round * 0x9E3779B9), second,
             high(first) ^ words[3] ^ (high(key) + round * 0xBB67AE85), first};
  }
  return {low(words[0]), low(words[1]), low(words[2]), low(words[3])};
}

Expr lowering::lower_philox(const Expr& key, const Expr& counter) {
  const PhiloxWords words = philox_words(key, counter);
  return words[0] | (words[1] << 32);
}

}  // namespace tenon
