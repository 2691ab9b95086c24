// Copies, within a device and between two.
#include <tenon/lazy_signs.h>
#include <tenon/pinned_memory.h>

#include "options.h"

namespace tenon {
namespace {

// Only whole runs of bytes cross between devices, so each side may need a dense copy.
void copy_between_devices(const Tensor& to, const Tensor& from, bool non_blocking) {
  const Tensor source = to.dtype() == from.dtype() && from.sizes() == to.sizes() &&
                                is_dense(from.sizes(), from.strides()) && signs_of(from) == 0
                            ? from
                            : [&] {
                                Tensor dense = Tensor::allocate(to.sizes(), strides_as(to),
                                                                to.dtype(), from.device());
                                launch_copy(dense, from);
                                return dense;
                              }();
  const bool direct = signs_of(to) == 0 && same_strides(to.sizes(), to.strides(), source.strides());
  const Tensor target =
      direct ? to : Tensor::allocate(to.sizes(), source.strides(), to.dtype(), to.device());
  const int64_t size = item_size(to.dtype());
  const auto copy_with = [&](auto function) {
    return function(*target.storage(), target.storage_offset() * size, *source.storage(),
                    source.storage_offset() * size, to.numel() * size);
  };
  // An upload from pinned memory is always queued, since an earlier download may be filling it.
  if (!(non_blocking || from.device().is_cpu()) || !copy_with(queue_copy)) {
    copy_with(copy_bytes);
  } else if (!non_blocking) {
    synchronize(to.device());
  }
  if (!direct) launch_copy(to, target);
}

Tensor copy_into(const Tensor& self, const Tensor& src, bool non_blocking) {
  require(src.sizes() == self.sizes() || broadcast_sizes(self.sizes(), src.sizes()) == self.sizes(),
          "{} can't be copied to {}", src, self);
  if (self.device() == src.device() || (src.device().is_cpu() && src.dim() == 0)) {
    if (self.dtype() != src.dtype() || signs_of(self) != signs_of(src) ||
        !same_elements(self, src)) {
      launch_copy(self, src);
    }
  } else if (!self.device().is_meta()) {
    require(!src.device().is_meta(), "a tensor on meta has no values to copy");
    copy_between_devices(self, src, non_blocking);
  }
  return self;
}

Tensor copy_to(Results& results, const Tensor& self, const TensorOptions& options,
               bool non_blocking, std::optional<MemoryFormat> format) {
  return copy_into(make_like(results, self, options, format), self, non_blocking);
}

Tensor unchanged(const Tensor& self) { return self; }

}  // namespace

void define_copies(Definitions& d) {
  d.define("copy_", copy_into)
      .samples(R"(
    t[3,37], t[3,37]:special
    t[2,3,4], int16[4]:0..100
    t[2,3], float64[]:0..4
    t[0,3], t[3]
    !t[3], t[2,3])")
      .derivative("self <- grad", [](const Tensor& grad) { return zeros_like(grad); })
      .derivative("src <- grad", unchanged);
  d.define("_to_copy", copy_to)
      .samples(R"(
    t[3,37]:special, dtype='float64'
    t[3,37]:special, dtype='bfloat16'
    t[3,37]:special, dtype='bool'
    t[3,37], dtype='int16'
    t[3,37], dtype='complex64'
    t[3,4]:transposed
    t[2,3,4,5], memory_format='channels_last'
    !t[3,4], memory_format='channels_last')")
      .derivative("self <- grad", unchanged);
  d.define("clone",
           [](Results& results, const Tensor& self, std::optional<MemoryFormat> format) {
             return copy_to(results, self, {}, false, format);
           })
      .samples(R"(
    t[]
    t[3,4]:transposed
    t[3,4]:transposed, memory_format='contiguous_format')")
      .derivative("self <- grad", unchanged);
  d.define("lift_fresh", unchanged).samples("t[3,4]");
  d.define("lift_fresh_copy",
           [](Results& results, const Tensor& self) {
             return copy_to(results, self, {}, false, MemoryFormat::Contiguous);
           })
      .samples("t[3,4]:transposed")
      .derivative("self <- grad", unchanged);
  d.define("lift", unchanged).returns_input().samples("t[3,4]");
  d.define("_lazy_clone", [](const Tensor& self) { return clone(self); }).samples("t[3,4]");
  d.define("_copy_from", [](const Tensor& self, const Tensor& dst,
                            bool non_blocking) { return copy_(dst, self, non_blocking); })
      .writes("dst")
      .samples("t[3], t[2,3]\n !t[3], t[2]");
  d.define("_copy_from_and_resize",
           [](const Tensor& self, const Tensor& dst) { return copy_(resize_as_(dst, self), self); })
      .writes("dst")
      .samples("t[2,3], t[0]");
}

}  // namespace tenon
