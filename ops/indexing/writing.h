// What the operators that write by one index tensor share.
#pragma once

#include <tenon/promotion.h>

#include "pointwise/slopes.h"
#include "scatter_gradients.h"
#include "selection.h"

namespace tenon {

inline void require_storable(const Value& value, const Tensor& self) {
  if (value.is_scalar()) require_fits(value.scalar(), self.dtype());
  require<TypeError>(is_complex(self.dtype()) || !is_complex(promoted_dtype(value)),
                     "the complex value {} can't be written to {}", value, self);
}

// A functional operator and its in-place form.
struct Forms {
  template <class Function>
  Forms& derivative(const char* signature, Function function) {
    for (Defined& form : both) form.derivative(signature, function);
    return *this;
  }

  std::array<Defined, 2> both;
};

// Defines the in-place form, and the functional one. Its result is contiguous, whereas a derived
// form would keep the strides.
template <auto InPlace, class... Rest>
Forms define_forms(Definitions& d, const std::string& name, const std::string& overload,
                   const char* samples, Tensor (* /*signature*/)(const Tensor&, Rest...)) {
  const auto on_a_copy = [](Results& results, const Tensor& self, Rest... rest) {
    const Tensor copy = results.make(0, self.sizes(), self.dtype(), self.device());
    return InPlace(copy_(copy, self), rest...);
  };
  return {{d.define(name + "_" + overload, InPlace).samples(samples),
           d.define(name + overload, on_a_copy).samples(samples)}};
}

template <auto InPlace>
Forms define_forms(Definitions& d, const char* name, const char* overload, const char* samples) {
  return define_forms<InPlace>(d, name, overload, samples, InPlace);
}

inline Tensor unchanged(const Tensor& grad) { return grad; }

}  // namespace tenon
