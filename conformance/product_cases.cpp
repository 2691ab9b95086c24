// Matmul and convolution. Most multiply small integers, whose sums are exact in any order.
#include "cases/convolution.hpp"
#include "launch_check.h"

namespace tenon::conformance {
namespace {

// A sum may start from +0, or from its first term.
constexpr Tolerance kExact{.either_zero = true};

GuardedArray random_factor(Random& random, tenon_dtype dtype, const Sizes& sizes,
                           const Sizes& strides) {
  return GuardedArray(dtype, sizes, strides).fill_small_integers(random);
}

// Tuned kernels often take only the usual layout, so half of the cases have that for every operand.
class Layouts {
 public:
  Layouts(Random& random, bool may_be_channels_last)
      : random_(random),
        is_usual_(random() % 2 == 0),
        is_channels_last_(may_be_channels_last && random() % 2 == 0) {}

  Sizes strides(const Sizes& sizes, bool is_input) const {
    if (!is_usual_) return random_strides(random_, sizes, is_input);
    return is_channels_last_ ? channels_last_strides(sizes)
                             : strides_in_order(sizes, natural_order(sizes.size()));
  }

 private:
  Random& random_;
  bool is_usual_;
  bool is_channels_last_;
};

// Some of a scale, a bias, a residual and a ReLU, in that order. All stay exact.
void add_epilogue(Random& random, Case& test, const GuardedArray& result, size_t channel_axis) {
  const tenon_dtype type = plugin::value_type(result.dtype);
  const auto add_input = [&](Builder& code, int32_t value, const Sizes& strides) {
    test.arrays.push_back(as_array(random_factor(random, result.dtype, result.sizes, strides)));
    return code.emit(TENON_OP_ADD, type, value, code.load(result.dtype));
  };
  Builder code;
  int32_t value = code.source(TENON_OP_ARGUMENT, type, 0);
  // Most often as layers have them: a bias, alone or before one more step.
  const auto steps =
      pick<int64_t>(random, {2, 2 | 4, 2 | 8, between(random, 1, 15), between(random, 1, 15)});
  if ((steps & 1) != 0) {
    test.parameters = {plugin::is_float(type) ? plugin::bits_from_real(-0.5) : -3};
    value = code.emit(TENON_OP_MUL, type, value,
                      code.source(TENON_OP_PARAM, type, code.parameter_count++));
  }
  if ((steps & 2) != 0) {
    Sizes per_channel(result.sizes.size());
    per_channel[channel_axis] = 1;
    value = add_input(code, value, per_channel);
  }
  if ((steps & 4) != 0) value = add_input(code, value, result.strides);
  if ((steps & 8) != 0)
    value = code.emit(TENON_OP_MAX, type, value, code.source(TENON_OP_CONST, type, 0));
  code.output(result.dtype, value);
  test.program = code;
}

tenon_dtype result_dtype(Random& random, tenon_dtype dtype) {
  return plugin::is_float(dtype) && random() % 3 == 0 ? plugin::value_type(dtype) : dtype;
}

struct Variant {
  const char* name;
  bool is_constant;
  bool has_epilogue;
};
constexpr Variant kVariants[] = {{"plain", false, false},
                                 {"constant", true, false},
                                 {"epilogue", false, true},
                                 {"constant_epilogue", true, true}};

Case random_matmul(Random& random, tenon_dtype dtype, Variant variant) {
  const auto side = [&] {
    return pick<int64_t>(random, {1, 3, 16, 33, 64, between(random, 2, 130)});
  };
  Sizes sizes(pick(random, {0, 0, 1, 2}));
  for (int64_t& size : sizes) size = between(random, 1, 3);
  sizes.insert(sizes.end(), {side(), side()});
  Sizes a = sizes;
  Sizes b = sizes;
  a.rbegin()[0] = b.rbegin()[1] = side();

  const Layouts layouts(random, false);
  Sizes b_strides = layouts.strides(b, true);
  if (variant.is_constant && random() % 4 != 0) {
    // A layer's weights: transposed, and shared by the batch.
    b_strides = Sizes(b.size());
    b_strides.rbegin()[0] = b.rbegin()[1];
    b_strides.rbegin()[1] = 1;
  }
  Case test{.primitive = TENON_MATMUL, .options = {.b_is_constant = variant.is_constant}};
  test.arrays.push_back(as_array(random_factor(random, dtype, a, layouts.strides(a, true))));
  test.arrays.push_back(as_array(random_factor(random, dtype, b, b_strides)));
  const Sizes strides = layouts.strides(sizes, false);
  const GuardedArray result(result_dtype(random, dtype), sizes, strides);
  if (variant.has_epilogue) add_epilogue(random, test, result, sizes.size() - 1);
  test.arrays.push_back(as_array(result));
  return test;
}

// As a network's layer makes it, and large enough for a kernel that declines small problems.
Case layer_matmul(Random& random, const GuardedArray& weights, int64_t rows, Variant variant) {
  const GuardedArray result(weights.dtype, {rows, weights.sizes[1]});
  Case test{.primitive = TENON_MATMUL,
            .arrays = {as_array(random_factor(random, weights.dtype, {rows, weights.sizes[0]}, {})),
                       as_array(weights)},
            .options = {.b_is_constant = variant.is_constant}};
  if (variant.has_epilogue) add_epilogue(random, test, result, 1);
  test.arrays.push_back(as_array(result));
  return test;
}

GuardedArray layer_weights(Random& random, tenon_dtype dtype) {
  const Sizes sizes{between(random, 100, 200), between(random, 100, 200)};
  return random_factor(random, dtype, sizes,
                       random() % 2 == 0 ? Sizes{1, sizes[0]} : Sizes{sizes[1], 1});
}

void check_layer(Trial& trial, tenon_dtype dtype, Variant variant) {
  const GuardedArray weights = layer_weights(trial.random, dtype);
  check_launch(trial, layer_matmul(trial.random, weights, between(trial.random, 105, 140), variant),
               kExact);
}

// One layer, called with two numbers of rows.
void check_shared_packing(Trial& trial, tenon_dtype dtype) {
  const GuardedArray weights = layer_weights(trial.random, dtype);
  const auto with_rows = [&](int64_t rows) {
    return layer_matmul(trial.random, weights, rows, {.is_constant = true});
  };
  const Case few = with_rows(between(trial.random, 2, 20));
  check_launch_with_shared_packing(trial, few, with_rows(300));
}

// About two million multiply-adds, whatever the depth.
Case dense_matmul(tenon_dtype dtype, int64_t depth, const std::function<double()>& next) {
  const auto rows = static_cast<int64_t>(std::sqrt(2e6 / static_cast<double>(depth)));
  const int64_t columns = rows + 5;
  return {.primitive = TENON_MATMUL,
          .arrays = {as_array(GuardedArray(dtype, {rows, depth}).fill(next)),
                     as_array(GuardedArray(dtype, {depth, columns}).fill(next)),
                     as_array(GuardedArray(dtype, {rows, columns}))}};
}

// The terms are positive, so a narrow accumulator soon stops growing. A short sum shows inputs
// that were rounded, as to TF32.
void check_precision(Trial& trial, tenon_dtype dtype) {
  const auto positive = [&] { return std::uniform_real_distribution(0.5, 1.0)(trial.random); };
  const bool is_half = plugin::value_type(dtype) != dtype;
  check_launch(trial, dense_matmul(dtype, 8, positive), {is_half ? 1.0 : 8.0});
  check_launch(trial, dense_matmul(dtype, 3000, positive), {is_half ? 1.0 : 128.0});
}

// Zero times infinity is NaN, so zeros may not be skipped.
void check_special_values(Trial& trial, tenon_dtype dtype) {
  const auto next = [&]() -> double {
    return trial.random() % 60 == 0 ? pick(trial.random, {NAN, INFINITY, -INFINITY})
                                    : between(trial.random, -1, 1);
  };
  check_launch(trial, dense_matmul(dtype, 20, next), kExact);
}

// A map that applies the convolution's epilogue to its sums.
Case epilogue_as_map(const Case& test, const GuardedArray& sums) {
  Builder plain;
  plain.output(test.arrays.back().dtype, plain.source(TENON_OP_ARGUMENT, sums.dtype, 0));
  Case map{TENON_MAP, test.program.code.empty() ? plain : test.program, sums.sizes,
           0,         {test.arrays.begin() + 2, test.arrays.end()},     test.parameters};
  Program& program = map.program;
  for (tenon_instruction& instruction : program.code) {
    if (instruction.op != TENON_OP_ARGUMENT) continue;
    instruction.op = TENON_OP_LOAD;
    instruction.imm = program.input_count;
  }
  ++program.input_count;
  program.operand_dtypes.insert(program.operand_dtypes.end() - 1, sums.dtype);
  map.arrays.insert(map.arrays.end() - 1, as_array(sums));
  return map;
}

void check_convolution(Trial& trial, int32_t primitive, tenon_dtype dtype, Variant variant) {
  Random& random = trial.random;
  Case test{
      .primitive = primitive,
      .options = {.b_is_constant = variant.is_constant, .groups = pick(random, {1, 1, 2, 8})}};
  tenon_problem& options = test.options;
  const auto per_group = [&] {
    return options.groups == 8 ? between(random, 1, 2) : pick<int64_t>(random, {1, 3, 16, 19});
  };
  const int64_t channels = per_group();
  Sizes input{between(random, 1, 2), channels * options.groups};
  Sizes filters{per_group() * options.groups, channels};
  const int axes = pick(random, {1, 2, 2, 2, 3});
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t window = between(random, 1, 3);
    options.stride[axis] = pick(random, {1, 1, 2, 3});
    options.dilation[axis] = pick(random, {1, 1, 2});
    options.padding[axis] = between(random, 0, 2);
    input.push_back((window - 1) * options.dilation[axis] + between(random, 1, 24 >> axes));
    filters.push_back(window);
  }
  const auto [a_sizes, b_sizes, sizes] = operand_sizes(primitive, options, input, filters);
  const Layouts layouts(random, true);
  const GuardedArray a = random_factor(random, dtype, a_sizes, layouts.strides(a_sizes, true));
  const GuardedArray b = random_factor(random, dtype, b_sizes, layouts.strides(b_sizes, true));
  const Sizes strides = layouts.strides(sizes, false);
  const GuardedArray result(result_dtype(random, dtype), sizes, strides);
  test.arrays = {as_array(a), as_array(b)};
  if (variant.has_epilogue) add_epilogue(random, test, result, 1);
  test.arrays.push_back(as_array(result));
  const Case equivalent =
      epilogue_as_map(test, convolve(primitive, options, a, b, {plugin::value_type(dtype), sizes}));
  check_launch(trial, test, kExact, &equivalent);
}

// Cases for each variant, in a run that isn't wide.
int case_count(tenon_dtype dtype) {
  return dtype == TENON_FLOAT32 ? 8 : plugin::is_float(dtype) ? 2 : 1;
}

}  // namespace

void add_product_cases(Suite& suite) {
  for (const tenon_dtype dtype : kMemoryTypes) {
    if (dtype == TENON_BOOL) continue;
    for (const Variant variant : kVariants) {
      suite.add_seeded(fmt::format("matmul/{}/{}", variant.name, name_of(dtype)), case_count(dtype),
                       [=](Trial& trial) {
                         check_launch(trial, random_matmul(trial.random, dtype, variant), kExact);
                       });
    }
    if (!plugin::is_float(dtype)) continue;
    for (const Variant variant : kVariants) {
      suite.add_seeded(fmt::format("matmul/layer_{}/{}", variant.name, name_of(dtype)),
                       (case_count(dtype) + 2) / 3,
                       [=](Trial& trial) { check_layer(trial, dtype, variant); });
    }
    suite.add("matmul/shared_packing/" + name_of(dtype),
              [=](Trial& trial) { check_shared_packing(trial, dtype); });
    suite.add("matmul/precision/" + name_of(dtype),
              [=](Trial& trial) { check_precision(trial, dtype); });
    suite.add("matmul/special_values/" + name_of(dtype),
              [=](Trial& trial) { check_special_values(trial, dtype); });
  }
  suite.add("matmul/threads", [](Trial& trial) {
    check_launch_in_threads(
        trial, dense_matmul(TENON_FLOAT32, 400, [&] { return between(trial.random, -4, 4); }));
  });
  for (const tenon_dtype dtype : kMemoryTypes) {
    if (!plugin::is_float(dtype)) continue;
    for (const int32_t primitive :
         {TENON_CONVOLUTION, TENON_CONVOLUTION_INPUT_GRADIENT, TENON_CONVOLUTION_WEIGHT_GRADIENT}) {
      for (const Variant variant : kVariants) {
        if (primitive == TENON_CONVOLUTION_WEIGHT_GRADIENT && variant.is_constant) continue;
        suite.add_seeded(
            fmt::format("{}/{}/{}", primitive_name(primitive), variant.name, name_of(dtype)),
            case_count(dtype),
            [=](Trial& trial) { check_convolution(trial, primitive, dtype, variant); });
      }
    }
  }
}

}  // namespace tenon::conformance
