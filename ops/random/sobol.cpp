// Sobol's quasi-random sequence. A state holds each dimension's direction numbers, and point n is
// the exclusive or of those at the bits of n's Gray code.
#include <tenon/pointwise.h>
#include <tenon/syntax.h>

#include <bit>

namespace tenon {

// From sobol_directions.bin; see `initial_state`.
Span<unsigned char> packed_sobol_directions();

namespace {

constexpr int kBits = 30;
constexpr int64_t kMostDimensions = 21201;

void require_state(const Tensor& state, int64_t dimension) {
  require(state.dtype() == DType::Int64 && state.sizes() == Ints{dimension, kBits},
          "the state must be int64[{}, {}], but is {}", dimension, kBits, state);
}

// The table is Joe and Kuo's (see NOTICE), as a stream of bits with the lowest first. For each
// dimension after the first it has a primitive polynomial's degree s in 5 bits, its s - 1 inner
// coefficients, and for each k below s the k bits of the odd number m[k] above its lowest.
std::vector<int64_t> initial_state(int64_t dimension) {
  const Span<unsigned char> table = packed_sobol_directions();
  size_t place = 0;
  const auto take = [&](int64_t count) {
    int64_t value = 0;
    for (int i = 0; i < count; ++i, ++place)
      value |= int64_t{table[place / 8] >> place % 8 & 1} << i;
    return value;
  };
  std::vector<int64_t> state(dimension * kBits);
  for (int64_t row = 0; row < dimension; ++row) {
    int64_t* v = &state[row * kBits];
    const int64_t degree = row == 0 ? kBits : take(5);
    const int64_t inner = row == 0 ? 0 : take(degree - 1);
    for (int64_t k = 0; k < degree; ++k) v[k] = (row == 0 ? 1 : 2 * take(k) + 1) << (kBits - 1 - k);
    for (int64_t k = degree; k < kBits; ++k) {
      v[k] = v[k - degree] ^ v[k - degree] >> degree;
      for (int64_t i = 1; i < degree; ++i) v[k] ^= (inner >> (degree - 1 - i) & 1) * v[k - i];
    }
  }
  return state;
}

Tensor initialize_state(const Tensor& self, int64_t dimension) {
  require_state(self, dimension);
  require(dimension >= 1 && dimension <= kMostDimensions,
          "dimension must be from 1 to {}, but is {}", kMostDimensions, dimension);
  return copy_(self,
               Tensor::from_host(initial_state(dimension).data(), self.sizes(), DType::Int64));
}

// Multiplies each number's bits, from the highest, by the dimension's matrix, modulo 2. The
// matrices' diagonals are taken to be 1.
Tensor scramble(const Tensor& self, const Tensor& matrices, int64_t dimension) {
  require_state(self, dimension);
  require(matrices.dtype() == DType::Int64 && matrices.sizes() == Ints{dimension, kBits, kBits},
          "ltm must be int64[{}, {}, {}], but is {}", dimension, kBits, kBits, matrices);
  const Tensor places = arange(kBits - 1, -1, -1, self.options());
  const Tensor bits = (unsqueeze(self, -1) >> places) & 1;
  const Tensor factors = masked_fill(matrices & 1, unsqueeze(places, -1) == places, 1);
  const Tensor sums = matmul(bits.to(DType::Float32), factors.to(DType::Float32).transpose(1, 2));
  return copy_(self, sum((sums.to(DType::Int64) & 1) << places, Ints{-1}));
}

// Input 0 is the point whose number is parameter 0.
void point_values(Trace& t) {
  const auto gray = [](const Expr& n) { return n ^ (n >> 1); };
  const Expr number = t.parameter(1) + t.position(0) * t.parameter(2);
  Loop loop(kBits, {t.input(0, DType::Int64), gray(t.parameter(0) ^ number)});
  const Expr direction = t.input_at(1, {cast(loop.index(), DType::Int64)}, (loop[1] & 1) != 0);
  loop.end({loop[0] ^ direction, loop[1] >> 1}, loop[1] > 1);
  t.output(0, loop[0]);
}

// The points first, first + step, ..., as [count, dimension, 1], given any one point.
Tensor points_from(const Value& known, int64_t known_number, const Tensor& state, int64_t first,
                   int64_t step, int64_t count) {
  Tensor points = Tensor::allocate({count, state.size(0), 1}, DType::Int64, state.device());
  Launch(points.sizes())
      .input(known)
      .indexed_input(state, axis_bit(1))
      .coordinate(0)
      .parameter(known_number)
      .parameter(first)
      .parameter(step)
      .output(points)
      .map("sobol", point_values);
  return points;
}

Tensor point_after(const Tensor& quasi, int64_t n, const Tensor& state, int64_t dimension,
                   int64_t start) {
  require_state(state, dimension);
  require(quasi.dtype() == DType::Int64 && quasi.sizes() == Ints{dimension},
          "the point must be int64[{}], but is {}", dimension, quasi);
  require(n >= 0 && start >= 0 && n < (1 << kBits) - start,
          "the sequence has 2^{} points, so {} can't follow the first {}", kBits, n, start);
  return view(points_from(unsqueeze(quasi, -1), start, state, start + n, 1, 1), {dimension});
}

Tensor skip_points(const Tensor& quasi, int64_t n, const Tensor& state, int64_t dimension,
                   int64_t start) {
  return copy_(quasi, point_after(quasi, n, state, dimension, start));
}

std::tuple<Tensor, Tensor> draw_points(const Tensor& quasi, int64_t n, const Tensor& state,
                                       int64_t dimension, int64_t start,
                                       std::optional<DType> dtype) {
  require_dtype(dtype.value_or(DType::Float32), kFloats);
  Tensor last = point_after(quasi, n, state, dimension, start);
  // A point is linear in its number's bits, so it combines one from each of two short tables.
  const int64_t block = int64_t{1} << std::bit_width(static_cast<uint64_t>(n)) / 2;
  const int64_t skipped = (start + 1) % block;
  const int64_t blocks = (skipped + n + block - 1) / block;
  const Tensor coarse =
      points_from(unsqueeze(quasi, -1), start, state, start + 1 - skipped, block, blocks);
  const Tensor fine = points_from(0, 0, state, 0, 1, block);
  const Tensor points =
      Tensor::allocate({blocks, block, dimension}, dtype.value_or(DType::Float32), state.device());
  Launch(points.sizes())
      .input(transpose(coarse, 1, 2))
      .input(squeeze(fine, 2))
      .output(points)
      .map("sobol", [](Trace& t) {
        t.output(0, cast(t.input(0) ^ t.input(1), t.output_dtype(0)) * (1.0 / (1 << kBits)));
      });
  return {clone(narrow(flatten(points, 0, 1), 0, skipped, n)), last};
}

}  // namespace

void define_sobol(Definitions& d) {
  d.define("_sobol_engine_initialize_state_", initialize_state)
      .samples("int64[40,30]:0..1, 40\n !int32[3,30], 3");
  d.define("_sobol_engine_scramble_", scramble)
      .samples("int64[2,30]:0..1e9, int64[2,30,30]:0..2, 2");
  d.define("_sobol_engine_ff_", skip_points)
      .samples("int64[3]:0..1e9, 21, int64[3,30]:0..1e9, 3, 6");
  d.define("_sobol_engine_draw", draw_points).samples(R"(
    int64[3]:0..1e9, 9, int64[3,30]:0..1e9, 3, 5, None
    int64[3]:0..1e9, 2, int64[3,30]:0..1e9, 3, 0, 'float64')");
}

}  // namespace tenon
