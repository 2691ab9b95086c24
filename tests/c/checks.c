/* Usage: c_test MOCK_PLUGIN.so examples/digits SCRATCH_FOLDER */
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>

enum { kMostElements = 64 };

tenon_error* error;

void check(bool condition, const char* text, const char* file, int line) {
  if (condition) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  exit(1);
}

void check_status(tenon_status actual, tenon_status expected, const char* words, const char* file,
                  int line) {
  const char* message = tenon_error_message(error);
  check(actual == expected && tenon_error_status(error) == actual && strstr(message, words) != NULL,
        actual == TENON_OK ? "no error" : message, file, line);
  tenon_error_release(error);
  error = NULL;
}

bool holds(tenon_tensor* tensor, const double* values, size_t count) {
  double actual[kMostElements];
  OK(tenon_tensor_read(tensor, TENON_FLOAT64, actual, count * sizeof *actual, &error));
  tenon_tensor_release(tensor);
  while (count > 0 && actual[count - 1] == values[count - 1]) --count;
  return count == 0;
}

tenon_tensor* counting(const int64_t* sizes, size_t rank) {
  float values[kMostElements];
  size_t count = 1;
  for (size_t i = 0; i < rank; ++i) count *= (size_t)sizes[i];
  for (size_t i = 0; i < count; ++i) values[i] = (float)i;
  tenon_tensor* tensor;
  OK(tenon_tensor_from_host(values, count * sizeof *values, sizes, rank, TENON_FLOAT32, TENON_CPU,
                            &tensor, &error));
  return tensor;
}

tenon_tensor_info info_of(tenon_tensor* tensor) {
  tenon_tensor_info info;
  OK(tenon_tensor_describe(tensor, &info, &error));
  return info;
}

tenon_value tensor_value(tenon_tensor* tensor) {
  return (tenon_value){TENON_VALUE_TENSOR, 0, {.tensor = tensor}};
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  test_operators();
  test_tensors();
  test_runtime(argv[1], argv[2], argv[3]);
  return 0;
}
