// The members of Tensor that call operators, but have no schema of their own.
#include <tenon/generated/functions.h>
#include <tenon/lazy_signs.h>
#include <tenon/syntax.h>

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

void require_defined(const Tensor& tensor) {
  require<TypeError>(tensor.defined(), "the tensor is undefined");
}

}  // namespace

void Tensor::read_as(DType dtype, void* host) const {
  if (dtype == this->dtype() && is_contiguous() && signs_of(*this) == 0) return read(host);
  // The host converts, since the device may lack the dtype.
  _to_copy(to(Device::cpu()), {.dtype = dtype}, false, MemoryFormat::Contiguous).read(host);
}

Tensor Tensor::to(Device device) const {
  require_defined(*this);
  return device == this->device() ? *this : _to_copy(*this, {.device = device});
}

Tensor Tensor::operator[](int64_t index) const { return select(0, index); }

Tensor Tensor::operator[](const Tensor& index) const { return (*this)[{Index(index)}]; }

// Integers, slices and new axes make a view, which the tensors then index together.
Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  require_defined(*this);
  int64_t unnamed = dim();
  int ellipses = 0;
  for (const Index& index : indices) {
    unnamed -= axes_taken(index.entry());
    ellipses += std::holds_alternative<Ellipsis>(index.entry()) ? 1 : 0;
  }
  require<IndexError>(unnamed >= 0, "{} has too few dimensions for {} indices", *this,
                      dim() - unnamed);
  require<IndexError>(ellipses <= 1, "an index can have only one ellipsis");

  Tensor view = alias();
  std::vector<Tensor> tensors;
  int64_t axis = 0;
  int64_t listed_axes = 0;
  for (const Index& index : indices) {
    const Index::Entry& entry = index.entry();
    if (const auto* place = std::get_if<int64_t>(&entry)) {
      view = view.select(axis, *place);
    } else if (const auto* range = std::get_if<Slice>(&entry)) {
      view = view.slice(axis++, range->start, range->stop, range->step);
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
  return tensors.empty() ? view : view.index(tensors);
}

}  // namespace tenon
