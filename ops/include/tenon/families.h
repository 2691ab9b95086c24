// The family of operators, a folder of `ops/`, that defines each schema.
#pragma once

#include <tenon/operator.h>

namespace tenon {

// A derived form is of its base's family. Empty if the catalogue gives it no definition.
std::string_view family_of(const Operator& op);

}  // namespace tenon
