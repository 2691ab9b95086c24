// Einstein summation. Each operand becomes a view with an axis for every label, in one order, and
// the operands are contracted in pairs by matrix products.
#include <tenon/definitions.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "product.h"

namespace tenon {
namespace {

// A label is a letter's code, or -n for the nth axis from the end of those an ellipsis stands for.
using Labels = Shape;

struct Term {
  Labels before;
  Labels after;
  bool has_ellipsis = false;

  explicit Term(std::string_view text) {
    for (std::string_view rest = text; !rest.empty();) {
      if (rest.starts_with("...") && !has_ellipsis) {
        has_ellipsis = true;
        rest.remove_prefix(3);
        continue;
      }
      const char letter = rest.front();
      rest.remove_prefix(1);
      if (letter == ' ') continue;
      require((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
              "'{}' may have only letters and one ellipsis", text);
      (has_ellipsis ? after : before).push_back(letter);
    }
  }

  int64_t letter_count() const { return before.ssize() + after.ssize(); }

  Labels labels(int64_t ellipsis_rank) const {
    Labels all = before;
    for (int64_t n = has_ellipsis ? ellipsis_rank : 0; n > 0; --n) all.push_back(-n);
    all.append(after);
    return all;
  }
};

int64_t place_of(int64_t label, Ints labels) {
  return std::ranges::find(labels, label) - labels.begin();
}

struct Equation {
  std::vector<Labels> operands;
  Labels order;  // The result's labels, and then those that are summed.
  int64_t result_rank;

  Equation(std::string_view text, Tensors tensors) {
    const size_t arrow = text.find("->");
    read_operands(text.substr(0, arrow), tensors);
    std::map<int64_t, int> uses;
    for (const Labels& labels : operands) {
      for (const int64_t label : labels) ++uses[label];
    }
    if (arrow == std::string_view::npos) {
      for (const auto& [label, count] : uses) {
        if (label < 0 || count == 1) order.push_back(label);
      }
    } else {
      order = Term(text.substr(arrow + 2)).labels(uses.empty() ? 0 : -uses.begin()->first);
    }
    result_rank = order.ssize();
    for (const int64_t label : order) {
      require(uses.erase(label) == 1,
              "in '{}', the result's letter {} is repeated, or is in no operand", text,
              static_cast<char>(label));
    }
    for (const auto& [label, count] : uses) order.push_back(label);
  }

 private:
  void read_operands(std::string_view text, Tensors tensors) {
    const auto count = std::ranges::count(text, ',') + 1;
    require(count == tensors.ssize(), "'{}' names {} operands, but there are {}", text, count,
            tensors.size());
    for (const Tensor& tensor : tensors) {
      const std::string_view own = text.substr(0, text.find(','));
      text.remove_prefix(std::min(own.size() + 1, text.size()));
      const Term term(own);
      const int64_t unnamed = tensor.dim() - term.letter_count();
      require(term.has_ellipsis ? unnamed >= 0 : unnamed == 0, "'{}' doesn't fit the axes of {}",
              own, tensor);
      operands.push_back(term.labels(unnamed));
    }
  }
};

// A label that the operand lacks has size 1, and one that it repeats takes the diagonal.
Tensor aligned(const Tensor& tensor, Ints labels, Ints order) {
  Shape sizes(order.size(), 1);
  Shape strides(order.size(), 1);
  for (const int64_t label : labels) strides[place_of(label, order)] = 0;
  for (int64_t own = 0; own < tensor.dim(); ++own) {
    require(tensor.size(own) == tensor.size(place_of(labels[own], labels)),
            "the axes of {} that share the letter {} differ in size", tensor,
            static_cast<char>(labels[own]));
    const int64_t axis = place_of(labels[own], order);
    sizes[axis] = tensor.size(own);
    strides[axis] += tensor.stride(own);
  }
  return tensor.view_with(sizes, strides, tensor.storage_offset());
}

Tensor sum_over(const Tensor& tensor, Ints axes) {
  const auto is_single = [&](int64_t axis) { return tensor.size(axis) == 1; };
  return std::ranges::all_of(axes, is_single) ? tensor : sum(tensor, axes, true);
}

int64_t count_along(const Tensor& tensor, Ints axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= tensor.size(axis);
  return count;
}

Shape joined(std::initializer_list<Ints> lists) {
  Shape all;
  for (const Ints list : lists) all.append(list);
  return all;
}

// The product of two aligned operands, summed over these axes, which keep a size of 1.
Tensor contract(Tensor a, Tensor b, Ints finished) {
  Shape batch, rows, columns, inner, only_a, only_b;
  for (int64_t axis = 0; axis < a.dim(); ++axis) {
    const bool in_a = a.size(axis) != 1;
    const bool in_b = b.size(axis) != 1;
    const bool is_summed = place_of(axis, finished) < finished.ssize();
    if (in_a && in_b) {
      (is_summed ? inner : batch).push_back(axis);
    } else if (is_summed) {
      (in_a ? only_a : only_b).push_back(axis);
    } else {
      (in_a ? rows : columns).push_back(axis);
    }
  }
  a = sum_over(a, only_a);
  b = sum_over(b, only_b);
  if (inner.empty()) return mul(a, b);

  // The transposed product has these axes in the result's order. The strides are to be PyTorch's,
  // which doesn't transpose after a sum over one operand.
  if (!rows.empty() && !columns.empty() && columns.back() < rows[0] && only_a.empty() &&
      only_b.empty()) {
    std::swap(a, b);
    std::swap(rows, columns);
  }
  const Shape order = joined({batch, rows, inner, columns, only_a, only_b});
  const int64_t matrices = count_along(a, batch);
  const int64_t terms = count_along(a, inner);
  const Tensor product =
      bmm(reshape(permute(a, order), {matrices, count_along(a, rows), terms}),
          reshape(permute(b, order), {matrices, terms, count_along(b, columns)}));
  Shape sizes = broadcast_sizes(a.sizes(), b.sizes());
  for (const int64_t axis : inner) sizes[axis] = 1;
  return product.view_with(sizes, strides_in_order(sizes, order), 0);
}

// A path is a hint at the cheapest order, and changes nothing else.
Tensor sum_by_equation(std::string_view text, Tensors tensors, OptionalInts /*path*/) {
  const Equation equation(text, tensors);
  std::vector<Tensor> operands;
  Shape sizes(equation.order.size(), 1);
  for (size_t i = 0; i < tensors.size(); ++i) {
    operands.push_back(aligned(tensors[i], equation.operands[i], equation.order));
    for (int64_t axis = 0; axis < sizes.ssize(); ++axis) {
      const int64_t size = operands[i].size(axis);
      require(size == 1 || sizes[axis] == 1 || size == sizes[axis],
              "in '{}', operand {} is {}, but an earlier one has size {} where it has {}", text, i,
              tensors[i], sizes[axis], size);
      if (size != 1) sizes[axis] = size;
    }
  }
  // The summed axes that no operand from `next` on has.
  const auto finished = [&](size_t next) {
    Shape axes;
    for (int64_t axis = equation.result_rank; axis < sizes.ssize(); ++axis) {
      const auto lacks = [&](const Tensor& operand) { return operand.size(axis) == 1; };
      if (std::ranges::all_of(Tensors(operands).from(next), lacks)) axes.push_back(axis);
    }
    return axes;
  };
  if (operands.size() == 1) {
    const Shape axes = finished(1);
    return axes.empty() ? operands[0] : sum(operands[0], axes);
  }
  Tensor result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    result = contract(result, operands[i], finished(i + 1));
  }
  return result.view_with(result.sizes().first(equation.result_rank),
                          result.strides().first(equation.result_rank), result.storage_offset());
}

// The result has the axes of `self` that aren't listed, and then those of `other`.
Tensor sum_over_pairs(const Tensor& self, const Tensor& other, Ints dims_self, Ints dims_other) {
  require_factors(self, other);
  require(dims_self.size() == dims_other.size(), "the lists {} and {} differ in length", dims_self,
          dims_other);
  const auto count = dims_self.size();
  Shape front(count);
  std::iota(front.begin(), front.end(), 0);
  const Tensor a = movedim(self, dims_self, front);
  const Tensor b = movedim(other, dims_other, front);
  require(count <= a.sizes().size() && count <= b.sizes().size(),
          "a tensor of rank 0 has no axis to sum over");
  const Shape summed = broadcast_sizes(a.sizes().first(count), b.sizes().first(count));
  Shape sizes;
  const auto as_matrix = [&](const Tensor& x) {
    const Ints kept = x.sizes().from(count);
    sizes.append(kept);
    Shape whole(summed);
    whole.append(kept);
    return reshape(expand(x, whole), {element_count(summed), element_count(kept)});
  };
  const Tensor left = transposed_matrices(as_matrix(a));
  const Tensor right = as_matrix(b);
  return sizes.empty() ? dot(flatten(left), flatten(right)) : view(mm(left, right), sizes);
}

}  // namespace

void define_einsum(Definitions& d) {
  d.define("einsum", sum_by_equation).samples(R"(
    'ij,jk->ik', [t[3,4], t[4,5]]
    'bhqd,bhkd->bhqk', [t[2,3,4,5], t[2,3,6,5]]
    'bij, bjk -> kbi', [t[2,3,4], t[2,4,5]]
    'ba,acd->db', [t[5,3], t[3,2,5]]
    'bea,c->aebc', [t[4,1,4], t[5]]
    'ij,jk,kl', [t[2,3], t[3,4], t[4,2]]
    '...ij,...jk->...ik', [t[2,1,3,4], t[5,4,2]]
    'i,j', [t[3], t[4]]
    'i,i', [t[5], t[5]]
    'iij,jk->i', [t[3,3,4], t[4,2]]
    'ij,ij->i', [t[3,1], t[3,4]]
    'ij,jk', [float32[3,0], float32[0,2]]
    'ii', [t[4,4]]
    'ii->i', [t[4,4]]
    'bA', [t[3,4]]
    'i...->i', [t[3,4,2]]
    ',i', [t[], t[3]]
    !'ij,jk', [t[3,4], t[5,6]]
    !'ij,jk', [t[3,4]]
    !'ijk', [t[3,4]]
    !'ii', [t[3,4]]
    !'ij->ik', [t[3,4]]
    !'ij->ii', [t[3,3]]
    !'i1', [t[3,4]])");
  d.define("tensordot", sum_over_pairs).samples(R"(
    t[2,3,4], t[4,5,3], [1,-1], [2,0]
    t[2,3], t[4], [], []
    float32[2,3], float32[2,3], [0,1], [0,1]
    float32[2,1], float32[3,4], [1], [0]
    !t[2,3], t[4,2], [1], [0]
    !t[2,3], t[3,2], [1], [0,1])");
}

}  // namespace tenon
