// Operators that give an existing tensor another layout or storage.
#include <tenon/definitions.h>
#include <tenon/lazy_signs.h>

namespace tenon {
namespace {

Tensor resize_to(const Tensor& self, Ints sizes, std::optional<MemoryFormat> format) {
  if (format || self.sizes() != sizes) {
    self.set_layout(Shape(sizes), strides_for(sizes, format.value_or(MemoryFormat::Contiguous)));
  }
  return self;
}

Tensor resize_like(const Tensor& self, const Tensor& model, std::optional<MemoryFormat> format) {
  if (format == MemoryFormat::Preserve) format = model.suggested_memory_format();
  return resize_to(self, model.sizes(), format);
}

struct Placement {
  Storage storage;
  int64_t offset = 0;
  Ints sizes;
  Ints strides{};  // Contiguous if there are none.
  DispatchKeys signs = 0;
};

// It keeps its dtype, and the storage grows if it has to.
Tensor place(const Tensor& self, const Placement& to) {
  require<DeviceError>(to.storage->device() == self.device(),
                       "self is on {}, but the source is on {}", self.device(),
                       to.storage->device());
  const Shape strides = to.strides.empty() ? contiguous_strides(to.sizes) : Shape(to.strides);
  const Tensor model = Tensor::allocate(to.sizes, strides, self.dtype(), Device::meta());
  if (model.numel() > 0) {
    to.storage->grow(checked_add(checked_multiply(to.offset, item_size(self.dtype())),
                                 model.storage()->bytes()));
  }
  self.become(with_signs(Tensor::on_storage(to.storage, self.dtype(), to.sizes, strides, to.offset),
                         to.signs));
  return self;
}

DispatchKeys signs_for(const Tensor& self, const Tensor& source) {
  require(signs_of(source) == 0 || self.dtype() == source.dtype(),
          "the lazy view {} can't be read as {}", source, self.dtype());
  return signs_of(source);
}

// A dynamic caller gives a tensor for its storage.
void place_on_storage(const Operator& op, const Value* arguments, Results& results) {
  const Tensor& self = arguments[0].tensor();
  const Storage& storage = arguments[1].is_tensor() ? arguments[1].tensor().storage()
                                                    : boxing::Unbox<Storage>::get(&arguments[1]);
  const int64_t count = storage->bytes() / item_size(self.dtype());
  results.values()->put_tensor(
      op.schema->arguments.size() == 2
          ? place(self, {storage, 0, count})
          : place(self, {storage, arguments[2].integer(), arguments[3].list<int64_t>(),
                         arguments[4].list<int64_t>()}));
}

}  // namespace

void define_resizing(Definitions& d) {
  d.define("resize_", resize_to).samples(R"(
    t[3,4], [2,5]
    t[3,4]:transposed, [3,4]
    t[30], [2,3,2,2], memory_format='channels_last'
    ~t[3], [4,5]
    !t[3], [-1])");
  d.define("resize_as_", resize_like).samples(R"(
    t[3,4], t[2,5]:transposed
    t[30], t[2,3,2,2]:channels_last, memory_format='preserve_format'
    ~t[3], t[4,5]
    !t[6], t[2,3], memory_format='channels_last')");
  d.define("_resize_output_", [](const Tensor& self, Ints sizes, Device device) {
     require<DeviceError>(self.device() == device, "self is on {}, not {}", self.device(), device);
     return resize_to(self, sizes, {});
   }).samples("t[3,4], [2,5], 'cpu'\n !t[3], [-1], 'cpu'");

  d.define("set_",
           [](const Tensor& self) {
             self.become(Tensor::allocate({0}, self.dtype(), self.device()));
             return self;
           })
      .samples("t[2,3]")
      .no_derivative();
  d.define("set_.source_Tensor",
           [](const Tensor& self, const Tensor& source) {
             return place(self, {source.storage(), source.storage_offset(), source.sizes(),
                                 source.strides(), signs_for(self, source)});
           })
      .samples("t[2,3], t[4,2]:transposed\n t[0], t[]")
      .no_derivative("self")
      .derivative("source <- grad", [](const Tensor& grad) { return grad; });
  d.define("set_.source_Tensor_storage_offset",
           [](const Tensor& self, const Tensor& source, int64_t offset, Ints sizes, Ints strides) {
             require(source.is_contiguous(), "the source must be contiguous, but has strides {}",
                     source.strides());
             return place(self, {source.storage(), checked_add(source.storage_offset(), offset),
                                 sizes, strides, signs_for(self, source)});
           })
      .samples("t[2], t[12], 1, [2,3], [1,3]\n t[2], t[12], 2, [2,3]\n !t[2], t[6], 0, [2], [1,1]")
      .no_derivative();
  d.define_boxed("set_.source_Storage", place_on_storage).samples("t[2,3], t[4,2]").no_derivative();
  d.define_boxed("set_.source_Storage_storage_offset", place_on_storage)
      .samples("t[2], t[12], 1, [2,3], [1,3]\n t[2], t[12], 2, [2,3]\n !t[2], t[6], -1, [2]")
      .no_derivative();
}

}  // namespace tenon
