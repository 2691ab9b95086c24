// DLPack's C exchange API, which shares a host array without running its library's Python code.
// It orders no streams, so arrays on devices go through `__dlpack__`.
#include "dlpack_exchange.h"
#include "tensor_object.h"

namespace tenon::python {
namespace {

// Null if the type has none that we can read. A table lasts as long as the process.
const DLPackExchangeAPI* exchange_api_of(nb::handle type) {
  static nb::handle last_type;
  static const DLPackExchangeAPI* last_api = nullptr;
  if (type.is(last_type)) return last_api;
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  const DLPackExchangeAPI* api = nullptr;
  if (PyCapsule_IsValid(capsule.ptr(), kName) != 0) {
    api = static_cast<const DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), kName));
    if (api->header.version.major != DLPACK_MAJOR_VERSION) api = nullptr;
  }
  const nb::object replaced = nb::steal(std::exchange(last_type, type.inc_ref()));
  last_api = api;
  return api;
}

// PyTorch's table lends tensors that its `__dlpack__` refuses, and drops their signs.
bool needs_checks(nb::handle array) {
  static const std::array<nb::handle, 3> kNames{PyUnicode_InternFromString("requires_grad"),
                                                PyUnicode_InternFromString("is_conj"),
                                                PyUnicode_InternFromString("is_neg")};
  for (const nb::handle name : kNames) {
    nb::object answer = nb::getattr(array, name, Py_False);
    if (!PyBool_Check(answer.ptr())) answer = answer();
    if (!answer.is(Py_False)) return true;
  }
  return false;
}

}  // namespace

Tensor take_by_c_exchange(nb::handle array) {
  const DLPackExchangeAPI* api = exchange_api_of(array.type());
  if (api == nullptr || needs_checks(array)) return {};
  DLManagedTensorVersioned* managed = nullptr;
  if (api->managed_tensor_from_py_object_no_sync(array.ptr(), &managed) != 0) {
    PyErr_Clear();  // `__dlpack__` says why, as a BufferError.
    return {};
  }
  if (managed->dl_tensor.device.device_type == kDLCPU) return dlpack::take(managed);
  if (managed->deleter != nullptr) managed->deleter(managed);
  return {};
}

nb::object lend_by_c_exchange(const Tensor& tensor, nb::handle type) {
  const DLPackExchangeAPI* api = exchange_api_of(type);
  require<TypeError>(api != nullptr, "the type lacks DLPack's C exchange API");
  dlpack::require_sharable(tensor.device().is_cpu(), "the tensor is on {}, not on the host",
                           tensor.device());
  void* array = nullptr;
  auto* managed = dlpack::lend<DLManagedTensorVersioned>(tensor, std::nullopt);
  if (api->managed_tensor_to_py_object_no_sync(managed, &array) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(array));
}

}  // namespace tenon::python
