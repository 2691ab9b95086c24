/* Errors, and the calls that compute: operators, models and gradients. */
#include <caml/callback.h>

#include "stubs.h"

void raise_if(tenon_error* error) {
  if (error == NULL) return;
  value fields[] = {Val_int(tenon_error_status(error) - TENON_ERROR_VALUE),
                    caml_copy_string(tenon_error_message(error))};
  tenon_error_release(error);
  caml_raise_with_args(*caml_named_value("Tenon.Error"), 2, fields);
}

value c_safe(value text) {
  if (!caml_string_is_c_safe(text)) caml_invalid_argument("Tenon: a name or path has a zero byte");
  return text;
}

value take_text(char* text) {
  const value copy = caml_copy_string(text);
  tenon_text_release(text);
  return copy;
}

bool made_room(tenon_error* error) {
  if (tenon_error_status(error) != TENON_ERROR_OUT_OF_MEMORY) return false;
  tenon_error_release(error);
  collect_everything();
  return true;
}

static const tenon_operator* find_operator(intnat number, value name) {
  static const tenon_operator* found[8192];
  const bool cached = (uintnat)number < sizeof found / sizeof found[0];
  if (cached && found[number] != NULL) return found[number];
  const tenon_operator* op;
  tenon_error* error = NULL;
  tenon_operator_find(String_val(c_safe(name)), &op, &error);
  raise_if(error);
  if (cached) found[number] = op;
  return op;
}

static value call_operator(const tenon_operator* op, bool is_quick, value boxed, bool may_retry) {
  CAMLparam1(boxed);
  CAMLlocal1(result);
  Arena arena;
  open_arena(&arena);
  const size_t count = Wosize_val(boxed);
  const size_t result_count = tenon_operator_result_count(op);
  const tenon_value* arguments = read_values(&arena, boxed);
  tenon_value* results = reserve(&arena, result_count * sizeof *results);
  tenon_error* error = NULL;
  const bool is_long = !is_quick && tenon_call_may_be_long(arguments, count);
  if (is_long) {
    const uint64_t writes = tenon_count_writes(arguments, count);
    UNLOCKED(tenon_operator_call(op, arguments, count, results, result_count, &error));
    may_retry = may_retry && error != NULL && tenon_count_writes(arguments, count) == writes;
  } else {
    tenon_operator_call(op, arguments, count, results, result_count, &error);
  }
  if (error == NULL) {
    result = result_count == 1 ? take_value(results) : take_values(results, result_count);
  }
  close_arena(&arena);
  if (is_long && may_retry && made_room(error)) CAMLreturn(call_operator(op, false, boxed, false));
  raise_if(error);
  CAMLreturn(after_call(result, is_long));
}

value tenon_ml_call(value number, value name, value is_quick, value boxed) {
  return call_operator(find_operator(Long_val(number), name), Bool_val(is_quick), boxed, true);
}

static value call_instance(value model, value instance, value names, value boxed, bool may_retry) {
  CAMLparam4(model, instance, names, boxed);
  CAMLlocal1(result);
  const size_t count = Wosize_val(boxed);
  for (size_t i = 0; i < count; ++i) c_safe(Field(names, i));
  tenon_model_info info;
  tenon_model_describe(pointer_of(model), &info, NULL);
  Arena arena;
  open_arena(&arena);
  const tenon_value* inputs = read_values(&arena, boxed);
  tenon_value* outputs = reserve(&arena, info.output_count * sizeof *outputs);
  const char** texts = reserve(&arena, count * sizeof *texts);
  for (size_t i = 0; i < count; ++i) {
    texts[i] = caml_string_length(Field(names, i)) > 0 ? copy_text(&arena, Field(names, i)) : NULL;
  }
  tenon_instance* called = pointer_of(instance);
  tenon_error* error = NULL;
  const uint64_t writes = tenon_count_writes(inputs, count);
  UNLOCKED(tenon_instance_call(called, inputs, texts, count, outputs, info.output_count, &error));
  may_retry = may_retry && info.state_count == 0 && tenon_count_writes(inputs, count) == writes;
  if (error == NULL) result = take_values(outputs, info.output_count);
  close_arena(&arena);
  if (may_retry && made_room(error))
    CAMLreturn(call_instance(model, instance, names, boxed, false));
  raise_if(error);
  CAMLreturn(after_call(result, true));
}

/* An empty name is for an input that is given by position. */
value tenon_ml_instance_call(value model, value instance, value names, value boxed) {
  return call_instance(model, instance, names, boxed, true);
}

/* The lists are Tensors: the outputs, as many gradients or none, and for `grad` the inputs. A pass
 * uses up its graph, so it can't be made again. */
value tenon_ml_differentiate(value boxed, value boxed_flags) {
  CAMLparam1(boxed);
  CAMLlocal1(result);
  Arena arena;
  open_arena(&arena);
  const tenon_value* lists = read_values(&arena, boxed);
  tenon_tensor* const* seeds = lists[1].count > 0 ? lists[1].as.tensors : NULL;
  const int32_t flags = Int_val(boxed_flags);
  tenon_error* error = NULL;
  if (Wosize_val(boxed) == 2) {
    UNLOCKED(tenon_backward(lists[0].as.tensors, seeds, lists[0].count, flags, &error));
  } else {
    const size_t count = lists[2].count;
    tenon_tensor** gradients = reserve(&arena, count * sizeof(tenon_tensor*));
    tenon_value* found = reserve(&arena, count * sizeof *found);
    UNLOCKED(tenon_grad(lists[0].as.tensors, seeds, lists[0].count, lists[2].as.tensors, count,
                        flags, gradients, &error));
    for (size_t i = 0; i < count; ++i) {
      found[i] = (tenon_value){TENON_VALUE_TENSOR, 0, {.tensor = gradients[i]}};
    }
    if (error == NULL) result = take_values(found, count);
  }
  close_arena(&arena);
  raise_if(error);
  CAMLreturn(after_call(result, true));
}
