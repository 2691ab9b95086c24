// A product in tiles, each of which gets its epilogue while it is in the cache. Nothing is
// generated for a shape, and no sum depends on the number of rows or threads.
#pragma once

#include <memory>
#include <tenon/plugin/matmul_shape.hpp>

#include "engine/routine.hpp"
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
  Product(const tenon_problem& problem, plugin::MatmulShape shape, LeftFactor left, size_t right,
          bool packed);

  const Packing& packing() const { return packing_; }
  size_t scratch_bytes() const { return workers_ * worker_words_ * kWordBytes; }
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
  void share_among(int threads);
  void lay_out_scratch();

  plugin::MatmulShape shape_;
  LeftFactor left_;  // In bytes, but its segments' length is in words.
  tenon_dtype dtype_;
  size_t right_;
  bool packed_;
  Packing packing_;
  std::shared_ptr<const Routine> epilogue_;
  std::vector<Stretch> stretches_;
  bool sums_in_result_, transposes_result_, transposes_left_;
  int64_t workers_ = 1, down_ = 1, across_ = 1;
  // Where a worker's buffers are in its scratch, after the one for a panel.
  int64_t left_start_ = 0, sums_start_ = 0, transposed_start_ = 0, worker_words_ = 0;
};

inline const std::byte* start_of(const tenon_operand& operand) {
  return static_cast<const std::byte*>(operand.buffer) + operand.offset;
}

}  // namespace tenon::cpu::panels
