#include "matmul.hpp"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/matmul_shape.hpp>
#include <tenon/plugin/parallel.hpp>
#include <tenon/plugin/program.hpp>
#include <type_traits>
#include <utility>

#include "byte_product.hpp"
#include "matmul_block.hpp"
#include "panels/epilogue.hpp"
#include "panels/matmul.hpp"
#include "thin_product.hpp"

namespace tenon::cpu {
namespace {

// Work is counted in multiply-adds.
constexpr int64_t kTinyWork = 512;           // Up to here, calling BLAS costs more than it saves.
constexpr int64_t kWorkPerThread = 1 << 18;  // Less doesn't repay waking a thread.
constexpr int64_t kTinyWorkPerThread = 1 << 14;  // Those are made a few at a time.
constexpr int64_t kWorkPerLoad = 16;             // What reading an element from memory is worth.
constexpr int64_t kBlasSide = 1 << 30;           // BLAS takes 32-bit sizes.
constexpr int64_t kCopiedFloatSide = 512;        // Large enough to spread the cost of copying.
constexpr int64_t kCopiedIntegerSide = 128;      // Small enough to stay in cache.
constexpr int64_t kTileAlignment = 16;           // A whole number of vectors.

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

// One operand of the product, as a matrix that repeats along the batch.
struct Matrix {
  size_t operand;
  tenon_dtype dtype;
  int64_t row_stride, column_stride;
  bool copied = false;       // Its blocks pass through a buffer.
  int64_t buffer_start = 0;  // In elements of a worker's scratch.

  void transpose() { std::swap(row_stride, column_stride); }
};

struct Plan {
  plugin::MatmulShape shape;
  int64_t m, n, k;
  Matrix a, b, c;
  int64_t batches;
  void (*run)(const Plan&, const tenon_launch&) = nullptr;
  std::unique_ptr<panels::Matmul> on_panels = nullptr;  // If so, the rest is unused.

  int64_t tile_m = m, tile_n = n, tile_k = k;
  bool on_bytes = false;  // `multiply_bytes` takes each tile, at its whole depth.
  bool thin = false;      // `multiply_thin` does.
  int64_t workers = 1;
  int64_t worker_scratch = 0;  // Elements.

  template <class T>
  T* address(const Matrix& matrix, const tenon_launch& launch, int64_t batch) const {
    const tenon_operand& operand = launch.operands[matrix.operand];
    std::byte* start = static_cast<std::byte*>(operand.buffer) + operand.offset;
    return reinterpret_cast<T*>(start) + shape.batch_offset(matrix.operand, batch);
  }
};

// Products too small for BLAS.

// The first `kWidth` columns. A fixed width lets the compiler keep a row's sums in one vector.
template <int kWidth, class T>
void multiply_tiny_columns(const Plan& plan, const T* a, const T* b, int64_t b_step, T* c,
                           int64_t c_step) {
  for (int64_t row = 0; row < plan.m; ++row) {
    T sums[kWidth] = {};
    for (int64_t inner = 0; inner < plan.k; ++inner) {
      const T factor = a[row * plan.a.row_stride + inner * plan.a.column_stride];
#pragma GCC unroll 4
      for (int column = 0; column < kWidth; ++column) {
        sums[column] += factor * b[inner * plan.b.row_stride + column * b_step];
      }
    }
#pragma GCC unroll 4
    for (int column = 0; column < kWidth; ++column) {
      c[row * plan.c.row_stride + column * c_step] = sums[column];
    }
  }
}

template <class T>
[[gnu::flatten]] void multiply_tiny(const Plan& plan, const tenon_launch& launch, int64_t batch) {
  const T* a = plan.address<T>(plan.a, launch, batch);
  const T* b = plan.address<T>(plan.b, launch, batch);
  T* c = plan.address<T>(plan.c, launch, batch);
  const int64_t b_step = plan.b.column_stride;
  const int64_t c_step = plan.c.column_stride;
  int64_t column = 0;
  for (; b_step == 1 && c_step == 1 && column + 4 <= plan.n; column += 4) {
    multiply_tiny_columns<4>(plan, a, b + column, 1, c + column, 1);
  }
  for (; column + 4 <= plan.n; column += 4) {
    multiply_tiny_columns<4>(plan, a, b + column * b_step, b_step, c + column * c_step, c_step);
  }
  for (; column < plan.n; ++column) {
    multiply_tiny_columns<1>(plan, a, b + column * b_step, 0, c + column * c_step, 0);
  }
}

template <class T>
void run_tiny(const Plan& plan, const tenon_launch& launch) {
  if (plan.batches == 1) return multiply_tiny<T>(plan, launch, 0);
  const int64_t grain = kTinyWorkPerThread / (plan.m * plan.n * (plan.k + 1) + kWorkPerLoad);
  plugin::parallel_for(launch.threads, plan.batches, grain, [&](int64_t begin, int64_t end) {
    for (int64_t batch = begin; batch < end; ++batch) multiply_tiny<T>(plan, launch, batch);
  });
}

// All other products, in tiles of the result.

template <class Wide>
void multiply_tile(const Plan& plan, const tenon_launch& launch, int64_t batch, int64_t row,
                   int64_t column, Wide* scratch) {
  const auto block = [&](const Matrix& matrix, int64_t top, int64_t left, int64_t height,
                         int64_t width) {
    const tenon_operand& operand = launch.operands[matrix.operand];
    const int64_t first = plan.shape.batch_offset(matrix.operand, batch) + top * matrix.row_stride +
                          left * matrix.column_stride;
    return Block<void>{static_cast<std::byte*>(operand.buffer) + operand.offset +
                           first * plugin::dtype_size(matrix.dtype),
                       height, width, matrix.row_stride, matrix.column_stride};
  };
  const auto input = [&](const Matrix& matrix, const Block<void>& part) {
    return matrix.copied ? Blocks<Wide>::widen(matrix.dtype, part.as<const void>(),
                                               scratch + matrix.buffer_start)
                         : part.as<const Wide>();
  };
  const int64_t rows = std::min(plan.tile_m, plan.m - row);
  const int64_t columns = std::min(plan.tile_n, plan.n - column);
  const Block<void> target = block(plan.c, row, column, rows, columns);
  if (plan.on_bytes) {
    return multiply_bytes(block(plan.a, row, 0, rows, plan.k).template as<const int8_t>(),
                          block(plan.b, 0, column, plan.k, columns).template as<const int8_t>(),
                          target.as<int32_t>());
  }
  const Block<Wide> sums =
      plan.c.copied ? Block<Wide>{scratch + plan.c.buffer_start, rows, columns, columns, 1}
                    : target.as<Wide>();
  if (plan.thin) {
    multiply_thin(plan.a.dtype, block(plan.a, row, 0, rows, plan.k).template as<const void>(),
                  block(plan.b, 0, column, plan.k, columns).template as<const void>(),
                  sums.template as<void>());
  } else {
    for (int64_t inner = 0; inner < plan.k; inner += plan.tile_k) {
      const int64_t depth = std::min(plan.tile_k, plan.k - inner);
      Blocks<Wide>::multiply(input(plan.a, block(plan.a, row, inner, rows, depth)),
                             input(plan.b, block(plan.b, inner, column, depth, columns)), sums,
                             inner > 0);
    }
  }
  if (plan.c.copied) Blocks<Wide>::narrow(sums.data, plan.c.dtype, target);
}

template <class Wide>
void run_tiles(const Plan& plan, const tenon_launch& launch) {
  const int64_t across = divide_up(plan.n, plan.tile_n);
  const int64_t per_batch = across * divide_up(plan.m, plan.tile_m);
  const int64_t tiles = plan.batches * per_batch;
  plugin::parallel_for(launch.threads, plan.workers, 1, [&](int64_t first, int64_t last) {
    Wide* scratch = static_cast<Wide*>(launch.scratch) + first * plan.worker_scratch;
    for (int64_t tile = tiles * first / plan.workers; tile < tiles * last / plan.workers; ++tile) {
      const int64_t place = tile % per_batch;
      multiply_tile(plan, launch, tile / per_batch, place / across * plan.tile_m,
                    place % across * plan.tile_n, scratch);
    }
  });
}

// Each tile reads its rows of a and its columns of b, so tiles are few and near to square.
void choose_tiles(Plan& plan, int64_t side, int threads) {
  const auto m = static_cast<double>(plan.m);
  const auto n = static_cast<double>(plan.n);
  const double work = static_cast<double>(plan.batches) * static_cast<double>(plan.k) *
                      (m * n + kWorkPerLoad * (m + n));
  plan.workers =
      static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, std::max(threads, 1)));

  int64_t down = divide_up(plan.m, side);
  int64_t across = divide_up(plan.n, side);
  const auto balanced = [&] {
    const int64_t tiles = plan.batches * down * across;
    return tiles % plan.workers == 0 || tiles >= 4 * plan.workers;
  };
  while (!balanced()) ++(plan.m / down > plan.n / across ? down : across);
  const auto extent = [](int64_t size, int64_t parts) {
    return std::min(size, divide_up(divide_up(size, parts), kTileAlignment) * kTileAlignment);
  };
  plan.tile_m = extent(plan.m, down);
  plan.tile_n = extent(plan.n, across);
  plan.tile_k = extent(plan.k, divide_up(plan.k, side));
  plan.workers = std::min(
      plan.workers, plan.batches * divide_up(plan.m, plan.tile_m) * divide_up(plan.n, plan.tile_n));
}

// Completes the plan, and returns the bytes of scratch that it needs.
template <class Wide>
size_t choose_method(Plan& plan, int threads) {
  constexpr bool kFloat = std::is_floating_point_v<Wide>;
  const auto is_wide = [](const Matrix& matrix) {
    return plugin::dtype_size(matrix.dtype) == sizeof(Wide);
  };
  if (is_wide(plan.a) && is_wide(plan.c) && plan.m * plan.n <= kTinyWork / plan.k) {
    plan.run = run_tiny<Wide>;
    return 0;
  }
  plan.run = run_tiles<Wide>;
  plan.on_bytes = plan.a.dtype == TENON_INT8 && plan.c.dtype == TENON_INT32 &&
                  (plan.b.row_stride == 1 || plan.b.column_stride == 1) &&
                  (plan.c.column_stride == 1 || plan.n == 1);
  if (plan.on_bytes) {
    choose_tiles(plan, kBlasSide, threads);
    return 0;
  }
  const auto place = [&](Matrix& matrix, int64_t rows, int64_t columns) {
    // Integer factors are copied to keep a block's rows together, unless each is used only once.
    const bool is_used_once = &matrix == &plan.c || std::min(plan.m, plan.n) == 1;
    const bool is_usable =
        kFloat ? blas_can_address({nullptr, rows, columns, matrix.row_stride, matrix.column_stride})
               : is_used_once && (columns == 1 || matrix.column_stride == 1);
    matrix.copied = !is_wide(matrix) || !is_usable;
    return matrix.copied ? 1 : 0;
  };
  plan.thin =
      is_thin(plan.a.dtype, plan.m, plan.n, plan.k, plan.a.column_stride, plan.b.row_stride);
  int copies = place(plan.c, plan.m, plan.n);
  if (!plan.thin) copies += place(plan.a, plan.m, plan.k) + place(plan.b, plan.k, plan.n);
  const int64_t copied_side = kFloat ? kCopiedFloatSide : kCopiedIntegerSide;
  choose_tiles(plan, copies > 0 ? copied_side : kBlasSide, threads);

  const auto reserve = [&](Matrix& matrix, int64_t elements) {
    matrix.buffer_start = plan.worker_scratch;
    if (matrix.copied) plan.worker_scratch += divide_up(elements, kTileAlignment) * kTileAlignment;
  };
  reserve(plan.a, plan.tile_m * plan.tile_k);
  reserve(plan.b, plan.tile_k * plan.tile_n);
  reserve(plan.c, plan.tile_m * plan.tile_n);
  if (kFloat) make_blas_serial();
  return plan.workers * plan.worker_scratch * sizeof(Wide);
}

Plan describe(const tenon_problem& problem) {
  const plugin::MatmulShape shape(problem);
  const tenon_dtype dtype = problem.layouts[0].dtype;
  Matrix a{0, dtype, shape.m.a(), shape.k.a()};
  Matrix b{1, dtype, shape.k.b(), shape.n.b()};
  Matrix c{2, problem.layouts[2].dtype, shape.m.result(), shape.n.result()};
  int64_t m = shape.m.size;
  int64_t n = shape.n.size;
  // A column-major result is the row-major result of the transposed product.
  // So is a vector, and the loops for words read a matrix fastest by its rows.
  const Matrix& wide = m == 1 ? b : a;
  const bool is_words = dtype == TENON_INT32 || dtype == TENON_INT64;
  if (is_words && std::min(m, n) == 1 ? wide.row_stride < wide.column_stride
                                      : m > 1 && c.row_stride < c.column_stride) {
    std::swap(m, n);
    std::swap(a, b);
    for (Matrix* matrix : {&a, &b, &c}) matrix->transpose();
  }
  return {shape, m, n, shape.k.size, a, b, c, shape.batch_count()};
}

tenon_status prepare(const tenon_problem* problem, tenon_plan* out) {
  return plugin::guarded([&]() -> tenon_status {
    const tenon_dtype type = plugin::value_type(problem->layouts[0].dtype);
    if (problem->formula == nullptr && type != plugin::value_type(problem->layouts[2].dtype)) {
      return TENON_DECLINED;
    }
    auto plan = std::make_unique<Plan>(describe(*problem));
    plan->on_panels = panels::Matmul::prepare(*problem, *out);
    if (plan->on_panels) {
      plan->run = [](const Plan& own, const tenon_launch& launch) { own.on_panels->run(launch); };
      out->handle = plan.release();
      return TENON_OK;
    }
    if (problem->formula != nullptr) return TENON_DECLINED;
    const int threads = problem->threads;
    switch (type) {
      case TENON_FLOAT32: out->scratch_bytes = choose_method<float>(*plan, threads); break;
      case TENON_FLOAT64: out->scratch_bytes = choose_method<double>(*plan, threads); break;
      case TENON_INT32: out->scratch_bytes = choose_method<uint32_t>(*plan, threads); break;
      case TENON_INT64: out->scratch_bytes = choose_method<uint64_t>(*plan, threads); break;
      default: return TENON_DECLINED;
    }
    out->handle = plan.release();
    return TENON_OK;
  });
}

tenon_status run(void* handle, const tenon_launch* launch) {
  const auto* plan = static_cast<const Plan*>(handle);
  return plugin::guarded([&] { plan->run(*plan, *launch); });
}

tenon_status pack(void* handle, const tenon_launch* launch) {
  return plugin::guarded([&] { static_cast<const Plan*>(handle)->on_panels->pack(*launch); });
}

}  // namespace

const tenon_primitive matmul_primitive = {
    .size = sizeof(tenon_primitive),
    .device = "cpu",
    .primitive = TENON_MATMUL,
    .computes = panels::computes_in_epilogue,
    .prepare = prepare,
    .run = run,
    .pack = pack,
    .release = [](void* handle) { delete static_cast<Plan*>(handle); },
};

}  // namespace tenon::cpu
