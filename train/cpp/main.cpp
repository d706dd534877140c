// Trains on 250 MNIST images with the separation loss, in sub-batches, and tests on all 10,000.
#include <toporeg/toporeg.h>
#include <torch/nn/functional/loss.h>
#include <torch/nn/modules.h>
#include <torch/optim/sgd.h>
#include <torch/utils.h>

#include <charconv>
#include <cmath>
#include <cstdio>
#include <numbers>

#include "idx.h"

namespace {

namespace nn = torch::nn;

constexpr int64_t kClasses = 10;
constexpr int64_t kPerClass = 25;
constexpr double kLearningRate = 0.1;

struct Examples {
  torch::Tensor images;
  torch::Tensor labels;

  Examples take(const torch::Tensor& indices) const {
    return {images.index_select(0, indices), labels.index_select(0, indices)};
  }

  Examples normalised_by(const Examples& other) const {
    const auto [deviation, mean] = torch::std_mean(other.images.to(torch::kFloat));
    return {(images.to(torch::kFloat) - mean) / deviation, labels};
  }
};

Examples read_mnist(const std::filesystem::path& folder, const std::string& part) {
  const torch::Tensor images = read_idx(folder / (part + "-images-idx3-ubyte"), 3);
  const torch::Tensor labels = read_idx(folder / (part + "-labels-idx1-ubyte"), 1);
  TORCH_CHECK(labels.numel() > 0 && images.sizes().equals({labels.numel(), 28, 28}) &&
                  labels.max().item<int64_t>() < kClasses,
              "the ", part, " files must hold images of 28 x 28 and as many labels from 0 to 9");
  return {images.unsqueeze(1), labels.to(torch::kLong)};
}

Examples stratified_subset(const Examples& all) {
  std::vector<torch::Tensor> chosen;
  for (int64_t label = 0; label < kClasses; ++label) {
    const torch::Tensor members = (all.labels == label).nonzero().squeeze(1);
    const torch::Tensor order = torch::randperm(members.numel(), torch::kLong);
    chosen.push_back(members.index_select(0, order.slice(0, 0, kPerClass)));
  }
  return all.take(torch::cat(chosen));
}

struct Network : nn::Module {
  nn::Sequential body = register_module("body", nn::Sequential());
  nn::Linear head = register_module("head", nn::Linear(128, kClasses));

  Network() {
    int64_t before = 1;
    for (const int64_t after : {8, 32, 64, 128}) {
      nn::Conv2d convolution(nn::Conv2dOptions(before, after, 3).padding(1));
      convolution->weight.set_data(convolution->weight.to(
          torch::kFloat, /*non_blocking=*/false, /*copy=*/true, torch::MemoryFormat::ChannelsLast));
      body->push_back(convolution);
      body->push_back(nn::BatchNorm2d(after));
      body->push_back(nn::MaxPool2d(2));
      body->push_back(nn::LeakyReLU(nn::LeakyReLUOptions().negative_slope(0.1)));
      before = after;
    }
    body->push_back(nn::Flatten());
  }
};

void train(Network& network, const Examples& examples, int epochs, uint64_t seed) {
  toporeg::TopoSeparationLoss topo;
  const toporeg::SubBatchSampler sampler(examples.labels, {.seed = seed});
  torch::optim::SGD optimiser(
      network.parameters(),
      torch::optim::SGDOptions(kLearningRate).momentum(0.9).nesterov(true).weight_decay(1e-3));

  const auto steps = static_cast<double>(epochs * sampler.size());
  double step = 0;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    torch::Tensor loss;
    for (const torch::Tensor& indices : sampler.batches(epoch).unbind()) {
      const auto [images, labels] = examples.take(indices);
      const torch::Tensor features = network.body->forward(images);
      loss = nn::functional::cross_entropy(network.head(features), labels) +
             topo(features, labels, {.sub_batch_size = 16});

      const double cosine = (1 + std::cos(std::numbers::pi * step++ / steps)) / 2;
      optimiser.param_groups()[0].options().set_lr(kLearningRate * cosine);
      optimiser.zero_grad();
      loss.backward();
      optimiser.step();
    }
    std::fprintf(stderr, "\repoch %d of %d, loss %.4f ", epoch + 1, epochs, loss.item<double>());
  }
  std::fputs("\n", stderr);
}

double error_percent(Network& network, const Examples& examples) {
  const torch::NoGradGuard no_grad;
  network.eval();
  std::vector<torch::Tensor> guesses;
  for (const torch::Tensor& images : examples.images.split(500)) {
    guesses.push_back(network.head(network.body->forward(images)).argmax(1));
  }
  return 100 * (torch::cat(guesses) != examples.labels).to(torch::kDouble).mean().item<double>();
}

int whole_number(const char* name, std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  TORCH_CHECK(error == std::errc() && end == text.end() && value >= 0, name,
              " must be a whole number, but got '", text, "'");
  return value;
}

}  // namespace

int main(int count, char** arguments) try {
  TORCH_CHECK(count >= 2 && count <= 4, "usage: train_mnist MNIST_FOLDER [EPOCHS=310] [SEED=0]");
  const int epochs = count > 2 ? whole_number("EPOCHS", arguments[2]) : 310;
  const int seed = count > 3 ? whole_number("SEED", arguments[3]) : 0;
  torch::manual_seed(seed);
  const Examples subset = stratified_subset(read_mnist(arguments[1], "train"));
  const Examples test = read_mnist(arguments[1], "t10k").normalised_by(subset);

  Network network;
  train(network, subset.normalised_by(subset), epochs, seed);
  std::printf("test error %.2f%%\n", error_percent(network, test));
  return 0;
} catch (const c10::Error& error) {
  std::fprintf(stderr, "%s\n", error.what_without_backtrace());
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
