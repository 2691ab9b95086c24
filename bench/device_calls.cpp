// Microseconds for a call on 16 elements, as JSON, beside a bare launch where the device is cuda.
// Usage: device_calls DEVICE
#include <tenon/tenon.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>

#include "../backends/cuda/compiler.hpp"
#include "../backends/cuda/driver.hpp"

namespace {

struct Case {
  const char* name;
  std::function<void()> call;
  std::function<void()> wait;
  double best = 1e9;
};

// The driver alone, with the context that Tenon has left current.
Case bare_launch(const tenon::Tensor& tensor) {
  static const tenon_host quiet{.log = [](int32_t /*level*/, const char* /*message*/) {}};
  tenon::plugin::host = &quiet;
  const tenon::cuda::Driver& driver = tenon::cuda::driver();
  int major = 0;
  int minor = 0;
  driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
  const std::string code = tenon::cuda::machine_code(
      R"(extern "C" __global__ void entry(float* x) { x[threadIdx.x] += 1; })", 10 * major + minor);
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CUstream stream = nullptr;
  driver.cuModuleLoadData(&module, code.data());
  driver.cuModuleGetFunction(&kernel, module, "entry");
  driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  return {"bare launch",
          [=, &driver] {
            void* address = tensor.storage()->buffer();
            void* parameter = static_cast<void*>(&address);
            driver.cuLaunchKernel(kernel, 1, 1, 1, 16, 1, 1, 0, stream, &parameter, nullptr);
          },
          [=, &driver] { driver.cuStreamSynchronize(stream); }};
}

// The host's time. A turn has too few calls to fill the device's queue, which would make it wait.
void take_turn(Case& timed) {
  constexpr int kCalls = 200;
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < kCalls; ++call) timed.call();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  timed.wait();
  timed.best = std::min(timed.best, time.count() / kCalls);
}

void measure(tenon::Device device) {
  const tenon::Tensor x = tenon::zeros({4, 4}, {.device = device});
  const tenon::Tensor out = tenon::zeros_like(x);
  const auto wait = [=] { tenon::synchronize(device); };
  std::vector<Case> cases{{"add", [&] { tenon::add(x, x); }, wait},
                          {"add.out", [&] { tenon::add_out(out, x, x); }, wait},
                          {"sum", [&] { tenon::sum(x); }, wait},
                          {"mm", [&] { tenon::mm(x, x); }, wait},
                          {"softmax", [&] { tenon::softmax(x, 1); }, wait}};
  if (to_string(device) == "cuda:0") cases.push_back(bare_launch(tenon::zeros_like(x)));
  for (int round = 0; round < 100; ++round) std::ranges::for_each(cases, take_turn);
  for (const Case& timed : cases) {
    std::printf("%s\"%s\": %.3f", &timed == cases.data() ? "{" : ", ", timed.name, timed.best);
  }
  std::puts("}");
}

}  // namespace

int main(int argc, char** argv) try {
  measure(argc > 1 ? argv[1] : "cuda");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
