#include <tenon/device_state.h>
#include <tenon/lazy_signs.h>
#include <tenon/own_elements.h>
#include <tenon/pool.h>
#include <tenon/recorder.h>
#include <tenon/tensor.h>

#include <algorithm>
#include <cstring>

struct tenon_tensor::Annotations {
  std::array<std::shared_ptr<void>, tenon::kDispatchKeyCount> by_key;
};

void tenon_tensor::destroy(tenon_tensor* tensor) noexcept {
  if (tensor->annotations != nullptr) [[unlikely]] {
    delete tensor->annotations;
  }
  tensor->~tenon_tensor();
  tenon::pool::release(tensor, sizeof(tenon_tensor));
}

namespace tenon {
namespace {

using Body = Ref<tenon_tensor>;

void check_rank(Ints sizes) {
  require(sizes.size() <= TENON_MAX_RANK, "rank {} is over the limit of {}", sizes.size(),
          int{TENON_MAX_RANK});
}

[[gnu::always_inline]] inline Body new_body(DType dtype, Device device) {
  auto body = Body::adopt(new (pool::allocate(sizeof(tenon_tensor))) tenon_tensor);
  body->dtype = dtype;
  body->device = device;
  return body;
}

[[gnu::always_inline]] inline void set_contiguous(tenon_tensor& body, Ints sizes) {
  check_rank(sizes);
  body.sizes.resize_for_overwrite(sizes.size());
  body.strides.resize_for_overwrite(sizes.size());
  int64_t stride = 1;
  bool unusual = false;
  for (size_t i = sizes.size(); i-- > 0;) {
    const int64_t size = sizes[i];
    body.sizes[i] = size;
    body.strides[i] = stride;
    unusual |= size <= 0 || __builtin_mul_overflow(stride, size, &stride);
  }
  body.numel = unusual ? element_count(sizes) : stride;
  body.contiguous = true;
}

// Returns the bytes of storage that the layout needs.
int64_t set_strided(tenon_tensor& body, Ints sizes, Ints strides, int64_t offset) {
  check_rank(sizes);
  require(sizes.size() == strides.size(), "sizes {} and strides {} differ in length", sizes,
          strides);
  require(offset >= 0, "a storage offset can't be negative, but is {}", offset);
  body.numel = element_count(sizes);
  body.offset = offset;
  body.sizes.append(sizes);
  body.strides.append(strides);
  body.contiguous = true;
  int64_t expected = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    require(strides[i] >= 0, "a stride can't be negative, but the strides are {}", strides);
    body.contiguous &= sizes[i] == 1 || strides[i] == expected || body.numel == 0;
    expected *= sizes[i];
  }
  if (body.numel == 0) return 0;
  return checked_multiply(checked_add(offset, extent(sizes, strides)), item_size(body.dtype));
}

void require_resolved(const Tensor& tensor, const char* purpose) {
  require(signs_of(tensor) == 0,
          "{0} is a lazy {1} of its memory, so it can't be {2}; use resolve_{3}", tensor,
          tensor.has_key(DispatchKey::Conjugate) ? "conjugate" : "negative", purpose,
          tensor.has_key(DispatchKey::Conjugate) ? "conj" : "neg");
}

Body root_of(const Body& body) { return body->base ? body->base : body; }

// Memory is compared by address where it has one, since two storages can borrow the same bytes.
struct ByteRange {
  const void* space;
  uintptr_t begin;
};

ByteRange first_byte(const Tensor& tensor) {
  const StorageBody& storage = *tensor.storage();
  const auto offset = static_cast<uintptr_t>(tensor.storage_offset() * item_size(tensor.dtype()));
  const Device device = tensor.device();
  if (storage.is_placeholder() || !has_addresses(device)) return {&storage, offset};
  return {device.is_cpu() ? nullptr : &device_state(device),
          reinterpret_cast<uintptr_t>(storage.buffer()) + offset};
}

uintptr_t byte_extent(const Tensor& tensor) {
  const int64_t elements =
      tensor.is_contiguous() ? tensor.numel() : extent(tensor.sizes(), tensor.strides());
  return static_cast<uintptr_t>(elements * item_size(tensor.dtype()));
}

}  // namespace

constinit std::atomic<bool> tensors_carry_keys{false};

void Tensor::set_key(DispatchKey key, bool on) const {
  if (on && !tensors_carry_keys.load(std::memory_order_relaxed)) tensors_carry_keys.store(true);
  body_->keys = on ? keys() | key_bit(key) : keys() & ~key_bit(key);
}

void* Tensor::annotation(DispatchKey key) const {
  const tenon_tensor::Annotations* annotations = body_->annotations;
  return annotations != nullptr ? annotations->by_key[static_cast<size_t>(key)].get() : nullptr;
}

void Tensor::annotate(DispatchKey key, std::shared_ptr<void> data) const {
  if (body_->annotations == nullptr) body_->annotations = new tenon_tensor::Annotations;
  body_->annotations->by_key[static_cast<size_t>(key)] = std::move(data);
}

Tensor Tensor::allocate(Ints sizes, DType dtype, Device device) {
  Body body = new_body(dtype, device);
  set_contiguous(*body, sizes);
  body->storage = StorageBody::allocate(checked_multiply(body->numel, item_size(dtype)), device);
  return Tensor(std::move(body));
}

Tensor Tensor::allocate(Ints sizes, Ints strides, DType dtype, Device device) {
  Body body = new_body(dtype, device);
  body->storage = StorageBody::allocate(set_strided(*body, sizes, strides, 0), device);
  return Tensor(std::move(body));
}

Tensor Tensor::on_storage(Storage storage, DType dtype, Ints sizes, Ints strides, int64_t offset) {
  Body body = new_body(dtype, storage->device());
  const int64_t needed = set_strided(*body, sizes, strides, offset);
  require(needed <= storage->bytes(),
          "{}{} with strides {} at offset {} needs {} bytes, but its storage has {}", dtype, sizes,
          strides, offset, needed, storage->bytes());
  body->storage = std::move(storage);
  return Tensor(std::move(body));
}

Tensor Tensor::from_host(const void* data, Ints sizes, DType dtype, Device device) {
  Tensor result = allocate(sizes, dtype, device);
  StorageBody& storage = *result.storage();
  if (!storage.is_placeholder()) {
    storage.write(0, data, storage.bytes());
    return result;
  }
  // A recording keeps the values as a constant, and copies them on each replay.
  Tensor values;
  {
    const ScopedValue pause(this_thread.recorder, nullptr);
    values = from_host(data, sizes, dtype);
    values.storage()->make_constant();
  }
  copy_bytes(storage, 0, *values.storage(), 0, storage.bytes());
  return result;
}

Tensor Tensor::from_number(const Scalar& number) {
  const bool recording = this_thread.recorder != nullptr;
  const ScopedValue pause(this_thread.recorder, nullptr);
  Tensor result = allocate({}, number.dtype(), Device::cpu());
  void* element = result.storage()->buffer();
  if (number.is_bool()) {
    *static_cast<bool*>(element) = number.to<bool>();
  } else if (number.is_integral()) {
    *static_cast<int64_t*>(element) = number.integer();
  } else {
    auto* parts = static_cast<double*>(element);
    parts[0] = number.real();
    if (number.is_complex()) parts[1] = number.imag();
  }
  result.body_->is_number = true;
  if (recording) result.storage()->make_constant();
  return result;
}

Scalar Tensor::number() const {
  const void* element = storage()->buffer();
  const auto* parts = static_cast<const double*>(element);
  switch (dtype()) {
    case DType::Bool: return *static_cast<const bool*>(element);
    case DType::Int64: return *static_cast<const int64_t*>(element);
    case DType::Float64: return parts[0];
    default: return Scalar::complex(parts[0], parts[1]);
  }
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::Contiguous || format == MemoryFormat::Preserve)
    return is_contiguous();
  if (dim() != (format == MemoryFormat::ChannelsLast ? 4 : 5)) return false;
  return same_strides(sizes(), strides(), strides_for(sizes(), format));
}

MemoryFormat Tensor::suggested_memory_format() const {
  if ((dim() != 4 && dim() != 5) || numel() == 0 || stride(1) == 0) return MemoryFormat::Contiguous;
  // From the channels, through the last spatial axis to the first, each stride must clear the axis
  // before it. When only the batch axis is left to tell the two formats apart, it is contiguous.
  int64_t least = stride(1) * size(1);
  for (int64_t axis = dim() - 1; axis >= 2; --axis) {
    if (stride(axis) < least) return MemoryFormat::Contiguous;
    least = stride(axis) * size(axis);
  }
  if (least == stride(1) || stride(0) < least) return MemoryFormat::Contiguous;
  return dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
}

void* Tensor::data_ptr() const {
  require_own_elements(*this, "read by address");
  require<DeviceError>(device().is_cpu(), "a tensor on {} has no address; copy it to cpu",
                       device());
  require_resolved(*this, "read by address");
  if (this_thread.recorder != nullptr && !storage()->is_constant()) {
    throw Unrecordable("a recording can't read a tensor's values");
  }
  storage()->use_on_current_stream();
  return static_cast<char*>(storage()->buffer()) + storage_offset() * item_size(dtype());
}

void Tensor::read(void* host) const {
  require_own_elements(*this, "read element by element");
  require(is_contiguous(), "only a contiguous tensor can be read");
  require_resolved(*this, "read as bytes");
  const int64_t size = item_size(dtype());
  storage()->read(storage_offset() * size, host, numel() * size);
}

Tensor Tensor::view_with(Ints sizes, Ints strides, int64_t offset) const {
  return view_with(sizes, strides, offset, dtype());
}

Tensor Tensor::view_with(Ints sizes, Ints strides, int64_t offset, DType dtype) const {
  require_own_elements(*this, "viewed with strides");
  Tensor view = on_storage(storage(), dtype, sizes, strides, offset);
  view.body_->base = root_of(body_);
  if (keys() != 0) [[unlikely]] {
    // A complex number's negative is that of its parts.
    if (has_key(DispatchKey::Conjugate) ? dtype != this->dtype()
                                        : real_dtype(dtype) != real_dtype(this->dtype())) {
      require_resolved(*this, "viewed as another dtype");
    }
    inherit_keys(*this, view);
  }
  return view;
}

Tensor Tensor::view_contiguous(Ints sizes) const {
  Body body = new_body(dtype(), device());
  set_contiguous(*body, sizes);
  require(is_contiguous() && body->numel == numel(), "{} can't be viewed as {}", *this, sizes);
  body->offset = storage_offset();
  body->storage = storage();
  body->base = root_of(body_);
  Tensor view(std::move(body));
  if (keys() != 0) [[unlikely]] {
    inherit_keys(*this, view);
  }
  return view;
}

void Tensor::become(const Tensor& other) const {
  require_own_elements(*this, "given other memory");
  require_own_elements(other, "viewed with strides");
  if (this_thread.recorder != nullptr && !storage()->is_placeholder()) {
    throw Unrecordable("a recording can't change the shape of its inputs");
  }
  require((keys() & ~this_thread.keys_off & key_bit(DispatchKey::Autograd)) == 0,
          "{} requires a gradient, so its layout can't be changed in place", *this);
  const tenon_tensor& from = *other.body_;
  tenon_tensor& to = *body_;
  // Nothing after these can fail.
  to.sizes.reserve(from.sizes.size());
  to.strides.reserve(from.strides.size());
  if (to.storage.get() != from.storage.get()) to.base = {};
  to.device = from.device;
  to.dtype = from.dtype;
  to.keys = (to.keys & ~kLazySigns) | signs_of(other);
  to.contiguous = from.contiguous;
  to.numel = from.numel;
  to.offset = from.offset;
  to.storage = from.storage;
  to.sizes = from.sizes;
  to.strides = from.strides;
}

void Tensor::set_layout(Ints sizes, Ints strides) const {
  require_own_elements(*this, "given strides");
  Body body = new_body(dtype(), device());
  storage()->grow(set_strided(*body, sizes, strides, storage_offset()));
  body->storage = storage();
  body->keys = signs_of(*this);
  become(Tensor(std::move(body)));
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  const ByteRange x = first_byte(a);
  const ByteRange y = first_byte(b);
  if (x.space != y.space || a.numel() == 0 || b.numel() == 0) return false;
  return x.begin <= y.begin ? y.begin < x.begin + byte_extent(a)
                            : x.begin < y.begin + byte_extent(b);
}

bool same_elements(const Tensor& a, const Tensor& b) {
  if (a.is_same(b)) return true;
  const ByteRange x = first_byte(a);
  const ByteRange y = first_byte(b);
  return x.space == y.space && x.begin == y.begin && a.sizes() == b.sizes() &&
         item_size(a.dtype()) == item_size(b.dtype()) &&
         same_strides(a.sizes(), a.strides(), b.strides());
}

std::string describe(const Tensor& tensor) {
  return tensor.defined() ? to_string(tensor.dtype()) + to_string(tensor.sizes()) : "None";
}

}  // namespace tenon
