#include "confinement.h"

#include <tenon/generated/functions.h>

#include <algorithm>

namespace tenon::pt2 {
namespace {

// By function, so with every overload.
constexpr std::pair<std::string_view, std::string_view> kForbidden[] = {
    {"from_file", "open files"},
    {"_print", "write to standard output"},
    {"_backward", "change its caller's gradients"},
    {"pin_memory", "open other devices"},
    {"_pin_memory", "open other devices"},
};

bool mentions(const Operator& op, std::string_view word) {
  return op.schema->function().find(word) != std::string_view::npos;
}

bool resizes(const Operator& op) {
  const std::string_view function = op.schema->function();
  return mentions(op, "resize") || function == "set" || function == "set_";
}

}  // namespace

void confine_call(const Operator& op, std::span<NamedOperand> arguments, Device device) {
  for (const auto& [function, deed] : kForbidden) {
    require<FileError>(op.schema->function() != function, "a model may not {}, as {} does", deed,
                       op.name());
  }
  for (auto& [name, operand] : arguments) {
    const Argument* argument = std::ranges::find(op.schema->arguments, name, &Argument::name);
    if (argument == op.schema->arguments.end()) continue;
    // Naming a device opens its plugin, and pinning searches them all for one that can.
    if (name == "pin_memory") operand = Operand::of(false);
    if (argument->type != ArgumentType::Device) continue;
    require<FileError>(operand.is_literal(), "a model may not compute the device '{}'", name);
    if (operand.value.kind == TENON_VALUE_STRING) operand = Operand::of(device);
  }
}

// One that writes to an argument may first resize it, but of the in-place forms only addbmm_ does.
bool may_leave_views(const Operator& op) {
  const auto is_resizable = [&](const Argument& argument) {
    return argument.written && (argument.keyword_only || !op.schema->function().ends_with('_'));
  };
  return mentions(op, "as_strided") || mentions(op, "_reshape_alias") ||
         mentions(op, "slice_inverse") || resizes(op) || mentions(op, "addbmm_") ||
         std::ranges::any_of(op.schema->arguments, is_resizable);
}

bool leaves_memory_unwritten(const Operator& op) { return mentions(op, "empty") || resizes(op); }

void clear_new_memory(StorageBody& storage, int64_t start) {
  // Every backend has float32, whose zero is all zero bytes.
  const DType dtype = (start | storage.bytes()) % 4 == 0 ? DType::Float32 : DType::UInt8;
  const int64_t size = item_size(dtype);
  zero_(Tensor::on_storage(Storage::share(&storage), dtype, {(storage.bytes() - start) / size}, {1},
                           start / size));
}

}  // namespace tenon::pt2
