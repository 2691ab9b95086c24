// Where values lie among others: in a sorted sequence, in a set, or in equal bins.
#include <tenon/pointwise.h>

#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "bisection.h"

namespace tenon {
namespace {

// As in sorting, NaN is above all else.
void search_formula(Trace& t) {
  const auto dtype = static_cast<DType>(t.option(0));
  const auto converted = [&](int input, const Expr& x) {
    return t.input_dtype(input) == dtype && !t.input_is_number(input) ? x : convert(x, dtype);
  };
  const Expr value = converted(1, t.input(1, dtype));
  t.output(0, bisect(t, 0, t.option(2), [&](const Expr& element) {
             const Expr bound = converted(0, element);
             return t.option(1) != 0 ? !(bound > value) : !(bound >= value);
           }));
}

Tensor search(Results& results, const Tensor& sequence, const Tensor& values, bool out_int32,
              bool right, std::optional<std::string_view> side, const Tensor& sorter) {
  require(!side || side == "right" || (side == "left" && !right),
          "side is 'left' or 'right', and must agree with `right`");
  const DType dtype = promoted_dtype({sequence, values});
  require_dtype(dtype, kReals);
  const auto batch_of = [](const Tensor& x) { return x.sizes().first(x.sizes().size() - 1); };
  require(sequence.dim() == 1 || (sequence.dim() > 1 && values.dim() == sequence.dim() &&
                                  batch_of(values) == batch_of(sequence)),
          "the sequence {} must be a vector, or have a row for each row of {}", sequence, values);
  require(!out_int32 || sequence.size(-1) < INT32_MAX, "int32 can't count {}", sequence);
  if (sorter.defined()) {
    require_int64_index(sorter);
    require(sorter.sizes() == sequence.sizes(), "sizes differ: the sequence is {}, sorter is {}",
            sequence, sorter);
  }
  Tensor result =
      results.make(0, values.sizes(), out_int32 ? DType::Int32 : DType::Int64, sequence.device());
  const Tensor places = with_an_axis(result);
  Launch(places.sizes())
      .indexed_input(sorter.defined() ? gather(sequence, -1, sorter) : sequence,
                     axis_bit(sequence.dim() - 1))
      .input(values)
      .option(static_cast<int64_t>(dtype))
      .option(right || side == "right" ? 1 : 0)
      .option(shared_halvings(sequence.size(-1),
                              sequence.dim() == 1 ? values.numel() : values.size(-1)))
      .output(places)
      .map("searchsorted", search_formula);
  return result;
}

Tensor find_buckets(Results& results, const Tensor& self, const Tensor& boundaries, bool out_int32,
                    bool right) {
  require(boundaries.dim() == 1, "boundaries must be a vector, but is {}", boundaries);
  return search(results, boundaries, self, out_int32, right, std::nullopt, {});
}

void search_members(const Tensor& result, const Tensor& elements, const Tensor& set, bool invert) {
  const DType dtype = promoted_dtype({elements, set});
  Launch(result.sizes())
      .indexed_input(std::get<0>(sort(to(flatten(set), dtype))), axis_bit(0))
      .input(elements)
      .option(invert ? 1 : 0)
      .option(shared_halvings(set.numel(), elements.numel()))
      .output(result)
      .map("isin", [](Trace& t) {
        const Expr value = convert(t.input(1, t.input_dtype(0)), t.input_dtype(0));
        const Expr place =
            bisect(t, 0, t.option(1), [&](const Expr& member) { return member < value; });
        const Expr exists = place < t.input_size(0, 0);
        const Expr found = exists && t.input_at(0, {place}, exists) == value;
        t.output(0, t.option(0) != 0 ? !found : found);
      });
}

// Where either side is small, each element is compared with the whole set.
Tensor find_members(Results& results, const Tensor& elements, const Tensor& set,
                    bool /*assume_unique*/, bool invert) {
  require_dtype(elements.dtype(), kReals);
  require_dtype(set.dtype(), kReals);
  const Device device = elements.is_number() ? set.device() : elements.device();
  Tensor result = results.make(0, elements.sizes(), DType::Bool, device);
  constexpr int64_t kWorthSorting = 256;
  if (std::min(elements.numel(), set.numel()) > kWorthSorting) {
    search_members(result, elements, set, invert);
    return result;
  }
  const Tensor column = elements.dim() == 0 ? elements : unsqueeze(elements, -1);
  Shape sizes(elements.sizes());
  sizes.push_back(set.numel());
  Launch(sizes, axis_bit(elements.dim()))
      .input(column)
      .input(set.dim() == 0 ? set : flatten(set))
      .option(static_cast<int64_t>(promoted_dtype({elements, set})))
      .option(invert ? 1 : 0)
      .row_output(result)
      .reduce("isin", [](Trace& t) {
        const auto dtype = static_cast<DType>(t.option(0));
        const Expr found =
            t.max(convert(t.input(0, dtype), dtype) == convert(t.input(1, dtype), dtype));
        t.output(0, t.option(1) != 0 ? !found : found);
      });
  return result;
}

// Its inputs are the values and the two ends, which move apart by 1 each if they are equal.
void histogram_formula(Trace& t) {
  const Expr x = t.input(0);
  const Expr margin = t.input(1, x.type()) == t.input(2, x.type());
  const Expr low = t.input(1, x.type()) - cast(margin, x.type());
  const Expr high = t.input(2, x.type()) + cast(margin, x.type());
  check(!isnan(low) && !isinf(low) && !isnan(high) && !isinf(high), TENON_ERROR_VALUE,
        "the range isn't finite");
  const Expr bins = t.output_size(0, 0);
  const Expr is_inside = x >= low && x <= high;
  const Expr place = where(is_inside, (x - low) * bins / (high - low), 0);
  const Expr bin = minimum(maximum(cast(place, DType::Int64), 0), bins - 1);
  t.output_at(0, {bin}, is_inside, constant(1, DType::Int64), TENON_SCATTER_ADD);
}

Tensor histogram_of(const Tensor& self, int64_t bins, const Scalar& min, const Scalar& max) {
  require_dtype(self.dtype(), kFloats);
  require(bins > 0, "bins must be positive, but is {}", bins);
  require(min.real() <= max.real() && std::isfinite(min.real()) && std::isfinite(max.real()),
          "min and max must be finite and in order, but are {} and {}", min, max);
  const Tensor counts = zeros({bins}, {.dtype = DType::Int64, .device = self.device()});
  const Tensor values = with_an_axis(self);
  Launch launch(values.sizes());
  launch.input(values);
  if (min.real() == max.real() && self.numel() > 0) {
    launch.input(amin(self)).input(amax(self));
  } else {
    launch.input(Value(min)).input(Value(max));
  }
  launch.indexed_output(counts, axis_bit(0)).scatter("histc", histogram_formula);
  return to(counts, self.dtype());
}

}  // namespace

int64_t shared_halvings(int64_t length, int64_t searches) {
  constexpr int64_t kMost = 4;
  return searches >> kMost == 0 ? 0 : std::min<int64_t>(std::bit_width<uint64_t>(length), kMost);
}

Expr bisect(const Trace& t, int input, int64_t shared,
            const std::function<Expr(const Expr&)>& holds) {
  Expr low = constant(0, DType::Int64);
  Expr high = t.input_size(input, 0);
  std::vector<std::pair<Expr, Expr>> ranges{{low, high}};  // All that a search may have reached.
  Exprs turns;
  for (int64_t level = 0; level < shared; ++level) {
    std::vector<Expr> elements;
    for (const auto& [from, to] : std::exchange(ranges, {})) {
      const Expr middle = (from + to) >> 1;
      elements.push_back(t.input_at(input, {middle}, from < to));
      ranges.insert(ranges.end(), {{from, middle}, {middle + 1, to}});
    }
    for (const Expr& turn : turns) {
      const size_t half = elements.size() / 2;
      for (size_t i = 0; i < half; ++i) elements[i] = where(turn, elements[half + i], elements[i]);
      elements.resize(half);
    }
    turns.push_back(low < high && holds(elements[0]));
    const Expr middle = (low + high) >> 1;
    low = where(turns.back(), middle + 1, low);
    high = where(turns.back(), high, middle);
  }
  return count_leading(t, input, holds, low, high);
}

void define_searching(Definitions& d) {
  d.define("searchsorted.Tensor", search).no_derivative().samples(R"(
    t[19]:sorted, t[3,37]
    t[4]:{0,1,1,3}, t[2,4]:0..4, right=True, out_int32=True
    t[2,3]:{0,1,2,1,3,3}, t[2,9]:0..4, side='right'
    t[3]:{2,0,1}, t[9]:0..4, sorter=int64[3]:{1,2,0}
    float32[4]:{-inf,0,1,inf}, float32[4]:{nan,inf,-inf,0}
    int64[4]:{0,1,2,3}, float32[9]
    t[0], t[3]
    t[5]:sorted, t[]
    !t[2,3]:sorted, t[3,3]
    !t[3]:sorted, t[3], right=True, side='left')");
  d.define("bucketize.Tensor", find_buckets).samples(R"(
    t[3,37], t[7]:sorted
    t[9]:0..4, t[3]:{1,2,2}, right=True, out_int32=True
    !t[2,3], t[2,3]:sorted)");
  d.define("isin.Tensor_Tensor", find_members).samples(R"(
    t[3,7]:0..4, t[1,2]:{1,3}
    t[4]:{0,1,2,3}, int64[2]:{2,7}, invert=True
    t[]:{1}, t[2]:{1,2}
    t[3], t[0])");
  d.define("histc", histogram_of).no_derivative().samples(R"(
    float32[3,37], 5
    float64[50], 4, -2, 2
    t[7]:{0,1,1,3,3,3,4}, 4, 0, 3
    t[3]:{2,2,2}, 3
    float32[3]:{nan,0,inf}, 2, -1, 1
    t[0], 3
    !float32[2]:{0,inf}, 3
    !t[3], 0
    !t[3], 2, 1, 0)");
}

}  // namespace tenon
