#include "strict_outs.h"

#include <algorithm>

namespace tenon {
namespace {

constexpr std::array kStrictOuts{
    StrictOut{.function = "aminmax", .same_dtype = true, .apart = false},
    StrictOut{.function = "cat", .same_dtype = false, .apart = true},
    StrictOut{.function = "complex", .same_dtype = true, .apart = false},
    StrictOut{.function = "gather", .same_dtype = true, .apart = true},
    StrictOut{.function = "index_select", .same_dtype = true, .apart = true},
    StrictOut{.function = "kthvalue", .same_dtype = true, .apart = true},
    StrictOut{.function = "masked_select", .same_dtype = true, .apart = true},
    StrictOut{.function = "take", .same_dtype = true, .apart = true},
};

// Tensors with gaps may interleave without sharing an element.
bool surely_overlap(const Tensor& a, const Tensor& b) {
  return a.numel() > 0 && b.numel() > 0 && may_overlap(a, b) && is_dense(a.sizes(), a.strides()) &&
         is_dense(b.sizes(), b.strides());
}

}  // namespace

void StrictOut::check_memory(Span<Value> inputs, Span<Value> outs) const {
  if (!apart) return;
  for (const Value& value : outs) {
    const Tensor& out = value.tensor();
    require(!repeats_elements(out.sizes(), out.strides()),
            "can't write to {} with strides {}, whose elements share memory", out, out.strides());
    for (const Value& input : inputs) {
      for (const Tensor& tensor : input.tensors()) {
        require(!surely_overlap(out, tensor),
                "the out tensor {} overlaps the input {}; clone one of them first", out, tensor);
      }
    }
  }
}

void StrictOut::check_result(Span<Value> inputs, const Tensor& out, const Tensor& result) const {
  require<TypeError>(!same_dtype || out.dtype() == result.dtype(),
                     "the result is {}, but its out tensor is {}", result.dtype(), out.dtype());
  if (!apart || out.numel() >= result.numel()) return;
  for (const Value& input : inputs) {
    for (const Tensor& tensor : input.tensors()) {
      require(tensor.numel() == 0 || tensor.storage().get() != out.storage().get(),
              "the out tensor {} must grow, but shares its storage with the input {}", out, tensor);
    }
  }
}

const StrictOut* strictness_of(std::string_view function) {
  const auto* found = std::ranges::find(kStrictOuts, function, &StrictOut::function);
  return found == kStrictOuts.end() ? nullptr : found;
}

}  // namespace tenon
