// Each place's patch is a row, and each filter a column of tiles.
#include "axes.hpp"
#include "product.hpp"
#include "tiles.hpp"

namespace fixed {
namespace {

constexpr uint32_t kSpatial = 3;

// A layout with three spatial axes. Those that it lacked come last, with size 1.
struct Volume {
  explicit Volume(const tenon_layout& layout) {
    std::copy_n(layout.sizes, layout.rank, sizes.begin());
    std::copy_n(layout.strides, layout.rank, strides.begin());
  }

  // Counting over the axes from `first` on.
  int64_t count(uint32_t first) const { return Axes{sizes.data(), first, 2 + kSpatial}.count(); }
  int64_t offset(uint32_t first, int64_t index) const {
    return Axes{sizes.data(), first, 2 + kSpatial}.offset(strides.data(), index);
  }

  std::array<int64_t, 2 + kSpatial> sizes{1, 1, 1, 1, 1};
  std::array<int64_t, 2 + kSpatial> strides{};
};

class Convolution {
 public:
  static constexpr int32_t kPrimitive = TENON_CONVOLUTION;
  static constexpr const char* kBiasTag = "convolution";

  // It dilates only images whose channels are apart.
  static bool takes(const tenon_problem& problem) {
    return problem.dilation[0] == 1 || problem.layouts[0].strides[1] != 1;
  }

  explicit Convolution(const tenon_problem& problem)
      : input_(problem.layouts[0]),
        weight_(problem.layouts[1]),
        bias_(problem.layouts[2]),
        result_(problem.layouts[problem.layout_count - 1]),
        groups_(problem.groups),
        tiles_{weight_.count(1), weight_.sizes[0] / groups_} {
    const uint32_t rank = problem.layouts[0].rank - 2;
    std::copy_n(problem.stride, rank, stride_.begin());
    std::copy_n(problem.padding, rank, padding_.begin());
    std::copy_n(problem.dilation, rank, dilation_.begin());
  }

  int64_t packed_elements() const { return groups_ * tiles_.elements(); }
  uint64_t format() const { return static_cast<uint64_t>(groups_ << 32 | tiles_.columns); }

  void pack(const float* weight, float* tiles) const {
    for (int64_t group = 0; group < groups_; ++group) {
      tiles_.pack(tiles + group * tiles_.elements(), [&](int64_t k, int64_t column) {
        return weight[(group * tiles_.columns + column) * weight_.strides[0] +
                      weight_.offset(1, k)];
      });
    }
  }

  void run(const float* input, const float* tiles, const float* bias, float* result) const {
    std::vector<int64_t> result_places(result_.count(2));
    for (int64_t place = 0; place < std::ssize(result_places); ++place) {
      result_places[place] = result_.offset(2, place);
    }
    for (int64_t sample = 0; sample < result_.sizes[0]; ++sample) {
      for (int64_t group = 0; group < groups_; ++group) {
        const float* image =
            input + sample * input_.strides[0] + group * weight_.sizes[1] * input_.strides[1];
        const auto load = [&](int64_t place, float* patch) { load_patch(image, place, patch); };
        const auto store = [&](int64_t place, int64_t column, float sum) {
          const int64_t filter = group * tiles_.columns + column;
          if (bias != nullptr) {
            sum += bias[sample * bias_.strides[0] + filter * bias_.strides[1] +
                        bias_.offset(2, place)];
          }
          result[sample * result_.strides[0] + filter * result_.strides[1] + result_places[place]] =
              sum;
        };
        tiles_.multiply(std::ssize(result_places), tiles + group * tiles_.elements(), load, store);
      }
    }
  }

 private:
  // Where in a channel of the input a filter's tap falls; negative in the padding.
  int64_t source(int64_t place, int64_t tap) const {
    int64_t offset = 0;
    for (uint32_t axis = kSpatial; axis-- > 0;) {
      const int64_t places = result_.sizes[2 + axis];
      const int64_t taps = weight_.sizes[2 + axis];
      const int64_t at =
          place % places * stride_[axis] + tap % taps * dilation_[axis] - padding_[axis];
      if (at < 0 || at >= input_.sizes[2 + axis]) return -1;
      offset += at * input_.strides[2 + axis];
      place /= places;
      tap /= taps;
    }
    return offset;
  }

  void load_patch(const float* image, int64_t place, float* patch) const {
    const int64_t taps = weight_.count(2);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t offset = source(place, tap);
      for (int64_t channel = 0; channel < weight_.sizes[1]; ++channel) {
        patch[channel * taps + tap] = offset < 0 ? 0 : image[offset + channel * input_.strides[1]];
      }
    }
  }

  Volume input_;
  Volume weight_;
  Volume bias_;  // Unused if there is none.
  Volume result_;
  int64_t groups_;
  Tiles tiles_;
  std::array<int64_t, kSpatial> stride_{};
  std::array<int64_t, kSpatial> padding_{};
  std::array<int64_t, kSpatial> dilation_{};
};

}  // namespace

const tenon_primitive kConvolution = ProductSlots<Convolution>::primitive();

}  // namespace fixed
