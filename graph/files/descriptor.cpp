#include "descriptor.h"

#include <tenon/error.h>

#include <cerrno>
#include <system_error>

namespace tenon::files {

void check_system(bool succeeded, const char* action) {
  if (!succeeded && errno == ENOMEM) fail<OutOfMemoryError>("can't {}: out of memory", action);
  if (!succeeded) fail<FileError>("can't {}: {}", action, std::generic_category().message(errno));
}

}  // namespace tenon::files
