// What a call costs on 16 elements. Usage: small_calls [--benchmark_...] THREADS
#include <benchmark/benchmark.h>

#include "library.h"

namespace {

struct Operands {
  library::Tensor a = counting({16}, 1);
  library::Tensor b = counting({16}, -4.5F);
  library::Tensor out = counting({16}, 0);
  library::Tensor square = counting({4, 4}, -2);
};

// The label has the first call's result.
template <class Call>
void add_case(const char* name, Call call, bool has_values = true) {
  const auto run = [=](benchmark::State& state) {
    Operands operands;
    state.SetLabel(as_text(call(operands), has_values));
    for (auto _ : state) {
      auto&& result = call(operands);
      benchmark::DoNotOptimize(result);
    }
  };
  benchmark::RegisterBenchmark(name, run);
#ifndef WITH_LIBTORCH
  benchmark::RegisterBenchmark(std::string("together/") + name, run)->Threads(2);
#endif
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const Session session(argc > 1 ? std::stoi(argv[1]) : 1);
  add_case("add", [](Operands& x) { return library::add(x.a, x.b); });
  // Where libtorch returns a reference, it isn't made to copy it.
  add_case("add_", [](Operands& x) -> decltype(auto) { return x.a.add_(x.b); });
  add_case("add.out",
           [](Operands& x) -> decltype(auto) { return library::add_out(x.out, x.a, x.b); });
  add_case("add scalar", [](Operands& x) { return library::add(x.a, 1.5); });
  add_case("empty", [](Operands& /*x*/) { return library::empty({16}); }, false);
  add_case("view", [](Operands& x) { return x.a.view({4, 4}); });
  add_case("sum", [](Operands& x) { return library::sum(x.a); });
  add_case("mm", [](Operands& x) { return library::mm(x.square, x.square); });
  add_case("softmax", [](Operands& x) { return library::softmax(x.square, 1); });
  add_case("cat", [](Operands& x) { return library::cat({x.a, x.b}); });
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
