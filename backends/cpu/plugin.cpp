// The entry point. The core owns host memory, so this plugin adds primitives and no device.
#include <tenon/plugin.h>

#include <tenon/plugin/guard.hpp>

#include "drivers/primitives.hpp"
#include "fft/fft.hpp"
#include "lapack/factorization.hpp"
#include "matmul.hpp"
#include "panels/primitives.hpp"
#include "sort/sort.hpp"

namespace tenon::cpu {
namespace {

constexpr const tenon_primitive* kPrimitives[] = {
    &map_primitive,
    &reduce_primitive,
    &scan_primitive,
    &scatter_primitive,
    &matmul_primitive,
    &sort_primitive,
    &fft_primitive,
    &factorization_primitive,
    &panels::convolution_primitive,
    &panels::attention_primitive,
    nullptr,
};

constexpr tenon_plugin kPlugin = {
    .size = sizeof(tenon_plugin),
    .abi_major = TENON_ABI_MAJOR,
    .abi_minor = TENON_ABI_MINOR,
    .name = "cpu",
    .description = "The host's processors, through Highway, Xbyak, SLEEF and OpenBLAS",
    .primitives = kPrimitives,
};

}  // namespace
}  // namespace tenon::cpu

tenon_status tenon_plugin_init(const tenon_host* host, const tenon_plugin** plugin) {
  tenon::plugin::host = host;
  *plugin = &tenon::cpu::kPlugin;
  return TENON_OK;
}
