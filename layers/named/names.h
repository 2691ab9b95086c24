// What the parts of the Named layer share.
#pragma once

#include <tenon/key_handlers.h>
#include <tenon/named.h>

#include <span>

namespace tenon::named {

// The names in an argument, which is one name or a list. None stands for `rank` unnamed dimensions.
Names names_in(const Value& value, int64_t rank = 0);
// An error if there is no such dimension.
int64_t axis_named(const Names& names, std::string_view name);
// The names of tensors that are lined up at their last dimensions. An error if they disagree.
Names unified(Tensors tensors);
// "[rows, *]"
std::string to_string(const Names& names);

// Defines each overload that takes a Dimname, and has a defined twin that takes a position.
void derive_from_positional(std::span<Operator> operators);
// Whether that rule defined it.
bool resolves_names(const Operator& op);

// The key's handler.
void carry_names(const Operator& op, const Value* arguments, Results& results);

}  // namespace tenon::named
