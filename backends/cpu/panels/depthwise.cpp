#include "panels/depthwise.hpp"

namespace tenon::cpu::panels {
namespace {

constexpr int64_t kWorkPerThread = 1 << 16;  // In multiply-adds.

int64_t taps_in_segment(const Geometry& geometry) {
  const bool shares = geometry.dilation[kWidth] == 1 &&
                      geometry.stride[kWidth] <= DepthwiseLine::kMostSharingStride;
  return shares ? geometry.weights.sizes[kWidth] : 1;
}

}  // namespace

class Depthwise::Worker {
 public:
  Worker(const Depthwise& plan, const tenon_launch& launch, const float* image, float* scratch)
      : plan_(plan),
        image_(image),
        weights_(floats_of(launch.operands[1])),
        writer_(plan.destination_, launch, scratch),
        inputs_(reinterpret_cast<const float**>(scratch + plan.destination_.scratch_words())) {}

  void run(int64_t number) {
    const Axes& places = plan_.geometry_.places;
    const int64_t runs_in_line = ceil_div(places[kWidth], plan_.run_length_);
    const int64_t line = number / runs_in_line;
    const Range along = Range{0, places[kWidth]}.part(number % runs_in_line, runs_in_line, 1);
    list_inputs(line, along);
    const Range rows{line * places[kWidth] + along.begin, line * places[kWidth] + along.end};
    const int64_t count = places[kChannels];
    for (int64_t first = 0; first < count; first += kTileColumns) {
      const Range channels{std::min(first, count - kPack), std::min(first + kTileColumns, count)};
      plan_.kernels_.depthwise({inputs_, plan_.segments_, plan_.segment_taps_,
                                plan_.geometry_.stride[kWidth], along.size(), weights_, count,
                                channels, writer_.open(rows, channels)});
      writer_.close();
    }
  }

 private:
  void list_inputs(int64_t line, Range along) {
    const auto& [input, weights, places, stride, padding, dilation] = plan_.geometry_;
    const Axes& steps = plan_.source_.strides();
    const auto at = [&](size_t axis, int64_t place, int64_t tap) {
      return place * stride[axis] - padding[axis] + tap * dilation[axis];
    };
    const int64_t plane = line / places[kHeight];
    const int64_t sample = plane / places[kDepth] * steps[kBatch];
    const int64_t left = at(kWidth, along.begin, 0);
    const int64_t length = plan_.width_read(along.size());
    const int64_t begin = std::clamp<int64_t>(-left, 0, length);
    const int64_t end = std::clamp(input.sizes[kWidth] - left, begin, length);
    const int64_t step = steps[kWidth];
    const float** row = inputs_;
    for (int64_t deep = 0; deep < weights.sizes[kDepth]; ++deep) {
      const int64_t z = at(kDepth, plane % places[kDepth], deep);
      for (int64_t down = 0; down < weights.sizes[kHeight]; ++down, row += plan_.row_length_) {
        const int64_t y = at(kHeight, line % places[kHeight], down);
        const bool inside = z >= 0 && z < input.sizes[kDepth] && y >= 0 && y < input.sizes[kHeight];
        const int64_t last = inside ? end : begin;
        const int64_t start = sample + z * steps[kDepth] + y * steps[kHeight] + left * step;
        const float* const image = image_;
        std::fill(row, row + begin, plan_.zeros_.data());
#pragma omp simd
        for (int64_t x = begin; x < last; ++x) row[x] = image + (start + x * step);
        std::fill(row + last, row + length, plan_.zeros_.data());
      }
    }
  }

  const Depthwise& plan_;
  const float *image_, *weights_;
  Destination::Writer writer_;
  const float** inputs_;
};

bool Depthwise::takes(const tenon_problem& problem) {
  const tenon_layout& weights = problem.layouts[1];
  return weights.dtype == TENON_FLOAT32 && weights.sizes[0] == problem.groups &&
         weights.sizes[1] == 1 && problem.groups >= kPack &&
         Source::takes(Image(problem.layouts[0]));
}

Depthwise::Depthwise(const tenon_problem& problem, tenon_plan& plan)
    : geometry_(problem),
      source_(Source::of_places(TENON_FLOAT32, geometry_.input)),
      destination_(problem, product_shape(problem, 1)),
      segment_taps_(taps_in_segment(geometry_)),
      run_length_(std::min(kTileRows, geometry_.places[kWidth])),
      row_length_(width_read(run_length_)),
      zeros_(problem.groups) {
  Axes window = geometry_.weights.sizes;
  window[kWidth] /= segment_taps_;
  const Axes& places = geometry_.places;
  each_tap(window, {0, window[kHeight] * row_length_, row_length_, geometry_.dilation[kWidth]},
           [&](int64_t start) { segments_.push_back(start); });
  const int64_t weights = std::ssize(segments_) * segment_taps_ * problem.groups;
  runs_ = places[kBatch] * places[kDepth] * places[kHeight] * ceil_div(places[kWidth], run_length_);
  workers_ = std::clamp<int64_t>(runs_ / ceil_div(kWorkPerThread, run_length_ * weights), 1,
                                 std::max(problem.threads, 1));
  constexpr int64_t kPointerWords = sizeof(const float*) / kWordBytes;
  worker_words_ = destination_.scratch_words() +
                  round_up(window[kDepth] * window[kHeight] * row_length_ * kPointerWords, kPack);
  plan.scratch_bytes = workers_ * worker_words_ * kWordBytes + source_.scratch_bytes();
  plan.packed_bytes = weights * kWordBytes;
  plan.packed_format = TENON_CONVOLUTION << 8;  // As panels of no particular width.
}

int64_t Depthwise::width_read(int64_t count) const {
  return (round_up(count, segment_taps_ > 1 ? kPlacesAtOnce : 1) - 1) * geometry_.stride[kWidth] +
         (geometry_.weights.sizes[kWidth] - 1) * geometry_.dilation[kWidth] + 1;
}

void Depthwise::run(const tenon_launch& launch) const {
  auto* scratch = static_cast<float*>(launch.scratch);
  const auto* image =
      reinterpret_cast<const float*>(source_.read(launch, scratch + workers_ * worker_words_));
  plugin::parallel_for(launch.threads, workers_, 1, [&](int64_t first, int64_t last) {
    Worker worker(*this, launch, image, scratch + first * worker_words_);
    for (int64_t run = runs_ * first / workers_; run < runs_ * last / workers_; ++run) {
      worker.run(run);
    }
  });
}

void Depthwise::pack(const tenon_launch& launch) const {
  const auto& [sizes, strides] = geometry_.weights;
  const float* from = floats_of(launch.operands[0]);
  float* to = floats_of(launch.operands[1]);
  each_tap(sizes, strides, [&](int64_t tap) {
    for (int64_t filter = 0; filter < sizes[kBatch]; ++filter) {
      *to++ = from[tap + filter * strides[kBatch]];
    }
  });
}

}  // namespace tenon::cpu::panels
