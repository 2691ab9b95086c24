#include "entries.h"

#include <algorithm>

#include "indexing/selection.h"
#include "views/axes.h"

namespace tenon::sparse {
namespace {

TensorOptions index_options(const Tensor& model) {
  return {.dtype = DType::Int64, .device = model.device()};
}

Tensor summed_rows(const Tensor& rows, const Tensor& places, int64_t count) {
  const DType dtype = wide_dtype(rows.dtype());
  const Tensor sums = new_zeros(rows, joined({count}, rows.sizes().from(1)), {.dtype = dtype});
  return to(index_add_(sums, 0, places, to(rows, dtype)), rows.dtype());
}

// Marks that ascend, with zeros between, each repeated up to the next.
Tensor carried_forward(const Tensor& marks) {
  Tensor result = Tensor::allocate(marks.sizes(), marks.dtype(), marks.device());
  Launch(marks.sizes(), axis_bit(0)).input(marks).output(result).scan("cummax", [](Trace& t) {
    t.output(0, t.max(t.input(0)));
  });
  return result;
}

// One row of coordinates for each axis becomes one with a place for each element of each block.
void spread_over_blocks(std::vector<Tensor>& rows, const Format& format) {
  const auto [height, width] = format.block;
  for (size_t axis = 0; axis < rows.size(); ++axis) {
    Tensor row = rows[axis][{Slice{}, new_axis, new_axis}];
    if (axis + 2 == rows.size()) row = row * height + unsqueeze(arange(height, row.options()), 1);
    if (axis + 1 == rows.size()) row = row * width + arange(width, row.options());
    rows[axis] = flatten(expand(row, {-1, height, width}));
  }
}

// The entries as whole blocks in the format's order. `lines` counts through all the batches.
struct Blocks {
  Tensor lines;
  Tensor indices;
  Tensor values;
};

Blocks blocks_of(const Parts& entries, const Format& format, Ints grid) {
  const int64_t last = entries.sparse_dim() - 1;
  const Ints line_sizes = grid.first(last);
  if (format.layout == Layout::SparseCsr && entries.coalesced) {
    return {keys_of(entries.indices, line_sizes), clone(entries.indices[last]),
            clone(entries.values)};
  }
  const auto [height, width] = format.block;
  std::vector<Tensor> rows = unbind(entries.indices);
  Tensor within;
  if (has_blocks(format.layout)) {
    within = rows[last - 1] % height * width + rows[last] % width;
    rows[last - 1] = floor_divide(rows[last - 1], height);
    rows[last] = floor_divide(rows[last], width);
  }
  if (compressed_axis(format.layout) == 1) std::swap(rows[last - 1], rows[last]);
  const Groups groups(keys_of(stack(rows), grid));
  const Tensor found = indices_at(groups.distinct, {element_count(line_sizes), grid.back()});
  return {found[0], clone(found[1]),
          within.defined()
              ? summed_rows(entries.values, add(within, groups.numbers, height * width),
                            groups.count() * height * width)
              : groups.sums(entries.values)};
}

Parts compressed(const Parts& entries, const Format& format) {
  require(entries.sparse_dim() >= 2, "the {} layout needs two sparse axes, but there are {}",
          format.layout, entries.sparse_dim());
  const Ints batch = entries.indexed_sizes().first(entries.sparse_dim() - 2);
  Shape grid(entries.indexed_sizes());
  for (size_t i = 0; i < 2; ++i) {
    int64_t& size = grid[batch.size() + i];
    require(format.block[i] > 0 && size % format.block[i] == 0,
            "blocks of {} don't divide a matrix of {}", Ints(format.block),
            entries.indexed_sizes().last(2));
    size /= format.block[i];
  }
  if (compressed_axis(format.layout) == 1) std::swap(grid[batch.size()], grid.back());
  const Blocks blocks = blocks_of(entries, format, grid);

  const int64_t batches = element_count(batch);
  const int64_t lines = grid[batch.size()];
  const int64_t count = batches == 0 ? 0 : blocks.lines.size(0) / batches;
  Tensor offsets = offsets_of(blocks.lines, batches * lines);
  if (!batch.empty()) {
    offsets = as_strided(offsets, {batches, lines + 1}, {lines, 1}) -
              unsqueeze(arange(batches, offsets.options()) * count, 1);
    require(count * batches == blocks.lines.size(0) &&
                all(select(offsets, 1, lines) == count).item<bool>(),
            "the {} layout needs the same number of entries in each batch", format.layout);
  }
  const DType dtype = std::max(count, grid.back()) > INT32_MAX ? DType::Int64 : format.index_dtype;
  const Shape index_sizes = joined(batch, {count});
  const Shape entry_sizes =
      joined(has_blocks(format.layout) ? Ints(format.block) : Ints(), entries.dense_sizes());
  return {format.layout,
          entries.sizes,
          to(reshape(offsets, joined(batch, {lines + 1})), dtype),
          to(reshape(blocks.indices, index_sizes), dtype),
          reshape(blocks.values, joined(index_sizes, entry_sizes)),
          true};
}

// Advanced indexing needs an index, so with no sparse axis the tensor gets one.
std::pair<Tensor, std::vector<Tensor>> indexing(const Tensor& dense, const Parts& entries) {
  if (entries.sparse_dim() > 0) return {dense, unbind(entries.indices)};
  return {unsqueeze(dense, 0), {keys_of(entries)}};
}

}  // namespace

Parts entries_of(const Parts& parts) {
  if (parts.is_coo()) return parts;
  const Shape line_sizes =
      joined(Ints(parts.sizes).first(parts.batch_dim()), {parts.offsets.size(-1) - 1});
  const Tensor lines = lines_of(parts.offsets, parts.count());
  std::vector<Tensor> rows =
      parts.batch_dim() == 0 ? std::vector{lines} : unbind(indices_at(lines, line_sizes));
  rows.push_back(to(flatten(parts.indices), DType::Int64));
  if (compressed_axis(parts.layout) == 1) std::swap(rows[rows.size() - 2], rows.back());
  if (has_blocks(parts.layout)) spread_over_blocks(rows, parts.format());
  const int64_t count = rows[0].size(0);
  return {.sizes = parts.sizes,
          .indices = stack(rows),
          .values = reshape(parts.values, joined({count}, parts.dense_sizes())),
          .coalesced = parts.layout == Layout::SparseCsr || count < 2};
}

Parts in_format(const Parts& parts, const Format& format) {
  if (parts.layout == format.layout && parts.format().block == format.block) return parts;
  const Parts entries = entries_of(parts);
  return format.layout == Layout::SparseCoo ? entries : compressed(entries, format);
}

Parts summed_by_key(Ints sizes, int64_t sparse_dim, const Tensor& keys, const Tensor& values) {
  const Groups groups(keys);
  return {.sizes = sizes,
          .indices = indices_at(groups.distinct, sizes.first(sparse_dim)),
          .values = groups.sums(values),
          .coalesced = true};
}

Parts coalesced(const Parts& parts) {
  if (parts.coalesced) return parts;
  return summed_by_key(parts.sizes, parts.sparse_dim(), keys_of(parts), parts.values);
}

Parts distinct_entries(const Tensor& tensor) { return coalesced(entries_of(parts_of(tensor))); }

Parts chosen_entries(const Parts& entries, const Tensor& places) {
  return {.sizes = entries.sizes,
          .indices = index_select(entries.indices, 1, places),
          .values = index_select(entries.values, 0, places)};
}

Parts concatenated(Span<Parts> lists) {
  std::vector<Tensor> indices;
  std::vector<Tensor> values;
  for (const Parts& list : lists) {
    indices.push_back(list.indices);
    values.push_back(list.values);
  }
  return {.sizes = lists[0].sizes, .indices = cat(indices, 1), .values = cat(values)};
}

Tensor keys_of(const Tensor& indices, Ints sizes) {
  if (sizes.empty()) return new_zeros(indices, {indices.size(1)});
  Tensor keys = indices[0];
  for (int64_t axis = 1; axis < sizes.ssize(); ++axis) keys = add(indices[axis], keys, sizes[axis]);
  return keys;
}

Tensor indices_at(const Tensor& keys, Ints sizes) {
  Tensor indices = new_empty(keys, {sizes.ssize(), keys.size(0)});
  Tensor rest = keys;
  for (int64_t axis = sizes.ssize() - 1; axis > 0; --axis) {
    const Tensor quotient = floor_divide(rest, std::max<int64_t>(sizes[axis], 1));
    indices[axis].copy_(sub(rest, quotient, sizes[axis]));
    rest = quotient;
  }
  if (!sizes.empty()) indices[0].copy_(rest);
  return indices;
}

// Each line that has entries marks its first.
Tensor lines_of(const Tensor& offsets, int64_t count) {
  const int64_t lines = offsets.size(-1) - 1;
  const Tensor batches = reshape(offsets, {offsets.numel() / (lines + 1), lines + 1});
  require(lines > 0 || count == 0, "{} has no room for {} entries", offsets, count);
  const Tensor marks = zeros({batches.size(0), count}, index_options(offsets));
  Launch({batches.size(0), lines})
      .input(narrowed(batches, 1, 0, lines))
      .input(narrowed(batches, 1, 1, lines))
      .coordinate(1)
      .row_major_position()
      .parameter(lines - 1)
      .indexed_output(marks, axis_bit(1))
      .scatter("sparse_lines", [](Trace& t) {
        const Expr start = t.input(0, DType::Int64);
        const Expr end = t.input(1, DType::Int64);
        const Expr total = t.output_size(0, 0);
        const Expr valid = start >= 0 && start <= end && end <= total &&
                           (t.position(0) > 0 || start == 0) &&
                           (t.position(0) < t.parameter(0) || end == total);
        check(valid, TENON_ERROR_VALUE, kBadOffsets);
        t.output_at(0, {start}, valid && start < end, t.position(1), TENON_SCATTER_SET);
      });
  return carried_forward(flatten(marks));
}

// Each line's last entry marks the line's end.
Tensor offsets_of(const Tensor& lines, int64_t line_count) {
  const Tensor marks = zeros({checked_add(line_count, 1)}, index_options(lines));
  Launch launch(lines.sizes());
  launch.input(lines).indexed_input(lines, axis_bit(0)).coordinate(0);
  launch.indexed_output(marks, axis_bit(0)).scatter("sparse_offsets", [](Trace& t) {
    const Expr line = t.input(0, DType::Int64);
    const Expr end = t.position(0) + 1;
    const Expr has_next = end < t.input_size(1, 0);
    const Expr is_last = !has_next || t.input_at(1, {end}, has_next) != line;
    const Expr in_range = check_index(line, t.output_size(0, 0) - 1);
    t.output_at(0, {line + 1}, is_last && in_range, end, TENON_SCATTER_SET);
  });
  return carried_forward(marks);
}

Groups::Groups(const Tensor& keys) { std::tie(distinct, numbers) = _unique(keys, true, true); }

Tensor Groups::sums(const Tensor& rows) const { return summed_rows(rows, numbers, count()); }

Matches::Matches(const Tensor& keys, const Tensor& sorted_keys) {
  const Tensor ends = searchsorted(sorted_keys, keys, false, true);
  const Tensor counts = ends - searchsorted(sorted_keys, keys);
  const Tensor offsets = constant_pad_nd(cumsum(counts, 0), {1, 0});
  left = lines_of(offsets, offsets[-1].item<int64_t>());
  right = arange(left.size(0), left.options());
  right.add_(index_select(ends - slice(offsets, 0, 1), 0, left));
}

Tensor places_of(const Parts& entries, const Tensor& keys) {
  const Tensor own = keys_of(entries);
  const Tensor places = searchsorted(own, keys);
  const Tensor is_found = index_select(constant_pad_nd(own, {0, 1}, -1), 0, places) == keys;
  return where(is_found, places, entries.count());
}

Tensor values_at(const Parts& entries, const Tensor& keys) {
  const Tensor absent = new_zeros(entries.values, joined({1}, entries.dense_sizes()));
  return index_select(cat({entries.values, absent}), 0, places_of(entries, keys));
}

Tensor elements_at(const Tensor& dense, const Parts& entries) {
  const auto [tensor, indices] = indexing(dense, entries);
  return index(tensor, indices);
}

Tensor add_entries(const Tensor& dense, const Parts& entries) {
  if (entries.count() == 0) return dense;
  // Adding them one by one in a narrower type would round each term and each partial sum.
  const bool adds_directly = entries.values.dtype() == dense.dtype() && !is_half(dense.dtype());
  const Parts terms = adds_directly ? entries : coalesced(entries);
  const auto [tensor, indices] = indexing(dense, terms);
  index_put_(
      tensor, indices,
      adds_directly ? terms.values : to(index(tensor, indices) + terms.values, dense.dtype()),
      adds_directly);
  return dense;
}

void require_alike(const Parts& a, const Parts& b) {
  require(Ints(a.sizes) == Ints(b.sizes), "sparse operands must have one shape, not {} and {}",
          a.sizes, b.sizes);
  require(a.dense_dim() == b.dense_dim(), "the sparse operands have {} and {} dense axes",
          a.dense_dim(), b.dense_dim());
  require<DeviceError>(a.values.device() == b.values.device(), "the operands are on {} and {}",
                       a.values.device(), b.values.device());
}

}  // namespace tenon::sparse
