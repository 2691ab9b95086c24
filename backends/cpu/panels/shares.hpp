// How a product's rows and columns are shared among threads.
#pragma once

#include <algorithm>
#include <tenon/plugin/parallel.hpp>

#include "engine/tile.hpp"

namespace tenon::cpu::panels {

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  // Number `index` of `count` nearly equal parts, cut at multiples of `unit` from the start.
  Range part(int64_t index, int64_t count, int64_t unit) const {
    const int64_t units = ceil_div(size(), unit);
    const auto cut = [&](int64_t i) { return std::min(end, begin + units * i / count * unit); };
    return {cut(index), cut(index + 1)};
  }
};

// Each part reads its rows of one factor and its columns of the other, so they are near to square.
class Shares {
 public:
  Shares(int64_t batches, int64_t rows, int64_t columns, int64_t depth, int threads)
      : batches_(batches), rows_(rows), columns_(columns) {
    const double work =
        static_cast<double>(batches * (rows * columns + kWorkPerLoad * (rows + columns))) *
        static_cast<double>(depth);
    workers_ =
        static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, std::max(threads, 1)));
    const auto is_even = [&](int64_t parts) {
      return parts % workers_ == 0 || parts >= 8 * workers_;
    };
    while (!is_even(batches * down_ * across_)) {
      ++(rows / down_ >= columns / across_ ? down_ : across_);
    }
  }

  int64_t workers() const { return workers_; }

  // On each thread, `make(number)` gives a worker, and its `run(batch, rows, columns)` gets the
  // parts. Columns are cut at multiples of `lanes`.
  template <class Make>
  void run(int threads, int64_t lanes, const Make& make) const {
    const int64_t per_batch = down_ * across_;
    const int64_t parts = batches_ * per_batch;
    plugin::parallel_for(threads, workers_, 1, [&](int64_t first, int64_t last) {
      auto worker = make(first);
      for (int64_t part = parts * first / workers_; part < parts * last / workers_; ++part) {
        const int64_t place = part % per_batch;
        worker.run(part / per_batch, Range{0, rows_}.part(place / across_, down_, 1),
                   Range{0, columns_}.part(place % across_, across_, lanes));
      }
    });
  }

 private:
  // In multiply-adds.
  static constexpr int64_t kWorkPerThread = 1 << 18;  // Less doesn't repay waking a thread.
  static constexpr int64_t kWorkPerLoad = 16;  // What reading an element from memory is worth.

  int64_t batches_, rows_, columns_;
  int64_t workers_, down_ = 1, across_ = 1;
};

}  // namespace tenon::cpu::panels
