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
    return has_short_rows(launch) && run_short_rows(launch, threads);
  }
  bool has_short_rows(const tenon_launch& launch) const {
    return launch.rank > 1 && launch.sizes[launch.rank - 1] <= longest_row_;
  }

 private:
  // The new rows take `length` indices of this axis, and all of the later ones.
  struct Cut {
    uint32_t axis;
    int64_t length;
    int64_t slice;  // The elements at one index of the axis.
    int64_t rows;   // Along it, apart from a shorter last one.
    int64_t rest;   // The columns of that.
  };
  struct Remembered;

  bool run_short_rows(const tenon_launch& launch, int threads) const;
  bool pays(const tenon_launch& launch) const;
  Cut choose_cut(const tenon_launch& launch) const;
  int64_t words_for(const tenon_launch& launch, const Cut& cut) const;
  void lay_out(const tenon_launch& launch, const Cut& cut, int64_t* words) const;
  void run_laid_out(const tenon_launch& launch, const Cut& cut, const int64_t* words,
                    int threads) const;

  int64_t serial_;     // No other has had it.
  int operand_count_;  // The source's. Its first `tables_` have a table each, after those.
  int tables_;
  bool is_costly_;
  int64_t longest_row_;
  Routine routine_;
};

}  // namespace tenon::cpu
