// Forks while another thread, in its first calls, is stopped at one of its allocations. The child
// must be able to make the same calls.
//
//   forks_test [SEED [CHANCES]]
#include <fmt/format.h>
#include <pthread.h>
#include <tenon/tenon.h>

#include <semaphore>
#include <thread>

#include "trials.h"

namespace tenon::testing {
namespace {

struct Log {
  int64_t count;
  std::array<Chance, 1 << 16> chances;
};

// They load a plugin, and fill the tables of kernels, plans, recordings, packed constants, Fourier
// transforms and sparse operators.
class FirstCalls {
 public:
  bool operator()() const {
    const auto is = [](const Tensor& tensor, const std::vector<float>& values) {
      return tensor.to_vector<float>() == values;
    };
    return is(compiled_({x_})[0], {7, 4, 12, 7}) &&
           is(view_as_real(fft_rfft(x_.view({4}))), {8, 0, -1, 1, 2, 0}) &&
           is(_to_copy(x_.to_sparse(2)).to_dense(), {2, 1, 3, 2}) &&
           find_operator("no::such") == nullptr;
  }

 private:
  static Tensor constant() {
    Tensor matrix =
        Tensor::from_host(std::array{2.F, 1.F, 3.F, 2.F}.data(), {2, 2}, DType::Float32);
    matrix.storage()->make_constant();
    return matrix;
  }

  Tensor x_ = constant();
  CompiledFunction compiled_ =
      compile([weight = constant()](Tensors x) { return std::vector{relu(mm(x[0], weight))}; });
};

std::counting_semaphore<> stopped{0};
std::binary_semaphore forked{0};

// Where the fork is made to wait for this thread, it goes on.
void stop_for_the_fork() {
  stopped.release();
  std::ignore = forked.try_acquire_for(std::chrono::milliseconds(10));
}

bool both_sides_compute(int64_t chance) {
  const FirstCalls calls;
  bool parent_passed = false;
  pthread_atfork(nullptr, [] { forked.release(); }, nullptr);
  std::thread other([&] {
    arm({.chance = chance, .instead = stop_for_the_fork});
    parent_passed = calls();
    stopped.release();
  });
  stopped.acquire();
  const std::string problem = run_in_child(std::cref(calls), 20);
  other.join();
  return problem.empty() && parent_passed;
}

bool passes(const std::vector<std::string>& words) {
  std::mt19937_64 random(words.size() > 1 ? std::stoull(words[1]) : 0);
  const size_t most = words.size() > 2 ? std::stoull(words[2]) : 40;
  Log& log = *static_cast<Log*>(shared_with_children(sizeof(Log)));
  const std::string problem = run_in_child([&] {
    const FirstCalls calls;
    arm({.log = log.chances});
    const bool passed = calls();
    log.count = disarm().chances;
    return passed;
  });
  require(problem.empty(), "with no fork, {}", problem);
  const std::vector<int64_t> chosen = choose(std::span(log.chances).first(log.count), most, random);
  for (const int64_t chance : chosen) {
    const std::string fault = run_in_child([&] { return both_sides_compute(chance); });
    require(fault.empty(), "FAULT with a fork at chance {}, in {}: {}", chance,
            site_text(log.chances.at(chance).site), fault);
  }
  fmt::print("forked at {} of {} chances\n", chosen.size(), log.count);
  return !chosen.empty();
}

}  // namespace
}  // namespace tenon::testing

int main(int argc, char** argv) try {
  setenv("TENON_SKIP_PLUGINS", "onednn", 1);
  tenon::set_thread_count(1);
  return tenon::testing::passes({argv, argv + argc}) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print("{}\n", error.what());
  return 1;
}
