// The attention routine, for a plugin that offers it.
#include <tenon/plugin/variants.h>

#include "launch_check.h"

namespace tenon::conformance {
namespace {

enum class Masking : uint8_t { None, Causal, Bools, Floats };
constexpr const char* kMaskingNames[] = {"plain", "causal", "bool_mask", "float_mask"};

// About one query in five may see no key at all.
GuardedArray random_mask(Random& random, tenon_dtype dtype, const Sizes& sizes) {
  Sizes own = sizes;
  for (size_t axis = 0; axis < 3; ++axis) own[axis] = random() % 2 == 0 ? 1 : sizes[axis];
  GuardedArray mask(dtype, own);
  int64_t index = 0;
  bool row_is_hidden = false;
  mask.fill([&]() -> double {
    if (index++ % sizes[3] == 0) row_is_hidden = random() % 5 == 0;
    const bool is_hidden = row_is_hidden || random() % 4 == 0;
    if (dtype == TENON_BOOL) return is_hidden ? 0 : 1;
    return is_hidden ? -INFINITY : static_cast<double>(between(random, -8, 8)) / 4;
  });
  for (size_t axis = 0; axis < 3; ++axis) mask.strides[axis] *= own[axis] == sizes[axis] ? 1 : 0;
  mask.sizes = sizes;
  return mask;
}

void check_attention(Trial& trial, tenon_dtype dtype, Masking masking) {
  Random& random = trial.random;
  const int64_t batch = between(random, 1, 2);
  const int64_t groups = between(random, 1, 2);
  const int64_t heads = groups * pick(random, {1, 1, 3});
  const auto queries = pick<int64_t>(random, {1, 16, between(random, 2, 40)});
  const auto keys = pick<int64_t>(random, {queries, 64, between(random, 1, 70)});
  // Tuned kernels often take only the usual widths and layouts, so two thirds of the cases have
  // those.
  const bool is_usual = random() % 3 != 0;
  const auto any_width = [&] {
    return is_usual ? pick<int64_t>(random, {16, 32, 64}) : between(random, 1, 20);
  };
  const int64_t width = any_width();
  const int64_t value_width = is_usual ? width : any_width();
  const Sizes order = random() % 2 == 0 ? Sizes{0, 1, 2, 3} : Sizes{0, 2, 1, 3};
  const auto array = [&](const Sizes& sizes, bool is_input) {
    return GuardedArray(
        dtype, sizes,
        is_usual ? strides_in_order(sizes, order) : random_strides(random, sizes, is_input));
  };

  Case test{.primitive = TENON_ATTENTION,
            .options = {
                .variant = masking == Masking::Causal ? TENON_ATTEND_CAUSALLY : TENON_ATTEND_TO_ALL,
                .scale = pick(random, {1.0, 2.0}) / std::sqrt(static_cast<double>(width))}};
  for (const Sizes& sizes : {Sizes{batch, heads, queries, width}, Sizes{batch, groups, keys, width},
                             Sizes{batch, groups, keys, value_width}}) {
    test.arrays.push_back(as_array(array(sizes, true).fill_reals(random)));
  }
  if (masking >= Masking::Bools) {
    test.arrays.push_back(
        as_array(random_mask(random, masking == Masking::Bools ? tenon_dtype{TENON_BOOL} : dtype,
                             {batch, heads, queries, keys})));
  }
  test.arrays.push_back(as_array(array({batch, heads, queries, value_width}, false)));
  // The values are at most 1. A half type's weights may be rounded before the second product.
  check_launch(trial, test,
               {.ulps = plugin::value_type(dtype) != dtype ? 2.0 : 32.0, .least_scale = 1});
}

}  // namespace

void add_attention_cases(Suite& suite) {
  for (const tenon_dtype dtype : kMemoryTypes) {
    if (!plugin::is_float(dtype)) continue;
    for (const Masking masking :
         {Masking::None, Masking::Causal, Masking::Bools, Masking::Floats}) {
      suite.add_seeded(fmt::format("attention/{}/{}", kMaskingNames[static_cast<size_t>(masking)],
                                   name_of(dtype)),
                       3, [=](Trial& trial) { check_attention(trial, dtype, masking); });
    }
  }
}

}  // namespace tenon::conformance
