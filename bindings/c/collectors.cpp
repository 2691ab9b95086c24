// What a runtime with a garbage collector, or a lock, needs to know.
#include <algorithm>

#include "boundary.h"

using namespace tenon;
using namespace tenon::c_api;

namespace {

// Work on this many elements takes from a microsecond to, for a factorisation, a millisecond.
constexpr double kManyElements = 4096;
// A lone integer may be the side of a square, as for `eye`.
constexpr int64_t kLongSide = 512;

// These values haven't been checked yet.
template <class T>
Span<T> items_of(const Value& value) {
  return value.as.object != nullptr && value.count <= kLongestList ? value.list<T>() : Span<T>();
}

template <class Visit>
void visit_tensors(const Value& value, const Visit& visit) {
  const auto one = [&](const Value& item) {
    if (item.is_tensor() && item.tensor().defined()) visit(item.tensor());
  };
  one(value);
  if (value.kind == TENON_VALUE_TENSORS) {
    for (const Tensor& item : items_of<Tensor>(value)) one(item);
  } else if (value.kind == TENON_VALUE_LIST) {
    for (const Value& item : items_of<Value>(value)) one(item);
  }
}

bool suggests_much_work(const Value& value) {
  switch (value.kind) {
    case TENON_VALUE_INT: return value.integer() >= kLongSide;
    case TENON_VALUE_FLOAT: return value.real() >= kManyElements;
    case TENON_VALUE_DEVICE: return value.integer() != TENON_CPU;
    case TENON_VALUE_INTS: {
      double product = 1;
      for (const int64_t size : items_of<int64_t>(value)) {
        product *= static_cast<double>(std::max<int64_t>(size, 1));
      }
      return product >= kManyElements;
    }
    default: return false;
  }
}

Span<Value> values_of(const tenon_value* arguments, size_t count) {
  return {static_cast<const Value*>(arguments), arguments != nullptr ? count : 0};
}

}  // namespace

int64_t tenon_tensor_claim_bytes(tenon_tensor* tensor) {
  return tensor != nullptr ? tensor->storage->claim_bytes() : 0;
}

tenon_status tenon_memory_use(tenon_device_code device, int64_t* live_bytes, int64_t* cached_bytes,
                              tenon_error** error) {
  return guarded(__func__, error, [&] {
    const MemoryUse use = memory_use(given_device(device));
    if (live_bytes != nullptr) *live_bytes = use.live_bytes;
    if (cached_bytes != nullptr) *cached_bytes = use.cached_bytes;
  });
}

tenon_status tenon_set_cache_limit(tenon_device_code device, int64_t bytes, tenon_error** error) {
  return guarded(__func__, error, [&] { set_cache_limit(given_device(device), bytes); });
}

tenon_status tenon_empty_cache(tenon_device_code device, tenon_error** error) {
  return guarded(__func__, error, [&] { empty_cache(given_device(device)); });
}

bool tenon_call_may_be_long(const tenon_value* arguments, size_t count) {
  double elements = 0;
  for (const Value& value : values_of(arguments, count)) {
    visit_tensors(value, [&](const Tensor& tensor) {
      elements += tensor.device().is_cpu() ? static_cast<double>(tensor.numel()) : kManyElements;
    });
    if (suggests_much_work(value)) return true;
  }
  return elements >= kManyElements;
}

uint64_t tenon_count_writes(const tenon_value* arguments, size_t count) {
  uint64_t writes = 0;
  for (const Value& value : values_of(arguments, count)) {
    visit_tensors(value, [&](const Tensor& tensor) { writes += tensor.version(); });
  }
  return writes;
}
