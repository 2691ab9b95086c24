/* Plugins, streams, scopes, models and files. */
#include <stdio.h>

#include "checks.h"

static tenon_tensor* y;

static const char* path_in(const char* folder, const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static void plugin_and_streams(const char* plugin) {
  tenon_value devices;
  tenon_device_code mock;
  FAILS(tenon_load_plugin("/absent/libtenon_x.so", NULL, &error), PLUGIN, "libtenon_x.so");
  OK(tenon_load_plugin(plugin, &devices, &error));
  OK(tenon_device_find("mock:0", &mock, &error));
  CHECK(devices.count > 0 && devices.as.values[0].as.integer == mock);
  tenon_value_release(&devices);

  const float values[] = {1, 2};
  tenon_tensor* x;
  OK(tenon_tensor_from_host(values, sizeof values, TENON_INTS(2), TENON_FLOAT32, mock, &x, &error));
  CHECK(info_of(x).data == NULL);

  tenon_stream* current;
  tenon_stream* side;
  tenon_scope* scope;
  tenon_value result;
  const tenon_value argument = tensor_value(x);
  OK(tenon_stream_current(mock, &current, &error));
  OK(tenon_stream_create(mock, &side, &error));
  OK(tenon_stream_wait(side, current, &error));
  OK(tenon_aten_record_stream(x, side, &error));
  OK(tenon_scope_begin_stream(side, &scope, &error));
  OK(tenon_call_by_name("mock::scale", &argument, 1, &result, 1, &error));
  OK(tenon_scope_end(scope, &error));
  OK(tenon_stream_synchronize(side, &error));
  HOLDS(result.as.tensor, 2, 4);
  tenon_stream_release(current);
  tenon_stream_release(side);

  OK(tenon_synchronize(mock, &error));
  FAILS(tenon_unload_plugin("mock", &error), PLUGIN, "still hold");
  tenon_tensor_release(x);
  OK(tenon_unload_plugin("mock", &error));
  FAILS(tenon_aten_zeros(NULL, 0, NULL, NULL, &mock, NULL, &y, &error), DEVICE, "unloaded");
}

static void settings(void) {
  tenon_tensor* x = counting(TENON_INTS(2, 2));
  tenon_scope* mixed;
  tenon_scope* strict;
  OK(tenon_scope_begin_autocast(TENON_BFLOAT16, &mixed, &error));
  OK(tenon_scope_begin_strict(true, &strict, &error));
  OK(tenon_aten_mm(x, x, &y, &error));
  CHECK(info_of(y).dtype == TENON_BFLOAT16);
  HOLDS(y, 2, 3, 6, 11);
  FAILS(tenon_scope_end(mixed, &error), VALUE, "innermost");
  OK(tenon_scope_end(strict, &error));
  OK(tenon_scope_end(mixed, &error));
  tenon_tensor_release(x);

  OK(tenon_set_thread_count(1, &error));
  CHECK(tenon_thread_count() == 1);
  FAILS(tenon_set_thread_count(-1, &error), VALUE, "-1");
}

static void model(const char* digits) {
  tenon_model* loaded;
  tenon_model_info info;
  tenon_instance* instance;
  FAILS(tenon_model_load(path_in(digits, "images.npy"), TENON_CPU, NULL, &loaded, &error), FILE,
        "images.npy");
  OK(tenon_model_load(path_in(digits, "digits.pt2"), TENON_CPU, NULL, &loaded, &error));
  OK(tenon_model_describe(loaded, &info, &error));
  CHECK(info.input_count == 1 && strcmp(info.inputs[0].name, "images") == 0);
  CHECK(info.output_count == 1 && info.state_count == 0);
  OK(tenon_instance_create(loaded, &instance, &error));
  tenon_model_release(loaded);

  const char* const name = "images";
  tenon_value input = tensor_value(counting(TENON_INTS(1, 8, 8)));
  tenon_value output;
  OK(tenon_instance_call(instance, &input, &name, 1, &output, 1, &error));
  CHECK(info_of(output.as.tensor).numel == 10);
  tenon_value_release(&output);
  FAILS(tenon_instance_call(instance, &input, NULL, 1, &output, 2, &error), TYPE, "1 outputs");
  tenon_value_release(&input);
  input = tensor_value(counting(TENON_INTS(1, 8, 7)));
  FAILS(tenon_instance_call(instance, &input, NULL, 1, &output, 1, &error), VALUE,
        "'images' is float32[1, 8, 7]");
  tenon_value_release(&input);
  OK(tenon_instance_reset(instance, &error));
  tenon_instance_release(instance);
}

static void files(const char* scratch) {
  const char* path = path_in(scratch, "saved.safetensors");
  const char* const name = "weight";
  tenon_tensor* x = counting(TENON_INTS(3));
  tenon_named_tensors* loaded;
  OK(tenon_save_safetensors(path, &name, &x, 1, &error));
  FAILS(tenon_save_safetensors(path, NULL, &x, 1, &error), TYPE, "'names' is NULL");
  tenon_tensor_release(x);
  OK(tenon_load_tensors(path, &loaded, &error));
  CHECK(loaded->count == 1 && strcmp(loaded->names[0], name) == 0);
  HOLDS(tenon_tensor_retain(loaded->tensors[0]), 0, 1, 2);
  tenon_named_tensors_release(loaded);
  CHECK(remove(path) == 0);
}

void test_runtime(const char* plugin, const char* digits, const char* scratch) {
  plugin_and_streams(plugin);
  settings();
  model(digits);
  files(scratch);
}
