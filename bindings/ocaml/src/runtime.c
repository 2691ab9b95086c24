/* Plugins, devices, streams, settings and models. */
#include "stubs.h"

/* Makes a call whose last argument is `&error`, and raises what it stores there. */
#define CHECKED(call)          \
  do {                         \
    tenon_error* error = NULL; \
    call;                      \
    raise_if(error);           \
  } while (0)

value tenon_ml_load_plugin(value path) {
  tenon_value devices;
  CHECKED(tenon_load_plugin(String_val(c_safe(path)), &devices, &error));
  return take_value(&devices);
}

value tenon_ml_unload_plugin(value name) {
  CAMLparam1(name);
  collect_everything();
  CHECKED(tenon_unload_plugin(String_val(c_safe(name)), &error));
  CAMLreturn(Val_unit);
}

value tenon_ml_list_devices(value unit) {
  (void)unit;
  tenon_value devices;
  CHECKED(tenon_list_devices(&devices, &error));
  return take_value(&devices);
}

value tenon_ml_device_find(value name) {
  tenon_device_code device;
  CHECKED(tenon_device_find(String_val(c_safe(name)), &device, &error));
  return Val_int(device);
}

value tenon_ml_device_name(value device) {
  char* text;
  CHECKED(tenon_device_name(Int_val(device), &text, &error));
  return take_text(text);
}

value tenon_ml_synchronize(value device) {
  CHECKED(UNLOCKED(tenon_synchronize(Int_val(device), &error)));
  return Val_unit;
}

value tenon_ml_live_bytes(value device) {
  int64_t live;
  CHECKED(tenon_memory_use(Int_val(device), &live, NULL, &error));
  return Val_long(live);
}

value tenon_ml_empty_cache(value device) {
  CHECKED(tenon_empty_cache(Int_val(device), &error));
  return Val_unit;
}

value tenon_ml_stream_create(value device) {
  tenon_stream* stream;
  CHECKED(tenon_stream_create(Int_val(device), &stream, &error));
  return after_call(new_handle(kStream, stream), false);
}

value tenon_ml_stream_current(value device) {
  tenon_stream* stream;
  CHECKED(tenon_stream_current(Int_val(device), &stream, &error));
  return new_handle(kStream, stream);
}

value tenon_ml_stream_wait(value stream, value other) {
  CHECKED(tenon_stream_wait(pointer_of(stream), pointer_of(other), &error));
  return Val_unit;
}

value tenon_ml_stream_synchronize(value stream) {
  CAMLparam1(stream);
  tenon_stream* awaited = pointer_of(stream);
  CHECKED(UNLOCKED(tenon_stream_synchronize(awaited, &error)));
  CAMLreturn(Val_unit);
}

/* Given an array of one Value.t: a Stream, a Bool for strictness, or for autocast a Dtype or
 * Nothing. */
value tenon_ml_scope_begin(value boxed) {
  Arena arena;
  open_arena(&arena);
  const tenon_value setting = *read_values(&arena, boxed);
  tenon_scope* scope;
  if (setting.kind == TENON_VALUE_OBJECT) {
    CHECKED(tenon_scope_begin_stream((tenon_stream*)setting.as.object, &scope, &error));
  } else if (setting.kind == TENON_VALUE_BOOL) {
    CHECKED(tenon_scope_begin_strict(setting.as.integer != 0, &scope, &error));
  } else {
    const bool off = setting.kind == TENON_VALUE_NONE;
    CHECKED(tenon_scope_begin_autocast(off ? TENON_NO_DTYPE : setting.as.integer, &scope, &error));
  }
  return caml_copy_nativeint((intnat)scope);
}

value tenon_ml_scope_end(value scope) {
  CHECKED(tenon_scope_end((tenon_scope*)Nativeint_val(scope), &error));
  return Val_unit;
}

value tenon_ml_thread_count(value unit) {
  (void)unit;
  return Val_int(tenon_thread_count());
}

value tenon_ml_set_thread_count(value count) {
  CHECKED(tenon_set_thread_count(Int_val(count), &error));
  return Val_unit;
}

value tenon_ml_manual_seed(value seed) {
  tenon_manual_seed(Long_val(seed));
  return Val_unit;
}

value tenon_ml_generator_create(value seed) {
  tenon_generator* generator;
  CHECKED(tenon_generator_create(Long_val(seed), &generator, &error));
  return new_handle(kGenerator, generator);
}

value tenon_ml_grad_enabled(value unit) {
  (void)unit;
  return Val_bool(tenon_grad_enabled());
}

value tenon_ml_set_grad_enabled(value enabled) {
  tenon_set_grad_enabled(Bool_val(enabled));
  return Val_unit;
}

static value load_model(value path, value device, value name, bool may_retry) {
  CAMLparam2(path, name);
  Arena arena;
  open_arena(&arena);
  c_safe(name);
  const char* path_text = copy_text(&arena, c_safe(path));
  const char* name_text = copy_text(&arena, name);
  tenon_model* model;
  tenon_error* error = NULL;
  UNLOCKED(tenon_model_load(path_text, Int_val(device), name_text, &model, &error));
  close_arena(&arena);
  if (may_retry && made_room(error)) CAMLreturn(load_model(path, device, name, false));
  raise_if(error);
  CAMLreturn(after_call(new_handle(kModel, model), true));
}

value tenon_ml_model_load(value path, value device, value name) {
  return load_model(path, device, name, true);
}

/* An array of Model.port. */
value tenon_ml_model_ports(value model, value of_inputs) {
  CAMLparam1(model);
  CAMLlocal3(array, name, type);
  tenon_model_info info;
  CHECKED(tenon_model_describe(pointer_of(model), &info, &error));
  const tenon_port* ports = Bool_val(of_inputs) ? info.inputs : info.outputs;
  array = caml_alloc(Bool_val(of_inputs) ? info.input_count : info.output_count, 0);
  for (size_t i = 0; i < Wosize_val(array); ++i) {
    name = caml_copy_string(ports[i].name);
    type = caml_copy_string(ports[i].type);
    const value port = caml_alloc_small(3, 0);
    Field(port, 0) = name;
    Field(port, 1) = type;
    Field(port, 2) = Val_bool(ports[i].frozen);
    Store_field(array, i, port);
  }
  CAMLreturn(array);
}

value tenon_ml_instance_create(value model) {
  CAMLparam1(model);
  const tenon_model* loaded = pointer_of(model);
  tenon_instance* instance;
  tenon_error* failure = NULL;
  UNLOCKED(tenon_instance_create(loaded, &instance, &failure));
  if (made_room(failure)) {
    CHECKED(UNLOCKED(tenon_instance_create(loaded, &instance, &error)));
  } else {
    raise_if(failure);
  }
  CAMLreturn(after_call(new_handle(kInstance, instance), true));
}

value tenon_ml_instance_reset(value instance) {
  CAMLparam1(instance);
  tenon_instance* changed = pointer_of(instance);
  CHECKED(UNLOCKED(tenon_instance_reset(changed, &error)));
  CAMLreturn(Val_unit);
}
