#include "values.h"

#include <tenon/named.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <set>
#include <tenon/plugin/half.hpp>

namespace tenon::samples {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kUsualBound = 4;

// The bits of the nearest float8 number in the binades that all four formats have.
uint8_t float8_bits(double value, DType dtype) {
  const bool e4m3 = dtype == DType::Float8E4M3FN || dtype == DType::Float8E4M3FNUZ;
  const bool fnuz = dtype >= DType::Float8E4M3FNUZ;
  const int fraction_bits = e4m3 ? 3 : 2;
  const int bias = (e4m3 ? 7 : 15) + (fnuz ? 1 : 0);
  if (!std::isfinite(value)) return fnuz ? 0x80 : 0x7f;
  const double magnitude = std::min(std::abs(value), 240.0);
  const int exponent = std::max(std::ilogb(magnitude), 1 - bias);
  const auto steps = static_cast<int>(std::lrint(std::ldexp(magnitude, fraction_bits - exponent)));
  const int bits = ((exponent + bias - 1) << fraction_bits) + steps;
  return static_cast<uint8_t>(value < 0 && bits != 0 ? bits | 0x80 : bits);
}

template <class T>
void put(char* element, T value) {
  std::memcpy(element, &value, sizeof(T));
}

void store(char* element, const Scalar& value, DType dtype) {
  if (is_complex(dtype)) {
    store(element, value.real(), real_dtype(dtype));
    store(element + (item_size(dtype) / 2), value.imag(), real_dtype(dtype));
  } else if (dtype == DType::Bool) {
    put(element, value.to<bool>());
  } else if (is_integral(dtype)) {
    const int64_t integer = value.integer();
    std::memcpy(element, &integer, item_size(dtype));  // Its low bytes come first.
  } else if (dtype == DType::Float64) {
    put(element, value.real());
  } else if (dtype == DType::Float32) {
    put(element, value.to<float>());
  } else if (dtype == DType::Float16) {
    put(element, plugin::half_from_float(value.to<float>()));
  } else if (dtype == DType::BFloat16) {
    put(element, plugin::bfloat16_from_float(value.to<float>()));
  } else {
    put(element, float8_bits(value.real(), dtype));
  }
}

double rounded(double value, DType dtype) {
  const auto single = static_cast<float>(value);
  switch (real_dtype(dtype)) {
    case DType::Float16: return plugin::float_from_half(plugin::half_from_float(single));
    case DType::BFloat16: return plugin::float_from_bfloat16(plugin::bfloat16_from_float(single));
    case DType::Float64: return value;
    default: return is_integral(dtype) ? std::floor(value) : single;
  }
}

// The whole numbers that an integral dtype holds.
Range capacity(DType dtype) {
  if (dtype == DType::Bool) return {0, 2};
  const double count = std::ldexp(1.0, static_cast<int>(8 * item_size(dtype)));
  const bool is_signed = dtype >= DType::Int8 && dtype <= DType::Int64;
  return is_signed ? Range{-count / 2, count / 2} : Range{0, count};
}

Range range_for(const TensorRecipe& recipe, DType dtype) {
  if (!is_integral(dtype)) return recipe.range.value_or(Range{-kUsualBound, kUsualBound});
  const auto count = static_cast<double>(element_count(recipe.sizes));
  const double bound = recipe.distinct ? std::max(count, kUsualBound) : kUsualBound;
  const Range asked = recipe.range.value_or(Range{-bound, bound + 1});
  const Range limit = capacity(dtype);
  const double low = std::clamp(std::ceil(asked.low), limit.low, limit.high - 1);
  return {low, std::clamp(std::ceil(asked.high), low + 1, limit.high)};
}

std::optional<std::vector<double>> draw_reals(const TensorRecipe& recipe, DType dtype,
                                              Random& random) {
  const auto count = static_cast<size_t>(element_count(recipe.sizes));
  const auto [low, high] = range_for(recipe, dtype);
  std::vector<double> values;
  std::set<double> seen;
  for (size_t tries_left = 64 * count; values.size() < count; --tries_left) {
    if (tries_left == 0) return std::nullopt;
    const double fraction = std::ldexp(static_cast<double>(random() >> 11), -53);
    const double value = rounded(low + ((high - low) * fraction), dtype);
    if (value < low || value >= high) continue;
    if (!recipe.distinct || seen.insert(value).second) values.push_back(value);
  }
  if (recipe.sorted) std::ranges::sort(values);
  if (recipe.special && is_floating(dtype)) {
    // Every other element, so that ordinary values remain. Distinct ones get each of these once.
    constexpr std::array kSpecials{kNaN, kInfinity, -kInfinity, 0.0, -0.0};
    const size_t first = random() % 2;
    const size_t turn = recipe.distinct ? 0 : random();
    const size_t limit = recipe.distinct ? kSpecials.size() - 1 : count;
    for (size_t i = 0; i < limit && first + (2 * i) < count; ++i) {
      values[first + (2 * i)] = kSpecials[((turn % kSpecials.size()) + i) % kSpecials.size()];
    }
  }
  return values;
}

std::optional<std::vector<Scalar>> draw(const TensorRecipe& recipe, DType dtype, Random& random) {
  if (recipe.exact) {
    const auto fits = [&](const Scalar& value) {
      if (value.is_complex()) return is_complex(dtype);
      return !is_integral(dtype) || value.is_integral() || std::abs(value.real()) < 0x1p63;
    };
    return std::ranges::all_of(*recipe.exact, fits) ? recipe.exact : std::nullopt;
  }
  const auto real = draw_reals(recipe, dtype, random);
  if (!real) return std::nullopt;
  if (!is_complex(dtype)) return std::vector<Scalar>(real->begin(), real->end());
  const auto imag = draw_reals(recipe, dtype, random);
  if (!imag) return std::nullopt;
  std::vector<Scalar> values(real->size());
  std::ranges::transform(*real, *imag, values.begin(), Scalar::complex);
  return values;
}

Shape strides_of(const TensorRecipe& recipe) {
  const size_t rank = recipe.sizes.size();
  std::vector<int64_t> sizes = recipe.sizes;
  if (recipe.transposed) std::swap(sizes[rank - 1], sizes[rank - 2]);
  const auto last = rank == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
  Shape strides = strides_for(sizes, recipe.channels_last ? last : MemoryFormat::Contiguous);
  if (recipe.transposed) std::swap(strides[rank - 1], strides[rank - 2]);
  return strides;
}

int64_t offset_of(int64_t row_major_index, Ints sizes, Ints strides) {
  int64_t offset = 0;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    offset += row_major_index % sizes[axis] * strides[axis];
    row_major_index /= sizes[axis];
  }
  return offset;
}

}  // namespace

std::optional<Tensor> make_tensor(const TensorRecipe& recipe, DType tested, Device device,
                                  Random& random) {
  const DType dtype = recipe.dtype.value_or(tested);
  const auto values = draw(recipe, dtype, random);
  if (!values) return std::nullopt;
  const Shape strides = strides_of(recipe);
  const int64_t count = std::ssize(*values);
  std::vector<char> bytes(count * item_size(dtype));
  for (int64_t i = 0; i < count; ++i) {
    store(&bytes[offset_of(i, recipe.sizes, strides) * item_size(dtype)], (*values)[i], dtype);
  }
  const Tensor flat = Tensor::from_host(bytes.data(), count, dtype, device);
  const Tensor tensor = Tensor::on_storage(flat.storage(), dtype, recipe.sizes, strides, 0);
  Names names;
  while (recipe.named && std::ssize(names) < tensor.dim()) {
    names.push_back(name_of_axis(std::ssize(names)));
  }
  return recipe.named ? set_names(tensor, names) : tensor;
}

std::optional<Scalar> make_number(const TensorRecipe& recipe, DType tested, Random& random) {
  const DType dtype = recipe.dtype.value_or(tested);
  const auto values = draw(recipe, dtype, random);
  if (!values) return std::nullopt;
  const Scalar& value = values->front();
  switch (category(dtype)) {
    case Category::Bool: return value.to<bool>();
    case Category::Integer: return value.integer();
    case Category::Float: return value.real();
    default: return Scalar::complex(value.real(), value.imag());
  }
}

}  // namespace tenon::samples
