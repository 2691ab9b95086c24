// Products with integer weights of 4 bits.
#include <tenon/syntax.h>

#include "quantized_weights.h"

namespace tenon {
namespace {

// Codes are uint8 from 0 to 15. Along the last axis, the first of two is a byte's low half.

Tensor pack_pairs(const Tensor& codes) {
  return contiguous(slice(codes, -1, 0, {}, 2) | (slice(codes, -1, 1, {}, 2) << 4));
}

Tensor unpack_pairs(const Tensor& bytes) {
  return flatten(stack({bytes & 15, bytes >> 4}, -1), -2);
}

Tensor bytes_of(const Tensor& words) { return view(contiguous(words), DType::UInt8); }

// In a matrix of n by k codes, each group of a row's has one scale and one zero, in [groups, n].
struct Groups {
  Groups(const Tensor& x, Ints sizes, int64_t length, Tensor given_scales, Tensor given_zeros)
      : length(length), scales(std::move(given_scales)), zeros(std::move(given_zeros)) {
    require_activations(x);
    require(length == 32 || length == 64 || length == 128 || length == 256,
            "qGroupSize is 32, 64, 128 or 256, not {}", length);
    require(x.size(1) == sizes[1] && sizes[1] % length == 0,
            "self is {}, but the weights are {}, in groups of {}", x, sizes, length);
    const std::array wanted{sizes[1] / length, sizes[0]};
    require(scales.sizes() == wanted && zeros.sizes() == wanted && scales.dtype() == x.dtype(),
            "the scales must have self's dtype, and like the zeros the sizes {}, but are {}",
            Ints(wanted), scales);
  }

  Groups(const Tensor& x, Ints sizes, int64_t length, const Tensor& both)
      : Groups(x, sizes, length, part_of(both, 0), part_of(both, 1)) {}

  static Tensor part_of(const Tensor& both, int64_t part) {
    require(both.dim() == 3 && both.size(2) == 2,
            "qScaleAndZeros must be [groups, n, 2], but is {}", both);
    return select(both, 2, part);
  }

  int64_t length;
  Tensor scales, zeros;
};

// Decodes the whole matrix, and multiplies by it.
class Weights {
 public:
  enum Zeros : uint8_t {
    Offsets,    // A weight is (code - 8) * scale + zero.
    ZeroPoints  // A weight is (code - zero) * scale.
  };

  explicit Weights(const Groups& groups, Zeros kind = Offsets)
      : scales_(unsqueeze(contiguous(to(groups.scales, DType::Float32)), 1)),
        zeros_(unsqueeze(contiguous(to(groups.zeros, DType::Float32)), 1)),
        values_(new_empty(scales_, {scales_.size(0), groups.length, scales_.size(2)})),
        kind_(kind) {}

  // Rows from `first` on, from bytes in [k, ...]. The place along one axis chooses a byte's half.
  void decode(int64_t first, const Tensor& bytes, int64_t halves) const {
    const Ints rows = bytes.sizes().from(1);
    const auto own = [&](const Tensor& all) {
      return unflatten(narrow(all, 2, first, element_count(rows)), 2, rows);
    };
    const Tensor values = own(values_);
    Launch(values.sizes())
        .input(unflatten(bytes, 0, values.sizes().first(2)))
        .input(own(scales_))
        .input(own(zeros_))
        .coordinate(halves + 1)
        .option(kind_)
        .output(values)
        .map("dequantize", [](Trace& t) {
          const Expr shift = 4 * cast(t.position(0), DType::Int32);
          const Expr code = cast(t.input(0) >> shift & 15, DType::Float32);
          t.output(0, t.option(0) == Offsets ? (code - 8) * t.input(1) + t.input(2)
                                             : (code - t.input(2)) * t.input(1));
        });
  }

  // From unpacked codes, in [n, k].
  void decode(const Tensor& codes) const { decode(0, unsqueeze(t(codes), 2), 2); }

  Tensor product(const Tensor& x) const {
    return to(mm(to(x, DType::Float32), flatten(values_, 0, 1)), x.dtype());
  }

 private:
  Tensor scales_, zeros_, values_;
  Zeros kind_;
};

// The layout for CPUs is the one that PyTorch uses on this processor, if that is an x86-64 with
// AVX2: blocks of rows, each stored column by column, where a byte has two rows half a block apart.
// In a last, shorter block, a byte has two rows that adjoin.
int64_t block_rows() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw")) return 64;
#endif
  return 32;
}

Tensor pack_for_cpu(const Tensor& weight, int64_t /*inner_tiles*/) {
  require_layout(weight, DType::Int32, 2);
  const int64_t n = weight.size(0);
  const int64_t k = weight.size(1);
  require(n % 16 == 0 && k % 2 == 0, "the sizes must be multiples of 16 and 2, but it is {}",
          weight);
  const int64_t rows = block_rows();
  const int64_t blocks = n / rows;
  const Tensor codes = to(weight, DType::UInt8);
  const Tensor whole = reshape(slice(codes, 0, 0, blocks * rows), {blocks, 2, rows / 2, k});
  const Tensor rest = t(slice(codes, 0, blocks * rows));
  return view(pack_pairs(cat({flatten(permute(whole, {0, 3, 2, 1})), flatten(rest)})), {n, k / 2});
}

constexpr int64_t kUnrolled = 8;

// Sums one group, for both halves of a byte and each row of x.
void trace_group_sums(Trace& t) {
  const auto sum_count = static_cast<size_t>(2 * t.option(0));
  const std::array scale{t.input(2), t.input(4)};
  const std::array at_zero{fma(scale[0], -8, t.input(3)), fma(scale[1], -8, t.input(5))};
  Loop loop(t.input_size(0, 0), Exprs(sum_count, constant(0, DType::Float32)));
  Exprs sums(sum_count);
  for (int64_t column = 0; column < kUnrolled; ++column) {
    const Expr byte = t.input_at(0, {loop.index(), column}, true);
    const std::array code{byte & 15, byte >> 4};
    for (size_t i = 0; i < sum_count; ++i) {
      const Expr weight = fma(cast(code[i % 2], DType::Float32), scale[i % 2], at_zero[i % 2]);
      const Expr x = t.input_at(1, {loop.index(), column, static_cast<int64_t>(i / 2)}, true);
      sums[i] = column == 0 ? weight * x : fma(weight, x, sums[i]);
    }
  }
  for (size_t i = 0; i < sum_count; ++i) sums[i] = sums[i] + loop[i];
  loop.end(sums);
  for (size_t i = 0; i < sum_count; ++i) sums[i] = loop[i];
  sums = sum_each(t, sums);
  for (size_t i = 0; i < sum_count; ++i) t.output(static_cast<int>(i), sums[i]);
}

// Writes the result's columns from `first` on, for bytes in [blocks, k, lanes].
void multiply_few_rows(const Tensor& x, const Tensor& bytes, const Groups& groups, int64_t first,
                       bool halves_adjoin, const Tensor& result) {
  if (bytes.numel() == 0) return;
  const int64_t blocks = bytes.size(0);
  const int64_t lanes = bytes.size(2);
  const Shape columns{groups.scales.size(0), groups.length / kUnrolled, kUnrolled};
  // From [rows, n] to the space's axes.
  const auto half_of = [&](const Tensor& all, int64_t half) {
    const int64_t step = all.stride(1);
    const int64_t start = first + (halves_adjoin ? half : half * lanes);
    return all.view_with({blocks, all.size(0), 1, 1, lanes},
                         {2 * lanes * step, all.stride(0), 0, 0, halves_adjoin ? 2 * step : step},
                         all.storage_offset() + start * step);
  };
  for (int64_t top = 0; top < x.size(0); top += kRowsAtOnce) {
    const Tensor rows = slice(x, 0, top, top + kRowsAtOnce);
    Launch launch({blocks, columns[0], 1, 1, lanes}, axis_range(1, 4));
    launch.indexed_input(unflatten(bytes, 1, columns), axis_range(2, 4))
        .indexed_input(unflatten(t(rows), 0, columns), axis_range(1, 4))
        .option(rows.size(0));
    for (const int64_t half : {0, 1}) {
      launch.input(half_of(groups.scales, half)).input(half_of(groups.zeros, half));
    }
    for (int64_t i = 0; i < 2 * rows.size(0); ++i) {
      launch.row_output(half_of(narrow(result, 0, top + i / 2, 1), i % 2));
    }
    launch.reduce("_weight_int4pack_mm_for_cpu", trace_group_sums);
  }
}

Tensor multiply_for_cpu(const Tensor& x, const Tensor& packed, int64_t group,
                        const Tensor& scales) {
  require_layout(packed, DType::UInt8, 2);
  const int64_t n = packed.size(0);
  const int64_t k = packed.size(1) * 2;
  require(n % 16 == 0, "the number of rows must be a multiple of 16, but mat2 is {}", packed);
  const Groups groups(x, {n, k}, group, scales);
  const int64_t rows = block_rows();
  const int64_t blocks = n / rows;
  const int64_t split = blocks * rows;
  const Tensor whole = reshape(slice(packed, 0, 0, split), {blocks, k, rows / 2});
  const Tensor rest = reshape(slice(packed, 0, split), {k, (n - split) / 2});
  if (has_few_rows(x, 12 * kRowsAtOnce, scales)) {
    Tensor result = Tensor::allocate({x.size(0), n}, x.dtype(), x.device());
    const Tensor wide = to(x, DType::Float32);
    multiply_few_rows(wide, whole, groups, 0, false, result);
    multiply_few_rows(wide, unsqueeze(rest, 0), groups, split, true, result);
    return result;
  }
  const Weights weights(groups);
  weights.decode(0, expand(unsqueeze(transpose(whole, 0, 1), 2), {-1, -1, 2, -1}), 2);
  weights.decode(split, expand(unsqueeze(rest, 2), {-1, -1, 2}), 2);
  return weights.product(x);
}

// The layout for tensor cores has tiles of 8 rows. Each of a tile's 32 lanes has one row, and in a
// word its share of 32 columns: columns 8 q + 2 c + e, for the lane's c, at nibble 4 e + q.
// Unpacked, the axes are [tile, row, step, word, q, c, e].

Tensor pack_for_tensor_cores(const Tensor& bytes, int64_t inner_tiles) {
  require_layout(bytes, DType::UInt8, 2);
  require(inner_tiles == 2 || inner_tiles == 4 || inner_tiles == 8,
          "innerKTiles is 2, 4 or 8, not {}", inner_tiles);
  const int64_t tiles = bytes.size(0) / 8;
  const int64_t steps = bytes.size(1) / (8 * inner_tiles);
  require(bytes.size(0) % 8 == 0 && bytes.size(1) % (8 * inner_tiles) == 0,
          "the sizes must be multiples of 8 and {}, but it is {}", 8 * inner_tiles, bytes);
  // Here, the first of two codes is a byte's high half.
  const Tensor codes =
      flip(view(unpack_pairs(bytes), {tiles, 8, steps, inner_tiles / 2, 4, 4, 2}), {-1});
  const Tensor packed = pack_pairs(permute(codes, {0, 2, 1, 5, 3, 6, 4}));
  return view(view(packed, {tiles, steps, 32, 2 * inner_tiles}), DType::Int32);
}

Tensor multiply_for_tensor_cores(const Tensor& x, const Tensor& packed, int64_t group,
                                 const Tensor& scales) {
  require_layout(packed, DType::Int32, 4);
  require(packed.size(2) == 32, "{} doesn't have 32 lanes", packed);
  const Tensor tiled = view(unpack_pairs(bytes_of(packed)),
                            {packed.size(0), packed.size(1), 8, 4, packed.size(3), 2, 4});
  const Tensor codes = flatten(flatten(permute(tiled, {0, 2, 1, 4, 6, 3, 5}), 2), 0, 1);
  const Weights weights(Groups(x, codes.sizes(), group, scales));
  weights.decode(codes);
  return weights.product(x);
}

// A word has 8 adjoining codes of a row.
Tensor multiply_with_zero_points(const Tensor& x, const Tensor& packed, int64_t group,
                                 const Tensor& scales, const Tensor& zeros) {
  require_layout(packed, DType::Int32, 2);
  require_layout(zeros, DType::Int8, 2);
  const Tensor codes = unpack_pairs(bytes_of(packed));
  const Weights weights(Groups(x, codes.sizes(), group, scales, zeros), Weights::ZeroPoints);
  weights.decode(codes);
  return weights.product(x);
}

}  // namespace

void define_packed_products(Definitions& d) {
  // Below 32 rows, PyTorch's layout is the same with every instruction set.
  d.define("_convert_weight_to_int4pack_for_cpu", pack_for_cpu)
      .samples("int32[16,6]:0..16, 1\n !int32[8,6]:0..16, 1");
  d.define("_weight_int4pack_mm_for_cpu", multiply_for_cpu).samples(R"(
    t[3,64]:-1..1, uint8[16,32]:0..256, 32, t[2,16,2]:-0.2..0.2
    !t[3,64], uint8[16,32], 16, t[4,16,2])");
  d.define("_convert_weight_to_int4pack", pack_for_tensor_cores)
      .samples("uint8[8,32]:0..256, 2\n !uint8[8,32], 3");
  d.define("_weight_int4pack_mm", multiply_for_tensor_cores)
      .samples("t[3,64]:-1..1, int32[1,2,32,1], 32, t[2,8,2]:-0.2..0.2");
  d.define("_weight_int4pack_mm_with_scales_and_zeros", multiply_with_zero_points)
      .samples("t[3,64]:-1..1, int32[5,8], 32, t[2,5]:-0.2..0.2, int8[2,5]");
}

}  // namespace tenon
