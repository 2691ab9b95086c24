#include "fft/transform.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "fft/tables.hpp"
#include "table_mutex.hpp"

namespace tenon::cpu::fft {
namespace {

// Empty if n has a large prime factor, or is 1.
std::vector<int64_t> radices_of(int64_t n) {
  std::vector<int64_t> radices;
  while (n % 2 == 0) {
    const int twos = std::countr_zero(static_cast<uint64_t>(n));
    radices.push_back(twos == 4 ? 4 : 1 << std::min(twos, 3));
    n /= radices.back();
  }
  for (int64_t radix = 3; radix <= kLargestRadix; radix += 2) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  return n == 1 ? radices : std::vector<int64_t>();
}

// Stockham's ordering. Seen as [length, n / length], column m of a row holds the transform of every
// (n / length)th element from m on, and each pass merges some columns. Vectors run across the
// columns until these grow few; then the row is transposed, and they run along the length. Where n
// is too short for that, each lane takes a row of its own.
template <class T>
class ByRadices final : public Transform<T> {
 public:
  explicit ByRadices(int64_t n) : n_(n), turning_length_(best_turning_length()) {
    this->group = turning_length_ == n ? loops_.lanes : 1;
    this->scratch_size = 4 * plane_size(n * this->group);
    const Roots<T> roots(n);
    int64_t length = 1;
    for (const int64_t part : {turning_length_, n / turning_length_}) {
      for (const int64_t radix : radices_of(part)) {
        add_pass(roots, length, radix);
        length *= radix;
      }
    }
  }

  void run(const Rows<T>& rows, bool inverse, T scale, T* scratch) const override {
    if (this->group == 1) {
      loops_.split(rows.in, n_, first_planes(scratch));
      loops_.join(run_passes(inverse, scratch), n_, scale, rows.out);
    } else {
      loops_.split_rows(rows.in, rows.in_stride, rows.count, n_, first_planes(scratch));
      loops_.join_rows(run_passes(inverse, scratch), rows.count, n_, scale, rows.out,
                       rows.out_stride);
    }
  }

  // Each plane has room for one more vector than the transform needs.
  Planes<T> first_planes(T* scratch) const { return {scratch, scratch + this->scratch_size / 4}; }

  // Transforms the first planes, and returns those that hold the result.
  Planes<T> run_passes(bool inverse, T* scratch) const {
    Planes<T> now = first_planes(scratch);
    Planes<T> next = first_planes(scratch + this->scratch_size / 2);
    // Exchanging the parts, before and after, gives the inverse.
    if (inverse) std::swap(now.re, now.im);
    for (const Pass<T>& pass : passes_) {
      if (pass.twiddles_are_inner && pass.inner == turning_length_) {
        loops_.transpose(now.re, turning_length_, n_ / turning_length_, next.re);
        loops_.transpose(now.im, turning_length_, n_ / turning_length_, next.im);
        std::swap(now, next);
      }
      loops_.pass(pass, now, next);
      std::swap(now, next);
    }
    if (inverse) std::swap(now.re, now.im);
    return now;
  }

 private:
  // The one with the fewest passes and wasted lanes, or n if there is none.
  int64_t best_turning_length() const {
    const auto cost_of = [&](int64_t length, int64_t across) {
      const int64_t padded = (across + loops_.lanes - 1) / loops_.lanes * loops_.lanes;
      return static_cast<double>(radices_of(length).size() - 1) +
             2.0 * static_cast<double>(padded) / static_cast<double>(across);
    };
    int64_t best = n_;
    double least = HUGE_VAL;
    for (int64_t columns = loops_.lanes; columns * columns <= n_; ++columns) {
      if (n_ % columns != 0) continue;
      const double cost = cost_of(n_ / columns, columns) + cost_of(columns, n_ / columns);
      if (cost >= least) continue;
      least = cost;
      best = n_ / columns;
    }
    return best;
  }

  void add_pass(const Roots<T>& roots, int64_t length, int64_t radix) {
    const int64_t columns = n_ / length / radix;
    const int64_t across = columns * this->group;
    Pass<T> pass =
        length < turning_length_
            ? Pass<T>{radix, length, across, radix * across, across, across, length * across,
                      false, {},     {}}
            : Pass<T>{radix,          columns, length, length, columns * length,
                      radix * length, length,  true,   {},     {}};
    pass.twiddles =
        tables_
            .emplace_back(
                (radix - 1) * length,
                [&](int64_t i) {
                  const int64_t leg = 1 + (pass.twiddles_are_inner ? i / length : i % (radix - 1));
                  return roots[leg * (pass.twiddles_are_inner ? i % length : i / (radix - 1)) *
                               columns];
                })
            .planes();
    pass.roots =
        tables_.emplace_back(radix, [&](int64_t k) { return roots[n_ / radix * k]; }).planes();
    passes_.push_back(pass);
  }

  const Kernels<T>& loops_ = kernels<T>();
  int64_t n_;
  int64_t turning_length_;
  std::vector<Table<T>> tables_;
  std::vector<Pass<T>> passes_;
};

// Bluestein's: since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution between chirps.
template <class T>
class ByChirps final : public Transform<T> {
 public:
  explicit ByChirps(int64_t n)
      : n_(n),
        padded_(quick_length(2 * n - 1)),
        inner_(padded_),
        chirp_(make_chirp()),
        filter_(make_filter()) {
    this->group = inner_.group;
    this->scratch_size = inner_.scratch_size + plane_size(2 * padded_ * this->group);
  }

  void run(const Rows<T>& rows, bool inverse, T scale, T* scratch) const override {
    const Kernels<T>& loops = kernels<T>();
    const T sign = inverse ? -1 : 1;
    const int64_t stride = 2 * padded_;
    T* work = scratch + inner_.scratch_size;
    for (int64_t i = 0; i < rows.count; ++i) {
      loops.multiply(rows.in + i * rows.in_stride, chirp_.planes(), n_, 1, sign, work + i * stride);
      std::fill(work + i * stride + 2 * n_, work + (i + 1) * stride, T{0});
    }
    inner_.run({work, stride, work, stride, rows.count}, false, 1, scratch);
    for (int64_t i = 0; i < rows.count; ++i) {
      loops.multiply(work + i * stride, filter_.planes(), padded_, 1, sign, work + i * stride);
    }
    inner_.run({work, stride, work, stride, rows.count}, true, 1, scratch);
    for (int64_t i = 0; i < rows.count; ++i) {
      loops.multiply(work + i * stride, chirp_.planes(), n_, scale, sign * scale,
                     rows.out + i * rows.out_stride);
    }
  }

 private:
  static int64_t quick_length(int64_t least) {
    const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)));
    for (const int64_t eighths : {5, 6}) {
      if (power / 8 * eighths >= least) return power / 8 * eighths;
    }
    return power;
  }

  Table<T> make_chirp() const {
    const Roots<T> roots(2 * n_);
    int64_t square = 0;
    return {n_, [&](int64_t k) {
              return roots[std::exchange(square, (square + 2 * k + 1) % (2 * n_))];
            }};
  }

  Table<T> make_filter() const {
    const Planes<const T> chirp = chirp_.planes();
    std::vector<std::complex<T>> taps(padded_);
    for (int64_t k = 0; k < n_; ++k)
      taps[k] = taps[(padded_ - k) % padded_] = {chirp.re[k], -chirp.im[k]};
    std::vector<T> scratch(inner_.scratch_size);
    T* parts = reinterpret_cast<T*>(taps.data());
    inner_.run({parts, 0, parts, 0, 1}, false, T{1} / static_cast<T>(padded_), scratch.data());
    return {padded_, [&](int64_t k) { return taps[k]; }};
  }

  int64_t n_;
  int64_t padded_;
  ByRadices<T> inner_;
  Table<T> chirp_;
  Table<T> filter_;
};

template <class T>
std::unique_ptr<Transform<T>> complex_transform(int64_t n) {
  if (n > 1 && radices_of(n).empty()) return std::make_unique<ByChirps<T>>(n);
  return std::make_unique<ByRadices<T>>(n);
}

// The even and odd elements are the parts of a complex row of half the length.
template <class T>
class OfEvenReals final : public Transform<T> {
 public:
  explicit OfEvenReals(int64_t n)
      : half_(n / 2),
        inner_(complex_transform<T>(half_)),
        across_(inner_->group > 1 ? dynamic_cast<const ByRadices<T>*>(inner_.get()) : nullptr),
        turns_(half_ / 2 + 1,
               [roots = Roots<T>(n)](int64_t k) { return roots[k] * std::complex<T>(0, -1); }) {
    this->group = inner_->group;
    this->scratch_size = inner_->scratch_size;
  }

  void run(const Rows<T>& rows, bool inverse, T scale, T* scratch) const override {
    const Kernels<T>& loops = kernels<T>();
    if (across_ != nullptr) return run_across(rows, inverse, scale, scratch);
    if (!inverse) inner_->run(rows, false, scale / 2, scratch);
    for (int64_t i = 0; i < rows.count; ++i) {
      T* out = rows.out + i * rows.out_stride;
      const T* in = inverse ? rows.in + i * rows.in_stride : out;
      const T first = in[0];
      const T second = in[inverse ? 2 * half_ : 1];
      loops.untangle(in, turns_.planes(), inverse ? -1 : 1, half_, out);
      if (inverse) {
        out[0] = first + second;
        out[1] = first - second;
      } else {
        out[0] = 2 * (first + second);
        out[2 * half_] = 2 * (first - second);
        out[1] = out[2 * half_ + 1] = 0;
      }
    }
    if (inverse) {
      inner_->run({rows.out, rows.out_stride, rows.out, rows.out_stride, rows.count}, true, scale,
                  scratch);
    }
  }

 private:
  // With a row in each lane from start to end.
  void run_across(const Rows<T>& rows, bool inverse, T scale, T* scratch) const {
    const Kernels<T>& loops = kernels<T>();
    const int64_t last = half_ * loops.lanes;
    Planes<T> z = across_->first_planes(scratch);
    loops.split_rows(rows.in, rows.in_stride, rows.count, inverse ? half_ + 1 : half_, z);
    if (!inverse) z = across_->run_passes(false, scratch);
    loops.untangle_rows(z, turns_.planes(), inverse ? -1 : 1, half_);
    T* second = inverse ? z.re + last : z.im;
    T* difference = inverse ? z.im : z.re + last;
    const T factor = inverse ? 1 : 2;
#pragma omp simd
    for (int64_t lane = 0; lane < loops.lanes; ++lane) {
      difference[lane] = factor * (z.re[lane] - second[lane]);
      z.re[lane] = factor * (z.re[lane] + second[lane]);
      second[lane] = z.im[last + lane] = 0;
    }
    if (inverse) z = across_->run_passes(true, scratch);
    loops.join_rows(z, rows.count, inverse ? half_ : half_ + 1, inverse ? scale : scale / 2,
                    rows.out, rows.out_stride);
  }

  int64_t half_;
  std::unique_ptr<Transform<T>> inner_;
  const ByRadices<T>* across_;  // The same, if it gives each row a lane.
  Table<T> turns_;
};

// By way of complex rows of the whole length.
template <class T>
class OfOddReals final : public Transform<T> {
 public:
  explicit OfOddReals(int64_t n) : n_(n), inner_(complex_transform<T>(n)) {
    this->group = inner_->group;
    this->scratch_size = inner_->scratch_size + plane_size(2 * n * this->group);
  }

  void run(const Rows<T>& rows, bool inverse, T scale, T* scratch) const override {
    T* work = scratch + inner_->scratch_size;
    std::fill_n(work, 2 * n_ * rows.count, T{0});
    for (int64_t i = 0; i < rows.count; ++i) {
      const T* in = rows.in + i * rows.in_stride;
      T* row = work + 2 * n_ * i;
      if (inverse) {
        // Doubling a term does for its mirror image, as only real parts are kept.
        row[0] = in[0];
        for (int64_t part = 2; part <= n_; ++part) row[part] = 2 * in[part];
      } else {
        for (int64_t k = 0; k < n_; ++k) row[2 * k] = in[k];
      }
    }
    inner_->run({work, 2 * n_, work, 2 * n_, rows.count}, inverse, scale, scratch);
    for (int64_t i = 0; i < rows.count; ++i) {
      const T* row = work + 2 * n_ * i;
      T* out = rows.out + i * rows.out_stride;
      if (inverse) {
        for (int64_t k = 0; k < n_; ++k) out[k] = row[2 * k];
      } else {
        std::copy_n(row, n_ + 1, out);
        out[1] = 0;
      }
    }
  }

 private:
  int64_t n_;
  std::unique_ptr<Transform<T>> inner_;
};

}  // namespace

// Tables are as large as a row, so the core's many plans don't each keep theirs.
template <class T>
std::shared_ptr<const Transform<T>> transform_for(int64_t n, bool is_real) {
  constexpr size_t kKept = 16;
  struct Entry {
    int64_t n;
    bool is_real;
    std::shared_ptr<const Transform<T>> transform;
  };
  std::unique_lock lock(table_mutex);
  // Never destroyed, so that the destructors of statics can transform.
  static auto& latest = *new std::list<Entry>;
  const auto found = std::ranges::find_if(
      latest, [&](const Entry& entry) { return entry.n == n && entry.is_real == is_real; });
  if (found != latest.end()) {
    latest.splice(latest.begin(), latest, found);
    return found->transform;
  }
  lock.unlock();
  std::shared_ptr<const Transform<T>> made;
  if (!is_real) {
    made = complex_transform<T>(n);
  } else if (n % 2 == 0) {
    made = std::make_shared<OfEvenReals<T>>(n);
  } else {
    made = std::make_shared<OfOddReals<T>>(n);
  }
  lock.lock();
  latest.push_front({n, is_real, made});
  if (latest.size() > kKept) latest.pop_back();
  return made;
}

template std::shared_ptr<const Transform<float>> transform_for(int64_t, bool);
template std::shared_ptr<const Transform<double>> transform_for(int64_t, bool);

}  // namespace tenon::cpu::fft
