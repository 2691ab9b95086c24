#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tenon/error.h>
#include <tenon/plugin_slot.h>
#include <tenon/printable.h>
#include <tenon/span.h>
#include <tenon/thread_state.h>

namespace tenon {

void Error::add_context(std::string_view context) { text_ = printable(context) + ": " + text_; }

fmt::appender ToStringFormatter::write(const std::string& text,
                                       fmt::format_context& context) const {
  return fmt::formatter<fmt::string_view>::format(text, context);
}

void throw_error(tenon_status status, std::string message) {
  switch (status) {
    case TENON_ERROR_VALUE: throw ValueError(std::move(message));
    case TENON_ERROR_TYPE: throw TypeError(std::move(message));
    case TENON_ERROR_INDEX: throw IndexError(std::move(message));
    case TENON_ERROR_NOT_IMPLEMENTED: throw NotImplementedError(std::move(message));
    case TENON_ERROR_OUT_OF_MEMORY: throw OutOfMemoryError(std::move(message));
    case TENON_ERROR_DEVICE: throw DeviceError(std::move(message));
    case TENON_ERROR_FILE: throw FileError(std::move(message));
    default: throw PluginError(std::move(message));
  }
}

// The arguments may quote a file.
void throw_error(tenon_status status, fmt::string_view format, fmt::format_args args) {
  throw_error(status, printable(fmt::vformat(format, args)));
}

namespace {
struct PluginFailure {
  std::string message;
};
}  // namespace

tenon_status note_plugin_failure(tenon_status status, const char* message) noexcept {
  try {
    std::string& kept = per_thread<PluginFailure>().message;
    kept.clear();
    if (message != nullptr) kept = message;
  } catch (const std::bad_alloc&) {
    return TENON_ERROR_OUT_OF_MEMORY;
  }
  return status;
}

tenon_status note_plugin_exception() noexcept {
  std::array<char, 512> message{};  // Nothing here may throw in turn.
  const auto note = [&](const char* what) {
    std::snprintf(message.data(), message.size(), "a plugin threw an exception: %s", what);
    return note_plugin_failure(TENON_ERROR_PLUGIN, message.data());
  };
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return note_plugin_failure(TENON_ERROR_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return note(error.what());
  } catch (...) {
    return note("its type is unknown");
  }
}

void throw_plugin_failure(tenon_status status) {
  std::string message = std::exchange(per_thread<PluginFailure>().message, {});
  if (message.empty() && status == TENON_ERROR_OUT_OF_MEMORY) message = "out of memory";
  if (message.empty()) message = fmt::format("a plugin failed with status {}", status);
  throw_error(status, std::move(message));
}

std::string to_string(Ints values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

}  // namespace tenon
