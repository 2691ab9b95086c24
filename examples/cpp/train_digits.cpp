// Trains a convolutional network on the digits, with each step recorded once and then replayed.
// Usage: train_digits examples/digits DEVICE WEIGHTS.safetensors
#include <tenon/tenon.h>

#include <cmath>
#include <iostream>

namespace {

using tenon::Tensor;
using tenon::Tensors;

constexpr int kEpochs = 12;
constexpr int64_t kBatch = 32;

// The weights have the names that torch.nn.Sequential gives those of the same layers.
class Network {
 public:
  explicit Network(tenon::Device device) {
    add_layer("0", {16, 1, 3, 3}, device);
    add_layer("2", {32, 16, 3, 3}, device);
    add_layer("7", {10, 32 * 4 * 4}, device);
  }

  Tensor operator()(const Tensor& images, bool training) const {
    Tensor x = images.unsqueeze(1) / 16;
    x = tenon::conv2d(x, weights[0], weights[1], {1, 1}, {1, 1}).relu();
    x = tenon::conv2d(x, weights[2], weights[3], {1, 1}, {1, 1}).relu();
    x = tenon::dropout(tenon::max_pool2d(x, {2, 2}).flatten(1), 0.25, training);
    return tenon::linear(x, weights[4], weights[5]);
  }

  std::vector<Tensor> weights;
  std::vector<tenon::NamedTensor> named;

 private:
  void add_layer(const std::string& name, tenon::Ints sizes, tenon::Device device) {
    const double spread = std::sqrt(2.0 / static_cast<double>(tenon::element_count(sizes.from(1))));
    add(name + ".weight", tenon::randn(sizes, {.device = device}) * spread);
    add(name + ".bias", tenon::zeros(sizes[0], {.device = device}));
  }
  void add(std::string name, const Tensor& weight) {
    weights.push_back(weight.requires_grad_());
    named.push_back({std::move(name), weight});
  }
};

// All that changes from step to step is in tensors, so a replay follows it.
class AdamW {
 public:
  explicit AdamW(Tensors weights) : weights_(weights) {
    for (const Tensor& weight : weights) {
      means_.push_back(tenon::zeros_like(weight));
      squares_.push_back(tenon::zeros_like(weight));
    }
    steps_.assign(weights.size(), tenon::zeros({}, weights[0].options()));
  }

  void step(Tensors gradients, const Tensor& rate) const {
    const tenon::NoGradScope no_grad;
    steps_[0].add_(1);
    tenon::_fused_adamw_(weights_, gradients, means_, squares_, {}, steps_, rate, 0.9, 0.999, 0.01,
                         1e-8, false, false);
  }

 private:
  Tensors weights_;
  std::vector<Tensor> means_, squares_, steps_;
};

Tensor load(const std::string& path, std::string_view name, tenon::DType dtype,
            tenon::Device device) {
  for (const auto& [key, tensor] : tenon::load_tensors(path)) {
    if (key == name) return tensor.to(dtype).to(device);
  }
  tenon::fail("{} has no tensor '{}'", path, name);
}

}  // namespace

int main(int argc, char** argv) try {
  tenon::require(argc == 4, "usage: train_digits FOLDER DEVICE WEIGHTS.safetensors");
  using tenon::DType;
  const std::string folder = argv[1];
  const tenon::Device device(argv[2]);
  const Tensor images = load(folder + "/training.safetensors", "images", DType::Float32, device);
  const Tensor labels = load(folder + "/training.safetensors", "labels", DType::Int64, device);

  tenon::manual_seed(0);
  const Network network(device);
  const AdamW optimiser(network.weights);
  const auto step = tenon::compile([&](Tensors given) {
    const Tensor& batch = given[0];
    const Tensor loss = tenon::cross_entropy_loss(network(images[batch], true), labels[batch]);
    optimiser.step(tenon::grad(loss, network.weights), given[1]);
    return std::vector{loss};
  });

  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    const Tensor rate = tenon::full({}, 0.01 * (kEpochs - epoch) / kEpochs, images.options());
    const Tensor order = tenon::randperm(images.size(0), {.device = device});
    Tensor loss;
    for (int64_t first = 0; first + kBatch <= images.size(0); first += kBatch) {
      // A copy, since a view at another offset would be recorded anew.
      loss = step({order.narrow(0, first, kBatch).clone(), rate})[0];
    }
    std::cout << "epoch " << epoch + 1 << ": loss " << loss.item<double>() << '\n';
  }

  const tenon::NoGradScope no_grad;
  const Tensor scores = network(load(folder + "/images.npy", "", DType::Float32, device), false);
  const Tensor right = scores.argmax(1) == load(folder + "/labels.npy", "", DType::Int64, device);
  std::cout << right.sum().item<int64_t>() << " of " << right.numel()
            << " held-out digits are classified correctly\n";
  tenon::save_safetensors(argv[3], network.named);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
