// An input is a .npy file.
#include "../../graph/files/formats.h"
#include "harness.h"

using namespace tenon;
using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes = as_text(data, size);
  Tensor tensor;
  if (!files::is_npy(bytes) || !succeeds([&] { tensor = files::read_npy(bytes); })) return 0;
  const int64_t held = tensor.storage()->bytes();
  insist(held == tensor.numel() * item_size(tensor.dtype()), "the tensor fills its storage");
  insist(held < std::ssize(bytes), "the tensor is smaller than the file");
  return 0;
}
