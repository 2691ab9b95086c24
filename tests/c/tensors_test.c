/* Exchanging memory, and accounting for it. */
#include <dlpack/dlpack.h>
#include <pthread.h>

#include "checks.h"

static tenon_tensor* y;

static void count_call(void* counter) { ++*(int*)counter; }

static void host_memory(void) {
  tenon_tensor* x = counting(TENON_INTS(2, 3));
  OK(tenon_aten_t(x, &y, &error));
  const tenon_tensor_info info = info_of(y);
  CHECK(info.rank == 2 && info.sizes[0] == 3 && info.strides[1] == 3 && info.numel == 6);
  CHECK(!info.contiguous && info.writable && info.data == info_of(x).data);
  HOLDS(y, 0, 3, 1, 4, 2, 5);

  char* text;
  OK(tenon_tensor_to_text(x, &text, &error));
  CHECK(strstr(text, "3") != NULL && strstr(text, "5") != NULL);
  tenon_text_release(text);

  float few[5] = {0};
  FAILS(tenon_tensor_read(x, TENON_FLOAT32, few, sizeof few, &error), VALUE, "has 24 bytes");
  FAILS(tenon_tensor_read(x, TENON_FLOAT32, NULL, 24, &error), TYPE, "'data' is NULL");
  FAILS(tenon_tensor_read(NULL, TENON_FLOAT32, few, 4, &error), TYPE, "'tensor' is NULL");
  FAILS(
      tenon_tensor_from_host(few, sizeof few, TENON_INTS(6), TENON_FLOAT32, TENON_CPU, &y, &error),
      VALUE, "but the memory has 20");
  FAILS(tenon_tensor_describe(x, NULL, &error), TYPE, "'info' is NULL");
  tenon_tensor_release(x);
}

static void borrowed_memory(void) {
  float data[] = {0, 1, 2, 3};
  int deleted = 0;
  const int64_t two[] = {2};
  tenon_tensor* x;
  OK(tenon_tensor_borrow(data, sizeof data, two, two, 1, TENON_FLOAT32, count_call, &deleted, &x,
                         &error));
  OK(tenon_aten_alias(x, &y, &error));
  tenon_tensor_release(x);
  OK(tenon_aten_fill__Scalar(y, TENON_INT_SCALAR(7), NULL, &error));
  CHECK(deleted == 0 && data[1] == 1 && data[2] == 7);
  tenon_tensor_release(y);
  CHECK(deleted == 1);

  FAILS(tenon_tensor_borrow(data, 8, two, two, 1, TENON_FLOAT32, count_call, &deleted, &x, &error),
        VALUE, "bytes");
  CHECK(deleted == 2);
  FAILS(tenon_tensor_borrow(data, 8, two, TENON_INTS(-1), TENON_FLOAT32, NULL, NULL, &x, &error),
        VALUE, "-1");
  const int64_t too_many[TENON_MAX_RANK + 1] = {0};
  FAILS(tenon_tensor_borrow(data, 8, too_many, NULL, TENON_MAX_RANK + 1, TENON_FLOAT32, NULL, NULL,
                            &x, &error),
        VALUE, "65");
  FAILS(
      tenon_tensor_borrow((char*)data + 1, 8, two, NULL, 1, TENON_FLOAT32, NULL, NULL, &x, &error),
      VALUE, "aligned");
}

static void dlpack(void) {
  DLManagedTensorVersioned* array;
  tenon_tensor* x = counting(TENON_INTS(2, 2));
  OK(tenon_tensor_to_dlpack(x, NULL, &array, &error));
  CHECK(array->dl_tensor.data == info_of(x).data && array->dl_tensor.dtype.bits == 32);
  tenon_tensor_release(x);
  array->flags |= DLPACK_FLAG_BITMASK_READ_ONLY;
  OK(tenon_tensor_from_dlpack(array, &y, &error));
  FAILS(tenon_aten_zero_(y, NULL, &error), VALUE, "read-only");
  OK(tenon_tensor_to_dlpack(y, NULL, &array, &error));
  HOLDS(y, 0, 1, 2, 3);
  array->dl_tensor.dtype.lanes = 4;
  FAILS(tenon_tensor_from_dlpack(array, &y, &error), TYPE, "4 lanes");
  FAILS(tenon_tensor_from_dlpack(NULL, &y, &error), TYPE, "'array' is NULL");
}

static int64_t live_bytes(void) {
  int64_t live;
  OK(tenon_memory_use(TENON_CPU, &live, NULL, &error));
  return live;
}

static void* release_tensor(void* tensor) {
  tenon_tensor_release(tensor);
  return NULL;
}

static void accounting(void) {
  const int64_t before = live_bytes();
  tenon_tensor* x;
  OK(tenon_aten_zeros(TENON_INTS(1 << 18), NULL, NULL, NULL, NULL, &x, &error));
  CHECK(tenon_tensor_claim_bytes(x) == 1 << 20 && live_bytes() >= before + (1 << 20));
  OK(tenon_aten_narrow(x, 0, 0, 8, &y, &error));
  CHECK(tenon_tensor_claim_bytes(y) == 0 && tenon_tensor_claim_bytes(NULL) == 0);

  const tenon_value arguments[] = {tensor_value(y), tensor_value(NULL), tensor_value(x)};
  CHECK(!tenon_call_may_be_long(arguments, 2) && tenon_call_may_be_long(arguments, 3));
  const int64_t large[] = {100, 100};
  const tenon_value shape = {TENON_VALUE_INTS, 2, {.integers = large}};
  CHECK(tenon_call_may_be_long(&shape, 1));
  const uint64_t writes = tenon_count_writes(arguments, 2);
  OK(tenon_aten_neg_(x, NULL, &error));
  CHECK(tenon_count_writes(arguments, 2) != writes);

  CHECK(tenon_tensor_claim_bytes(x) == 0);
  tenon_tensor_release(x);
  pthread_t finalizer;
  CHECK(pthread_create(&finalizer, NULL, release_tensor, y) == 0);
  CHECK(pthread_join(finalizer, NULL) == 0 && live_bytes() == before);
  int64_t cached;
  OK(tenon_empty_cache(TENON_CPU, &error));
  OK(tenon_memory_use(TENON_CPU, NULL, &cached, &error));
  CHECK(cached == 0);
}

static void gradients(void) {
  tenon_tensor* x = counting(TENON_INTS(2));
  tenon_tensor* seed = counting(TENON_INTS(2));
  tenon_tensor* cube;
  OK(tenon_aten_requires_grad_(x, true, NULL, &error));
  OK(tenon_aten_pow_Tensor_Scalar(x, TENON_INT_SCALAR(3), &cube, &error));
  CHECK(info_of(cube).requires_grad);

  OK(tenon_backward(&cube, &seed, 1, TENON_RETAIN_GRAPH, &error));
  OK(tenon_tensor_grad(x, &y, &error));
  HOLDS(y, 0, 3);
  OK(tenon_tensor_set_grad(x, NULL, &error));
  OK(tenon_tensor_grad(x, &y, &error));
  CHECK(y == NULL);

  tenon_tensor* slope;
  OK(tenon_grad(&cube, &seed, 1, &x, 1, TENON_CREATE_GRAPH, &slope, &error));
  OK(tenon_grad(&slope, &seed, 1, &x, 1, 0, &y, &error));
  HOLDS(y, 0, 6);
  FAILS(tenon_backward(&cube, NULL, 1, 8, &error), VALUE, "unknown bits");
  y = NULL;
  FAILS(tenon_backward(&y, NULL, 1, 0, &error), TYPE, "an item of 'outputs' is NULL");

  tenon_set_grad_enabled(false);
  OK(tenon_aten_neg(x, &y, &error));
  CHECK(!tenon_grad_enabled() && !info_of(y).requires_grad);
  tenon_set_grad_enabled(true);
  tenon_tensor* const all[] = {x, y, seed, cube, slope};
  for (int i = 0; i < 5; ++i) tenon_tensor_release(all[i]);
}

void test_tensors(void) {
  host_memory();
  borrowed_memory();
  dlpack();
  accounting();
  gradients();
}
