// An input is a safetensors file.
#include <cstring>

#include "../../graph/files/formats.h"
#include "../../graph/files/mapped_file.h"
#include "harness.h"
#include "json_mutator.h"

using namespace tenon;
using namespace tenon::fuzz;

// Half of the changes are to the header's values, and correct its length.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  uint64_t length = 0;
  if (size < sizeof length || seed % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string_view rest = as_text(data, size).substr(sizeof length);
  const std::string_view header =
      rest.substr(0, files::little_endian(as_text(data, sizeof length)));
  std::string changed = mutate_json(std::string(header), seed);
  length = changed.size();
  changed += rest.substr(header.size());
  std::memcpy(data, &length, sizeof length);
  return sizeof length +
         changed.copy(reinterpret_cast<char*>(data) + sizeof length, max_size - sizeof length);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes = as_text(data, size);
  std::vector<NamedTensor> tensors;
  if (files::is_safetensors(bytes)) succeeds([&] { tensors = files::read_safetensors(bytes); });
  int64_t held = 0;
  for (const auto& [name, tensor] : tensors) held += tensor.storage()->bytes();
  insist(held <= std::ssize(bytes), "the tensors are no larger than the file");
  return 0;
}
