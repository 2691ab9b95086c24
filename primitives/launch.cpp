// From tensors to a launch of a formula or a sort.
#include <tenon/lazy_signs.h>

#include <algorithm>
#include <bit>

#include "coalesce.h"

namespace tenon {
namespace {

// Calls `visit(axis, own)` for each axis of the space that one of the item's own runs along.
template <class Item, class Visit>
void line_up(const Item& item, Ints sizes, Axes row, int primitive, const Visit& visit) {
  const Tensor& tensor = item.tensor();
  const bool row_left_out = item.kind == Slot::RowOutput && tensor.dim() != sizes.ssize();
  int64_t axis = sizes.ssize() - 1;
  for (int64_t own = tensor.dim() - 1; own >= 0; --own, --axis) {
    while (row_left_out && axis >= 0 && has_axis(row, axis)) --axis;
    const int64_t size = tensor.sizes()[own];
    if (size == 1 || has_axis(item.indexed, own)) continue;
    require(axis >= 0 && size == sizes[axis], "{} doesn't broadcast to {}", tensor, sizes);
    visit(axis, own);
  }
  if (item.kind == Slot::Output && primitive != TENON_SCATTER && tensor.sizes() != sizes) {
    require(tensor.numel() == element_count(sizes), "{} can't hold a result of sizes {}", tensor,
            sizes);
  }
}

int64_t part_count(const Tensor& tensor) { return is_complex(tensor.dtype()) ? 2 : 1; }

// An indexed item's parameters are its indexed axes' sizes, and then their strides.
template <class Item>
void write_indexed(const Item& item, int64_t* parameters) {
  const Tensor& tensor = item.tensor();
  int64_t* next = parameters + item.first;
  for (Axes rest = item.indexed; rest != 0; rest &= rest - 1) {
    *next++ = tensor.sizes()[std::countr_zero(rest)];
  }
  for (Axes rest = item.indexed; rest != 0; rest &= rest - 1) {
    *next++ = tensor.strides()[std::countr_zero(rest)] * part_count(tensor);
  }
}

// Settles most pairs, for much less than `may_overlap`.
bool in_separate_host_buffers(const Tensor& a, const Tensor& b) {
  const StorageBody& x = *a.storage();
  const StorageBody& y = *b.storage();
  const auto gap = reinterpret_cast<intptr_t>(y.buffer()) - reinterpret_cast<intptr_t>(x.buffer());
  return x.device().is_cpu() && !x.is_placeholder() && !y.is_placeholder() &&
         (gap >= x.bytes() || -gap >= y.bytes());
}

}  // namespace

Tensor separate_copy(const Tensor& tensor) {
  Tensor copy = Tensor::allocate(tensor.sizes(), tensor.dtype(), tensor.device());
  launch_copy(copy, tensor);
  return copy;
}

void set_whole(Operand& operand, const Tensor& tensor) {
  operand.storage = tensor.storage().get();
  operand.dtype = tensor.dtype();
  operand.offset = tensor.storage_offset();
  operand.sizes.append(tensor.sizes());
  operand.strides.append(tensor.strides());
}

void require_same_device(Device device, const Tensor& tensor) {
  if (tensor.device() != device) {
    fail<DeviceError>("the tensors must be on one device, but some are on {} and {} is on {}",
                      device, tensor, tensor.device());
  }
}

Launch& Launch::add(Slot::Kind kind, const Tensor& tensor, Axes indexed) {
  const bool is_output = kind >= Slot::Output;
  if (!tensor.defined()) {
    signature_.push_back(is_output ? Slot::AbsentOutput : Slot::AbsentInput);
    return *this;
  }
  const auto first = static_cast<int32_t>(parameters_.size());
  int count = 0;
  if (indexed != 0) {
    count = std::popcount(indexed);
    require(indexed <= axis_range(0, tensor.dim()), "{} lacks an axis that is indexed", tensor);
    parameters_.resize(parameters_.size() + 2 * static_cast<size_t>(count));
  }
  signature_.emplace_back(kind, tensor.dtype(), count);
  keys_ |= tensor.keys();
  if (!borrowing_) owned_.emplace_back(tensor);
  if (is_output) {
    outputs_.emplace_back(tensor, kind, first, indexed);
  } else {
    inputs_.emplace_back(tensor, kind, first, indexed);
  }
  return *this;
}

void Launch::add_number(Slot::Kind kind, const Scalar& value) {
  signature_.emplace_back(kind, value.dtype());
  parameters_.push_back(value.is_integral() ? value.integer()
                                            : plugin::bits_from_real(value.real()));
  if (value.is_complex()) parameters_.push_back(plugin::bits_from_real(value.imag()));
}

Launch& Launch::input(const Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_number()) return add(Slot::Input, tensor);
  add_number(Slot::NumberInput, tensor.number());
  return *this;
}

Launch& Launch::input(const Value& tensor_or_number) {
  if (!tensor_or_number.is_scalar()) return input(tensor_or_number.tensor());
  add_number(Slot::NumberInput, tensor_or_number.scalar());
  return *this;
}

Launch& Launch::indexed_input(const Tensor& tensor, Axes axes) {
  return add(Slot::Input, tensor, axes);
}
Launch& Launch::output(const Tensor& tensor) { return add(Slot::Output, tensor); }
Launch& Launch::row_output(const Tensor& tensor) { return add(Slot::RowOutput, tensor); }
Launch& Launch::indexed_output(const Tensor& tensor, Axes axes) {
  return add(Slot::Output, tensor, axes);
}

Launch& Launch::position(Ints strides) {
  require(strides.size() == sizes_.size(), "a position needs a stride for each of {}", sizes_);
  signature_.push_back(Slot::Position);
  inputs_.emplace_back(Value(), Slot::Position, static_cast<int32_t>(position_strides_.size()),
                       Axes{0});
  position_strides_.append(strides);
  return *this;
}

Launch& Launch::coordinate(int64_t axis) {
  const size_t first = position_strides_.size();
  signature_.push_back(Slot::Position);
  inputs_.emplace_back(Value(), Slot::Position, static_cast<int32_t>(first), Axes{0});
  position_strides_.resize(first + sizes_.size());
  if (!sizes_.empty()) position_strides_[first + wrap_dim(axis, sizes_.ssize())] = 1;
  return *this;
}

Launch& Launch::parameter(const Scalar& value) {
  add_number(Slot::Parameter, value);
  return *this;
}

Launch& Launch::option(int64_t value) {
  signature_.emplace_back(Slot::Option, DType::Bool, value);
  return *this;
}

Launch& Launch::random(const Generator& generator, int64_t counters) {
  signature_.push_back(Slot::Random);
  generator_ = generator;
  random_counters_ = counters;
  random_parameter_ = static_cast<int32_t>(parameters_.size());
  parameters_.resize(parameters_.size() + 2);
  return *this;
}

// The outputs' device. Inputs of rank 0 on `cpu` are copied there.
Device Launch::settle_device() {
  const Device device = outputs_[0].tensor().device();
  for (const Item& output : outputs_) require_same_device(device, output.tensor());
  for (Item& input : inputs_) {
    const Tensor& tensor = input.tensor();
    if (!tensor.defined() || tensor.device() == device) continue;
    if (!tensor.device().is_cpu() || tensor.dim() != 0) require_same_device(device, tensor);
    Tensor copy = Tensor::allocate({}, tensor.dtype(), device);
    const int64_t size = item_size(tensor.dtype());
    copy_bytes(*copy.storage(), 0, *tensor.storage(), tensor.storage_offset() * size, size);
    input.held = owned_.emplace_back(std::move(copy));
  }
  return device;
}

// Copies any input that a write could change before it is read.
void Launch::separate_inputs(bool in_place_allowed) {
  for (const Item& output : outputs_) {
    require(output.tensor().is_contiguous() ||
                !repeats_elements(output.tensor().sizes(), output.tensor().strides()),
            "can't write to {} with strides {}, whose elements share memory; clone it first",
            output.tensor(), output.tensor().strides());
    for (Item& input : inputs_) {
      if (!input.tensor().defined() || in_separate_host_buffers(input.tensor(), output.tensor()) ||
          !may_overlap(input.tensor(), output.tensor())) {
        continue;
      }
      if (in_place_allowed && input.indexed == 0 &&
          same_elements(input.tensor(), output.tensor()) &&
          is_complex(input.tensor().dtype()) == is_complex(output.tensor().dtype())) {
        continue;
      }
      input.held = owned_.emplace_back(separate_copy(input.tensor()));
    }
  }
}

void Launch::add_operands(Task& task, const Item& item) {
  const int64_t rank = sizes_.ssize();
  const Operand blank;  // Copying it is faster than zeroing a whole one.
  Operand& operand = task.operands.emplace_back(blank);
  operand.sizes.resize(rank, 1);
  if (item.kind == Slot::Position) {
    operand.strides.append({position_strides_.data() + item.first, sizes_.size()});
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (operand.strides[axis] != 0) operand.sizes[axis] = sizes_[axis];
    }
    return;
  }
  const Tensor& tensor = item.tensor();
  const int64_t parts = part_count(tensor);
  operand.storage = tensor.storage().get();
  operand.dtype = primitive_dtype(tensor.dtype());
  operand.offset = tensor.storage_offset() * parts;
  operand.strides.resize(rank, 0);

  line_up(item, sizes_, row_, task.primitive, [&](int64_t axis, int64_t own) {
    operand.strides[axis] = tensor.strides()[own] * parts;
    if (operand.strides[axis] != 0 || sizes_[axis] == 0) operand.sizes[axis] = sizes_[axis];
  });
  if (item.indexed != 0) {
    const auto count = static_cast<size_t>(std::popcount(item.indexed));
    write_indexed(item, task.parameters.data());
    operand.stride_parameter = item.first + static_cast<int32_t>(count);
    operand.sizes.append({task.parameters.data() + item.first, count});
    operand.strides.append({task.parameters.data() + operand.stride_parameter, count});
  }
  if (parts == 2) {
    Operand imaginary = operand;
    ++imaginary.offset;
    task.operands.push_back(std::move(imaginary));
  }
}

void Launch::fill(Task& task) {
  task.sizes.append(sizes_);
  task.row = row_;
  task.parameters.append(parameters_);
  for (const Item& input : inputs_) add_operands(task, input);
  const size_t input_count = task.operands.size();
  for (const Item& output : outputs_) add_operands(task, output);
  task.output_count = task.operands.size() - input_count;
}

// Most calls have contiguous operands, and rows (if any) on the last axes. They need no merging.
bool Launch::run_flat(const Kernel& kernel) {
  const int64_t rank = sizes_.ssize();
  const int64_t outer_rank = row_ == 0 ? rank : std::countr_zero(row_);
  if (row_ != axis_range(outer_rank, rank) || random_parameter_ >= 0) return false;
  std::array<int64_t, 2> sizes{1, 1};
  for (int64_t axis = 0; axis < rank; ++axis) sizes[axis < outer_rank ? 0 : 1] *= sizes_[axis];
  const int64_t count = sizes[0] * sizes[1];
  const Device device = outputs_[0].tensor().device();
  if (count == 0 || device.is_meta()) return false;

  // A map has only the first axis, and a launch with one row only the second.
  const bool has_rows = kernel.primitive() != TENON_MAP;
  const size_t first = has_rows && sizes[0] == 1 ? 1 : 0;
  const std::array<int64_t, 2> per_element{sizes[1], 1};
  static constexpr std::array<int64_t, 2> kPerRow{1, 0};
  static constexpr std::array<int64_t, 2> kSingle{0, 0};

  constexpr size_t kMostOperands = 8;
  if (inputs_.size() + outputs_.size() > kMostOperands) return false;
  std::array<tenon_operand, kMostOperands> operands;
  std::array<uintptr_t, kMostOperands> begins;
  std::array<uintptr_t, kMostOperands> ends;
  size_t n = 0;
  for (const Span<Item> items : {Span<Item>(inputs_), Span<Item>(outputs_)}) {
    for (const Item& item : items) {
      const tenon_tensor* tensor = item.tensor().handle();
      if (tensor == nullptr || !tensor->contiguous || tensor->device != device ||
          item.indexed != 0 || tensor->dtype > DType::Float64 ||
          tensor->storage->is_placeholder()) {
        return false;
      }
      const int64_t* strides = per_element.data();
      if (item.kind == Slot::RowOutput) {
        if (tensor->numel != sizes[0]) return false;
        strides = kPerRow.data();
      } else if (Ints(tensor->sizes) != sizes_) {
        if (item.kind == Slot::Output || tensor->numel != 1) return false;
        strides = kSingle.data();
      }
      const int64_t size = item_size(tensor->dtype);
      operands[n] = {tensor->storage->buffer(), tensor->offset * size, strides + first};
      begins[n] = reinterpret_cast<uintptr_t>(operands[n].buffer) + operands[n].offset;
      ends[n] = begins[n] + tensor->numel * size;
      for (size_t i = 0; i < inputs_.size() && n >= inputs_.size(); ++i) {
        const bool in_place = !has_rows && begins[i] == begins[n] && ends[i] == ends[n] &&
                              operands[i].strides == operands[n].strides;
        if (begins[i] < ends[n] && begins[n] < ends[i] && !in_place) return false;
      }
      ++n;
    }
  }
  const Plan* plan = kernel.plan(device);
  if (plan == nullptr) return false;

  tenon_launch launch{.size = sizeof(tenon_launch),
                      .rank = has_rows && first == 0 ? 2U : 1U,
                      .row_rank = has_rows ? 1U : 0U,
                      .sizes = sizes.data() + first,
                      .operands = operands.data(),
                      .parameters = parameters_.data()};
  for (const Item& output : outputs_) output.tensor().storage()->note_write();
  if (!device.is_cpu()) {
    for (const Item& input : inputs_) input.tensor().storage()->use_on_current_stream();
    for (const Item& output : outputs_)
      launch.stream = output.tensor().storage()->use_on_current_stream();
  }
  plan->run(launch, device);
  return true;
}

void Launch::run(int primitive, const char* tag, Formula formula) {
  if (outputs_.empty()) return;
  if (keys_ != 0) [[unlikely]] {
    settle_keys();
  }
  const Kernel& kernel = Kernel::traced(primitive, tag, formula, signature_);
  const bool is_recorded = this_thread.recorder != nullptr;
  if (primitive != TENON_SCATTER && !is_recorded && run_flat(kernel)) return;
  const Device device = settle_device();
  separate_inputs(primitive == TENON_MAP);
  const bool runs_now = !is_recorded && !device.is_meta() && std::ranges::count(sizes_, 0) == 0;
  const Plan* plan = runs_now ? kernel.plan(device) : nullptr;
  if (plan == nullptr) {
    Task task;
    task.primitive = primitive;
    task.kernel = &kernel;
    task.device = device;
    task.random_parameter = random_parameter_;
    task.random_counters = random_counters_;
    task.generator = generator_;
    fill(task);
    return submit(task);
  }

  // What `submit` would do, without the cost of a Task.
  Unmerged launch{primitive, sizes_, row_, parameters_.data()};
  SmallVector<int64_t, 96> strides;
  strides.resize_for_overwrite(sizes_.size() * (inputs_.size() + outputs_.size()));
  std::ranges::fill(strides, 0);
  int64_t* next = strides.data();
  const auto add_operand = [&](const Item& item) {
    if (item.kind == Slot::Position) {
      launch.operands.emplace_back(nullptr, 0, position_strides_.data() + item.first);
      return;
    }
    const Tensor& tensor = item.tensor();
    const int64_t parts = part_count(tensor);
    line_up(item, sizes_, row_, primitive,
            [&](int64_t axis, int64_t own) { next[axis] = tensor.strides()[own] * parts; });
    write_indexed(item, parameters_.data());
    StorageBody& storage = *tensor.storage();
    if (!device.is_cpu() || storage.is_placeholder())
      launch.stream = storage.use_on_current_stream();
    const int64_t size = item_size(tensor.dtype());
    const int64_t offset = tensor.storage_offset() * size;
    launch.operands.emplace_back(storage.buffer(), offset, next);
    if (parts == 2) launch.operands.emplace_back(storage.buffer(), offset + size / 2, next);
    next += sizes_.size();
  };
  for (const Item& input : inputs_) add_operand(input);
  launch.first_output = launch.operands.size();
  for (const Item& output : outputs_) add_operand(output);
  for (const Item& output : outputs_) output.tensor().storage()->note_write();
  if (random_parameter_ >= 0) {
    const Generator::Draw draw = generator_.draw(random_counters_);
    parameters_[random_parameter_] = draw.key;
    parameters_[random_parameter_ + 1] = draw.first_counter;
  }
  run_coalesced(*plan, device, launch);
}

void launch_sort(const Tensor& keys, int64_t axis, bool descending, const Tensor& values,
                 const Tensor& indices) {
  require<TypeError>(keys.dtype() <= DType::Float64, "{} can't be sorted", keys.dtype());
  if (values.numel() == 0) return;
  if (const Tensor plain = plain_input(keys); !plain.is_same(keys)) {
    return launch_sort(plain, axis, descending, values, indices);
  }
  Task task;
  task.primitive = TENON_SORT;
  task.device = keys.device();
  task.sizes.append(keys.sizes());
  task.row = axis_bit(axis);
  task.descending = descending;
  task.output_count = 2;
  task.parameters.push_back(keys.dim() > 0 ? values.size(axis) : 1);
  for (const Tensor* tensor : {&keys, &values, &indices}) {
    require_same_device(task.device, *tensor);
    set_whole(task.add_operand(), *tensor);
  }
  submit(task);
}

void launch_copy(const Tensor& to, const Tensor& from) {
  if ((signs_of(to) | signs_of(from)) != 0) [[unlikely]] {
    return launch_signed_copy(to, from);
  }
  // As integers these need no decoding, and a NaN keeps its bits.
  if (to.dtype() == from.dtype() && (is_float8(to.dtype()) || to.dtype() == DType::Complex32)) {
    const auto bits = [](const Tensor& x) {
      return x.view_with(x.sizes(), x.strides(), x.storage_offset(),
                         is_float8(x.dtype()) ? DType::UInt8 : DType::Int32);
    };
    launch_copy(bits(to), bits(from));
    return;
  }
  Launch(to.sizes()).borrowing().input(from).output(to).map("copy", [](Trace& t) {
    t.output(0, t.input(0, t.output_dtype(0)));
  });
}

}  // namespace tenon
