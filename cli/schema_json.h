// An operator's signature, as a generator of bindings needs it.
#pragma once

#include <tenon/operator.h>

namespace tenon::cli {

// The members `c_name`, `arguments` and `results` of a JSON object.
std::string schema_members(const Operator& op);

}  // namespace tenon::cli
