// Attention, for one block of one head's queries at a time: a product, a softmax and a product,
// with the scores in the cache. A worker packs a group's keys and values once for all its blocks.
#include <tenon/plugin/variants.h>

#include <algorithm>
#include <array>
#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/parallel.hpp>
#include <utility>

#include "panels/primitives.hpp"
#include "panels/product.hpp"

namespace tenon::cpu::panels {
namespace {

enum : uint8_t { kQuery, kKey, kValue, kMask };

constexpr int64_t kBlockRows = 8 * kRowsAtOnce;
constexpr int64_t kKeysAtOnce = 256;         // Words of the second product's sum.
constexpr int64_t kWorkPerThread = 1 << 17;  // In multiply-adds.
constexpr int64_t kWorkPerPacking = 8;       // What packing an element is worth.
constexpr std::array<int64_t, 1> kOneSegment{0};

struct Operand {
  explicit Operand(const tenon_layout& layout) : dtype(layout.dtype) {
    std::copy_n(layout.sizes, 4, sizes.begin());
    std::copy_n(layout.strides, 4, strides.begin());
  }

  tenon_dtype dtype;
  std::array<int64_t, 4> sizes{}, strides{};
};

bool takes_pairs(const Operand& query) {
  return Product::takes(query.dtype,
                        {.segment_length = query.sizes[3], .step = query.strides[3]}) &&
         query.dtype == TENON_BFLOAT16;
}

struct Attention {
  explicit Attention(const tenon_problem& problem)
      : operands(problem.layouts, problem.layouts + problem.layout_count),
        is_causal(problem.variant == TENON_ATTEND_CAUSALLY),
        scale(static_cast<float>(problem.scale)),
        per_word(takes_pairs(operands[kQuery]) ? 2 : 1),
        keys{kernels(), operands[kKey].sizes[3] / per_word, operands[kKey].sizes[2]},
        values{kernels(), ceil_div(keys.columns, per_word), operands[kValue].sizes[3]},
        score_step(round_up(keys.columns, keys.kernels.lanes)) {
    if (operands[kQuery].sizes[2] == 1 && !is_causal) take_groups_as_rows();
    const auto [batch, heads, queries, width] = operands[kQuery].sizes;
    blocks = ceil_div(queries, kBlockRows);
    block_rows = std::min(queries, round_up(ceil_div(queries, blocks), kRowsAtOnce));
    units = batch * heads * blocks;
    const double work = static_cast<double>(units * (block_rows + kWorkPerPacking)) *
                        static_cast<double>(keys.size() + values.size());
    workers = static_cast<int64_t>(
        std::clamp<double>(work / kWorkPerThread, 1,
                           static_cast<double>(std::clamp<int64_t>(problem.threads, 1, units))));

    const Operand& value = operands[kValue];
    packs_values = queries > 2 * kRowsAtOnce || value.dtype != TENON_FLOAT32 ||
                   value.strides[3] != 1 || values.columns % keys.kernels.lanes != 0;
    const auto reserve = [&](int64_t words) {
      return std::exchange(worker_words, worker_words + round_up(words, kPack));
    };
    reserve(keys.size());
    values_start = reserve(packs_values ? values.size() : 0);
    scores_start = reserve(block_rows * score_step);
    const int64_t widest = std::max(width, values.columns);
    spare_start = reserve(std::max(std::max(keys.kernels.width, block_rows) * widest,
                                   has_mask() ? block_rows * keys.columns : 0));
  }

  bool has_mask() const { return operands.size() > kMask + 1; }

  // With one query for each head, the heads that share their keys are the rows of one product.
  void take_groups_as_rows() {
    const int64_t groups = operands[kKey].sizes[1];
    for (size_t index = 0; index < operands.size(); ++index) {
      if (index == kKey || index == kValue) continue;
      auto& [dtype, sizes, strides] = operands[index];
      sizes[2] = std::exchange(sizes[1], groups) / groups;
      strides[2] = strides[1];
      strides[1] *= sizes[2];
    }
  }

  std::vector<Operand> operands;
  bool is_causal;
  float scale;
  int64_t per_word;  // 2 if the products are in bfloat16, and 1 if in float32.
  Packing keys, values;
  int64_t score_step;
  int64_t blocks, block_rows, units, workers;
  bool packs_values;
  // Where a worker's buffers are in its scratch, after the keys.
  int64_t values_start, scores_start, spare_start, worker_words = 0;
};

class Worker {
 public:
  Worker(const Attention& plan, const tenon_launch& launch, int64_t number)
      : plan_(plan),
        kernels_(plan.keys.kernels),
        pairs_(plan.per_word == 2),
        multiply_(pairs_ ? kernels_.multiply_pairs : kernels_.multiply),
        launch_(launch),
        scratch_(static_cast<float*>(launch.scratch) + number * plan.worker_words) {}

  void run(int64_t unit) {
    const auto [batch, heads, queries, width] = plan_.operands[kQuery].sizes;
    const int64_t per_group = heads / plan_.operands[kKey].sizes[1];
    const int64_t first = unit % plan_.blocks * plan_.block_rows;
    const int64_t count = std::min(plan_.block_rows, queries - first);
    const int64_t head = unit / plan_.blocks % heads;
    const int64_t sample = unit / plan_.blocks / heads;
    if (sample != sample_ || head / per_group != group_) pack(sample, head / per_group);

    const int64_t all = plan_.keys.columns;
    const Block<float> scores{scratch_ + plan_.scores_start, count,
                              plan_.is_causal ? std::min(all, first + count) : all,
                              plan_.score_step, 1};
    score(factor(kQuery, rows_of(kQuery, head, first, count)), scores);
    Scores weights{scores, plan_.scale, plan_.is_causal ? first + 1 : all};
    if (plan_.has_mask()) {
      weights.mask_is_bool = plan_.operands[kMask].dtype == TENON_BOOL;
      Block<const void> mask = rows_of(kMask, head, first, count).as<const void>();
      if (!weights.mask_is_bool)
        mask = in_float32(kMask, rows_of(kMask, head, first, count)).as<const void>();
      weights.mask = mask.data;
      weights.mask_step = mask.row_stride;
    }
    weights.to_bfloat16 = pairs_;
    kernels_.softmax(weights);
    write(scores.as<const float>(), rows_of(plan_.operands.size() - 1, head, first, count));
  }

 private:
  Block<void> rows_of(size_t index, int64_t head, int64_t first, int64_t count) const {
    const auto& [dtype, sizes, strides] = plan_.operands[index];
    const tenon_operand& given = launch_.operands[index];
    const int64_t offset = sample_ * strides[0] + head * strides[1] + first * strides[2];
    return {static_cast<std::byte*>(given.buffer) + given.offset + offset * element_size(dtype),
            count, sizes[3], strides[2], sizes[3] == 1 ? 1 : strides[3]};
  }

  // A copy lasts until the next.
  Block<const float> in_float32(size_t index, const Block<void>& block) const {
    const tenon_dtype dtype = plan_.operands[index].dtype;
    if (dtype == TENON_FLOAT32) return block.as<const float>();
    return Blocks<float>::widen(dtype, block.as<const void>(), scratch_ + plan_.spare_start);
  }

  Block<const void> factor(size_t index, const Block<void>& block) const {
    return pairs_ ? block.as<const void>() : in_float32(index, block).as<const void>();
  }

  void pack(int64_t sample, int64_t group) {
    sample_ = sample;
    group_ = group;
    const Packing& keys = plan_.keys;
    for (int64_t first = 0; first < keys.columns; first = keys.panel_end(first)) {
      const int64_t count = keys.panel_end(first) - first;
      const tenon_dtype dtype = pairs_ ? TENON_BFLOAT16 : TENON_FLOAT32;
      pack_panel(kernels_, dtype, factor(kKey, rows_of(kKey, group, first, count)).transposed(),
                 scratch_ + keys.place(0, first), keys.step(first));
      if (!plan_.packs_values) continue;
      pack_rows(plan_.values, dtype, factor(kValue, rows_of(kValue, group, first, count)),
                first / plan_.per_word, scratch_ + plan_.values_start, 1);
    }
  }

  // `row_step` is in bytes, and `sums_step` in floats.
  Strip strip_of(int64_t rows, int64_t row_step, float* sums, int64_t sums_step) {
    for (int64_t row = 0; row < rows; ++row) {
      offsets_[row] = row * row_step;
      sum_offsets_[row] = row * sums_step;
    }
    return {.rows = std::span(offsets_).first(rows),
            .segments = kOneSegment,
            .a_step = kWordBytes,
            .c = {sums, sum_offsets_.data()}};
  }

  void score(const Block<const void>& queries, const Block<float>& scores) {
    const Packing& keys = plan_.keys;
    Strip strip = strip_of(queries.rows, queries.row_stride * kWordBytes / plan_.per_word,
                           scores.data, scores.row_stride);
    strip.a = static_cast<const std::byte*>(queries.data);
    strip.a_step *= queries.column_stride;
    strip.segment_words = keys.depth;
    for (int64_t key = 0; key < scores.columns; key += kernels_.width) {
      strip.panel = scratch_ + keys.place(0, key);
      strip.panel_step = keys.step(key);
      strip.first_column = key;
      strip.columns = round_up(std::min(kernels_.width, scores.columns - key), kernels_.lanes);
      multiply_(strip);
    }
  }

  void write(const Block<const float>& weights, const Block<void>& result) {
    const Packing& values = plan_.values;
    const tenon_dtype dtype = plan_.operands.back().dtype;
    const bool in_place = dtype == TENON_FLOAT32 && result.column_stride == 1;
    float* sums = in_place ? static_cast<float*>(result.data) : scratch_ + plan_.spare_start;
    const int64_t depth = ceil_div(weights.columns, plan_.per_word);
    Strip strip = strip_of(weights.rows, weights.row_stride * kWordBytes, sums,
                           in_place ? result.row_stride : result.columns);
    for (int64_t key = 0; key < depth; key += kKeysAtOnce) {
      strip.a = reinterpret_cast<const std::byte*>(weights.data + key);
      strip.segment_words = std::min(kKeysAtOnce, depth - key);
      strip.accumulate = key > 0;
      const Block<void> given = rows_of(kValue, group_, key, strip.segment_words);
      for (int64_t column = 0; column < result.columns; column += strip.columns) {
        strip.panel = plan_.packs_values ? scratch_ + plan_.values_start + values.place(key, column)
                                         : static_cast<const float*>(given.data) + column;
        strip.panel_step = plan_.packs_values ? values.step(column) : given.row_stride;
        strip.first_column = column;
        strip.columns = values.panel_end(column) - column;
        multiply_(strip);
      }
    }
    if (!in_place) Blocks<float>::narrow(sums, dtype, result);
  }

  const Attention& plan_;
  const Kernels& kernels_;
  bool pairs_;
  void (*multiply_)(const Strip&);
  const tenon_launch& launch_;
  float* scratch_;
  int64_t sample_ = -1, group_ = -1;  // Whose keys are packed.
  std::array<int64_t, kBlockRows> offsets_{}, sum_offsets_{};
};

tenon_status prepare(const tenon_problem* problem, tenon_plan* out) {
  return plugin::guarded([&]() -> tenon_status {
    auto plan = std::make_unique<Attention>(*problem);
    if (plan->has_mask() && plan->keys.columns > 1 && plan->operands[kMask].strides[3] != 1) {
      return TENON_DECLINED;
    }
    out->scratch_bytes = plan->workers * plan->worker_words * kWordBytes;
    out->handle = plan.release();
    return TENON_OK;
  });
}

tenon_status run(void* handle, const tenon_launch* launch) {
  const Attention& plan = *static_cast<const Attention*>(handle);
  return plugin::guarded([&] {
    plugin::parallel_for(launch->threads, plan.workers, 1, [&](int64_t first, int64_t last) {
      Worker worker(plan, *launch, first);
      const int64_t end = plan.units * last / plan.workers;
      for (int64_t unit = plan.units * first / plan.workers; unit < end; ++unit) worker.run(unit);
    });
  });
}

}  // namespace

constexpr tenon_primitive attention_primitive = {
    .size = sizeof(tenon_primitive),
    .device = "cpu",
    .primitive = TENON_ATTENTION,
    .dtypes = 1U << TENON_FLOAT32 | 1U << TENON_FLOAT16 | 1U << TENON_BFLOAT16 | 1U << TENON_BOOL,
    .prepare = prepare,
    .run = run,
    .release = [](void* plan) { delete static_cast<Attention*>(plan); },
};

}  // namespace tenon::cpu::panels
