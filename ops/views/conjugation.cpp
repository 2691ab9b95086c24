// Lazy conjugates and negatives, and the parts of complex tensors.
#include <tenon/definitions.h>
#include <tenon/lazy_signs.h>

#include "axes.h"

namespace tenon {
namespace {

template <DispatchKey Key>
Tensor toggled(const Tensor& self) {
  if (Key == DispatchKey::Conjugate) {
    require<TypeError>(is_complex(self.dtype()), "{} is not complex", self);
  } else {
    require<TypeError>(self.dtype() != DType::Bool, "{} has no negatives", self);
  }
  return with_signs(ViewLayout(self).of(self), signs_of(self) ^ key_bit(Key));
}

template <DispatchKey Key>
Tensor resolved(const Tensor& self) {
  return self.has_key(Key) ? clone(self) : self;
}

template <DispatchKey Key>
bool has_sign(const Tensor& self) {
  return self.has_key(Key);
}

Tensor conjugate(const Tensor& self) { return is_complex(self.dtype()) ? _conj(self) : self; }

Tensor stored_part(const Tensor& self, int64_t part) {
  return select(view_as_real(self.has_key(DispatchKey::Conjugate) ? _conj(self) : self), -1, part);
}

}  // namespace

void define_conjugation(Definitions& d) {
  constexpr const char* kSamples = "t[3,4]\n t[]";
  d.define("_conj", toggled<DispatchKey::Conjugate>)
      .samples(kSamples)
      .derivative("self <- grad", conjugate);
  d.define("_neg_view", toggled<DispatchKey::Negative>)
      .samples("complex64[3,4]\n float64[5]:special\n float16[]\n uint8[3]\n int64[3]")
      .derivative("self <- grad", [](const Tensor& grad) { return neg(grad); });
  d.define("conj", conjugate).samples(kSamples);
  d.define("resolve_conj", resolved<DispatchKey::Conjugate>).samples(kSamples);
  d.define("resolve_neg", resolved<DispatchKey::Negative>).samples(kSamples);
  d.define("is_conj", has_sign<DispatchKey::Conjugate>).samples("t[2]");
  d.define("is_neg", has_sign<DispatchKey::Negative>).samples("t[2]");

  for (const char* name : {"mH", "adjoint"}) {
    d.define(name, [](const Tensor& self) {
       return conjugate(mT(self));
     }).samples("t[2,3,4]\n t[]\n !t[3]");
  }
  d.define("matrix_H", [](const Tensor& self) {
     require(self.dim() == 2 || self.dim() == 0, "{} is not a matrix; mH takes a batch", self);
     return mH(self);
   }).samples("t[3,4]\n t[]\n !t[3]\n !t[2,3,4]");

  d.define("real", [](const Tensor& self) {
     return is_complex(self.dtype()) ? stored_part(self, 0) : self;
   }).samples(kSamples);
  d.define("imag", [](const Tensor& self) {
     const Tensor part = stored_part(self, 1);
     return self.has_key(DispatchKey::Conjugate) ? _neg_view(part) : part;
   }).samples(kSamples);
}

}  // namespace tenon
