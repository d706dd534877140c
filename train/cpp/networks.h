// The separation paper's two networks.
#pragma once

#include <torch/nn/modules.h>

#include <algorithm>
#include <cmath>

#include "files.h"

namespace nn = torch::nn;

class Network : public nn::Module {
 public:
  static constexpr int64_t kFeatures = 128;

  nn::Sequential body = register_module("body", nn::Sequential());
  nn::Linear head = register_module("head", nn::Linear(kFeatures, kClasses));

  /// Four blocks that take a grey image of 28 x 28 to one pixel.
  static Network small() {
    Network network(1);
    for (const int64_t channels : {8, 32, 64, 128}) {
      network.convolve(channels, 3, 1);
      network.body->push_back(nn::MaxPool2d(2));  // Commutes with the activation.
      network.activate();
    }
    network.body->push_back(nn::Flatten());
    return network;
  }

  /// For colour images of 32 x 32, with hidden layers `width` times as wide as the paper's.
  static Network cnn13(double width) {
    Network network(3);
    const auto scaled = [&](int channels) { return std::max(1L, std::lround(width * channels)); };
    for (const int channels : {128, 256}) {
      for (int layer = 0; layer < 3; ++layer) network.convolve(scaled(channels), 3, 1).activate();
      network.body->push_back(nn::MaxPool2d(2));
      network.body->push_back(nn::Dropout(0.5));
    }
    network.convolve(scaled(512), 3, 0).activate();
    network.convolve(scaled(256), 1, 0).activate();
    network.convolve(kFeatures, 1, 0).activate();
    network.body->push_back(nn::AvgPool2d(6));
    network.body->push_back(nn::Flatten());
    return network;
  }

 private:
  explicit Network(int64_t channels) : channels_(channels) {}

  /// With batch norm, which would cancel a bias.
  Network& convolve(int64_t channels, int64_t size, int64_t padding) {
    nn::Conv2d layer(nn::Conv2dOptions(channels_, channels, size).padding(padding).bias(false));
    layer->weight.set_data(layer->weight.clone(torch::MemoryFormat::ChannelsLast));
    body->push_back(layer);
    body->push_back(nn::BatchNorm2d(channels));
    channels_ = channels;
    return *this;
  }

  void activate() {
    body->push_back(nn::LeakyReLU(nn::LeakyReLUOptions().negative_slope(0.1).inplace(true)));
  }

  int64_t channels_;
};
