// A product in tiles, each of which gets its epilogue while it is in the cache. Nothing is
// generated for a shape, and no sum depends on the number of rows or threads.
#pragma once

#include "panels/destination.hpp"
#include "panels/packing.hpp"

namespace tenon::cpu::panels {

// Where the left factor's elements are. All is in elements.
struct LeftFactor {
  struct Axis {
    int64_t size, stride;
  };
  std::vector<Axis> rows;  // The result's rows through the whole batch, the outermost axis first.
  std::vector<int64_t> segments;  // Where each part of a row starts.
  int64_t segment_length, step;
};

class Product {
 public:
  // Whether there is a kernel for such a left factor.
  static bool takes(tenon_dtype dtype, const LeftFactor& left);

  // `right` is the launch's operand that is the right factor. If it is packed it has no batch.
  Product(const tenon_problem& problem, const plugin::MatmulShape& shape, LeftFactor left,
          size_t right, bool packed);

  const Packing& packing() const { return packing_; }
  const Destination& destination() const { return destination_; }
  size_t scratch_bytes() const { return shares_.workers() * worker_words_ * kWordBytes; }
  // Asks for the right factor packed. `format` tells apart the orders of its rows.
  void ask_for_packing(tenon_plan& plan, uint64_t format) const;

  void run(const tenon_launch& launch, const std::byte* left, void* scratch) const;

 private:
  class Worker;
  // A stretch of the sum: whole segments, or part of one. In words.
  struct Stretch {
    int64_t first_segment, segment_count, offset, words;
    int64_t start;  // Among the right factor's rows.
  };

  void cut_depth();
  void lay_out_scratch();

  Destination destination_;
  LeftFactor left_;  // In bytes, but its segments' length is in words.
  tenon_dtype dtype_;
  size_t right_;
  bool packed_;
  Packing packing_;
  std::vector<Stretch> stretches_;
  bool transposes_left_;
  // Those that share a right factor. Packed weights serve the whole batch, so that an image's short
  // lines fill a tile together.
  int64_t rows_;
  Shares shares_;
  // Where a worker's buffers are in its scratch, after the one for a panel.
  int64_t left_start_ = 0, sums_start_ = 0, worker_words_ = 0;
};

}  // namespace tenon::cpu::panels
