// Padding with a constant, and padding by the name of a mode.
#include <tenon/definitions.h>

#include <algorithm>

#include "padding.h"

namespace tenon {
namespace {

// Each element is written once: the borders of each axis in turn, and then what is left inside.
Tensor pad_with_value(Results& results, const Tensor& self, Ints amounts, const Scalar& value) {
  const Padding padding(self, amounts);
  const Tensor kept = padding.cropped();
  if (std::ranges::all_of(amounts, [](int64_t amount) { return amount <= 0; })) return clone(kept);
  const Shape sizes = padding.padded_sizes();
  Tensor result = results.make(0, sizes, strides_for(sizes, self.suggested_memory_format()),
                               self.dtype(), self.device());
  Tensor inside = result;
  for (int64_t axis = padding.first_axis(); axis < self.dim(); ++axis) {
    const int64_t start = std::max<int64_t>(padding.before(axis), 0);
    const int64_t end = start + kept.size(axis);
    if (start > 0) fill_(narrowed(inside, axis, 0, start), value);
    if (end < sizes[axis]) fill_(narrowed(inside, axis, end, sizes[axis] - end), value);
    inside = narrowed(inside, axis, start, kept.size(axis));
  }
  launch_copy(inside, kept);
  return result;
}

Tensor pad_by_name(const Tensor& self, Ints amounts, std::string_view mode,
                   std::optional<double> value) {
  if (mode == "constant") return constant_pad_nd(self, amounts, value.value_or(0));
  require(value.value_or(0) == 0, "mode '{}' takes no value", mode);
  if (mode == "circular") return _pad_circular(self, amounts);
  require(mode == "reflect" || mode == "replicate",
          "mode is 'constant', 'reflect', 'replicate' or 'circular', not '{}'", mode);
  const bool reflect = mode == "reflect";
  switch (amounts.size()) {
    case 2: return reflect ? reflection_pad1d(self, amounts) : replication_pad1d(self, amounts);
    case 4: return reflect ? reflection_pad2d(self, amounts) : replication_pad2d(self, amounts);
    case 6: return reflect ? reflection_pad3d(self, amounts) : replication_pad3d(self, amounts);
    default: fail("mode '{}' pads one to three dimensions, but the padding is {}", mode, amounts);
  }
}

}  // namespace

void define_padding(Definitions& d) {
  d.define("constant_pad_nd", pad_with_value)
      .derivative("self <- grad, pad",
                  [](const Tensor& grad, Ints amounts) {
                    Shape reversed(amounts);
                    for (int64_t& amount : reversed) amount = -amount;
                    return constant_pad_nd(grad, reversed);
                  })
      .samples(R"(
    t[2,3,37], [1,2,0,3], 2.5
    t[2,3,4,5]:channels_last, [1,1,2,-1]
    t[4,5], [-1,0,0,-2]
    t[5], [-5,2], 1
    t[0,3], [1,1,1,0], 1
    t[], []
    !t[5], [-3,-3]
    !t[5], [1]
    !t[5], [1,1,1,1])");
  d.define("pad", pad_by_name).samples(R"(
    t[3,4], [1,2], 'constant', 1.5
    t[3,4], [1,2], 'reflect'
    t[2,3,4], [1,2,4,0], 'replicate'
    t[2,3,4,3], [1,2,1,0,0,2], 'reflect'
    t[2,3,4], [1,2], 'circular'
    !t[3,4], [4,0], 'reflect'
    !t[3,4], [1,2], 'reflect', 1.0
    !t[3,4], [1,2], 'edge')");
  d.define("_pad_enum", [](const Tensor& self, Ints amounts, int64_t mode,
                           std::optional<double> value) {
     constexpr std::array kModes{"reflect", "replicate", "circular", "constant"};
     require(mode >= 0 && mode < std::ssize(kModes), "mode must be from 0 to 3, but is {}", mode);
     return pad(self, amounts, kModes[mode], value);
   }).samples(R"(
    t[3,4], [1,2], 0
    t[3,4], [1,2], 1
    t[3,4], [1,2], 2
    t[3,4], [1,2], 3, 1.0
    !t[3,4], [1,2], 4)");
}

}  // namespace tenon
