// The table of the keys' handlers.
#include <tenon/key_handlers.h>

#include "autocast_lists.h"
#include "autograd/history.h"
#include "lazy_signs.h"
#include "named/names.h"
#include "nested/members.h"
#include "profile/profiler.h"
#include "quantized/codes.h"
#include "sparse/overrides.h"

namespace tenon {

constinit const std::array<KeyHandler, kDispatchKeyCount> kKeyHandlers{
    call_profiled,

    call_with_autocast,

    named::carry_names,

    autograd::handle_call,

    sparse::handle_call,

    quantized::handle_call,

    nested::handle_call,

    resolve_signs,  // Conjugate

    resolve_signs,  // Negative
};

void inherit_keys(const Tensor& source, const Tensor& view) {
  for (const DispatchKey key : {DispatchKey::Conjugate, DispatchKey::Negative}) {
    view.set_key(key, source.has_key(key));
  }
  if (source.has_key(DispatchKey::Autograd)) autograd::note_view(source, view);
}

}  // namespace tenon
