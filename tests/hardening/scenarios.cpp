#include "scenarios.h"

#include <tenon/tenon.h>

#include <algorithm>
#include <filesystem>

namespace tenon::testing {
namespace {

using Step = Scenario::Step;
using Work = Tensor (*)(const Tensor& x);

Floats values_of(const Tensor& tensor) { return tensor.to_vector<float>(); }

Tensor tensor_of(const Floats& values, Ints sizes, Device device = {}) {
  return Tensor::from_host(values.data(), sizes, DType::Float32, device);
}

Tensor matrix(Device device = {}) { return tensor_of({2, 1, 3, 2}, {2, 2}, device); }

// Strict, so that a failure which is remembered as a refusal shows.
Scenario eager(const std::string& name, const char* device, Work work, Floats expected,
               bool strict = true) {
  const auto set_up = [=]() -> Step {
    return [=, x = matrix(device)] {
      const StrictScope scope(strict);
      return values_of(work(x));
    };
  };
  return {name + "/" + device, set_up, std::move(expected)};
}

Tensor scattered(const Tensor& x) {
  const std::array<int64_t, 2> rows{1, 1};
  return index_add(x, 0, Tensor::from_host(rows.data(), {2}, DType::Int64, x.device()), x);
}

// Shapes this long are on the heap.
Tensor of_high_rank(const Tensor& x) {
  const Tensor tall = x.view({1, 1, 1, 1, 1, 1, 2, 2});
  return neg(tall).unsqueeze_(0).transpose(-1, -2);
}

// The fourth launch compiles, and these come from the caching allocator.
Tensor hot_and_large(const Tensor& x) {
  Tensor large = x.view({4}).repeat({512});
  for (int launch = 0; launch < 5; ++launch) large = neg(large);
  return large;
}

Tensor gradient(const Tensor& x) {
  const Tensor leaf = x.detach().requires_grad_();
  const std::vector<Tensor> rows = (leaf * leaf).unbind();
  backward({rows[0] * rows[1]}, {.grad_outputs = {x[0]}});
  return grad_of(leaf);
}

// With a scale of 0, the mean of the rows.
Tensor attended(const Tensor& x) {
  return scaled_dot_product_attention(x, x, x, {}, 0, false, 0.0);
}

Tensor through_devices(const Tensor& x) { return x.to("mock:1").to("cpu").to("mock").clone(); }

Tensor through_streams(const Tensor& x) {
  const Stream side(x.device());
  side.wait(Stream::current(x.device()));
  Tensor negated;
  {
    const StreamScope scope(side);
    negated = neg(x.view({4}));
  }
  Stream::current(x.device()).wait(side);
  return negated;
}

Tensor through_pinned_memory(const Tensor& x) {
  Tensor result = empty({2, 2}, x.options());
  for (int round = 0; round < 2; ++round) {
    const Tensor pinned = empty({2, 2}, {.pin_memory = true});
    pinned.copy_(x, true);
    result.copy_(pinned, true);
  }
  return result;
}

Tensor through_kernels(const Tensor& x) {
  const LayerScope layer("mock_counting");
  return call("mock::scale", {neg(x.view({4}))})[0].tensor();
}

Tensor profiled(const Tensor& x) {
  const ProfileScope scope;
  Tensor result = neg(x);
  require(!scope.profile().events.empty(), "the profile is empty");
  return result;
}

// It is recorded, replayed, and on the mock captured as a graph.
Scenario compiled(const char* device) {
  const auto set_up = [=]() -> Step {
    const Tensor weight = matrix(device);
    weight.storage()->make_constant();
    const CompiledFunction function = compile(
        [=](Tensors x) { return std::vector{mm(mm(relu(mm(x[0], weight)), weight), weight)}; });
    return [=, x = matrix(device)] {
      const StrictScope strict;
      function({x});
      Floats values = values_of(function({x})[0]);
      const auto statistics = function.statistics();
      require(statistics.eager_calls == 0, "a call wasn't replayed");
      values.push_back(static_cast<float>(statistics.replayed_nodes));
      return values;
    };
  };
  return {std::string("compile/") + device, set_up, {97, 56, 168, 97}};
}

Floats classify(Instance& instance, const Tensor& image) {
  Floats scores = values_of(instance.run({{"images", image}})[0]);
  scores.insert(scores.begin(),
                static_cast<float>(std::ranges::max_element(scores) - scores.begin()));
  return scores;
}

Tensor first_image() {
  return load_tensors(DIGITS "/images.npy")[0].tensor.narrow(0, 0, 1).clone();
}

float first_label() {
  return static_cast<float>(load_tensors(DIGITS "/labels.npy")[0].tensor.data_ptr<int64_t>()[0]);
}

Step loading_a_model() {
  return [] {
    const Model model = load_model(DIGITS "/digits.pt2", "mock");
    return Floats{static_cast<float>(model.find_input("images") == 0),
                  static_cast<float>(model.outputs().size())};
  };
}

// A model's first call is eager, and its second records.
Scenario running_a_model(const char* name, int earlier_calls) {
  const auto set_up = [=]() -> Step {
    const auto instance = std::make_shared<Instance>(load_model(DIGITS "/digits.pt2").instance());
    const Tensor image = first_image();
    for (int call = 0; call < earlier_calls; ++call) classify(*instance, image);
    return [=] { return classify(*instance, image); };
  };
  // After a failed first call this model is never eager again, so another fills those caches.
  const auto fill_caches = [=] {
    if (earlier_calls == 0) set_up()();
  };
  return {.name = name,
          .set_up = set_up,
          .expected = {first_label()},
          .later_tries = 2,
          .after_failure = fill_caches};
}

Scenario saving(const std::string& folder) {
  const std::string path = folder + "/tensors.safetensors";
  const auto set_up = [=]() -> Step {
    save_safetensors(path, {{"old", tensor_of({7}, {1})}});
    return [=, x = matrix(), file = std::filesystem::path(path)] {
      Floats grew{0};  // Nothing may fail once the file is saved.
      save_safetensors(path, {{"a name too long to be inline", x}});
      grew[0] = static_cast<float>(std::filesystem::file_size(file) > 100);
      return grew;
    };
  };
  const auto nothing_is_lost = [=] {
    const Floats kept = values_of(load_tensors(path)[0].tensor);
    require(kept == Floats{7}, "the old file is lost");
    const std::filesystem::directory_iterator files(folder);
    require(std::distance(files, {}) == 1, "a draft is left");
  };
  return {
      .name = "files/save", .set_up = set_up, .expected = {1}, .after_failure = nothing_is_lost};
}

Step loading_tensors(const std::string& folder) {
  const std::string path = folder + "/tensors.safetensors";
  save_safetensors(path, {{"x", matrix()}});
  return [=] {
    Floats values = values_of(load_tensors(path)[0].tensor);
    values.push_back(load_tensors(DIGITS "/images.npy")[0].tensor.data_ptr<float>()[10]);
    return values;
  };
}

Step naming_a_device() {
  return [] { return values_of(neg(tensor_of({1, 2}, {2}, "mock"))); };
}

Step reloading_a_plugin() {
  neg(matrix());
  return [] {
    load_plugin(FAILING_PLUGIN);
    Floats values = values_of(call("mock::scale", {tensor_of({1, 2}, {2}, "mock")})[0].tensor());
    unload_plugin("mock");
    return values;
  };
}

// A forked child stays on one thread if `cpu` was loaded before the fork.
Step on_two_threads() {
  set_thread_count(1);  // Two would race to make the same kernels, and keep both.
  const Tensor rows = ones({2, 1 << 15});
  Step step = [=] {
    const Tensor sorted = std::get<0>(sort(rows));
    return values_of(sum(sorted, Ints{1}));
  };
  step();
  set_thread_count(2);
  return step;
}

void add_primitives(std::vector<Scenario>& all, const char* device) {
  const auto add = [&](const char* name, Work work, Floats expected, bool strict = true) {
    all.push_back(eager(name, device, work, std::move(expected), strict));
  };
  using X = const Tensor&;
  add("map", [](X x) { return x * 2; }, {4, 2, 6, 4});
  add("reduce", [](X x) { return sum(x, Ints{1}); }, {3, 5});
  add("scan", [](X x) { return cumsum(x, 1); }, {2, 3, 3, 5});
  add("scatter", scattered, {2, 1, 8, 5});
  add("sort", [](X x) { return std::get<0>(sort(x)); }, {1, 2, 2, 3}, false);  // The mock lacks it.
  add("matmul", [](X x) { return mm(x, x); }, {7, 4, 12, 7});
  all.push_back(compiled(device));
}

}  // namespace

std::vector<Scenario> all_scenarios(const std::string& folder) {
  using X = const Tensor&;
  std::vector<Scenario> all{
      {"plugins/first_call", naming_a_device, {-1, -2}, true},
      {"plugins/reload", reloading_a_plugin, {2, 4}, true},
      {"threads", on_two_threads, {1 << 15, 1 << 15}, true, true},
      eager("convolution", "cpu",
            [](X x) { return conv2d(x.view({1, 1, 2, 2}), x.view({1, 1, 2, 2})); }, {18}),
      eager("attention", "cpu", attended, {2.5, 1.5, 2.5, 1.5}),
      eager("fft", "cpu", [](X x) { return view_as_real(fft_rfft(x.view({4}))); },
            {8, 0, -1, 1, 2, 0}),
      eager("factorization", "cpu", [](X x) { return linalg_solve_triangular(x, x, true); },
            {0.25, 0, 1.5, 1}),
      eager("high_rank", "cpu", of_high_rank, {-2, -3, -1, -2}),
      eager("hot_and_large", "cpu", hot_and_large, {-2, -1, -3, -2}),
      eager("backward", "cpu", gradient, {72, 8, 48, 4}),
      eager("sparse", "cpu", [](X x) { return mm(x.to_sparse_csr(), x); }, {7, 4, 12, 7}),
      eager("copies", "mock", through_devices, {2, 1, 3, 2}),
      eager("streams", "mock", through_streams, {-2, -1, -3, -2}),
      eager("pinned", "mock", through_pinned_memory, {2, 1, 3, 2}),
      eager("kernels", "mock", through_kernels, {-4, -2, -6, -4}),
      eager("profile", "mock", profiled, {-2, -1, -3, -2}),
      {"model/load", loading_a_model, {1, 1}},
      running_a_model("model/eager", 0),
      running_a_model("model/record", 1),
      saving(folder),
      {"files/load", [=] { return loading_tensors(folder); }, {2, 1, 3, 2}},
  };
  add_primitives(all, "cpu");
  add_primitives(all, "mock");
#ifdef HAS_C_API
  all.push_back(c_api_scenario());
#endif
  return all;
}

}  // namespace tenon::testing
