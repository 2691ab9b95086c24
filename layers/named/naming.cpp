// The operators that give names, or that arrange dimensions by them.
#include <tenon/definitions.h>

#include <algorithm>

#include "names.h"

namespace tenon {
namespace {

using named::axis_named;
using named::names_in;
using Name = std::string_view;
using NameList = Span<Value>;

Names listed(NameList list) { return names_in(Value(list)); }

// `alias`, since an operator that has nothing to do may return its argument.
Tensor view_named(const Tensor& tensor, Names names) {
  return set_names(alias(tensor), std::move(names));
}

Names given_or_none(const Tensor& self, OptionalSpan<Value> names) {
  return names_in(names ? Value(*names) : Value(), self.dim());
}

Tensor refined(const Tensor& self, NameList list) {
  const Names before = names_of(self);
  const Names after = listed(list);
  require(std::ranges::equal(before, after,
                             [](Name old, Name now) { return old == kUnnamed || old == now; }),
          "only unnamed dimensions can change, so {} can't become {}", named::to_string(before),
          named::to_string(after));
  return view_named(self, after);
}

// A name that the tensor lacks is a new dimension of size 1. The dimensions that aren't listed go
// before entry number `rest`; without it, there must be none.
Tensor aligned(const Tensor& self, const Names& order, std::optional<int64_t> rest = {}) {
  const Names own = names_of(self);
  const auto is_in = [](const Names& names, Name name) {
    return name != kUnnamed && std::ranges::count(names, name) > 0;
  };
  require(!rest || (rest >= 0 && rest <= std::ssize(order)),
          "ellipsis_idx must be from 0 to {}, but is {}", order.size(), rest.value_or(0));
  Shape sources;  // -1 for a new dimension.
  Names names;
  for (int64_t place = 0; place <= std::ssize(order); ++place) {
    for (int64_t axis = 0; axis < self.dim() && place == rest.value_or(0); ++axis) {
      if (is_in(order, own[axis])) continue;
      require(rest.has_value(), "the order {} leaves out dimension {} of {}",
              named::to_string(order), axis, named::to_string(own));
      sources.push_back(axis);
      names.push_back(own[axis]);
    }
    if (place == std::ssize(order)) break;
    sources.push_back(is_in(own, order[place]) ? axis_named(own, order[place]) : -1);
    names.push_back(order[place]);
  }
  Shape sizes;
  Shape strides;
  for (const int64_t axis : sources) {
    sizes.push_back(axis < 0 ? 1 : self.size(axis));
    strides.push_back(axis < 0 ? 1 : self.stride(axis));
  }
  return set_names(as_strided(self, sizes, strides), names);
}

std::vector<Tensor> aligned_together(Tensors tensors) {
  require(!tensors.empty(), "the list of tensors is empty");
  const Names order = names_of(*std::ranges::max_element(tensors, {}, &Tensor::dim));
  std::vector<Tensor> results;
  for (const Tensor& tensor : tensors) results.push_back(aligned(tensor, order));
  return results;
}

// The names, with those from `first` to `last` replaced.
Names replacing(Names names, int64_t first, int64_t last, const Names& others) {
  names.insert(names.erase(names.begin() + first, names.begin() + last + 1), others.begin(),
               others.end());
  return names;
}

Tensor flattened(const Tensor& self, int64_t first, int64_t last, Name name) {
  const Tensor flat = flatten(self, first, last);
  if (self.dim() == 0) return view_named(flat, {std::string(name)});
  return view_named(flat, replacing(names_of(self), wrap_dim(first, self.dim()),
                                    wrap_dim(last, self.dim()), {std::string(name)}));
}

Tensor flattened_run(const Tensor& self, NameList list, Name name) {
  const Names own = names_of(self);
  const Names run = listed(list);
  const auto found = std::ranges::search(own, run);
  require(!found.empty(), "{} must be neighbours, in order, among {}", named::to_string(run),
          named::to_string(own));
  return flattened(self, axis_named(own, run.front()), axis_named(own, run.back()), name);
}

Tensor named_diagonal(const Tensor& self, Name name, Name row, Name column, int64_t offset) {
  Names names = names_of(self);
  const Tensor view = diagonal(self, offset, axis_named(names, row), axis_named(names, column));
  std::erase_if(names, [&](Name one) { return one == row || one == column; });
  names.emplace_back(name);
  return set_names(view, names);
}

}  // namespace

void define_naming(Definitions& d) {
  d.define("rename_", [](const Tensor& self, OptionalSpan<Value> names) {
     return set_names(self, given_or_none(self, names));
   }).samples("t[2,3], ['rows','*']");
  d.define("rename", [](const Tensor& self, OptionalSpan<Value> names) {
     return view_named(self, given_or_none(self, names));
   }).samples("t[2,3]:named, None\n !t[2,3], ['a','a']");
  d.define("refine_names", refined).samples("t[2,3], ['a','b']\n !t[2,3]:named, ['b','a']");
  d.define("align_to", [](const Tensor& self, NameList order) {
     return aligned(self, listed(order));
   }).samples("t[2,3]:named, ['b','c','a']\n !t[2,3]:named, ['b']");
  d.define("align_to.ellipsis_idx", [](const Tensor& self, NameList order, int64_t rest) {
     return aligned(self, listed(order), rest);
   }).samples("t[2,3,4]:named, ['a'], 0");
  d.define("align_as",
           [](const Tensor& self, const Tensor& other) { return aligned(self, names_of(other)); })
      .returns_input()
      .samples("t[2]:named, t[2,3]:named");
  d.define("align_tensors", aligned_together).returns_input().samples("[t[2]:named, t[2,3]:named]");

  d.define("flatten.named_out_dim", flattened).samples("t[2,3,4]:named, 1, -1, 'rest'");
  d.define("flatten.using_names", [](const Tensor& self, Name first, Name last, Name name) {
     const Names names = names_of(self);
     return flattened(self, axis_named(names, first), axis_named(names, last), name);
   }).samples("t[2,3,4]:named, 'a', 'b', 'rows'");
  d.define("flatten.DimnameList", flattened_run)
      .samples("t[2,3,4]:named, ['a','b'], 'rows'\n !t[2,3,4]:named, ['a','c'], 'rows'");
  d.define("unflatten.Dimname", [](const Tensor& self, Name dim, Ints sizes, NameList parts) {
     const Names names = names_of(self);
     const int64_t axis = axis_named(names, dim);
     return view_named(unflatten(self, axis, sizes), replacing(names, axis, axis, listed(parts)));
   }).samples("t[6,2]:named, 'a', [2,3], ['x','y']");
  d.define("diagonal.Dimname", named_diagonal)
      .samples("t[3,2,4]:named, outdim='d', dim1='a', dim2='c', offset=1");
}

}  // namespace tenon
