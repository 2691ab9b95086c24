#include "names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

namespace tenon {
namespace {

bool is_identifier(std::string_view name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

bool has_repeat(const Names& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name != kUnnamed && std::ranges::count(names, name) > 1;
  });
}

}  // namespace

Names names_of(const Tensor& tensor) {
  const auto* names = static_cast<const Names*>(tensor.annotation(DispatchKey::Named));
  // `become` and `set_data` can change the rank without this layer seeing it.
  if (names != nullptr && std::ssize(*names) == tensor.dim()) return *names;
  return Names(tensor.sizes().size(), kUnnamed);
}

Tensor set_names(const Tensor& tensor, Names names) {
  require(std::ssize(names) == tensor.dim(), "{} needs a name for each dimension, but got {}",
          tensor, names.size());
  for (const std::string& name : names) {
    require(name == kUnnamed || is_identifier(name),
            "a name must be an identifier or '*', not {:?}", name);
  }
  require(!has_repeat(names), "the names {} repeat", named::to_string(names));
  const bool has_any = std::ranges::count(names, kUnnamed) != tensor.dim();
  if (has_any || tensor.has_key(DispatchKey::Named)) {
    tensor.annotate(DispatchKey::Named,
                    has_any ? std::make_shared<Names>(std::move(names)) : nullptr);
    tensor.set_key(DispatchKey::Named, has_any);
  }
  return tensor;
}

namespace named {

std::string to_string(const Names& names) { return fmt::format("[{}]", fmt::join(names, ", ")); }

Names names_in(const Value& value, int64_t rank) {
  if (value.is_none()) return Names(static_cast<size_t>(rank), kUnnamed);
  if (value.kind == TENON_VALUE_STRING) return {std::string(value.string())};
  Names names;
  for (const Value& item : value.list<Value>()) names.emplace_back(item.string());
  return names;
}

int64_t axis_named(const Names& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  require<IndexError>(found != names.end() && name != kUnnamed,
                      "no dimension is named {:?}; the names are {}", name, to_string(names));
  return found - names.begin();
}

Names unified(Tensors tensors) {
  Names all;
  for (const Tensor& tensor : tensors) {
    const Names own = names_of(tensor);
    if (own.size() > all.size()) all.insert(all.begin(), own.size() - all.size(), kUnnamed);
    const Names before = all;
    bool agree = true;
    auto name = all.end() - std::ssize(own);
    for (const std::string& other : own) {
      if (*name == kUnnamed) *name = other;
      agree = (other == kUnnamed || other == *name) && agree;
      ++name;
    }
    require(agree && !has_repeat(all),
            "the names {} and {} don't line up from the right; use align_as or rename",
            to_string(before), to_string(own));
  }
  return all;
}

}  // namespace named
}  // namespace tenon
