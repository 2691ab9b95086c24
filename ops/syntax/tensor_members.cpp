// The members of Tensor that call operators, but have no schema of their own.
#include <tenon/dynamic_syntax.h>
#include <tenon/generated/functions.h>
#include <tenon/lazy_signs.h>

namespace tenon {
namespace {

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

Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  require_defined(*this);
  return subscript(*this, indices);
}

}  // namespace tenon
