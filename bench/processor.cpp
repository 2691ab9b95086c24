// The processor's peak rate of multiply-adds, and a limit on the instructions that Tenon uses.
#include "../backends/cpu/interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "processor.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/targets.h>

#include <utility>

HWY_BEFORE_NAMESPACE();
namespace bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

int64_t multiply_and_add(int64_t rounds) {
  constexpr int kChains = 12;  // Enough to hide the latency, and few enough for 16 registers.
  constexpr hn::CappedTag<float, 16> d;
  static volatile float opaque = 0.5F;
  const auto half = hn::Set(d, opaque);
  const auto run = [&](auto... chains) HWY_ATTR {
    for (int64_t round = 0; round < rounds; ++round)
      ((chains = hn::MulAdd(chains, half, half)), ...);
    opaque = (hn::GetLane(chains) + ...) / (2 * kChains);
  };
  [&]<size_t... I>(std::index_sequence<I...>)
      HWY_ATTR { run(hn::Set(d, static_cast<float>(I))...); }(std::make_index_sequence<kChains>());
  return 2 * rounds * kChains * static_cast<int64_t>(hn::Lanes(d));
}

}  // namespace bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bench {

HWY_EXPORT(multiply_and_add);

#pragma GCC visibility push(default)
extern "C" {

// Returns how many floating-point operations it did.
int64_t run_at_peak(int64_t rounds, int threads) {
  int64_t operations = 0;
#pragma omp parallel num_threads(threads) reduction(+ : operations)
  operations += HWY_DYNAMIC_DISPATCH(multiply_and_add)(rounds);
  return operations;
}

// The `cpu` plugin shares this copy of Highway. Better targets have lower bits.
void limit_to_avx2() { hwy::DisableTargets(HWY_AVX2 - 1); }
}
#pragma GCC visibility pop

}  // namespace bench
#endif
