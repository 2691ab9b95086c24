/* Loads a plugin, then runs the digits model and trains a small network on its device.
 * Usage: digits examples/digits [PLUGIN.so] */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/c_api.h>

enum { kSteps = 60, kWeights = 4, kMostTemporaries = 32 };

static tenon_error* error;
static tenon_device_code device = TENON_CPU;

static void check(tenon_status status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%s\n", tenon_error_message(error));
  exit(1);
}

/* Results that are released together. */
static tenon_tensor* temporaries[kMostTemporaries];
static int used;
static tenon_tensor** next(void) { return &temporaries[used++]; }
static tenon_tensor* last(void) { return temporaries[used - 1]; }
static void release_temporaries(void) {
  while (used > 0) tenon_tensor_release(temporaries[--used]);
}

static const char* path_in(const char* folder, const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

/* A file's tensor number `index`, on the device. */
static tenon_tensor* load(const char* path, size_t index, tenon_dtype dtype) {
  tenon_named_tensors* file;
  tenon_tensor* loaded;
  check(tenon_load_tensors(path, &file, &error));
  check(tenon_aten_to_device(file->tensors[index], device, dtype, false, false, NULL, &loaded,
                             &error));
  tenon_named_tensors_release(file);
  return loaded;
}

static double accuracy(tenon_tensor* scores, tenon_tensor* labels) {
  double share;
  check(tenon_aten_argmax(scores, TENON_SOME(int64_t, 1), false, next(), &error));
  tenon_tensor* guesses = last();
  check(tenon_aten_eq_Tensor(guesses, labels, next(), &error));
  tenon_tensor* right = last();
  check(tenon_aten_mean(right, TENON_SOME(tenon_dtype, TENON_FLOAT32), next(), &error));
  check(tenon_tensor_read(last(), TENON_FLOAT64, &share, sizeof share, &error));
  release_temporaries();
  return share;
}

static double run_model(const char* path, tenon_tensor* images, tenon_tensor* labels) {
  tenon_model* model;
  tenon_instance* instance;
  const tenon_value input = {TENON_VALUE_TENSOR, 0, {.tensor = images}};
  tenon_value scores;
  check(tenon_model_load(path, device, NULL, &model, &error));
  check(tenon_instance_create(model, &instance, &error));
  check(tenon_instance_call(instance, &input, NULL, 1, &scores, 1, &error));
  const double share = accuracy(scores.as.tensor, labels);
  tenon_value_release(&scores);
  tenon_instance_release(instance);
  tenon_model_release(model);
  return share;
}

static tenon_tensor* new_weight(const int64_t* sizes, size_t rank) {
  tenon_tensor* weight;
  check(tenon_aten_randn(sizes, rank, NULL, NULL, &device, NULL, &weight, &error));
  check(tenon_aten_mul__Scalar(weight, TENON_FLOAT_SCALAR(0.1), NULL, &error));
  check(tenon_aten_requires_grad_(weight, true, NULL, &error));
  return weight;
}

static tenon_tensor* network(tenon_tensor* const* weights, tenon_tensor* images) {
  tenon_tensor** flat = next();
  tenon_tensor** scaled = next();
  tenon_tensor** hidden = next();
  check(tenon_aten_reshape(images, TENON_INTS(-1, 64), flat, &error));
  check(tenon_aten_div_Scalar(*flat, TENON_INT_SCALAR(16), scaled, &error));
  check(tenon_aten_linear(*scaled, weights[0], weights[1], hidden, &error));
  check(tenon_aten_relu_(*hidden, NULL, &error));
  check(tenon_aten_linear(*hidden, weights[2], weights[3], next(), &error));
  return last();
}

static void train(tenon_tensor* const* weights, tenon_tensor* images, tenon_tensor* labels) {
  for (int step = 0; step < kSteps; ++step) {
    tenon_tensor* scores = network(weights, images);
    tenon_tensor** loss = next();
    tenon_tensor* gradients[kWeights];
    check(tenon_aten_cross_entropy_loss(scores, labels, NULL, 1, -100, 0, loss, &error));
    check(tenon_grad(loss, NULL, 1, weights, kWeights, 0, gradients, &error));
    tenon_set_grad_enabled(false);
    check(tenon_aten__foreach_sub__List(weights, kWeights, gradients, kWeights,
                                        TENON_FLOAT_SCALAR(0.7), &error));
    tenon_set_grad_enabled(true);
    for (int i = 0; i < kWeights; ++i) tenon_tensor_release(gradients[i]);
    release_temporaries();
  }
}

int main(int argc, char** argv) {
  if (argc < 2) return fprintf(stderr, "usage: digits examples/digits [PLUGIN.so]\n"), 2;
  if (argc > 2) {
    tenon_value devices;
    check(tenon_load_plugin(argv[2], &devices, &error));
    if (devices.count > 0) device = (tenon_device_code)devices.as.values[0].as.integer;
    tenon_value_release(&devices);
  }
  char* name;
  check(tenon_device_name(device, &name, &error));
  printf("On %s:\n", name);
  tenon_text_release(name);

  tenon_tensor* data[] = {load(path_in(argv[1], "images.npy"), 0, TENON_FLOAT32),
                          load(path_in(argv[1], "labels.npy"), 0, TENON_INT64),
                          load(path_in(argv[1], "training.safetensors"), 0, TENON_FLOAT32),
                          load(path_in(argv[1], "training.safetensors"), 1, TENON_INT64)};
  const double exported = run_model(path_in(argv[1], "digits.pt2"), data[0], data[1]);
  printf("the exported model gets %.1f%% right\n", 100 * exported);

  tenon_manual_seed(0);
  tenon_tensor* weights[] = {new_weight(TENON_INTS(32, 64)), new_weight(TENON_INTS(32)),
                             new_weight(TENON_INTS(10, 32)), new_weight(TENON_INTS(10))};
  train(weights, data[2], data[3]);
  const double trained = accuracy(network(weights, data[0]), data[1]);
  printf("the network trained here gets %.1f%% right\n", 100 * trained);

  for (int i = 0; i < kWeights; ++i) tenon_tensor_release(weights[i]);
  for (size_t i = 0; i < sizeof data / sizeof *data; ++i) tenon_tensor_release(data[i]);
  return exported > 0.9 && trained > 0.8 ? 0 : 1;
}
