/* Between Value.t and tenon_value. */
#include <stdlib.h>
#include <string.h>

#include "stubs.h"

/* Value.t's constructors, in its order. */
enum { kNothing, kDefault };
enum {
  kTensorTag,
  kBoolTag,
  kIntTag,
  kInt64Tag,
  kFloatTag,
  kComplexTag,
  kStringTag,
  kDtypeTag,
  kDeviceTag,
  kLayoutTag,
  kMemoryFormatTag,
  kIntsTag,
  kTensorsTag,
  kListTag,
  kGeneratorTag,
  kStreamTag
};

struct Overflow {
  struct Overflow* next;
  int64_t space[];
};

void close_arena(Arena* arena) {
  while (arena->overflow != NULL) {
    struct Overflow* next = arena->overflow->next;
    free(arena->overflow);
    arena->overflow = next;
  }
}

void* reserve(Arena* arena, size_t bytes) {
  const size_t words = (bytes + sizeof(int64_t) - 1) / sizeof(int64_t);
  if (words <= sizeof arena->space / sizeof(int64_t) - arena->used) {
    arena->used += words;
    return arena->space + arena->used - words;
  }
  struct Overflow* block = malloc(sizeof *block + bytes);
  if (block == NULL) {
    close_arena(arena);
    caml_raise_out_of_memory();
  }
  block->next = arena->overflow;
  arena->overflow = block;
  return block->space;
}

const char* copy_text(Arena* arena, value text) {
  const size_t bytes = caml_string_length(text) + 1;
  return memcpy(reserve(arena, bytes), String_val(text), bytes);
}

static void read_value(Arena* arena, value boxed, tenon_value* out, int depth);

static void read_list(Arena* arena, value list, tenon_value* out, int32_t kind, int depth) {
  out->kind = kind;
  for (value rest = list; rest != Val_emptylist; rest = Field(rest, 1)) ++out->count;
  /* The C API refuses a list of lists, so its items needn't be read. */
  if (depth > 0) return;
  const size_t item_bytes = kind == TENON_VALUE_LIST ? sizeof(tenon_value) : sizeof(int64_t);
  void* items = reserve(arena, out->count * item_bytes);
  out->as.object = items;
  for (size_t i = 0; i < out->count; ++i, list = Field(list, 1)) {
    const value item = Field(list, 0);
    if (kind == TENON_VALUE_INTS) ((int64_t*)items)[i] = Long_val(item);
    if (kind == TENON_VALUE_TENSORS) ((tenon_tensor**)items)[i] = pointer_of(item);
    if (kind == TENON_VALUE_LIST) read_value(arena, item, (tenon_value*)items + i, depth + 1);
  }
}

static void read_value(Arena* arena, value boxed, tenon_value* out, int depth) {
  *out = (tenon_value){TENON_VALUE_NONE, 0, {0}};
  if (Is_long(boxed)) {
    if (Int_val(boxed) == kDefault) out->kind = TENON_VALUE_DEFAULT;
    return;
  }
  const value field = Field(boxed, 0);
  const int tag = Tag_val(boxed);
  switch (tag) {
    case kTensorTag:
      out->as.tensor = pointer_of(field);
      if (out->as.tensor != NULL) out->kind = TENON_VALUE_TENSOR;
      break;
    case kBoolTag: *out = (tenon_value){TENON_VALUE_BOOL, 0, {.integer = Bool_val(field)}}; break;
    case kIntTag: *out = (tenon_value){TENON_VALUE_INT, 0, {.integer = Long_val(field)}}; break;
    case kInt64Tag: *out = (tenon_value){TENON_VALUE_INT, 0, {.integer = Int64_val(field)}}; break;
    case kFloatTag: *out = (tenon_value){TENON_VALUE_FLOAT, 0, {.real = Double_val(field)}}; break;
    case kComplexTag:
      *out = *TENON_COMPLEX_SCALAR(Double_field(field, 0), Double_field(field, 1));
      break;
    case kStringTag:
      *out = (tenon_value){
          TENON_VALUE_STRING, caml_string_length(field), {.text = copy_text(arena, field)}};
      break;
    case kIntsTag: read_list(arena, field, out, TENON_VALUE_INTS, depth); break;
    case kTensorsTag: read_list(arena, field, out, TENON_VALUE_TENSORS, depth); break;
    case kListTag: read_list(arena, field, out, TENON_VALUE_LIST, depth); break;
    case kGeneratorTag:
    case kStreamTag:
      *out = (tenon_value){TENON_VALUE_OBJECT,
                           tag == kStreamTag ? TENON_OBJECT_STREAM : TENON_OBJECT_GENERATOR,
                           {.object = pointer_of(field)}};
      break;
    default: /* The four kinds of code are in the same order on both sides. */
      *out = (tenon_value){TENON_VALUE_DTYPE + tag - kDtypeTag, 0, {.integer = Long_val(field)}};
  }
}

tenon_value* read_values(Arena* arena, value array) {
  const size_t count = Wosize_val(array);
  tenon_value* values = reserve(arena, count * sizeof *values);
  for (size_t i = 0; i < count; ++i) read_value(arena, Field(array, i), values + i, 0);
  return values;
}

static value construct(int tag, value field) {
  CAMLparam1(field);
  const value block = caml_alloc_small(1, tag);
  Field(block, 0) = field;
  CAMLreturn(block);
}

static tenon_value item_of(const tenon_value* list, size_t i) {
  switch (list->kind) {
    case TENON_VALUE_INTS: return *TENON_INT_SCALAR(list->as.integers[i]);
    case TENON_VALUE_FLOATS: return *TENON_FLOAT_SCALAR(list->as.reals[i]);
    case TENON_VALUE_BOOLS: return *TENON_BOOL_SCALAR(list->as.bytes[i]);
    case TENON_VALUE_TENSORS:
      return (tenon_value){TENON_VALUE_TENSOR, 0, {.tensor = list->as.tensors[i]}};
    default: return list->as.values[i];
  }
}

static value copy_value(const tenon_value* given);

/* Any kind of list becomes a List. */
static value copy_list(const tenon_value* given) {
  CAMLparam0();
  CAMLlocal2(list, head);
  list = Val_emptylist;
  for (size_t i = given->count; i-- > 0;) {
    const tenon_value item = item_of(given, i);
    head = copy_value(&item);
    const value cell = caml_alloc_small(2, 0);
    Field(cell, 0) = head;
    Field(cell, 1) = list;
    list = cell;
  }
  CAMLreturn(construct(kListTag, list));
}

static value copy_value(const tenon_value* given) {
  const int64_t integer = given->as.integer;
  switch (given->kind) {
    case TENON_VALUE_TENSOR:
      return construct(kTensorTag, new_handle(kTensor, tenon_tensor_retain(given->as.tensor)));
    case TENON_VALUE_BOOL: return construct(kBoolTag, Val_bool(integer));
    case TENON_VALUE_INT:
      if (integer >= Min_long && integer <= Max_long) return construct(kIntTag, Val_long(integer));
      return construct(kInt64Tag, caml_copy_int64(integer));
    case TENON_VALUE_FLOAT: return construct(kFloatTag, caml_copy_double(given->as.real));
    case TENON_VALUE_COMPLEX: {
      const value parts = caml_alloc_small(2 * Double_wosize, Double_array_tag);
      Store_double_flat_field(parts, 0, given->as.parts[0]);
      Store_double_flat_field(parts, 1, given->as.parts[1]);
      return construct(kComplexTag, parts);
    }
    case TENON_VALUE_STRING:
      return construct(kStringTag, caml_alloc_initialized_string(given->count, given->as.text));
    case TENON_VALUE_DTYPE:
    case TENON_VALUE_DEVICE:
    case TENON_VALUE_LAYOUT:
    case TENON_VALUE_MEMORY_FORMAT:
      return construct(kDtypeTag + given->kind - TENON_VALUE_DTYPE, Val_long(integer));
    case TENON_VALUE_NONE:
    case TENON_VALUE_OBJECT: return Val_int(kNothing); /* No operator gives an object. */
    default: return copy_list(given);
  }
}

value take_value(tenon_value* owned) {
  if (owned->kind == TENON_VALUE_TENSOR) {
    return construct(kTensorTag, new_handle(kTensor, owned->as.tensor));
  }
  const value copy = copy_value(owned);
  tenon_value_release(owned);
  return copy;
}

value take_values(tenon_value* owned, size_t count) {
  const value list = copy_list(&(tenon_value){TENON_VALUE_LIST, count, {.values = owned}});
  for (size_t i = 0; i < count; ++i) tenon_value_release(owned + i);
  return list;
}
