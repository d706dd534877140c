#include "loop.h"

#include <toporeg/toporeg.h>
#include <torch/cuda.h>
#include <torch/nn/functional/loss.h>
#include <torch/optim/sgd.h>
#include <torch/utils.h>

#include <charconv>
#include <cmath>
#include <cstdio>
#include <numbers>

#include "files.h"
#include "networks.h"

namespace {

struct Protocol {
  int64_t per_class;
  double learning_rate;
  bool augments;
  int epochs = 310;
  uint64_t seed = 0;
};

Examples stratified_subset(const Examples& all, int64_t per_class) {
  std::vector<torch::Tensor> chosen;
  for (int64_t label = 0; label < kClasses; ++label) {
    const torch::Tensor members = (all.labels == label).nonzero().squeeze(1);
    TORCH_CHECK(members.numel() >= per_class, "the training files hold ", members.numel(),
                " images of class ", label, ", but ", per_class, " are needed");
    const torch::Tensor order = torch::randperm(members.numel(), torch::kLong);
    chosen.push_back(members.index_select(0, order.slice(0, 0, per_class)));
  }
  return all.take(torch::cat(chosen));
}

/// Crops each image at random from a black border of four pixels, and flips half of them.
torch::Tensor augmented(const torch::Tensor& images) {
  constexpr int64_t kBorder = 4;
  const int64_t count = images.size(0);
  const int64_t side = images.size(2);
  const auto indices = images.options().dtype(torch::kLong);
  const auto window = [&] {
    return torch::arange(side, indices) + torch::randint(2 * kBorder + 1, {count, 1}, indices);
  };
  const torch::Tensor rows = window();
  const torch::Tensor columns = window();
  const torch::Tensor is_flipped = torch::randint(2, {count, 1}, indices) == 1;
  return torch::pad(images, {kBorder, kBorder, kBorder, kBorder})
      .permute({0, 2, 3, 1})
      .index({torch::arange(count, indices).view({-1, 1, 1}), rows.unsqueeze(2),
              torch::where(is_flipped, columns.flip(1), columns).unsqueeze(1)})
      .permute({0, 3, 1, 2});
}

/// A network behind the training set's own statistics, with which it lives on one device.
class Classifier {
 public:
  Classifier(Network network, const Examples& training)
      : network_(std::move(network)),
        training_{training.images.to(device_), training.labels.to(device_)} {
    network_.to(device_);
    std::tie(deviation_, mean_) =
        torch::std_mean(training_.images.to(torch::kFloat), {0, 2, 3}, false, /*keepdim=*/true);
  }

  void train(const Protocol& protocol) {
    toporeg::TopoSeparationLoss topo({.temperature = toporeg::kPaperTemperature});
    const toporeg::SubBatchSampler sampler(training_.labels, {.seed = protocol.seed});
    torch::optim::SGD optimiser(
        network_.parameters(),
        torch::optim::SGDOptions(0).momentum(0.9).nesterov(true).weight_decay(1e-3));

    const auto steps = static_cast<double>(protocol.epochs * sampler.size());
    double step = 0;
    for (int epoch = 1; epoch <= protocol.epochs; ++epoch) {
      torch::Tensor loss;
      for (const torch::Tensor& indices : sampler.batches(epoch - 1).to(device_).unbind()) {
        const auto [images, labels] = training_.take(indices);
        const torch::Tensor features = features_of(protocol.augments ? augmented(images) : images);
        loss = nn::functional::cross_entropy(network_.head(features), labels) +
               topo(features, labels, {.sub_batch_size = 16});

        const double cosine = (1 + std::cos(std::numbers::pi * step++ / steps)) / 2;
        optimiser.param_groups()[0].options().set_lr(protocol.learning_rate * cosine);
        optimiser.zero_grad();
        loss.backward();
        optimiser.step();
      }
      std::fprintf(stderr, "\repoch %d of %d, loss %.4f ", epoch, protocol.epochs,
                   loss.item<double>());
    }
    std::fputs("\n", stderr);
  }

  double error_percent(const Examples& examples) {
    const torch::NoGradGuard no_grad;
    network_.eval();
    std::vector<torch::Tensor> guesses;
    for (const torch::Tensor& images : examples.images.split(200)) {
      guesses.push_back(network_.head(features_of(images.to(device_))).argmax(1).cpu());
    }
    return 100 * (torch::cat(guesses) != examples.labels).to(torch::kDouble).mean().item<double>();
  }

 private:
  torch::Tensor features_of(const torch::Tensor& images) {
    return network_.body->forward((images - mean_) / deviation_);
  }

  torch::Device device_ = torch::cuda::is_available() ? torch::kCUDA : torch::kCPU;
  Network network_;
  Examples training_;
  torch::Tensor mean_, deviation_;
};

/// The argument at `place` if there is one, which must be from 0 to `most`.
template <class Number>
Number number(std::span<char*> arguments, size_t place, const char* name, Number value,
              Number most = std::numeric_limits<Number>::max()) {
  if (place >= arguments.size()) return value;
  const std::string_view text = arguments[place];
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  TORCH_CHECK(error == std::errc() && end == text.end() && value >= 0 && value <= most, name,
              " must be a ", std::is_integral_v<Number> ? "whole " : "", "number from 0 to ", most,
              ", but got '", text, "'");
  return value;
}

}  // namespace

int run(Task task, std::span<char*> arguments) try {
  const bool is_mnist = task == Task::kMnist;
  TORCH_CHECK(arguments.size() >= 2 && arguments.size() <= (is_mnist ? 4 : 5),
              "usage: ", arguments[0], " FOLDER [EPOCHS=310] [SEED=0]",
              is_mnist ? "" : " [WIDTH=1]");
  Protocol protocol = is_mnist ? Protocol{.per_class = 25, .learning_rate = 0.1, .augments = false}
                               : Protocol{.per_class = 50, .learning_rate = 0.5, .augments = true};
  protocol.epochs = number(arguments, 2, "EPOCHS", protocol.epochs);
  protocol.seed = number(arguments, 3, "SEED", 0);
  const double width = number(arguments, 4, "WIDTH", 1.0, 8.0);

  torch::manual_seed(protocol.seed);
  const auto [pool, test] = is_mnist ? read_mnist(arguments[1]) : read_cifar10(arguments[1]);
  const Examples training = stratified_subset(pool, protocol.per_class);
  Classifier classifier(is_mnist ? Network::small() : Network::cnn13(width), training);
  classifier.train(protocol);
  std::printf("test error %.2f%%\n", classifier.error_percent(test));
  return 0;
} catch (const c10::Error& error) {
  std::fprintf(stderr, "%s\n", error.what_without_backtrace());
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
