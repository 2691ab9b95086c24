// The loop that holds the plugin to a reference, on whichever random products it accepts.
#pragma once

#include "product_runner.hpp"

namespace tenon::testing {

// `make(random, dtype, result_dtype)` gives a product. Returns how many were accepted.
template <class Make, class Reference>
int check_accepted(int rounds, tenon_dtype dtype, tenon_dtype result_dtype, const Make& make,
                   const Reference& reference) {
  Random random(result_dtype);
  int accepted = 0;
  for (int round = 0; round < rounds; ++round) {
    const Product product = make(random, dtype, result_dtype);
    const PreparedProduct prepared(product);
    if (!prepared.accepted()) continue;
    ++accepted;
    EXPECT_TRUE(matches(prepared.run(), reference(product))) << "round " << round;
  }
  return accepted;
}

}  // namespace tenon::testing
