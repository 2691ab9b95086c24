// The safetensors format: the header's length, the header as JSON, and the tensors' bytes.
#include <fmt/ranges.h>
#include <tenon/json_string.h>
#include <tenon/lazy_signs.h>
#include <tenon/printable.h>

#include <algorithm>
#include <set>

#include "context.h"
#include "file_limits.h"
#include "formats.h"
#include "json.h"
#include "mapped_file.h"
#include "replace_file.h"

namespace tenon::files {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr std::string_view kMetadata = "__metadata__";

constexpr std::pair<std::string_view, DType> kTypes[] = {
    {"BOOL", DType::Bool},
    {"U8", DType::UInt8},
    {"U16", DType::UInt16},
    {"U32", DType::UInt32},
    {"U64", DType::UInt64},
    {"I8", DType::Int8},
    {"I16", DType::Int16},
    {"I32", DType::Int32},
    {"I64", DType::Int64},
    {"F16", DType::Float16},
    {"BF16", DType::BFloat16},
    {"F32", DType::Float32},
    {"F64", DType::Float64},
    {"C64", DType::Complex64},
    {"F8_E4M3", DType::Float8E4M3FN},
    {"F8_E5M2", DType::Float8E5M2},
    {"F8_E4M3FNUZ", DType::Float8E4M3FNUZ},
    {"F8_E5M2FNUZ", DType::Float8E5M2FNUZ},
};

DType dtype_named(std::string_view name) {
  for (const auto& [code, dtype] : kTypes) {
    if (code == name) return dtype;
  }
  fail<FileError>("the dtype {} is not supported", name);
}

std::string_view name_of(DType wanted) {
  for (const auto& [code, dtype] : kTypes) {
    if (dtype == wanted) return code;
  }
  fail<TypeError>("safetensors can't hold {}", wanted);
}

// `unclaimed` is how many bytes of the data the tensors before this one have left.
Tensor read_tensor(const Json& entry, std::string_view data, size_t& unclaimed) {
  const DType dtype = dtype_named(entry["dtype"].string());
  require_rank(entry["shape"].array().size());
  Shape sizes;
  for (const Json& size : entry["shape"].array()) sizes.push_back(size.integer());
  const std::vector<Json>& offsets = entry["data_offsets"].array();
  require<FileError>(offsets.size() == 2, "data_offsets should be a start and an end");
  const int64_t start = offsets[0].integer();
  const int64_t bytes = checked_multiply(element_count(sizes), item_size(dtype));
  require<FileError>(checked_add(start, bytes) == offsets[1].integer(),
                     "{}{} needs {} bytes, but its offsets are {} and {}", dtype, sizes, bytes,
                     start, offsets[1].integer());
  const std::string_view elements = slice(data, start, bytes);
  // Each is copied, so tensors that shared bytes could take any multiple of the file's size.
  require<FileError>(elements.size() <= unclaimed,
                     "the tensors overlap: they need more than the {} bytes of data", data.size());
  unclaimed -= elements.size();
  return Tensor::from_host(elements.data(), sizes, dtype);
}

// On the host and contiguous, with the widest elements first so that each tensor is aligned.
std::vector<NamedTensor> ready_to_write(Span<NamedTensor> tensors) {
  std::set<std::string_view> names{kMetadata};
  std::vector<NamedTensor> ready;
  for (const auto& [name, tensor] : tensors) {
    require(is_utf8(name), "the name '{}' isn't UTF-8", name);
    require(names.insert(name).second, "the name '{}' is taken", name);
    require(tensor.defined(), "tensor '{}' is undefined", name);
    const bool as_it_is =
        tensor.device().is_cpu() && tensor.is_contiguous() && signs_of(tensor) == 0;
    ready.push_back(
        {name,
         as_it_is ? tensor
                  : Tensor::allocate(tensor.sizes(), tensor.dtype(), Device::cpu()).copy_(tensor)});
  }
  std::ranges::stable_sort(ready, std::greater(), [](const NamedTensor& entry) {
    return item_size(entry.tensor.dtype());
  });
  return ready;
}

void write_safetensors(const std::string& path, Span<NamedTensor> tensors) {
  std::vector<std::string> entries;
  std::vector<std::string_view> pieces(2);  // The length and the header come first.
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const auto bytes = static_cast<size_t>(tensor.numel() * item_size(tensor.dtype()));
    entries.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                                  json_string(name), name_of(tensor.dtype()),
                                  to_string(tensor.sizes()), offset, offset + bytes));
    pieces.emplace_back(static_cast<const char*>(tensor.data_ptr()), bytes);
    offset += bytes;
  }
  std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  header.append(-header.size() % kLengthBytes, ' ');
  const uint64_t length = header.size();
  pieces[0] = {reinterpret_cast<const char*>(&length), kLengthBytes};
  pieces[1] = header;
  replace_file(path, pieces);
}

}  // namespace

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes[kLengthBytes] == '{';
}

std::vector<NamedTensor> read_safetensors(std::string_view bytes) {
  const std::string_view text =
      slice(bytes, kLengthBytes, little_endian(bytes.substr(0, kLengthBytes)));
  require_within(text.size(), kMaxSafetensorsHeader, "the header's size in bytes");
  const std::string_view data = bytes.substr(kLengthBytes + text.size());
  const Json header = Json::parse(text);
  std::vector<NamedTensor> tensors;
  size_t unclaimed = data.size();
  for (const Json& entry : header.members()) {
    if (entry.key() == kMetadata) continue;
    in_context("tensor '" + entry.key() + "'",
               [&] { tensors.push_back({entry.key(), read_tensor(entry, data, unclaimed)}); });
  }
  return tensors;
}

}  // namespace tenon::files

void tenon::save_safetensors(const std::string& path, Span<NamedTensor> tensors) {
  in_context(path, [&] { files::write_safetensors(path, files::ready_to_write(tensors)); });
}
