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

// Each group of a row's codes has one scale and one zero, in [groups, n].
template <class Decode>
Tensor multiply_by_codes(const Tensor& x, const Tensor& codes, int64_t group, const Tensor& scales,
                         const Tensor& zeros, const Decode& decode) {
  require_activations(x);
  require(group == 32 || group == 64 || group == 128 || group == 256,
          "qGroupSize is 32, 64, 128 or 256, not {}", group);
  const int64_t k = x.size(1);
  require(k == codes.size(1) && k % group == 0,
          "self is {}, but the weights have {} columns, in groups of {}", x, codes.size(1), group);
  const std::array sizes{k / group, codes.size(0)};
  require(scales.sizes() == sizes && zeros.sizes() == sizes && scales.dtype() == x.dtype(),
          "the scales must have self's dtype, and like the zeros the sizes {}, but are {}",
          Ints(sizes), scales);
  const auto per_group = [](const Tensor& y) { return unsqueeze(t(to(y, DType::Float32)), -1); };
  const Tensor weight = decode(to(unflatten(codes, 1, {k / group, group}), DType::Float32),
                               per_group(scales), per_group(zeros));
  return to(linear(to(x, DType::Float32), flatten(weight, 1)), x.dtype());
}

// A weight is (code - 8) * scale + zero.
Tensor multiply_by_centred_codes(const Tensor& x, const Tensor& codes, int64_t group,
                                 const Tensor& scales_and_zeros) {
  require(scales_and_zeros.dim() == 3 && scales_and_zeros.size(2) == 2,
          "qScaleAndZeros must be [groups, n, 2], but is {}", scales_and_zeros);
  return multiply_by_codes(x, codes, group, select(scales_and_zeros, 2, 0),
                           select(scales_and_zeros, 2, 1),
                           [](const Tensor& code, const Tensor& scale, const Tensor& zero) {
                             return (code - 8) * scale + zero;
                           });
}

// The layout for CPUs is PyTorch's with AVX-512: blocks of 64 rows, each stored column by column,
// where a byte has rows i and i + 32. In a last, shorter block, a byte has two rows that adjoin.
constexpr int64_t kBlockRows = 64;

Tensor pack_for_cpu(const Tensor& weight, int64_t /*inner_tiles*/) {
  require_layout(weight, DType::Int32, 2);
  const int64_t n = weight.size(0);
  const int64_t k = weight.size(1);
  require(n % 16 == 0 && k % 2 == 0, "the sizes must be multiples of 16 and 2, but it is {}",
          weight);
  const int64_t blocks = n / kBlockRows;
  const Tensor codes = to(weight, DType::UInt8);
  const Tensor whole =
      reshape(slice(codes, 0, 0, blocks * kBlockRows), {blocks, 2, kBlockRows / 2, k});
  const Tensor rest = t(slice(codes, 0, blocks * kBlockRows));
  return view(pack_pairs(cat({flatten(permute(whole, {0, 3, 2, 1})), flatten(rest)})), {n, k / 2});
}

Tensor unpack_for_cpu(const Tensor& packed) {
  require_layout(packed, DType::UInt8, 2);
  const int64_t blocks = packed.size(0) / kBlockRows;
  const int64_t k = packed.size(1) * 2;
  const Tensor codes = unpack_pairs(packed);
  const Tensor whole =
      view(slice(codes, 0, 0, blocks * kBlockRows), {blocks, k, kBlockRows / 2, 2});
  const Tensor rest = view(slice(codes, 0, blocks * kBlockRows), {k, packed.size(0) % kBlockRows});
  return cat({flatten(permute(whole, {0, 3, 2, 1}), 0, 2), t(rest)});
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

Tensor unpack_for_tensor_cores(const Tensor& packed) {
  require_layout(packed, DType::Int32, 4);
  require(packed.size(2) == 32, "{} doesn't have 32 lanes", packed);
  const Tensor codes = view(unpack_pairs(bytes_of(packed)),
                            {packed.size(0), packed.size(1), 8, 4, packed.size(3), 2, 4});
  return flatten(flatten(permute(codes, {0, 2, 1, 4, 6, 3, 5}), 2), 0, 1);
}

// A word has 8 adjoining codes of a row, and a weight is (code - zero) * scale.
Tensor multiply_with_zero_points(const Tensor& x, const Tensor& packed, int64_t group,
                                 const Tensor& scales, const Tensor& zeros) {
  require_layout(packed, DType::Int32, 2);
  require_layout(zeros, DType::Int8, 2);
  return multiply_by_codes(x, unpack_pairs(bytes_of(packed)), group, scales, zeros,
                           [](const Tensor& code, const Tensor& scale, const Tensor& zero) {
                             return (code - zero) * scale;
                           });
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
  d.define("_weight_int4pack_mm_for_cpu", [](const Tensor& x, const Tensor& packed, int64_t group,
                                             const Tensor& scales) {
     return multiply_by_centred_codes(x, unpack_for_cpu(packed), group, scales);
   }).samples(R"(
    t[3,64]:-1..1, uint8[16,32]:0..256, 32, t[2,16,2]:-0.2..0.2
    !t[3,64], uint8[16,32], 16, t[4,16,2])");
  d.define("_convert_weight_to_int4pack", pack_for_tensor_cores)
      .samples("uint8[8,32]:0..256, 2\n !uint8[8,32], 3");
  d.define("_weight_int4pack_mm", [](const Tensor& x, const Tensor& packed, int64_t group,
                                     const Tensor& scales) {
     return multiply_by_centred_codes(x, unpack_for_tensor_cores(packed), group, scales);
   }).samples("t[3,64]:-1..1, int32[1,2,32,1], 32, t[2,8,2]:-0.2..0.2");
  d.define("_weight_int4pack_mm_with_scales_and_zeros", multiply_with_zero_points)
      .samples("t[3,64]:-1..1, int32[5,8], 32, t[2,5]:-0.2..0.2, int8[2,5]");
}

}  // namespace tenon
