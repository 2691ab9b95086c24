// A tensor on a file's own bytes. A model can't call this: the graph reader refuses it.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tenon/definitions.h>
#include <tenon/recorder.h>
#include <tenon/thread_state.h>

#include "context.h"
#include "creation/options.h"
#include "descriptor.h"

namespace tenon {
namespace {

using files::check_system;

// Writes reach a shared file, which is first made or lengthened if it has to be.
Storage map_file(const std::string& path, int64_t bytes, bool shared) {
  const int flags = (shared ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC | O_NONBLOCK;
  const files::Descriptor file(open(path.c_str(), flags, S_IRUSR | S_IWUSR), "open it");
  struct stat status{};
  check_system(fstat(file.number(), &status) == 0, "read it");
  require<FileError>(S_ISREG(status.st_mode), "it is not a regular file");
  if (status.st_size < bytes) {
    require<FileError>(shared, "it has {} bytes, but {} are wanted", status.st_size, bytes);
    check_system(ftruncate(file.number(), bytes) == 0, "lengthen it");
  }
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE,
                       file.number(), 0);
  check_system(address != MAP_FAILED, "map it");
  return StorageBody::borrow(address, bytes, Device::cpu(),
                             {address, [bytes](void* start) { munmap(start, bytes); }});
}

Tensor on_file(std::string_view name, std::optional<bool> shared, std::optional<int64_t> size,
               const TensorOptions& options) {
  require_strided(options);
  require(name.find('\0') == std::string_view::npos, "a file's name can't hold a null character");
  require<DeviceError>(options.device.value_or(Device::cpu()).is_cpu(),
                       "a file can only be mapped on cpu");
  if (this_thread.recorder != nullptr) throw Unrecordable("a recording can't map a file");
  const DType dtype = options.dtype.value_or(DType::Float32);
  const int64_t count = size.value_or(0);
  if (count <= 0) return Tensor::allocate({count}, dtype, Device::cpu());
  const int64_t bytes = checked_multiply(count, item_size(dtype));
  const std::string path(name);
  return in_context(path, [&] {
    return Tensor::on_storage(map_file(path, bytes, shared.value_or(false)), dtype, {count}, {1},
                              0);
  });
}

}  // namespace

void define_from_file(Definitions& d) {
  d.define("from_file", on_file).data_dependent().samples("!'no/such/file', size=2");
}

}  // namespace tenon
