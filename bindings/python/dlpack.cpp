// Sharing memory with other array libraries, by the DLPack protocol.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "binding.h"
#include "dlpack_exchange.h"

namespace tenon::python {
namespace {

using namespace dlpack;
using namespace nb::literals;
using Pair = std::pair<int, int>;

// The capsules' names before and after they are taken.
template <class Managed>
constexpr const char* kFresh = kVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* kUsed = kVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

template <class Managed>
Tensor from_capsule(nb::handle capsule, Device announced) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), kFresh<Managed>));
  if (managed == nullptr) throw nb::python_error();
  PyCapsule_SetName(capsule.ptr(), kUsed<Managed>);
  Tensor tensor = dlpack::take(managed);
  require_sharable(tensor.device() == announced,
                   "the array is on {}, but __dlpack_device__ gave {}", tensor.device(), announced);
  return tensor;
}

template <class Managed>
nb::object in_capsule(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, kFresh<Managed>, [](PyObject* dying) {
    if (PyCapsule_IsValid(dying, kFresh<Managed>) == 0) return;  // A consumer took it.
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(dying, kFresh<Managed>));
    unused->deleter(unused);
  });
  if (capsule == nullptr) {
    managed->deleter(managed);
    throw nb::python_error();
  }
  return nb::steal(capsule);
}

nb::object to_dlpack(const Tensor& tensor, std::optional<int64_t> stream,
                     std::optional<Pair> max_version, std::optional<Pair> dl_device,
                     std::optional<bool> copy) {
  const bool to_host = dl_device && dl_device->first == kDLCPU;
  const Device device = to_host ? Device::cpu() : tensor.device();
  const DLDevice place = dlpack_device(device);
  require_sharable_device(device);
  require_sharable(device == tensor.device() || copy != false,
                   "a tensor on {} can't be shared; copy it to cpu with aten::_to_copy",
                   tensor.device());
  require_sharable(!dl_device || to_host || dl_device == Pair(place.device_type, place.device_id),
                   "a tensor on {} can be shared only there, or as a copy in host memory", device);
  const bool copied = device != tensor.device() || copy == true;
  const Tensor shared =
      copied ? call("aten::_to_copy", {tensor}, {{"device", device}})[0].tensor() : tensor;
  return max_version && max_version->first >= 1
             ? in_capsule(lend<DLManagedTensorVersioned>(shared, stream, copied))
             : in_capsule(lend<DLManagedTensor>(shared, stream));
}

Device device_of(nb::handle array) {
  if (!nb::hasattr(array, "__dlpack_device__")) return Device::cpu();
  const auto [type, index] = nb::cast<Pair>(array.attr("__dlpack_device__")());
  return device_for({static_cast<DLDeviceType>(type), index});
}

nb::object capsule_of(nb::handle array, Device device) {
  // PyTorch lends the stored values of a lazily negated tensor, without their sign.
  require_sharable(!nb::hasattr(array, "is_neg") || !nb::cast<bool>(array.attr("is_neg")()),
                   "a tensor with the negative bit can't be shared; use resolve_neg()");
  const nb::dict options;
  if (!device.is_cpu()) options["stream"] = current_stream_number(device);
  try {
    return array.attr("__dlpack__")(
        "max_version"_a = Pair(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION), **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return array.attr("__dlpack__")(**options);  // The way to reach a producer before 1.0.
  }
}

}  // namespace

Tensor from_dlpack(nb::handle array) {
  if (nb::isinstance<Tensor>(array)) return nb::cast<Tensor>(array);
  if (Tensor shared = take_by_c_exchange(array); shared.defined()) return shared;
  if (!nb::hasattr(array, "__dlpack__")) {
    fail<TypeError>("a {} has no __dlpack__ method", nb::inst_name(array).c_str());
  }
  const Device device = device_of(array);
  const nb::object capsule = capsule_of(array, device);
  const bool versioned = PyCapsule_IsValid(capsule.ptr(), kFresh<DLManagedTensorVersioned>) != 0;
  return versioned ? from_capsule<DLManagedTensorVersioned>(capsule, device)
                   : from_capsule<DLManagedTensor>(capsule, device);
}

void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const SharingError& error) {
      PyErr_SetString(PyExc_BufferError, error.what());
    }
  });
  module.def("from_dlpack", from_dlpack,
             "A tensor that shares an array's memory. If that is read-only, so is the tensor.");
  module.def("share_as", lend_by_c_exchange,
             "A host tensor, as an array of a type that has DLPack's C exchange API.");
  tensor.def("__dlpack__", to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
  tensor.def("__dlpack_device__", [](const Tensor& self) {
    const DLDevice place = dlpack_device(self.device());
    return Pair(place.device_type, place.device_id);
  });
}

}  // namespace tenon::python
