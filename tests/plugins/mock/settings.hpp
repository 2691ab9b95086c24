// What the mock device offers, as the environment chose when the plugin was loaded.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mock {

struct Settings {
  // TENON_MOCK_PRIMITIVES, as in "map,sort". A bit for each. Default: all six. Setting
  // TENON_MOCK_ATTENTION adds that routine.
  uint32_t primitives;
  uint32_t dtypes;      // TENON_MOCK_DTYPES, as in "bool,float32". A bit for each. Default: all.
  size_t memory_limit;  // TENON_MOCK_MEMORY: bytes on each device. Default: 4 GiB.
};

Settings settings_from_environment();

inline Settings settings;

}  // namespace mock
