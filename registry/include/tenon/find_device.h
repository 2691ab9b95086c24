// Finding a device by what it can do, for callers that don't name one. Internal.
#pragma once

#include <tenon/device.h>
#include <tenon/plugin.h>

#include <functional>
#include <optional>

namespace tenon {

// Number 0 of the first such kind. If none is loaded, it opens every plugin that it can find.
std::optional<Device> find_device(const std::function<bool(const tenon_device&)>& wanted);

}  // namespace tenon
