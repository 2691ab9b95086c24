// The name of a catalogue operator's function in the C API.
#pragma once

#include <tenon/schema.h>

#include <algorithm>

namespace tenon {

// "aten::add.Tensor" is "tenon_aten_add_Tensor". No other schema affects it, so it never changes.
inline std::string c_name(const Schema& schema) {
  std::string name = std::string("tenon_") + schema.name;
  name.replace(name.find("::"), 2, "_");
  std::ranges::replace(name, '.', '_');
  return name;
}

}  // namespace tenon
