// The least CPU time of small calls on 16 elements, in turn through the C++ and C APIs.
// Prints "NAME CPP_NS C_NS" for each. ocaml_calls.ml makes the same calls.
#include <tenon/c_api.h>

#include <ctime>

#include "library.h"

namespace {

template <class Call>
double nanoseconds(const Call& call) {
  constexpr int kCalls = 20000;
  const std::clock_t start = std::clock();
  for (int i = 0; i < kCalls; ++i) call();
  return 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kCalls;
}

template <class FromCpp, class FromC>
void compare(const char* name, const FromCpp& from_cpp, const FromC& from_c) {
  double cpp_time = 1e9;
  double c_time = 1e9;
  for (int round = 0; round < 10; ++round) {
    cpp_time = std::min(cpp_time, nanoseconds(from_cpp));
    c_time = std::min(c_time, nanoseconds([&] {
                        tenon_tensor* result = nullptr;
                        tenon::require(from_c(&result) == TENON_OK, "{} failed", name);
                        tenon_tensor_release(result);
                      }));
  }
  std::printf("%s %.1f %.1f\n", name, cpp_time, c_time);
}

}  // namespace

int main() try {
  const tenon::Tensor a = counting({16}, 0);
  const tenon::Tensor b = counting({16}, 0);
  const tenon::Tensor square = counting({4, 4}, 0);
  const tenon_value one = tenon::Value(1);
  const std::array<int64_t, 2> sizes{4, 4};
  const std::array pair{a.handle(), b.handle()};
  using Result = tenon_tensor**;
  compare(
      "add", [&] { a.add(b); },
      [&](Result y) { return tenon_aten_add_Tensor(a.handle(), b.handle(), &one, y, nullptr); });
  compare(
      "add_", [&] { a.add_(b); },
      [&](Result y) { return tenon_aten_add__Tensor(a.handle(), b.handle(), &one, y, nullptr); });
  compare(
      "view", [&] { a.view({4, 4}); },
      [&](Result y) { return tenon_aten_view(a.handle(), sizes.data(), 2, y, nullptr); });
  compare(
      "empty", [&] { tenon::empty({4, 4}); },
      [&](Result y) {
        return tenon_aten_empty_memory_format(sizes.data(), 2, nullptr, nullptr, nullptr, nullptr,
                                              nullptr, y, nullptr);
      });
  compare(
      "sum", [&] { a.sum(); },
      [&](Result y) { return tenon_aten_sum(a.handle(), nullptr, y, nullptr); });
  compare(
      "mm", [&] { square.mm(square); },
      [&](Result y) { return tenon_aten_mm(square.handle(), square.handle(), y, nullptr); });
  compare(
      "cat", [&] { tenon::cat({a, b}); },
      [&](Result y) { return tenon_aten_cat(pair.data(), 2, 0, y, nullptr); });
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
