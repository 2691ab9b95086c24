#include "segments.h"

namespace tenon {
namespace {

// Below this, another launch costs more than it saves.
constexpr int64_t kFew = 512;
constexpr int kHintBits = 5;
constexpr int kWordBits = 32;

// The segment of every 32nd place, which leaves little to search for the others.
Tensor hints_for(const Tensor& ends, int64_t count) {
  Tensor hints = Tensor::allocate({(count >> kHintBits) + 2}, DType::Int64, ends.device());
  Launch(hints.sizes())
      .indexed_input(ends, axis_bit(0))
      .coordinate(0)
      .output(hints)
      .map("segments",
           [](Trace& t) { t.output(0, count_at_most(t, 0, t.position(0) << kHintBits)); });
  return hints;
}

// The inputs each hold eight bytes that are 0 or 1. A product gathers them in its top byte.
void trace_words(Trace& t) {
  Expr word = constant(0, DType::Int64);
  Expr bytes = word;
  for (int i = 0; i < kWordBits / 8; ++i) {
    word = word | (shift_right_unsigned(t.input(i) * int64_t{0x0102040810204080}, 56) << (8 * i));
    bytes = bytes + t.input(i);
  }
  t.output(0, t.sum((bytes * int64_t{0x0101010101010101}) >> 56));
  t.output(1, word);
}

// The counts of set bits in each field of 1, 2, 4, 8 and 16.
Exprs counts_by_field(const Expr& word) {
  constexpr std::array kLowerHalves{0x55555555, 0x33333333, 0x0f0f0f0f, 0x00ff00ff};
  Exprs counts{word};
  for (int level = 0; level < 4; ++level) {
    const int lower = kLowerHalves.at(level);
    counts.push_back((counts[level] & lower) + ((counts[level] >> (1 << level)) & lower));
  }
  return counts;
}

// Over the words and their bits: each set bit writes its place, if there is room.
void trace_set_bits(Trace& t) {
  const Expr rest = shift_right_unsigned(t.input(1), cast(t.position(1), DType::Int32));
  const Expr halves = counts_by_field(rest).back();
  const Expr number = t.input(0) - ((halves & 0xffff) + (halves >> 16));
  t.output_at(0, {number}, (rest & 1) != 0 && number < t.output_size(0, 0), t.position(0),
              TENON_SCATTER_SET);
}

// The same over the elements, whose running counts are both inputs.
void trace_steps(Trace& t) {
  const Expr place = t.position(0);
  const Expr number = t.input_at(1, {place - 1}, place > 0);
  t.output_at(0, {number}, t.input(0) > number && number < t.output_size(0, 0), place,
              TENON_SCATTER_SET);
}

// The place of the set bit that has `above` others above it. Each step halves the field that it is
// in, by the count of bits in the upper half.
Expr set_bit(const Expr& word, Expr above) {
  const Exprs counts = counts_by_field(word);
  Expr place = constant(0, DType::Int32);
  for (int level = 4; level >= 0; --level) {
    const Expr upper = place + (1 << level);
    const Expr in_upper = (counts[level] >> upper) & ((2 << level) - 1);
    place = where(above < in_upper, upper, place);
    above = where(above < in_upper, above, above - in_upper);
  }
  return place;
}

// A launch over `count` places, which are cut into segments with these ascending Int64 ends. It has
// two inputs, a position and an option so far.
Launch launch_over_segments(const Tensor& ends, int64_t count) {
  Launch launch({count});
  launch.indexed_input(ends, axis_bit(0))
      .indexed_input(count < kFew ? Tensor() : hints_for(ends, count), axis_bit(0))
      .option(count < kFew ? 0 : 1)
      .coordinate(0);
  return launch;
}

// In its formula: which segment the place is in, or how many there are if it is past them all.
Expr trace_segment(const Trace& t) {
  const Expr place = t.position(0);
  if (t.option(0) == 0) return count_at_most(t, 0, place);
  const Expr hint = place >> kHintBits;
  return count_leading(
      t, 0, [&](const Expr& end) { return end <= place; }, t.input_at(1, {hint}, true),
      t.input_at(1, {hint + 1}, true));
}

}  // namespace

Nonzeros::Nonzeros(const Tensor& tensor) {
  const int64_t count = tensor.numel();
  if (count < kFew) {
    ends_ = running_counts(tensor);
    return;
  }
  const int64_t words = (count - 1) / kWordBits + 1;
  const Tensor flags = Tensor::allocate({words * kWordBits}, DType::Bool, tensor.device());
  zero_(narrowed(flags, 0, count, flags.numel() - count));
  Launch(tensor.sizes())
      .input(tensor)
      .output(narrowed(flags, 0, 0, count).view_contiguous(tensor.sizes()))
      .map("nonzero", [](Trace& t) { t.output(0, t.input(0, DType::Bool)); });
  ends_ = Tensor::allocate({words}, DType::Int64, tensor.device());
  words_ = Tensor::allocate({words}, DType::Int32, tensor.device());
  Launch launch({words}, axis_bit(0));
  for (int i = 0; i < kWordBits / 8; ++i) {
    launch.input(flags.view_with({words}, {kWordBits / 8}, i, DType::Int64));
  }
  launch.output(ends_).output(words_).scan("nonzero", trace_words);
}

Tensor Nonzeros::count() const {
  return ends_.numel() == 0 ? new_zeros(ends_, {}) : ends_.view_with({}, {}, ends_.numel() - 1);
}

Tensor Nonzeros::places(int64_t count) const {
  Tensor found = Tensor::allocate({count}, DType::Int64, ends_.device());
  if (count == 0) return found;
  if (!words_.defined()) {
    Launch launch(ends_.sizes());
    launch.input(ends_).indexed_input(ends_, axis_bit(0)).coordinate(0);
    launch.indexed_output(found, axis_bit(0)).scatter("nonzero", trace_steps);
    return found;
  }
  Launch launch({words_.numel(), kWordBits});
  launch.input(unsqueeze(ends_, 1)).input(unsqueeze(words_, 1)).row_major_position().coordinate(1);
  launch.indexed_output(found, axis_bit(0)).scatter("nonzero", trace_set_bits);
  return found;
}

// Searching from each place in the result beats a visit to each element only if they are sparse.
Launch Nonzeros::launch(int64_t count) const {
  constexpr int64_t kFewestInWord = 2;
  if (words_.defined() && count < kFewestInWord * words_.numel()) {
    Launch launch = launch_over_segments(ends_, count);
    launch.indexed_input(words_, axis_bit(0)).option(1);
    return launch;
  }
  Launch launch({count});
  launch.input(this->count())
      .input(places(count))
      .input(Tensor())
      .coordinate(0)
      .option(0)
      .option(0);
  return launch;
}

Nonzeros::Found Nonzeros::trace(const Trace& t) {
  if (t.option(1) == 0) return {t.input(1), t.position(0) < t.input(0)};
  const Expr segment = trace_segment(t);
  const Expr exists = segment < t.input_size(0, 0);
  const Expr above = cast(t.input_at(0, {segment}, exists) - 1 - t.position(0), DType::Int32);
  return {segment * kWordBits + set_bit(t.input_at(2, {segment}, exists), above), exists};
}

Tensor running_counts(const Tensor& tensor) {
  Tensor counts = Tensor::allocate({tensor.numel()}, DType::Int64, tensor.device());
  Launch(counts.sizes(), axis_bit(0))
      .input(tensor.is_contiguous() ? tensor.view_contiguous(counts.sizes())
                                    : reshape(tensor, {-1}))
      .output(counts)
      .scan("count_nonzero",
            [](Trace& t) { t.output(0, t.sum(cast(t.input(0, DType::Bool), DType::Int64))); });
  return counts;
}

}  // namespace tenon
