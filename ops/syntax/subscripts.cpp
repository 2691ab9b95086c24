// Reading and writing `x[...]`.
#include <tenon/dynamic_syntax.h>
#include <tenon/generated/functions.h>

namespace tenon {
namespace {

bool is_mask(const Tensor& index) {
  return index.dtype() == DType::Bool || index.dtype() == DType::UInt8;
}

int64_t axes_taken(const Index::Entry& entry) {
  if (const auto* tensor = std::get_if<Tensor>(&entry)) {
    require<TypeError>(tensor->defined(), "an index is an undefined tensor");
    return is_mask(*tensor) ? tensor->dim() : 1;
  }
  return std::holds_alternative<int64_t>(entry) || std::holds_alternative<Slice>(entry) ? 1 : 0;
}

// Integers, slices and new axes make a view, which the tensors then index together.
struct Selection {
  Tensor view;
  std::vector<Tensor> tensors{};
};

Selection select_by(const Tensor& self, Span<Index> indices) {
  int64_t unnamed = self.dim();
  int ellipses = 0;
  for (const Index& index : indices) {
    unnamed -= axes_taken(index.entry());
    ellipses += std::holds_alternative<Ellipsis>(index.entry()) ? 1 : 0;
  }
  require<IndexError>(unnamed >= 0, "{} has too few dimensions for {} indices", self,
                      self.dim() - unnamed);
  require<IndexError>(ellipses <= 1, "an index can have only one ellipsis");

  Selection selection{self};
  auto& [view, tensors] = selection;
  int64_t axis = 0;
  int64_t listed_axes = 0;
  for (const Index& index : indices) {
    const Index::Entry& entry = index.entry();
    if (const auto* place = std::get_if<int64_t>(&entry)) {
      view = view.select(axis, *place);
    } else if (const auto* range = std::get_if<Slice>(&entry)) {
      if (range->start || range->stop || range->step != 1) {
        view = view.slice(axis, range->start, range->stop, range->step);
      }
      ++axis;
    } else if (std::holds_alternative<Ellipsis>(entry)) {
      axis += unnamed;
    } else if (std::holds_alternative<NewAxis>(entry)) {
      view = view.unsqueeze(axis++);
    } else {
      Tensor tensor = std::get<Tensor>(entry);
      if (is_mask(tensor) && tensor.dim() == 0) {
        view = view.unsqueeze(axis);
        tensor = tensor.unsqueeze(0);
      }
      tensors.resize(tensors.size() + static_cast<size_t>(axis - listed_axes));
      listed_axes = axis += axes_taken(tensor);
      tensors.push_back(std::move(tensor));
    }
  }
  return selection;
}

}  // namespace

Tensor subscript(const Tensor& self, Span<Index> indices) {
  auto [view, tensors] = select_by(self, indices);
  if (!tensors.empty()) return view.index(tensors);
  return view.is_same(self) ? self.alias() : std::move(view);
}

void assign_subscript(const Tensor& self, Span<Index> indices, const Value& value) {
  require<TypeError>(value.is_tensor() || value.is_scalar(),
                     "only a tensor or a number can be assigned to elements, not {}", value);
  const auto [view, tensors] = select_by(self, indices);
  if (value.is_scalar()) {
    if (tensors.empty()) {
      view.fill_(value.scalar());
    } else {
      view.index_put_(tensors, scalar_tensor(value.scalar(), self.options()));
    }
    return;
  }
  // As in NumPy, the value may have more axes than its destination, if they lead and have size 1.
  Tensor source = value.tensor();
  while (source.dim() > 0 && source.size(0) == 1) source = source.squeeze(0);
  if (tensors.empty()) {
    view.copy_(source);
  } else {
    view.index_put_(tensors, source);
  }
}

}  // namespace tenon
