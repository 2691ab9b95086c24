/* These tests are in C, since the header's macros and its C99 are part of what they test. */
#ifndef TENON_TESTS_CHECKS_H
#define TENON_TESTS_CHECKS_H

#include <string.h>
#include <tenon/c_api.h>

extern tenon_error* error;

#define WHERE __FILE__, __LINE__
#define CHECK(condition) check(condition, #condition, WHERE)
#define OK(call) check_status(call, TENON_OK, "", WHERE)
#define FAILS(call, status, words) check_status(call, TENON_ERROR_##status, words, WHERE)
#define DOUBLES(...) \
  (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}) / sizeof(double)
/* Compares a tensor's elements, and releases it. */
#define HOLDS(tensor, ...) check(holds(tensor, DOUBLES(__VA_ARGS__)), #__VA_ARGS__, WHERE)

void check(bool condition, const char* text, const char* file, int line);
void check_status(tenon_status actual, tenon_status expected, const char* words, const char* file,
                  int line);
bool holds(tenon_tensor* tensor, const double* values, size_t count);

/* Float32, with the values 0, 1, ... */
tenon_tensor* counting(const int64_t* sizes, size_t rank);
tenon_tensor_info info_of(tenon_tensor* tensor);
tenon_value tensor_value(tenon_tensor* tensor);

void test_operators(void);
void test_tensors(void);
void test_runtime(const char* plugin, const char* digits, const char* scratch);

#endif
