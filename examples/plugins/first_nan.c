/* A plugin that adds a layer: it stops at the first operator whose result holds a NaN.
 *
 *   cc -shared -fPIC first_nan.c $(pkg-config --cflags --libs tenon-plugin) -o libtenon_nan.so
 *   TENON_PLUGIN_PATH=. tenon run model.pt2 --input inputs.safetensors --layer first_nan
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/plugin.h>

static const tenon_host* host;

static tenon_status inspect(const tenon_tensor* tensor, uint32_t result) {
  tenon_view view = {.size = sizeof view};
  host->view(tensor, &view);
  if (view.layout.dtype < TENON_FLOAT16 || view.layout.dtype > TENON_FLOAT64) return TENON_OK;
  size_t count = 1;
  for (uint32_t axis = 0; axis < view.layout.rank; ++axis) count *= view.layout.sizes[axis];
  if (count == 0) return TENON_OK;

  float* values = calloc(count, sizeof *values);
  if (values == NULL) return host->fail(TENON_ERROR_OUT_OF_MEMORY, "calloc failed");
  tenon_status status = host->read(tensor, TENON_FLOAT32, values);
  for (size_t i = 0; i < count && status == TENON_OK; ++i) {
    if (!isnan(values[i])) continue;
    char message[96];
    snprintf(message, sizeof message, "result %u has a NaN, at element %zu", result, i);
    status = host->fail(TENON_ERROR_VALUE, message);
  }
  free(values);
  return status;
}

static tenon_status run(const tenon_call* call) {
  tenon_status status = host->proceed(call);
  if (strstr(call->name, "empty") != NULL) return status; /* Its elements mean nothing yet. */
  for (uint32_t r = 0; r < call->result_count && status == TENON_OK; ++r) {
    const tenon_value* result = &call->results[r];
    if (result->kind == TENON_VALUE_TENSOR) status = inspect(result->as.tensor, r);
    if (result->kind != TENON_VALUE_TENSORS) continue;
    for (uint32_t i = 0; i < result->count && status == TENON_OK; ++i) {
      if (result->as.tensors[i] != NULL) status = inspect(result->as.tensors[i], r);
    }
  }
  return status;
}

tenon_status tenon_plugin_init(const tenon_host* given, const tenon_plugin** plugin) {
  static const tenon_layer layer = {sizeof layer, "first_nan", run};
  static const tenon_layer* const layers[] = {&layer, NULL};
  static const tenon_plugin description = {.size = sizeof description,
                                           .abi_major = TENON_ABI_MAJOR,
                                           .abi_minor = TENON_ABI_MINOR,
                                           .name = "nan",
                                           .description = "Stops at the first NaN",
                                           .layers = layers};
  host = given;
  *plugin = &description;
  return TENON_OK;
}
