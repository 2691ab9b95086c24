// Random values from an explicit key, with no generator. A key is two uint64s: Philox's key, and
// its first counter. The values are PyTorch's, so a key means the same in both.
#include <tenon/formula/philox.h>

#include <numbers>

#include "../pointwise/slopes.h"
#include "draws.h"

namespace tenon {
namespace {

void require_keys(const Tensor& key) {
  require(key.dtype() == DType::UInt64 && key.dim() > 0 && key.size(-1) == 2,
          "key must be uint64, with a last size of 2, but is {}", key);
}

// Takes inputs 0 and 1.
Launch& with_keys(Launch&& launch, const Tensor& key) {
  return launch.input(select(key, -1, 0)).input(select(key, -1, 1));
}

PhiloxWords block_at(const Trace& t, const Expr& step) {
  return philox_words(t.input(0), t.input(1) + step);
}

// The key that is `step` counters on, and one more along a leading axis for each of `splits`.
Tensor derive_keys(Results& results, const Tensor& key, const Value& step,
                   std::optional<int64_t> splits) {
  require_keys(key);
  Shape sizes;
  if (splits) sizes.push_back(*splits);
  sizes.append(key.sizes());
  Tensor result = results.make(0, sizes, DType::UInt64, key.device());
  sizes.pop_back();
  Shape strides(sizes.size(), 0);
  if (splits) strides[0] = 1;
  with_keys(Launch(sizes), key)
      .input(step)
      .position(strides)
      .output(select(result, -1, 0))
      .output(select(result, -1, 1))
      .map("philox_key", [](Trace& t) {
        const PhiloxWords words = block_at(t, t.input(2, DType::Int64) + t.position(0));
        t.output(0, words[0] | (words[1] << 32));
        t.output(1, words[2] | (words[3] << 32));
      });
  return result;
}

// A block gives two float64s, or four narrower values.
void uniform_values(Trace& t) {
  const DType dtype = t.output_dtype(0);
  const Expr place = t.position(0);
  const PhiloxWords w = block_at(t, place >> (dtype == DType::Float64 ? 1 : 2));
  const Expr bits =
      dtype == DType::Float64
          ? where(place & 1, (w[2] << 32) | w[3], (w[0] << 32) | w[1])
          : where(place & 2, where(place & 1, w[3], w[2]), where(place & 1, w[1], w[0]));
  const int count = significant_bits(dtype);
  const Expr low = convert(t.parameter(0, dtype), dtype);
  const Expr width = convert(convert(t.parameter(1, dtype), dtype) - low, dtype);
  t.output(0, fma(unit_fraction(bits << (64 - count), count, low.type()), width, low));
}

// Neighbours are the two coordinates of Box and Muller's point.
void normal_values(Trace& t) {
  const DType type = compute_dtype(t.output_dtype(0));
  const Expr place = t.position(0);
  const PhiloxWords w = block_at(t, place >> (type == DType::Float64 ? 1 : 2));
  const auto fraction = [&](int i) {
    if (type == DType::Float32)
      return fma(cast(where(place & 2, w[i + 2], w[i]), type), 0x1p-32, 0x1p-33);
    return fma(cast(w[2 * i], type), 0x1p-32, fma(cast(w[2 * i + 1], type), 0x1p-64, 0x1p-65));
  };
  const Expr angle = fraction(1) * (2 * std::numbers::pi);
  const Expr normal = sqrt(log(fraction(0)) * -2) * where(place & 1, sin(angle), cos(angle));
  t.output(0, fma(normal, t.parameter(1, type), t.parameter(0, type)));
}

// Each key of a batch fills the trailing axes along which the batch has size 1.
template <Formula kValues>
Tensor fill_from_keys(const Tensor& self, const Tensor& key, double a, double b) {
  require_dtype(self.dtype(), kFloats);
  require_keys(key);
  Shape strides = contiguous_strides(self.sizes());
  if (key.dim() > 1) {
    require(key.dim() == self.dim() + 1, "a batch of keys for {} must have rank {}, but is {}",
            self, self.dim() + 1, key);
    int64_t batch_rank = self.dim();
    while (batch_rank > 0 && key.size(batch_rank - 1) == 1) --batch_rank;
    std::fill_n(strides.begin(), batch_rank, 0);
  }
  with_keys(Launch(self.sizes()), key)
      .position(strides)
      .parameter(a)
      .parameter(b)
      .output(self)
      .map("philox_values", kValues);
  return self;
}

}  // namespace

void define_keyed_draws(Definitions& d) {
  d.define("_philox_key_split", [](Results& results, const Tensor& key, int64_t splits) {
     require(splits > 0, "num_splits must be above 0, but is {}", splits);
     return derive_keys(results, key, 0, splits);
   }).samples("uint64[2], 3\n uint64[3,2], 2\n !uint64[3], 2\n !int64[2], 2\n !uint64[2], 0");
  d.define("_philox_key_fold_in", [](Results& results, const Tensor& key, int64_t data) {
     return derive_keys(results, key, data, {});
   }).samples("uint64[2], -3\n uint64[3,2], 9007199254740993");
  d.define("_philox_key_fold_in.Tensor", [](Results& results, const Tensor& key,
                                            const Tensor& data) {
     require(data.numel() == 1 && data.dtype() == DType::UInt64,
             "data must be one uint64, but is {}", data);
     return derive_keys(results, key, reshape(data, Ints{}), {});
   }).samples("uint64[3,2], uint64[1]\n uint64[2], uint64[]\n !uint64[2], uint64[2]");
  constexpr const char* kSamples = R"(
    t[3,7], uint64[2], 1.0, 3.0
    t[3,7], uint64[3,1,2]
    t[2,3], uint64[1,3,2]
    !t[3,7], uint64[3,2]
    !t[3,7], uint64[2,1,2])";
  d.define("_philox_uniform_", fill_from_keys<uniform_values>)
      .samples(kSamples)
      .derivative("self <- grad", zero_gradient);
  d.define("_philox_normal_", fill_from_keys<normal_values>)
      .samples(kSamples)
      .derivative("self <- grad", zero_gradient);
}

}  // namespace tenon
