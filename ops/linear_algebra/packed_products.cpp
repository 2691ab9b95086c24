// Products with integer weights of 8 and of 4 bits.
#include <tenon/definitions.h>
#include <tenon/syntax.h>

#include "product.h"

namespace tenon {
namespace {

Tensor multiply_bytes(const Tensor& a, const Tensor& b) {
  require<TypeError>(
      (a.dtype() == DType::Int8 || a.dtype() == DType::UInt8) && b.dtype() == DType::Int8,
      "the factors must be int8 or uint8, and int8, but are {} and {}", a, b);
  require(a.dim() == 2 && b.dim() == 2 && a.size(1) == b.size(0),
          "the factors must be [m, k] and [k, n], but are {} and {}", a, b);
  // Products of floats are the fast ones, and a sum of this many terms is exact in float32.
  constexpr int64_t kExactTerms = 512;
  const auto partial_sum = [&](int64_t first) {
    const auto part = [&](const Tensor& x, int64_t axis) {
      return to(slice(x, axis, first, first + kExactTerms), DType::Float32);
    };
    return to(mm(part(a, 1), part(b, 0)), DType::Int32);
  };
  Tensor total = partial_sum(0);
  for (int64_t first = kExactTerms; first < a.size(1); first += kExactTerms) {
    total += partial_sum(first);
  }
  return total;
}

void require_activations(const Tensor& x) {
  require_rank(x, 2, "self");
  require<TypeError>(compute_dtype(x.dtype()) == DType::Float32 && !is_float8(x.dtype()),
                     "self must be float32, float16 or bfloat16, but is {}", x);
}

void require_layout(const Tensor& x, DType dtype, int64_t rank) {
  require(x.dtype() == dtype && x.dim() == rank, "expected {} of rank {}, but got {}", dtype, rank,
          x);
}

Tensor multiply_by_int8(const Tensor& x, const Tensor& weight, const Tensor& scales) {
  require_activations(x);
  require_layout(weight, DType::Int8, 2);
  require(scales.dtype() == x.dtype() && scales.sizes() == Ints{weight.size(0)},
          "scales must have self's dtype, and a value for each row of {}, but is {}", weight,
          scales);
  return to(mm(x, t(to(weight, x.dtype())), DType::Float32) * scales, x.dtype());
}

// Codes are uint8 from 0 to 15. Along the last axis, the first of two is a byte's low half.

Tensor pack_pairs(const Tensor& codes) {
  return contiguous(slice(codes, -1, 0, {}, 2) | (slice(codes, -1, 1, {}, 2) << 4));
}

Tensor unpack_pairs(const Tensor& bytes) {
  return flatten(stack({bytes & 15, bytes >> 4}, -1), -2);
}

Tensor bytes_of(const Tensor& words) { return view(contiguous(words), DType::UInt8); }

// Decodes a matrix of n by k codes, and multiplies by it. Each group of a row's codes has one scale
// and one zero, in [groups, n].
class Weights {
 public:
  enum Zeros : uint8_t {
    Offsets,    // A weight is (code - 8) * scale + zero.
    ZeroPoints  // A weight is (code - zero) * scale.
  };

  Weights(const Tensor& x, Ints sizes, int64_t group, const Tensor& scales, const Tensor& zeros,
          Zeros kind)
      : x_(x), kind_(kind) {
    require_activations(x);
    require(group == 32 || group == 64 || group == 128 || group == 256,
            "qGroupSize is 32, 64, 128 or 256, not {}", group);
    require(x.size(1) == sizes[1] && sizes[1] % group == 0,
            "self is {}, but the weights are {}, in groups of {}", x, sizes, group);
    const std::array wanted{sizes[1] / group, sizes[0]};
    require(scales.sizes() == wanted && zeros.sizes() == wanted && scales.dtype() == x.dtype(),
            "the scales must have self's dtype, and like the zeros the sizes {}, but are {}",
            Ints(wanted), scales);
    scales_ = unsqueeze(contiguous(to(scales, DType::Float32)), 1);
    zeros_ = unsqueeze(contiguous(to(zeros, DType::Float32)), 1);
    values_ = new_empty(scales_, {wanted[0], group, sizes[0]});
  }

  Weights(const Tensor& x, Ints sizes, int64_t group, const Tensor& both)
      : Weights(x, sizes, group, part_of(both, 0), part_of(both, 1), Offsets) {}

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

  Tensor product() const {
    return to(mm(to(x_, DType::Float32), flatten(values_, 0, 1)), x_.dtype());
  }

 private:
  static Tensor part_of(const Tensor& both, int64_t part) {
    require(both.dim() == 3 && both.size(2) == 2,
            "qScaleAndZeros must be [groups, n, 2], but is {}", both);
    return select(both, 2, part);
  }

  Tensor x_, scales_, zeros_, values_;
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

Tensor multiply_for_cpu(const Tensor& x, const Tensor& packed, int64_t group,
                        const Tensor& scales) {
  require_layout(packed, DType::UInt8, 2);
  const int64_t n = packed.size(0);
  const int64_t k = packed.size(1) * 2;
  require(n % 16 == 0, "the number of rows must be a multiple of 16, but mat2 is {}", packed);
  const Weights weights(x, {n, k}, group, scales);
  const int64_t rows = block_rows();
  const int64_t blocks = n / rows;
  const int64_t split = blocks * rows;
  const Tensor whole = reshape(slice(packed, 0, 0, split), {blocks, k, 1, rows / 2});
  weights.decode(0, expand(transpose(whole, 0, 1), {-1, -1, 2, -1}), 2);
  const Tensor rest = reshape(slice(packed, 0, split), {k, (n - split) / 2, 1});
  weights.decode(split, expand(rest, {-1, -1, 2}), 2);
  return weights.product();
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
  const Weights weights(x, codes.sizes(), group, scales);
  weights.decode(codes);
  return weights.product();
}

// A word has 8 adjoining codes of a row.
Tensor multiply_with_zero_points(const Tensor& x, const Tensor& packed, int64_t group,
                                 const Tensor& scales, const Tensor& zeros) {
  require_layout(packed, DType::Int32, 2);
  require_layout(zeros, DType::Int8, 2);
  const Tensor codes = unpack_pairs(bytes_of(packed));
  const Weights weights(x, codes.sizes(), group, scales, zeros, Weights::ZeroPoints);
  weights.decode(codes);
  return weights.product();
}

}  // namespace

void define_packed_products(Definitions& d) {
  d.define("_int_mm", multiply_bytes).samples(R"(
    int8[3,37]:-128..128, int8[37,5]:-128..128
    uint8[1,1100]:250..256, int8[1100,2]:-128..-120
    !int8[3,4], uint8[4,2])");
  d.define("_weight_int8pack_mm", multiply_by_int8).samples(R"(
    t[3,32], int8[5,32], t[5]
    !t[3,32], int8[5,32], t[3])");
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
