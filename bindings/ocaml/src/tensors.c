/* Describing tensors, and exchanging them with Bigarrays and files. */
#include <caml/bigarray.h>

#include "stubs.h"

value tenon_ml_undefined(value unit) {
  (void)unit;
  return new_handle(kTensor, NULL);
}

value tenon_ml_defined(value tensor) { return Val_bool(pointer_of(tensor) != NULL); }

static value int_array(const int64_t* items, int64_t count) {
  const value array = caml_alloc(count, 0);
  for (int64_t i = 0; i < count; ++i) Field(array, i) = Val_long(items[i]);
  return array;
}

/* A Tensor_base.info. */
value tenon_ml_describe(value tensor) {
  CAMLparam1(tensor);
  CAMLlocal2(sizes, strides);
  tenon_tensor_info info;
  tenon_error* error = NULL;
  tenon_tensor_describe(pointer_of(tensor), &info, &error);
  raise_if(error);
  sizes = int_array(info.sizes, info.rank);
  strides = int_array(info.strides, info.rank);
  const value record = caml_alloc_small(5, 0);
  Field(record, 0) = sizes;
  Field(record, 1) = strides;
  Field(record, 2) = Val_int(info.dtype);
  Field(record, 3) = Val_int(info.device);
  Field(record, 4) = Val_bool(info.requires_grad);
  CAMLreturn(record);
}

value tenon_ml_to_string(value tensor) {
  CAMLparam1(tensor);
  tenon_tensor* printed = pointer_of(tensor);
  char* text;
  tenon_error* error = NULL;
  UNLOCKED(tenon_tensor_to_text(printed, &text, &error));
  raise_if(error);
  CAMLreturn(take_text(text));
}

value tenon_ml_share_bigarray(value array, value dtype) {
  struct caml_ba_array* header = Caml_ba_array_val(array);
  int64_t sizes[CAML_BA_MAX_NUM_DIMS];
  for (intnat i = 0; i < header->num_dims; ++i) sizes[i] = header->dim[i];
  tenon_tensor* tensor;
  tenon_error* error = NULL;
  tenon_tensor_borrow(header->data, caml_ba_byte_size(header), sizes, NULL, header->num_dims,
                      Int_val(dtype), drop_root, keep_root(array), &tensor, &error);
  raise_if(error);
  return after_call(new_handle(kTensor, tensor), false);
}

value tenon_ml_read(value tensor, value dtype, value array) {
  CAMLparam2(tensor, array);
  const tenon_value source = {TENON_VALUE_TENSOR, 0, {.tensor = pointer_of(tensor)}};
  void* data = Caml_ba_data_val(array);
  const size_t bytes = caml_ba_byte_size(Caml_ba_array_val(array));
  tenon_error* error = NULL;
  if (tenon_call_may_be_long(&source, 1)) {
    UNLOCKED(tenon_tensor_read(source.as.tensor, Int_val(dtype), data, bytes, &error));
  } else {
    tenon_tensor_read(source.as.tensor, Int_val(dtype), data, bytes, &error);
  }
  raise_if(error);
  CAMLreturn(Val_unit);
}

value tenon_ml_grad(value tensor) {
  tenon_tensor* gradient;
  tenon_error* error = NULL;
  tenon_tensor_grad(pointer_of(tensor), &gradient, &error);
  raise_if(error);
  return after_call(new_handle(kTensor, gradient), false);
}

value tenon_ml_set_grad(value tensor, value gradient) {
  tenon_error* error = NULL;
  tenon_tensor_set_grad(pointer_of(tensor), pointer_of(gradient), &error);
  raise_if(error);
  return Val_unit;
}

/* An array of names, and one of tensors. */
value tenon_ml_load_tensors(value path) {
  CAMLparam0();
  CAMLlocal3(names, tensors, item);
  Arena arena;
  open_arena(&arena);
  const char* text = copy_text(&arena, c_safe(path));
  tenon_named_tensors* loaded;
  tenon_error* error = NULL;
  UNLOCKED(tenon_load_tensors(text, &loaded, &error));
  close_arena(&arena);
  raise_if(error);
  names = caml_alloc(loaded->count, 0);
  tensors = caml_alloc(loaded->count, 0);
  for (size_t i = 0; i < loaded->count; ++i) {
    item = caml_copy_string(loaded->names[i]);
    Store_field(names, i, item);
    item = new_handle(kTensor, tenon_tensor_retain(loaded->tensors[i]));
    Store_field(tensors, i, item);
  }
  tenon_named_tensors_release(loaded);
  item = caml_alloc_small(2, 0);
  Field(item, 0) = names;
  Field(item, 1) = tensors;
  CAMLreturn(after_call(item, true));
}

value tenon_ml_save_safetensors(value path, value names, value tensors) {
  CAMLparam1(tensors);
  const size_t count = Wosize_val(tensors);
  for (size_t i = 0; i < count; ++i) c_safe(Field(names, i));
  Arena arena;
  open_arena(&arena);
  const char* text = copy_text(&arena, c_safe(path));
  const char** texts = reserve(&arena, count * sizeof *texts);
  tenon_tensor** handles = reserve(&arena, count * sizeof(tenon_tensor*));
  for (size_t i = 0; i < count; ++i) {
    texts[i] = copy_text(&arena, Field(names, i));
    handles[i] = pointer_of(Field(tensors, i));
  }
  tenon_error* error = NULL;
  UNLOCKED(tenon_save_safetensors(text, texts, handles, count, &error));
  close_arena(&arena);
  raise_if(error);
  CAMLreturn(Val_unit);
}
