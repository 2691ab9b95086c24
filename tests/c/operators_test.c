/* Every kind of argument and result, through the typed functions and by name. */
#include "checks.h"

static tenon_tensor* x; /* 0, 1, 2, 3 */
static tenon_tensor* y;

static void numbers_and_strings(void) {
  OK(tenon_aten_add_Tensor(x, x, TENON_INT_SCALAR(2), &y, &error));
  HOLDS(y, 0, 3, 6, 9);
  OK(tenon_aten_clamp(x, NULL, TENON_FLOAT_SCALAR(1.5), &y, &error));
  HOLDS(y, 0, 1, 1.5, 1.5);
  OK(tenon_aten_slice_Tensor(x, 0, TENON_SOME(int64_t, 1), NULL, 2, &y, &error));
  HOLDS(y, 1, 3);
  OK(tenon_aten_sort(x, -1, true, &y, NULL, &error));
  HOLDS(y, 3, 2, 1, 0);
  OK(tenon_aten_sort_stable(x, TENON_SOME(bool, true), -1, true, NULL, &y, &error));
  HOLDS(y, 3, 2, 1, 0);
  OK(tenon_aten_logit(x, TENON_SOME(double, 0.5), &y, &error));
  HOLDS(y, 0, 0, 0, 0);
  OK(tenon_aten_div_Scalar_mode(x, TENON_INT_SCALAR(2), "floor", &y, &error));
  HOLDS(y, 0, 0, 1, 1);
  OK(tenon_aten_div_Scalar_mode(x, TENON_INT_SCALAR(2), NULL, &y, &error));
  HOLDS(y, 0, 0.5, 1, 1.5);
}

static void lists(void) {
  tenon_tensor* const pair[] = {x, x};
  OK(tenon_aten_cat(pair, 2, 0, &y, &error));
  HOLDS(y, 0, 1, 2, 3, 0, 1, 2, 3);

  tenon_tensor* grid = counting(TENON_INTS(1, 2, 2));
  OK(tenon_aten_sum_dim_IntList(grid, TENON_INTS(0, 1), false, NULL, &y, &error));
  HOLDS(y, 2, 4);
  OK(tenon_aten_sum_dim_IntList(grid, NULL, 0, false, NULL, &y, &error));
  HOLDS(y, 6);
  OK(tenon_aten_upsample_nearest1d_vec(grid, NULL, 0, DOUBLES(2), &y, &error));
  HOLDS(y, 0, 0, 1, 1, 2, 2, 3, 3);

  tenon_tensor* indices[] = {NULL, NULL};
  OK(tenon_aten_ones(TENON_INTS(1), TENON_SOME(tenon_dtype, TENON_INT64), NULL, NULL, NULL,
                     &indices[1], &error));
  OK(tenon_aten_index_Tensor(grid, indices, 2, &y, &error));
  HOLDS(y, 2, 3);
  tenon_tensor_release(indices[1]);
  tenon_tensor_release(grid);

  const tenon_value scalars[] = {*TENON_INT_SCALAR(1), *TENON_FLOAT_SCALAR(0.5)};
  tenon_tensor_list sums;
  OK(tenon_aten__foreach_add_ScalarList(pair, 2, scalars, 2, &sums, &error));
  CHECK(sums.count == 2);
  y = tenon_tensor_retain(sums.items[1]);
  tenon_tensor_list_release(&sums);
  CHECK(sums.items == NULL);
  HOLDS(y, 0.5, 1.5, 2.5, 3.5);

  const bool mask[] = {false, false, true};
  tenon_tensor* one = counting(TENON_INTS(1));
  tenon_tensor* unwanted = x;
  OK(tenon_aten_native_layer_norm_backward(x, x, TENON_INTS(4), one, one, x, x, mask, 3, &unwanted,
                                           NULL, &y, &error));
  CHECK(unwanted == NULL);
  HOLDS(y, 0, 1, 2, 3);
  FAILS(tenon_aten_native_layer_norm_backward(x, x, TENON_INTS(4), one, one, x, x, mask, 2, NULL,
                                              NULL, NULL, &error),
        TYPE, "must have 3 items");
  tenon_tensor_release(one);

  const char* const names[] = {"rows", NULL};
  FAILS(tenon_aten_refine_names(x, names, 0, &y, &error), VALUE, "[*] can't become []");
  FAILS(tenon_aten_rename(x, names, 2, &y, &error), TYPE, "['rows', None]");
}

static void options_and_objects(void) {
  OK(tenon_aten_empty_memory_format(
      TENON_INTS(1, 2, 3, 4), TENON_SOME(tenon_dtype, TENON_INT16),
      TENON_SOME(int32_t, TENON_STRIDED), TENON_SOME(tenon_device_code, TENON_META),
      TENON_SOME(bool, false), TENON_SOME(int32_t, TENON_CHANNELS_LAST), &y, &error));
  const tenon_tensor_info info = info_of(y);
  CHECK(info.dtype == TENON_INT16 && info.device == TENON_META && info.strides[1] == 1);
  tenon_tensor_release(y);

  tenon_tensor* draws[2];
  for (int i = 0; i < 2; ++i) {
    tenon_generator* generator;
    OK(tenon_generator_create(7, &generator, &error));
    OK(tenon_aten_rand_generator(TENON_INTS(4), generator, NULL, NULL, NULL, NULL, &draws[i],
                                 &error));
    tenon_generator_release(generator);
  }
  bool same = false;
  OK(tenon_aten_equal(draws[0], draws[1], &same, &error));
  CHECK(same);
  OK(tenon_aten_set__source_Storage_storage_offset(draws[0], x, 1, TENON_INTS(2), TENON_INTS(2),
                                                   NULL, &error));
  HOLDS(draws[0], 1, 3);
  OK(tenon_aten_neg_out(x, draws[1], &y, &error));
  CHECK(y == draws[1]);
  tenon_tensor_release(y);
  HOLDS(draws[1], 0, -1, -2, -3);
}

static void results_that_are_no_tensors(void) {
  int64_t size = 0;
  OK(tenon_aten_size_int(x, 0, &size, &error));
  CHECK(size == 4);
  bool close = false;
  OK(tenon_aten_allclose(x, x, 0.0, 1e-8, false, &close, &error));
  CHECK(close);
  tenon_dtype dtype = TENON_NO_DTYPE;
  OK(tenon_aten_promote_types(TENON_INT8, TENON_UINT8, &dtype, &error));
  CHECK(dtype == TENON_INT16);

  tenon_value item;
  OK(tenon_aten_full(NULL, 0, TENON_COMPLEX_SCALAR(1, 2), NULL, NULL, NULL, NULL, &y, &error));
  OK(tenon_aten_item(y, &item, &error));
  CHECK(item.kind == TENON_VALUE_COMPLEX && item.as.parts[0] == 1 && item.as.parts[1] == 2);
  tenon_tensor_release(y);
  OK(tenon_aten_full(NULL, 0, TENON_BOOL_SCALAR(4), NULL, NULL, NULL, NULL, &y, &error));
  OK(tenon_aten_item(y, &item, &error));
  CHECK(item.kind == TENON_VALUE_BOOL && item.as.integer == 1);
  OK(tenon_aten__assert_async(y, &error));
  tenon_tensor_release(y);

  /* Only quantization's operators give a float. */
  double scale = 1;
  CHECK(tenon_aten_q_scale(x, &scale, NULL) != TENON_OK && scale == 0);
}

static void bad_arguments(void) {
  y = x;
  FAILS(tenon_aten_relu(NULL, &y, &error), TYPE, "aten::relu: 'self' must be Tensor, but is None");
  CHECK(y == NULL);
  CHECK(tenon_aten_relu(NULL, NULL, NULL) == TENON_ERROR_TYPE);
  FAILS(tenon_aten_mm(x, x, &y, &error), VALUE, "aten::mm: ");
  FAILS(tenon_aten_select_int(x, 0, 4, &y, &error), INDEX, "aten::select.int: ");
  FAILS(tenon_aten_add_Scalar(x, NULL, TENON_INT_SCALAR(1), &y, &error), TYPE, "'other'");
  const tenon_value tensor = tensor_value(x);
  FAILS(tenon_aten_mul_Scalar(x, &tensor, &y, &error), TYPE, "must be Scalar, but is float32[4]");
  FAILS(tenon_aten_gelu(x, NULL, &y, &error), TYPE, "'approximate'");
  FAILS(tenon_aten_view(x, NULL, 2, &y, &error), TYPE, "'size' is NULL, but has a count of 2");
  FAILS(tenon_aten_sum_dim_IntList(x, NULL, 1, false, NULL, &y, &error), TYPE, "'dim' is NULL");
  FAILS(tenon_aten_view(x, TENON_SOME(int64_t, 4), SIZE_MAX, &y, &error), VALUE, "a count of more");
  tenon_tensor* const gap[] = {x, NULL};
  FAILS(tenon_aten_cat(gap, 2, 0, &y, &error), TYPE, "'tensors' must be Tensor[]");
  FAILS(tenon_aten_view_dtype(x, 77, &y, &error), VALUE, "77 is not the code of a dtype");
  FAILS(tenon_aten_contiguous(x, -1, &y, &error), VALUE, "-1 is not the code of a memory format");
  FAILS(tenon_aten_zeros(NULL, 0, NULL, TENON_SOME(int32_t, 256), NULL, NULL, &y, &error), VALUE,
        "256 is not the code of a layout");
  const tenon_device_code unknown[] = {-1, 1, 200 << 16};
  for (int i = 0; i < 3; ++i) {
    FAILS(tenon_aten_zeros(NULL, 0, NULL, NULL, &unknown[i], NULL, &y, &error), DEVICE, "device");
  }
  FAILS(tenon_aten_record_stream(x, NULL, &error), TYPE, "'s' must be Stream");
  FAILS(tenon_aten_empty_memory_format(TENON_INTS((int64_t)1 << 58), NULL, NULL, NULL, NULL, NULL,
                                       &y, &error),
        OUT_OF_MEMORY, "cpu");
}

static void by_name(void) {
  const tenon_operator* sum;
  OK(tenon_operator_find("aten::sum.dim_IntList", &sum, &error));
  CHECK(tenon_operator_result_count(sum) == 1 && strstr(tenon_operator_schema(sum), "keepdim"));

  tenon_value result;
  tenon_value arguments[] = {tensor_value(x),
                             *TENON_INT_SCALAR(0),
                             {TENON_VALUE_DEFAULT, 0, {0}},
                             {TENON_VALUE_STRING, 5, {.text = "int32"}},
                             {TENON_VALUE_NONE, 0, {0}}};
  OK(tenon_operator_call(sum, arguments, 4, &result, 1, &error));
  CHECK(info_of(result.as.tensor).dtype == TENON_INT32);
  HOLDS(result.as.tensor, 6);
  arguments[1] = (tenon_value){TENON_VALUE_NONE, 9, {.integer = 9}};
  OK(tenon_operator_call(sum, arguments, 2, &result, 1, &error));
  HOLDS(result.as.tensor, 6);

  FAILS(tenon_operator_call(sum, arguments, 1, &result, 1, &error), TYPE, "'dim' is missing");
  CHECK(result.kind == TENON_VALUE_NONE);
  FAILS(tenon_operator_call(sum, arguments, 5, &result, 1, &error), TYPE, "takes 4 arguments");
  FAILS(tenon_operator_call(sum, arguments, 2, &result, 0, &error), TYPE, "has 1 results");
  FAILS(tenon_operator_call(sum, arguments, 2, NULL, 1, &error), TYPE, "'results' is NULL");
  FAILS(tenon_operator_call(sum, NULL, 2, &result, 1, &error), TYPE, "'arguments' is NULL");
  FAILS(tenon_operator_call(NULL, arguments, 2, &result, 1, &error), TYPE, "'op' is NULL");
  arguments[1] = (tenon_value){TENON_VALUE_LIST, 1, {.values = &arguments[1]}};
  FAILS(tenon_operator_call(sum, arguments, 2, &result, 1, &error), TYPE, "has a list where");
  arguments[1].kind = 99;
  FAILS(tenon_operator_call(sum, arguments, 2, &result, 1, &error), TYPE, "unknown kind 99");
  arguments[0].as.tensor = NULL;
  FAILS(tenon_call_by_name("aten::relu", arguments, 1, &result, 1, &error), TYPE, "'self' is NULL");
  FAILS(tenon_call_by_name("aten::nothing", NULL, 0, NULL, 0, &error), VALUE, "aten::nothing");
}

void test_operators(void) {
  x = counting(TENON_INTS(4));
  numbers_and_strings();
  lists();
  options_and_objects();
  results_that_are_no_tensors();
  bad_arguments();
  by_name();
  tenon_tensor_release(x);
}
