// Indexing by a list of integer tensors, masks and Nones, as in NumPy.
#include <tenon/pointwise.h>

#include <algorithm>
#include <bit>

#include "selection.h"

namespace tenon {
namespace {

bool is_mask(const Tensor& index) {
  return index.defined() && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8);
}

void require_mask_fits(const Tensor& self, const Tensor& mask, int64_t axis) {
  require<IndexError>(self.sizes().from(axis).first(mask.dim()) == mask.sizes(),
                      "the mask {} doesn't match {} from dimension {}", mask, self, axis);
}

void require_few_enough(const Tensor& self, Tensors indices) {
  int64_t count = 0;
  for (const Tensor& index : indices) count += is_mask(index) ? index.dim() : 1;
  require<IndexError>(count <= self.dim(), "{} has too few dimensions for {} indices", self, count);
}

// An integer index, or None, for each leading axis.
SmallVector<Tensor, 6> integer_indices(const Tensor& self, Tensors indices) {
  require_few_enough(self, indices);
  SmallVector<Tensor, 6> per_axis;
  for (const Tensor& index : indices) {
    if (is_mask(index)) {
      require<IndexError>(index.dim() > 0, "a mask of rank 0 has no dimension to index");
      require_mask_fits(self, index, per_axis.ssize());
      per_axis.append(unbind(nonzero(index), 1));
    } else {
      if (index.defined()) require_index(index);
      per_axis.push_back(index);
    }
  }
  for (Tensor& index : per_axis) {
    if (index.defined() && index.device().is_cpu()) index = index.to(self.device());
  }
  return per_axis;
}

// The indices' broadcast shape takes the place of the indexed axes if those are neighbours, and
// otherwise comes first.
Selection select_by_list(const Tensor& self, Tensors given) {
  const SmallVector<Tensor, 6> indices = integer_indices(self, given);
  Shape chosen;
  Axes indexed = 0;
  for (int64_t axis = 0; axis < indices.ssize(); ++axis) {
    if (!indices[axis].defined()) continue;
    chosen = broadcast_sizes(chosen, indices[axis].sizes());
    indexed |= axis_bit(axis);
  }
  require<IndexError>(indexed != 0, "there must be at least one index tensor");
  const int64_t count = std::popcount(indexed);
  const int64_t first = std::countr_zero(indexed);
  const int64_t before = indexed == axis_range(first, first + count) ? first : 0;

  // The view has the indexed axes, and then one for each of the selection's.
  Selection selection{.axes = axis_range(0, count), .negatives = Negatives::FromTheEnd};
  Shape sizes;
  Shape strides;
  for (int64_t axis = 0; axis < self.dim(); ++axis) {
    const bool is_indexed = has_axis(indexed, axis);
    const size_t place = is_indexed ? selection.indices.size() : sizes.size();
    sizes.insert(place, self.size(axis));
    strides.insert(place, self.stride(axis));
    if (is_indexed) {
      require<IndexError>(self.size(axis) > 0 || element_count(chosen) == 0,
                          "dimension {} of {} has nothing to index", axis, self);
      selection.indices.push_back(with_trailing_axes(indices[axis], self.dim() - count - before));
    } else {
      selection.sizes.push_back(self.size(axis));
    }
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    selection.sizes.insert(before + i, chosen[i]);
    sizes.insert(count + before, 1);
    strides.insert(count + before, 0);
  }
  selection.tensor = self.view_with(sizes, strides, self.storage_offset());
  return selection;
}

Tensor read_indexed(Results& results, const Tensor& self, Tensors indices) {
  const Selection selection = select_by_list(self, indices);
  SmallVector<Value, 5> operands{selection.tensor};
  for (const Tensor& index : selection.indices) operands.push_back(index);
  Tensor result = results.make(0, selection.sizes, strides_like(selection.sizes, operands),
                               self.dtype(), self.device());
  selection.read("index", result);
  return result;
}

// One value under one mask needs no list of places, and so nothing read back to the host.
bool fill_under_mask(const Tensor& self, Tensors indices, const Tensor& value) {
  const Tensor* mask = std::ranges::find_if(indices, &Tensor::defined);
  if (mask == indices.end() || !is_mask(*mask) || value.numel() != 1 ||
      std::any_of(mask + 1, indices.end(), [](const Tensor& index) { return index.defined(); })) {
    return false;
  }
  require_few_enough(self, indices);
  const int64_t axis = mask - indices.begin();
  require_mask_fits(self, *mask, axis);
  Launch(self.sizes())
      .input(with_trailing_axes(mask->to(self.device()), self.dim() - axis - mask->dim()))
      .input(value.dim() == 0 ? value : value.view_contiguous({}))
      .input(self)
      .output(self)
      .map("masked_fill", [](Trace& t) {
        t.output(0, where(t.input(0, DType::Bool), t.input(1, t.output_dtype(0)), t.input(2)));
      });
  return true;
}

Tensor write_indexed(const Tensor& self, Tensors indices, const Tensor& values, bool accumulate) {
  if (!accumulate && fill_under_mask(self, indices, values)) return self;
  if (!values.is_number()) require_same_dtype(self, values);
  const Selection selection = select_by_list(self, indices);
  require(broadcast_sizes(selection.sizes, values.sizes()) == selection.sizes,
          "the values {} don't broadcast to the indexed sizes {}", values, selection.sizes);
  selection.write("index_put", values, accumulate ? TENON_SCATTER_ADD : TENON_SCATTER_SET);
  return self;
}

// A lone value may have more axes than what it fills.
Tensor values_gradient(const Tensor& grad, Tensors indices, Ints sizes) {
  const Tensor chosen = index(grad, indices);
  return element_count(sizes) == 1 ? reshape(sum(chosen), sizes) : chosen;
}

// An index that is masked off may be anything, so all are moved into range.
std::vector<Tensor> clamped_indices(const Tensor& self, Tensors indices) {
  require_few_enough(self, indices);
  std::vector<Tensor> clamped;
  for (const Tensor& each : indices) {
    if (each.defined()) require_index(each);
    const int64_t size = self.size(std::ssize(clamped));
    clamped.push_back(each.defined() ? clamp(each, -size, size - 1) : each);
  }
  return clamped;
}

Tensor read_under_mask(const Tensor& self, const Tensor& mask, Tensors indices,
                       const Scalar& fill) {
  require_few_enough(self, indices);
  Shape sizes(self.sizes());
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (indices[axis].defined() && sizes[axis] == 0) sizes[axis] = 1;
  }
  const Tensor source = self.sizes() == sizes ? self : new_full(self, sizes, fill);
  return masked_fill(index(source, clamped_indices(source, indices)), logical_not(mask), fill);
}

Tensor add_under_mask(const Tensor& self, const Tensor& mask, Tensors indices,
                      const Tensor& values) {
  if (self.numel() == 0) return clone(self);
  return index_put(self, clamped_indices(self, indices), masked_fill(values, logical_not(mask), 0),
                   true);
}

// Samples must run on `meta` too, so calls that read a mask are in tests/ops/test_indexing.py.
constexpr const char* kPutSamples = R"(
  t[6,37], [int64[3]:0..6:distinct], t[3,37]
  t[4,6,3], [None, int32[2,2]:-6..0:distinct], t[2,1,3]
  t[4,5,6], [int64[3]:0..4:distinct, None, int64[2,1]:0..6:distinct], t[5]
  t[4,3], [int64[9]:-4..4], t[9,3], True
  t[4,3], [int64[9]:0..4, int64[9]:0..3], t[], True
  t[2,4,3], [None, bool[4]], t[]
  t[4,3], [bool[4,3]], t[1]
  t[4,3], [int64[0]], t[3]
  !t[4], [int64[1]:{4}], t[1]
  !t[4], [int64[2]:{0,1}], t[3]
  !t[4], [bool[3]], t[])";

}  // namespace

void define_advanced_indexing(Definitions& d) {
  d.define("index.Tensor", read_indexed)
      .samples(R"(
    t[5,37], [int64[7]:-5..5]
    t[4,5,6], [None, int64[2,1]:0..5, int32[3]:-6..6]
    t[4,5,6], [int64[2,3]:0..4, None, int64[3]:0..6]
    t[2,4,5,3], [None, int64[]:0..4, None, int64[2]:0..3]
    t[2,4,5,3]:channels_last, [int64[3]:0..2]
    t[4,5], [int64[3,2]:0..4:transposed]
    t[4,5], [int64[0]]
    !t[4], [int64[1]:{4}]
    !t[4], [int64[1]:{-5}]
    !t[0,2], [int64[1]:{0}]
    !t[4], [int64[1]:{0}, int64[1]:{0}]
    !t[4,5], [int64[2]:0..4, int64[3]:0..4]
    !t[4,5], [bool[5]]
    !t[4], [float32[1]:{0}])")
      .derivative("self <- grad, self.sizes, indices",
                  [](const Tensor& grad, Ints sizes, Tensors indices) {
                    return index_put_(new_zeros(grad, sizes), indices, grad, true);
                  });
  d.define("_unsafe_index.Tensor", [](const Tensor& self, Tensors indices) {
     for (const Tensor& each : indices) {
       if (each.defined()) require_index(each);
     }
     return index(self, indices);
   }).samples("t[4,5], [None, int64[3]:0..5]\n !t[4], [bool[4]]");
  d.define("index_put_", write_indexed)
      .samples(kPutSamples)
      .derivative("self <- grad, indices, accumulate",
                  [](const Tensor& grad, Tensors indices, bool accumulate) {
                    return accumulate ? grad : index_put(grad, indices, new_zeros(grad, {}));
                  })
      .derivative("values <- grad, indices, values.sizes", values_gradient);
  d.alias("_unsafe_index_put", "index_put");
  // Indices are always checked.
  d.define("_index_put_impl_",
           [](const Tensor& self, Tensors indices, const Tensor& values, bool accumulate,
              bool /*unsafe*/) { return index_put_(self, indices, values, accumulate); })
      .samples(
          "t[4,3], [int64[9]:-4..4], t[9,3], True\n t[4,3], [None, int64[1]:{2}], t[]\n !t[4], "
          "[int64[1]:{4}], t[1]");
  d.define("_unsafe_masked_index", read_under_mask).samples(R"(
    t[2,3], bool[5], [None, int64[5]:-6..6], 2
    t[2,3], bool[2,1], [int64[2,1]:-4..4, int32[3]:0..3], 0
    t[2,0], bool[1]:{0}, [None, int64[1]:{0}], 1
    !t[3], bool[3], [bool[3]], 0)");
  d.define("_unsafe_masked_index_put_accumulate", add_under_mask).samples(R"(
    t[2,3], bool[5], [None, int64[5]:-6..6], t[2,5]
    t[0], bool[1]:{0}, [int64[1]:{0}], t[1]
    !t[3], bool[3], [bool[3]], t[])");
}

}  // namespace tenon
