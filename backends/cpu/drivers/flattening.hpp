// Runs a map or scatter whose last axis is too short to fill a pack, by making one row of several
// axes. An operand that doesn't move evenly along that row gets a table of offsets.
#pragma once

#include "drivers/space.hpp"

namespace tenon::cpu {

class Flattening {
 public:
  explicit Flattening(const Recipe& source);

  // Returns false, having done nothing, if it wouldn't pay. A scatter keeps its order.
  bool run(const tenon_launch& launch, int threads) const {
    return launch.rank > 1 && launch.sizes[launch.rank - 1] <= longest_row_ &&
           run_short_rows(launch, threads);
  }

 private:
  // The new rows take `length` indices of this axis, and all of the later ones.
  struct Cut {
    int axis;
    int64_t length;
  };

  bool run_short_rows(const tenon_launch& launch, int threads) const;
  bool pays(const Space& space) const;
  Cut choose_cut(const Space& space) const;

  int operand_count_;  // The source's. Its first `tables_` have a table each, after those.
  int tables_;
  bool is_costly_;
  int64_t longest_row_;
  Routine routine_;
};

}  // namespace tenon::cpu
