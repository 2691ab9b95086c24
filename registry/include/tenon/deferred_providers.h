// Providers, without opening the plugins that a problem has no use for. Internal.
#pragma once

#include <tenon/providers.h>

namespace tenon {

// As the overload that opens every plugin with this primitive. One whose .extends file says
// PRIMITIVE:CONDITION is opened only if that is the condition here.
std::vector<const PrimitiveProvider*> primitive_providers(
    Device device, int primitive, std::optional<std::string_view> condition);

}  // namespace tenon
