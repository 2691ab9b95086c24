// NumPy's format: a magic string, a version, a Python dict as text, and the elements.
#include <algorithm>
#include <charconv>

#include "file_limits.h"
#include "formats.h"
#include "mapped_file.h"

namespace tenon::files {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::pair<std::string_view, DType> kTypes[] = {
    {"b1", DType::Bool},      {"u1", DType::UInt8},       {"u2", DType::UInt16},
    {"u4", DType::UInt32},    {"u8", DType::UInt64},      {"i1", DType::Int8},
    {"i2", DType::Int16},     {"i4", DType::Int32},       {"i8", DType::Int64},
    {"f2", DType::Float16},   {"f4", DType::Float32},     {"f8", DType::Float64},
    {"c8", DType::Complex64}, {"c16", DType::Complex128},
};

std::string_view skip(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

// The header from the value of this key onwards.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  require<FileError>(at != std::string_view::npos, "the .npy header has no '{}'", key);
  return skip(header.substr(at + key.size()), "'\": ");
}

DType element_type(std::string_view description) {
  require<FileError>(!description.starts_with('['), "structured arrays are not supported");
  for (const auto& [code, dtype] : kTypes) {
    if (code == skip(description, "<>|=")) return dtype;
  }
  fail<FileError>("the NumPy dtype '{}' is not supported", description);
}

Shape parse_shape(std::string_view text) {
  require<FileError>(text.starts_with('('), "the .npy header's shape is not a tuple");
  Shape sizes;
  // Python 2 wrote an L after long integers.
  for (text = skip(text.substr(1), " "); !text.starts_with(')'); text = skip(text, "L, ")) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    require<FileError>(error == std::errc(), "the .npy header's shape is not a tuple of sizes");
    sizes.push_back(size);
    require_rank(sizes.size());
    text.remove_prefix(end - text.data());
  }
  return sizes;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Tensor read_npy(std::string_view bytes) {
  const uint64_t version = little_endian(slice(bytes, kMagic.size(), 1));
  require<FileError>(version >= 1 && version <= 3, ".npy version {} is not supported", version);
  const size_t length_at = kMagic.size() + 2;
  const size_t header_at = length_at + (version == 1 ? 2 : 4);
  const uint64_t length = little_endian(slice(bytes, length_at, header_at - length_at));
  require_within(length, kMaxNpyHeader, "the header's size in bytes");
  const std::string_view header = slice(bytes, header_at, length);

  std::string_view description = field(header, "descr");
  description = description.substr(0, description.find_first_of("'\""));
  const DType dtype = element_type(description);
  const Shape sizes = parse_shape(field(header, "shape"));
  const std::string_view data = slice(bytes, header_at + header.size(),
                                      checked_multiply(element_count(sizes), item_size(dtype)));

  Shape order;
  for (int64_t axis = 0; axis < sizes.ssize(); ++axis) order.push_back(axis);
  if (field(header, "fortran_order").starts_with("True")) std::ranges::reverse(order);
  Tensor tensor = Tensor::allocate(sizes, strides_in_order(sizes, order), dtype, Device::cpu());
  auto* elements = static_cast<char*>(tensor.data_ptr());
  std::ranges::copy(data, elements);
  if (description.starts_with('>')) {
    const int64_t width = item_size(real_dtype(dtype));
    for (char* number = elements; number != elements + data.size(); number += width) {
      std::reverse(number, number + width);
    }
  }
  return tensor;
}

}  // namespace tenon::files
