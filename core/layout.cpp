#include <tenon/layout.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace tenon {
namespace {

constexpr std::array<std::string_view, 7> kLayouts{
    "strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc", "jagged"};
constexpr std::array<std::string_view, 4> kFormats{"contiguous_format", "preserve_format",
                                                   "channels_last", "channels_last_3d"};

template <class Enum>
Enum parse(Span<std::string_view> names, std::string_view name, const char* what) {
  const auto* found = std::ranges::find(names, name);
  require<TypeError>(found != names.end(), "'{}' is not a {}", name, what);
  return static_cast<Enum>(found - names.begin());
}

Shape identity_order(size_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace

std::string to_string(Layout layout) {
  return std::string(kLayouts.at(static_cast<size_t>(layout)));
}
std::string to_string(MemoryFormat format) {
  return std::string(kFormats.at(static_cast<size_t>(format)));
}
Layout parse_layout(std::string_view name) { return parse<Layout>(kLayouts, name, "layout"); }
MemoryFormat parse_memory_format(std::string_view name) {
  return parse<MemoryFormat>(kFormats, name, "memory format");
}

int64_t element_count(Ints sizes) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : sizes) {
    require(size >= 0, "a size can't be negative, but the sizes are {}", sizes);
    empty |= size == 0;
    require(!__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count),
            "the number of elements in {} overflows", sizes);
  }
  return empty ? 0 : count;
}

int64_t extent(Ints sizes, Ints strides) {
  int64_t last = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0) return 0;
    last = checked_add(last, checked_multiply(sizes[i] - 1, strides[i]));
  }
  return checked_add(last, 1);
}

Shape broadcast_sizes(Ints a, Ints b) {
  const Ints shorter = a.size() < b.size() ? a : b;
  Shape sizes(a.size() < b.size() ? b : a);
  int64_t* size = sizes.end() - shorter.size();
  for (const int64_t other : shorter) {
    require(*size == other || *size == 1 || other == 1, "sizes {} and {} don't broadcast", a, b);
    if (*size == 1) *size = other;
    ++size;
  }
  return sizes;
}

Shape contiguous_strides(Ints sizes) {
  return strides_in_order(sizes, identity_order(sizes.size()));
}

Shape strides_in_order(Ints sizes, Ints order) {
  Shape strides(sizes.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride = checked_multiply(stride, std::max<int64_t>(sizes[order[i]], 1));
  }
  return strides;
}

Shape strides_for(Ints sizes, MemoryFormat format) {
  require(format != MemoryFormat::Preserve, "there is no format to preserve here");
  Shape order = identity_order(sizes.size());
  if (format != MemoryFormat::Contiguous) {
    const size_t rank = format == MemoryFormat::ChannelsLast ? 4 : 5;
    require(sizes.size() == rank, "{} needs rank {}, but the sizes are {}", format, rank, sizes);
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return strides_in_order(sizes, order);
}

Shape axes_by_stride(Ints strides) {
  Shape order = identity_order(strides.size());
  for (size_t i = 1; i < order.size(); ++i) {
    for (size_t j = i; j > 0 && strides[order[j - 1]] < strides[order[j]]; --j) {
      std::swap(order[j - 1], order[j]);
    }
  }
  return order;
}

bool same_strides(Ints sizes, Ints a, Ints b) {
  if (a.size() != sizes.size() || b.size() != sizes.size()) return false;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] != 1 && a[i] != b[i]) return false;
  }
  return true;
}

bool is_dense(Ints sizes, Ints strides) {
  return element_count(sizes) == 0 ||
         same_strides(sizes, strides, strides_in_order(sizes, axes_by_stride(strides)));
}

bool repeats_elements(Ints sizes, Ints strides) {
  bool repeats = false;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0) return false;
    repeats |= sizes[i] > 1 && strides[i] == 0;
  }
  return repeats;
}

}  // namespace tenon
