#include "boundary.h"

#include <tenon/device_state.h>

#include <cstring>

struct tenon_error {
  tenon_status status;
  const char* message;
  std::shared_ptr<const std::string> owner;
};

namespace tenon::c_api {
namespace {

// For when even an error can't be allocated.
constinit tenon_error out_of_memory{TENON_ERROR_OUT_OF_MEMORY, "out of host memory", {}};

tenon_status store(tenon_status status, const char* context, const char* message,
                   tenon_error** error) noexcept {
  if (error == nullptr) return status;
  try {
    const auto text = std::make_shared<const std::string>(
        context != nullptr ? std::string(context) + ": " + message : message);
    *error = new tenon_error{status, text->c_str(), text};
  } catch (const std::bad_alloc&) {
    *error = &out_of_memory;
  }
  return (*error)->status;
}

void require_code(int64_t code, int64_t last, const char* what) {
  require(code >= 0 && code <= last, "{} is not the code of a {}", code, what);
}

}  // namespace

tenon_status report(const char* context, tenon_error** error) noexcept {
  try {
    throw;
  } catch (const Error& thrown) {
    return store(thrown.status(), context, thrown.what(), error);
  } catch (const std::bad_alloc&) {
    return store(out_of_memory.status, context, out_of_memory.message, error);
  } catch (const std::exception& thrown) {
    return store(TENON_ERROR_VALUE, context, thrown.what(), error);
  } catch (...) {
    return store(TENON_ERROR_PLUGIN, context, "an exception of an unknown type", error);
  }
}

Tensors given_tensors(tenon_tensor* const* handles, size_t count, const char* name) {
  for (tenon_tensor* handle : given_list(handles, count, name)) {
    require<TypeError>(handle != nullptr, "an item of '{}' is NULL", name);
  }
  return {reinterpret_cast<const Tensor*>(handles), count};
}

DType given_dtype(int64_t code) {
  require_code(code, TENON_DTYPE_COUNT - 1, "dtype");
  return static_cast<DType>(code);
}

Device given_device(int64_t code) {
  if (code == TENON_CPU) return {};
  require<DeviceError>(code > 0 && code <= INT32_MAX, "{} is not the code of a device", code);
  return device_state(Device::from_code(code)).device;
}

void require_well_formed(const tenon_value& value, const char* name, int depth) {
  const auto items = [&](const auto* first) { return given_list(first, value.count, name); };
  switch (value.kind) {
    case TENON_VALUE_NONE:
    case TENON_VALUE_BOOL:
    case TENON_VALUE_INT:
    case TENON_VALUE_FLOAT:
    case TENON_VALUE_COMPLEX: break;
    case TENON_VALUE_TENSOR: given(value.as.tensor, name); break;
    case TENON_VALUE_DTYPE: given_dtype(value.as.integer); break;
    case TENON_VALUE_DEVICE: given_device(value.as.integer); break;
    case TENON_VALUE_LAYOUT: require_code(value.as.integer, TENON_JAGGED, "layout"); break;
    case TENON_VALUE_MEMORY_FORMAT:
      require_code(value.as.integer, TENON_CHANNELS_LAST_3D, "memory format");
      break;
    case TENON_VALUE_STRING:
    case TENON_VALUE_INTS:
    case TENON_VALUE_FLOATS:
    case TENON_VALUE_TENSORS: items(value.as.text); break;
    case TENON_VALUE_BOOLS:
      for (const uint8_t item : items(value.as.bytes)) require_code(item, 1, "bool");
      break;
    case TENON_VALUE_LIST:
      require<TypeError>(depth == 0, "'{}' has a list where one value belongs", name);
      for (const tenon_value& item : items(value.as.values)) require_well_formed(item, name, 1);
      break;
    case TENON_VALUE_OBJECT:
      require<TypeError>(value.count == Value::kGenerator || value.count == Value::kStream,
                         "'{}' is an object of the unknown class {}", name, value.count);
      given(value.as.object, name);
      break;
    default: fail<TypeError>("'{}' is a value of the unknown kind {}", name, value.kind);
  }
}

char* hand_over(const std::string& text) {
  return std::strcpy(new char[text.size() + 1], text.c_str());
}

}  // namespace tenon::c_api

tenon_status tenon_error_status(const tenon_error* error) {
  return error != nullptr ? error->status : TENON_OK;
}

const char* tenon_error_message(const tenon_error* error) {
  return error != nullptr ? error->message : "";
}

void tenon_error_release(tenon_error* error) {
  if (error != &tenon::c_api::out_of_memory) delete error;
}

void tenon_value_release(tenon_value* value) {
  if (value == nullptr) return;
  tenon::Boxed dying;
  std::swap<tenon_value>(dying, *value);
}

void tenon_text_release(char* text) { delete[] text; }
