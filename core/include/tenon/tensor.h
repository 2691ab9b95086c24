// A strided view of a storage.
#pragma once

#include <tenon/dispatch_key.h>
#include <tenon/generator.h>
#include <tenon/layout.h>
#include <tenon/scalar.h>
#include <tenon/storage.h>

#include <tuple>
#include <vector>

// What a Tensor, and the ABI's handle, point to.
struct tenon_tensor {
  static void destroy(tenon_tensor* tensor) noexcept;

  std::atomic<uint32_t> references{1};
  tenon::Device device;
  tenon::DType dtype;
  bool contiguous;
  bool is_number = false;
  tenon::DispatchKeys keys = 0;
  int64_t numel;
  int64_t offset = 0;
  tenon::Storage storage;
  tenon::Ref<tenon_tensor> base;
  tenon::Shape sizes;
  tenon::Shape strides;
  struct Annotations;
  Annotations* annotations = nullptr;
};

namespace tenon {

class Tensor;
class Value;
using Tensors = Span<Tensor>;

// The last four arguments of a factory: `zeros({2, 3}, {.dtype = DType::Int64, .device = "cpu"})`.
struct TensorOptions {
  std::optional<DType> dtype{};
  std::optional<Layout> layout{};
  std::optional<Device> device{};
  std::optional<bool> pin_memory{};
};

// A shared handle: a copy is the same tensor, and `const` doesn't protect the elements. A
// default-constructed one is undefined, and stands for None.
class Tensor {
 public:
  constexpr Tensor() = default;
  explicit Tensor(Ref<tenon_tensor> body) : body_(std::move(body)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  // Assignment rebinds the handle, so `x[0] = y` would do nothing; `x[0].copy_(y)` writes.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  ~Tensor() = default;

  // Uninitialised, and contiguous unless strides are given.
  static Tensor allocate(Ints sizes, DType dtype, Device device);
  static Tensor allocate(Ints sizes, Ints strides, DType dtype, Device device);
  // An error if the elements reach outside the storage. The offset counts elements.
  static Tensor on_storage(Storage storage, DType dtype, Ints sizes, Ints strides, int64_t offset);
  // A copy of contiguous host memory.
  static Tensor from_host(const void* data, Ints sizes, DType dtype, Device device = {});
  // A number where a schema says Tensor. It has rank 0, and promotes as a Python scalar does.
  static Tensor from_number(const Scalar& number);

  bool defined() const { return static_cast<bool>(body_); }
  bool is_same(const Tensor& other) const { return handle() == other.handle(); }
  tenon_tensor* handle() const { return body_.get(); }
  tenon_tensor* release() { return body_.release(); }

  DType dtype() const { return body_->dtype; }
  Device device() const { return body_->device; }
  TensorOptions options() const { return {.dtype = dtype(), .device = device()}; }
  int64_t dim() const { return body_->sizes.ssize(); }
  int64_t numel() const { return body_->numel; }
  Ints sizes() const { return body_->sizes; }
  Ints strides() const { return body_->strides; }
  int64_t size(int64_t axis) const { return sizes()[existing_axis(axis)]; }
  int64_t stride(int64_t axis) const { return strides()[existing_axis(axis)]; }
  int64_t storage_offset() const { return body_->offset; }
  const Storage& storage() const { return body_->storage; }
  bool is_contiguous() const { return body_->contiguous; }
  bool is_contiguous(MemoryFormat format) const;
  // Channels-last if the strides are in that order, as ATen's operators decide it.
  MemoryFormat suggested_memory_format() const;
  uint32_t version() const { return storage()->version(); }
  // The tensor that this is a view of, which is never itself a view; undefined if there is none.
  Tensor base() const { return Tensor(body_->base); }

  DispatchKeys keys() const { return body_->keys; }
  bool has_key(DispatchKey key) const { return (keys() & key_bit(key)) != 0; }
  void set_key(DispatchKey key, bool on = true) const;
  // What a key's handler keeps with this tensor, or null. It lasts as long as the tensor.
  void* annotation(DispatchKey key) const;
  void annotate(DispatchKey key, std::shared_ptr<void> data) const;

  bool is_number() const { return body_->is_number; }
  Scalar number() const;

  // The first element's address. The tensor must be on `cpu`, and have T's dtype.
  void* data_ptr() const;
  template <class T>
  T* data_ptr() const {
    require<TypeError>(dtype() == dtype_of<T>(), "the tensor is {}, not {}", dtype(),
                       dtype_of<T>());
    return static_cast<T*>(data_ptr());
  }
  // Copies a contiguous tensor's elements to the host, from any device.
  void read(void* host) const;

  // A view with any layout inside the storage. With a dtype, all three count its elements.
  Tensor view_with(Ints sizes, Ints strides, int64_t offset) const;
  Tensor view_with(Ints sizes, Ints strides, int64_t offset, DType dtype) const;
  // The same elements in another shape. This tensor is contiguous, and the counts are equal.
  Tensor view_contiguous(Ints sizes) const;
  // Changes this tensor, as all its handles see it, to be the same view as `other`.
  void become(const Tensor& other) const;
  // Changes the layout in place, and grows the storage if it has to.
  void set_layout(Ints sizes, Ints strides) const;

  // From here on, the members call operators, and are defined with them.

  // The elements in row-major order, converted to T, from any device.
  template <class T>
  std::vector<T> to_vector() const {
    const auto count = static_cast<size_t>(numel());
    if constexpr (std::is_same_v<T, bool>) {
      std::vector<uint8_t> bytes(count);
      read_as(DType::Bool, bytes.data());
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(count);
      read_as(dtype_of<T>(), values.data());
      return values;
    }
  }
  template <class T>
  T item() const {
    return item().template to<T>();
  }
  Tensor to(Device device) const;
  Tensor operator[](int64_t index) const;
  Tensor operator[](const Tensor& index) const;
  // x[{0, Slice{1, 5}, ellipsis, new_axis, mask}], as in Python.
  Tensor operator[](std::initializer_list<class Index> indices) const;

// A method for each operator whose first argument is `Tensor self`.
#include <tenon/generated/tensor_methods.inc>

 private:
  size_t existing_axis(int64_t axis) const {
    require<IndexError>(dim() > 0, "a tensor of rank 0 has no dimension {}", axis);
    return static_cast<size_t>(wrap_dim(axis, dim()));
  }
  void read_as(DType dtype, void* host) const;

  Ref<tenon_tensor> body_;
};

// Gives a new view of a tensor with keys those that it needs. The keys' handlers define this.
void inherit_keys(const Tensor& source, const Tensor& view);

// Whether the two may have bytes in common. It compares only their first and last elements.
bool may_overlap(const Tensor& a, const Tensor& b);
// Whether each element of one is the same element of the other.
bool same_elements(const Tensor& a, const Tensor& b);

// "float32[3, 4]", which is also how fmt shows a tensor. `operator<<` prints the values.
std::string describe(const Tensor& tensor);

}  // namespace tenon

template <>
struct fmt::formatter<tenon::Tensor> : tenon::ToStringFormatter {
  auto format(const tenon::Tensor& tensor, fmt::format_context& context) const {
    return write(tenon::describe(tensor), context);
  }
};
