// A vector whose first few elements need no allocation.
#pragma once

#include <tenon/span.h>

#include <new>
#include <utility>

namespace tenon {

// Written here rather than taken from Boost so that users need only Tenon's headers and fmt's.
template <class T, uint32_t N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() {}  // NOLINT(modernize-use-equals-default): `= default` would zero the elements.
  // These delegate, so that the destructor runs if copying an element throws.
  explicit SmallVector(size_t count, const T& value = T()) : SmallVector() { resize(count, value); }
  SmallVector(std::initializer_list<T> values) : SmallVector() { append(values); }
  template <std::same_as<Span<T>> List>
  SmallVector(List values) : SmallVector() {
    append(values);
  }
  SmallVector(const SmallVector& other) : SmallVector() { append(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      clear();
      take(other);
    }
    return *this;
  }
  ~SmallVector() {
    clear();
    free_heap();
  }

  T* data() { return data_; }
  const T* data() const { return data_; }
  size_t size() const { return size_; }
  int64_t ssize() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  // The arguments must not refer to this vector's own elements.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    reserve(size_ + 1);
    T* element = new (data_ + size_) T(std::forward<Args>(args)...);
    ++size_;
    return *element;
  }
  void push_back(T value) { emplace_back(std::move(value)); }
  void pop_back() { data_[--size_].~T(); }
  void append(Span<T> values) {
    reserve(size_ + values.size());
    T* to = end();
    for (const T& value : values) {
      new (to++) T(value);
      if constexpr (!std::is_nothrow_copy_constructible_v<T>) ++size_;
      asm("");  // Keeps this short loop from becoming a call to memcpy.
    }
    if constexpr (std::is_nothrow_copy_constructible_v<T>) {
      size_ += static_cast<uint32_t>(values.size());
    }
  }
  void insert(size_t index, T value) {
    push_back(std::move(value));
    for (size_t i = size_ - 1; i > index; --i) std::swap(data_[i], data_[i - 1]);
  }
  void erase(size_t index) {
    for (size_t i = index + 1; i < size_; ++i) data_[i - 1] = std::move(data_[i]);
    pop_back();
  }
  void resize(size_t count, const T& value = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    for (size_t i = size_; i < count; ++i) {
      new (data_ + i) T(value);
      if constexpr (!std::is_nothrow_copy_constructible_v<T>) ++size_;
      asm("");  // As in append, for memset.
    }
    size_ = static_cast<uint32_t>(count);
  }
  void resize_for_overwrite(size_t count)
    requires std::is_trivial_v<T>
  {
    reserve(count);
    size_ = static_cast<uint32_t>(count);
  }
  void clear() {
    for (T& element : *this) element.~T();
    size_ = 0;
  }
  void reserve(size_t count) {
    if (count > capacity_) [[unlikely]] {
      grow(count);
    }
  }

 private:
  void free_heap() {
    if (capacity_ > N) ::operator delete(data_);
  }
  // Into an empty vector. It never allocates, since a move can't fail.
  void take(SmallVector& other) {
    if (other.capacity_ > N) [[unlikely]] {
      return take_heap(other);
    }
    for (T& element : other) emplace_back(std::move(element));
    other.clear();
  }
  [[gnu::noinline]] void take_heap(SmallVector& other) noexcept {
    free_heap();
    data_ = std::exchange(other.data_, reinterpret_cast<T*>(other.inline_));
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, N);
  }
  [[gnu::noinline]] void grow(size_t count) {
    T* larger = static_cast<T*>(::operator new(2 * count * sizeof(T)));
    for (size_t i = 0; i < size_; ++i) {
      new (larger + i) T(std::move(data_[i]));
      data_[i].~T();
    }
    free_heap();
    data_ = larger;
    capacity_ = static_cast<uint32_t>(2 * count);
  }

  T* data_ = reinterpret_cast<T*>(inline_);
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) unsigned char inline_[N * sizeof(T)];
};

// Sizes, strides or axes.
using Shape = SmallVector<int64_t, 6>;

}  // namespace tenon

template <>
struct fmt::formatter<tenon::Shape> : tenon::ToStringFormatter {};
