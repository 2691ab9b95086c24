// A tensor's values as text.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tenon/generated/functions.h>
#include <tenon/named.h>
#include <tenon/syntax.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "nested/members.h"
#include "quantized/codes.h"
#include "sparse/parts.h"
#include "views/axes.h"

namespace tenon {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 80;
constexpr std::string_view kOpening = "tensor(";

using Texts = std::vector<std::string>;

bool is_elided(const Tensor& tensor, int64_t axis) {
  return tensor.numel() > kMostShownWhole && tensor.size(axis) > 2 * kEdgeItems;
}

// Only these leave the device. An elided axis becomes two: which end, and the place there.
Tensor shown_elements(const Tensor& tensor) {
  ViewLayout layout(tensor);
  for (int64_t axis = tensor.dim() - 1; axis >= 0; --axis) {
    if (!is_elided(tensor, axis)) continue;
    layout.sizes[axis] = kEdgeItems;
    layout.sizes.insert(axis, 2);
    layout.strides.insert(axis, (tensor.size(axis) - kEdgeItems) * tensor.stride(axis));
  }
  return layout.of(tensor).to(Device::cpu());
}

template <class T>
Texts exact_texts(const Tensor& values) {
  Texts texts;
  for (const T value : values.to_vector<T>()) texts.push_back(fmt::to_string(value));
  return texts;
}

// All get one notation, so that their points line up.
Texts float_texts(const Tensor& tensor) {
  const std::vector<double> values = tensor.to_vector<double>();
  bool whole = true;
  bool scientific = false;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    whole &= value == std::floor(value);
    scientific |= std::abs(value) >= 1e8 || std::abs(value) < 1e-4;
  }
  const char* notation = scientific ? "{:.4e}" : whole ? "{:#.0f}" : "{:.4f}";
  Texts texts;
  for (const double value : values) {
    texts.push_back(std::isnan(value) ? "nan" : fmt::format(fmt::runtime(notation), value));
  }
  return texts;
}

Texts element_texts(const Tensor& values) {
  if (values.dtype() == DType::Bool) return exact_texts<bool>(values);
  if (values.dtype() == DType::UInt64) return exact_texts<uint64_t>(values);
  if (is_integral(values.dtype())) return exact_texts<int64_t>(values);
  if (is_floating(values.dtype())) return float_texts(values);
  const Texts parts = float_texts(view_as_real(resolve_conj(values)));
  Texts texts;
  for (size_t i = 0; i < parts.size(); i += 2) {
    texts.push_back(parts[i] + (parts[i + 1].starts_with('-') ? "" : "+") + parts[i + 1] + "j");
  }
  return texts;
}

class RowWriter {
 public:
  explicit RowWriter(const Tensor& tensor)
      : tensor_(tensor),
        texts_(element_texts(shown_elements(tensor))),
        width_(std::ranges::max(texts_, {}, &std::string::size).size()) {}

  // The next block of the axes from this one on.
  std::string block(int64_t axis) {
    if (axis == tensor_.dim()) return fmt::format("{:>{}}", texts_[next_++], width_);
    const bool elided = is_elided(tensor_, axis);
    const int64_t count = elided ? 2 * kEdgeItems + 1 : tensor_.size(axis);
    const auto inner_axes = static_cast<size_t>(tensor_.dim() - 1 - axis);
    const size_t indent = kOpening.size() + static_cast<size_t>(axis) + 1;
    const auto per_line = static_cast<int64_t>(
        inner_axes > 0 ? 1 : std::max<size_t>((kLineWidth - indent) / (width_ + 2), 1));
    const std::string line_break =
        "," + std::string(inner_axes > 1 ? 2 : 1, '\n') + std::string(indent, ' ');
    std::string text = "[";
    for (int64_t i = 0; i < count; ++i) {
      if (i > 0) text += i % per_line == 0 ? line_break : ", ";
      text += elided && i == kEdgeItems ? "..." : block(axis + 1);
    }
    return text + "]";
  }

 private:
  const Tensor& tensor_;
  Texts texts_;
  size_t width_;
  size_t next_ = 0;
};

// Each part starts a line.
std::string sparse_text(const Tensor& tensor) {
  const sparse::Parts parts = sparse::parts_of(tensor);
  const bool by_rows = sparse::compressed_axis(parts.layout) == 0;
  std::string text = fmt::format("{} {}", parts.layout, tensor);
  const auto add_part = [&](const char* name, const Tensor& part) {
    text += fmt::format("\n{}:\n{}", name, to_string(part));
  };
  if (!parts.is_coo()) add_part(by_rows ? "crow_indices" : "ccol_indices", parts.offsets);
  add_part(parts.is_coo() ? "indices" : by_rows ? "col_indices" : "row_indices", parts.indices);
  add_part("values", parts.values);
  return text;
}

std::string quantized_text(const Tensor& tensor) {
  const auto [codes, grid] = quantized::parts_of(tensor);
  const std::string on_grid =
      grid.is_per_channel()
          ? fmt::format("along axis {}\nscales:\n{}\nzero_points:\n{}", grid.axis,
                        to_string(grid.scales), to_string(grid.zero_points))
          : fmt::format("with scale {} and zero point {}", grid.scale, grid.zero_point);
  return fmt::format("quantized {} {}\ncodes:\n{}", tensor, on_grid, to_string(codes));
}

// Of many members, only the first and last few are shown.
std::string nested_text(const Tensor& tensor) {
  const nested::Parts& parts = nested::parts_of(tensor);
  std::string text = fmt::format("{} {}", parts.jagged ? "jagged" : "nested", tensor);
  for (int64_t i = 0; i < parts.count(); ++i) {
    if (i >= kEdgeItems && i < parts.count() - kEdgeItems) continue;
    text += fmt::format("\n{}:\n{}", i, to_string(parts.member(i)));
  }
  return text;
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "None";
  if (is_sparse(tensor)) return sparse_text(tensor);
  if (is_quantized(tensor)) return quantized_text(tensor);
  if (is_nested(tensor)) return nested_text(tensor);
  const bool on_meta = tensor.device().is_meta();
  std::string text(kOpening);
  text += on_meta ? "..." : tensor.numel() == 0 ? "[]" : RowWriter(tensor).block(0);
  text += ", " + describe(tensor);
  if (tensor.has_key(DispatchKey::Named)) {
    text += fmt::format(" named [{}]", fmt::join(names_of(tensor), ", "));
  }
  if (!tensor.device().is_cpu()) text += " on " + to_string(tensor.device());
  return text + ")";
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace tenon
