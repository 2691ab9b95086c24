// A sparse tensor as a list of entries, which is COO. Most operators work on that, and convert the
// result back. Nothing here takes memory in proportion to the sizes, but a compressed format's
// offsets.
#pragma once

#include <tenon/definitions.h>
#include <tenon/syntax.h>

#include "parts.h"

namespace tenon::sparse {

// In the order of the values, with each element of a block, and with batch axes as sparse ones.
Parts entries_of(const Parts& parts);
// Batches must have equal numbers of entries, or of blocks.
Parts in_format(const Parts& parts, const Format& format);
// Sorted, with the values at each place added up.
Parts coalesced(const Parts& parts);
// The same for entries whose places are keys.
Parts summed_by_key(Ints sizes, int64_t sparse_dim, const Tensor& keys, const Tensor& values);
// For arithmetic in another dtype. Bools at one place are or-ed, so they are coalesced first.
inline Parts addends_of(const Tensor& tensor) {
  return tensor.dtype() == DType::Bool ? coalesced(parts_of(tensor)) : parts_of(tensor);
}
// Coalesced entries.
Parts distinct_entries(const Tensor& tensor);
// The entries at these places in the list, in that order.
Parts chosen_entries(const Parts& entries, const Tensor& places);
Parts concatenated(Span<Parts> lists);

// Each column's row-major place among the sizes, and the reverse.
Tensor keys_of(const Tensor& indices, Ints sizes);
Tensor indices_at(const Tensor& keys, Ints sizes);
inline Tensor keys_of(const Parts& entries) {
  return keys_of(entries.indices, entries.indexed_sizes());
}

// Each entry's line, counted through all the batches, and the offsets of ascending lines.
Tensor lines_of(const Tensor& offsets, int64_t count);
Tensor offsets_of(const Tensor& lines, int64_t line_count);

struct Groups {
  explicit Groups(const Tensor& keys);

  int64_t count() const { return distinct.size(0); }
  // For each group, the sum of its rows.
  Tensor sums(const Tensor& rows) const;

  Tensor distinct;  // The keys, ascending.
  Tensor numbers;   // Each key's place among them.
};

// Every pair of places at which the two have the same key, ordered by the first.
struct Matches {
  Matches(const Tensor& keys, const Tensor& sorted_keys);

  Tensor left;
  Tensor right;
};

// Where these keys are among coalesced entries; their count for a key that isn't.
Tensor places_of(const Parts& entries, const Tensor& keys);
// The values of coalesced entries at these keys; zeros where there are none.
Tensor values_at(const Parts& entries, const Tensor& keys);
// The elements of a strided tensor at the entries' places.
Tensor elements_at(const Tensor& dense, const Parts& entries);
// Adds the entries to a strided tensor of the same sizes, and returns that.
Tensor add_entries(const Tensor& dense, const Parts& entries);

// For results that round a half type only once.
constexpr DType wide_dtype(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }
inline Tensor unhalved(const Tensor& x) { return to(x, wide_dtype(x.dtype())); }

// An error unless the two have the same sizes, dense axes and device.
void require_alike(const Parts& a, const Parts& b);

}  // namespace tenon::sparse
