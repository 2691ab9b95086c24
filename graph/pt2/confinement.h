// What keeps a model, which nobody has vouched for, to its own tensors.
#pragma once

#include <span>

#include "program.h"

namespace tenon::pt2 {

// Refuses a call that would reach outside the model, and gives it `device` for any that it names.
void confine_call(const Operator& op, std::span<NamedOperand> arguments, Device device);

// Whether it can reach parts of an argument's storage that aren't the argument's elements.
bool may_leave_views(const Operator& op);

// Whether it makes memory and doesn't write all of it.
bool leaves_memory_unwritten(const Operator& op);
// For `fill_new_memory`. A recording drops the work if all of the storage is then overwritten.
void clear_new_memory(StorageBody& storage, int64_t start);

}  // namespace tenon::pt2
