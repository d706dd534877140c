// Hands the tensors of the ops in backend.h to the kernels of one device.
#pragma once

#include <torch/library.h>

#include <stdexcept>

#include "ops/checks.h"
#include "ops/dense.h"

namespace toporeg::ops {

/// `Kernels<T>(device)` lives for one op. It has a method for each, with the contract of its
/// namesake in csrc/cpu.
template <template <class> class Kernels>
class Backend {
 public:
  static void add_to(torch::Library& library) {
    library.impl("_separation", separation);
    library.impl("_density", density);
    library.impl("_directions", directions);
    library.impl("_directions_backward", directions_backward);
    library.impl("_distances", distances);
    library.impl("_distances_backward", distances_backward);
    library.impl("_rips", rips);
    library.impl("_rips_backward", rips_backward);
    library.impl("_dtm", dtm);
    library.impl("_dtm_backward", dtm_backward);
    library.impl("_sublevel", sublevel);
    library.impl("_boundary", boundary);
  }

 private:
  /// The kernels know nothing of PyTorch, so their complaints become its ValueError here.
  template <class Body>
  static void with_kernels(const Tensor& input, const Body& body) {
    try {
      if (input.scalar_type() == at::kDouble) {
        body(Kernels<double>(input.device()));
      } else {
        body(Kernels<float>(input.device()));
      }
    } catch (const std::invalid_argument& error) {
      C10_THROW_ERROR(ValueError, error.what());
    }
  }

  static SeparationOutputs separation(const Tensor& features, const Tensor& labels,
                                      const Tensor& numbers, const OptionalTensor& class_channels,
                                      at::IntArrayRef settings, bool with_gradient) {
    SeparationOutputs outputs =
        separation_outputs(features, labels, numbers, class_channels, settings, with_gradient);
    const math::SeparationRules rules = rules_from(settings);
    with_kernels(features, [&]<class T>(Kernels<T>&& kernels) {
      const bool on_host = numbers.is_cpu();
      kernels.separation_loss(
          {Dense<T>(features).rows(), Dense<int64_t>(labels).data(),
           on_host ? read_numbers(numbers, rules.balance) : math::SeparationNumbers{}, rules,
           Dense<int64_t>(class_channels).rows()},
          on_host ? nullptr : Dense<double>(numbers).data(),
          {std::get<0>(outputs).data_ptr<T>(), std::get<1>(outputs).data_ptr<T>(),
           std::get<2>(outputs).data_ptr<int64_t>(),
           with_gradient ? std::get<3>(outputs).data_ptr<T>() : nullptr});
    });
    return outputs;
  }

  static std::tuple<Tensor, Tensor> density(const Tensor& features, const Tensor& labels,
                                            const Tensor& length, int64_t sub_batch_size,
                                            int64_t ignore_index, bool mean, bool with_gradient) {
    std::tuple<Tensor, Tensor> outputs = density_outputs(features, labels, length, sub_batch_size,
                                                         ignore_index, mean, with_gradient);
    with_kernels(features, [&]<class T>(Kernels<T>&& kernels) {
      kernels.density_loss(
          DensityBatch<T>{Dense<T>(features).rows(), Dense<int64_t>(labels).data(),
                          static_cast<T>(read_length(length)), sub_batch_size, ignore_index, mean},
          std::get<0>(outputs).data_ptr<T>(),
          with_gradient ? std::get<1>(outputs).data_ptr<T>() : nullptr);
    });
    return outputs;
  }

  static Tensor directions(const Tensor& points) {
    Tensor directions = directions_outputs(points);
    with_kernels(points, [&]<class T>(Kernels<T>&& kernels) {
      kernels.directions(Dense<T>(points).rows(), directions.data_ptr<T>());
    });
    return directions;
  }

  static Tensor directions_backward(const Tensor& by_directions, const Tensor& points) {
    Tensor gradient = directions_backward_outputs(by_directions, points);
    with_kernels(points, [&]<class T>(Kernels<T>&& kernels) {
      kernels.directions_backward(Dense<T>(points).rows(), Dense<T>(by_directions).data(),
                                  gradient.data_ptr<T>());
    });
    return gradient;
  }

  static Tensor distances(const Tensor& queries, const Tensor& samples, int64_t metric) {
    Tensor distances = distances_outputs(queries, samples, metric);
    with_kernels(queries, [&]<class T>(Kernels<T>&& kernels) {
      kernels.distances(DensePairs<T>(queries, samples).view(metric), distances.data_ptr<T>());
    });
    return distances;
  }

  static Tensor distances_backward(const Tensor& by_distances, const Tensor& distances,
                                   const Tensor& queries, const Tensor& samples, int64_t metric,
                                   int64_t side) {
    Tensor gradient =
        distances_backward_outputs(by_distances, distances, queries, samples, metric, side);
    with_kernels(queries, [&]<class T>(Kernels<T>&& kernels) {
      kernels.distances_backward(DensePairs<T>(queries, samples).view(metric),
                                 static_cast<Side>(side), Dense<T>(distances).data(),
                                 Dense<T>(by_distances).data(), gradient.data_ptr<T>());
    });
    return gradient;
  }

  static std::tuple<Tensor, Tensor> dtm(const Tensor& queries, const Tensor& samples,
                                        const OptionalTensor& query_lengths,
                                        const OptionalTensor& lengths, int64_t metric,
                                        const Tensor& mass, double power, bool with_notes) {
    std::tuple<Tensor, Tensor> outputs =
        dtm_outputs(queries, samples, query_lengths, lengths, metric, mass, power, with_notes);
    with_kernels(queries, [&]<class T>(Kernels<T>&& kernels) {
      const DensePairs<T> pairs(queries, samples, query_lengths, lengths);
      kernels.dtm(DtmProblem<T>{pairs.view(metric), read_mass(mass), static_cast<T>(power),
                                std::get<1>(outputs).data_ptr()},
                  std::get<0>(outputs).data_ptr<T>());
    });
    return outputs;
  }

  static std::tuple<Tensor, Tensor> dtm_backward(const Tensor& by_values, const Tensor& notes,
                                                 const Tensor& queries, const Tensor& samples,
                                                 const OptionalTensor& query_lengths,
                                                 const OptionalTensor& lengths, int64_t metric,
                                                 const Tensor& mass, double power) {
    std::tuple<Tensor, Tensor> outputs = dtm_backward_outputs(
        by_values, notes, queries, samples, query_lengths, lengths, metric, mass, power);
    with_kernels(queries, [&]<class T>(Kernels<T>&& kernels) {
      const DensePairs<T> pairs(queries, samples, query_lengths, lengths);
      kernels.dtm_backward(DtmProblem<T>{pairs.view(metric), read_mass(mass), static_cast<T>(power),
                                         notes.data_ptr()},
                           Dense<T>(by_values).data(), std::get<0>(outputs).data_ptr<T>(),
                           std::get<1>(outputs).data_ptr<T>());
    });
    return outputs;
  }

  static std::tuple<Tensor, Tensor> rips(const Tensor& points, const OptionalTensor& weights,
                                         const OptionalTensor& lengths, int64_t metric,
                                         int64_t filtration) {
    std::tuple<Tensor, Tensor> outputs = rips_outputs(points, weights, lengths, metric, filtration);
    with_kernels(points, [&]<class T>(Kernels<T>&& kernels) {
      kernels.rips(
          DenseRips<T>(points, weights, lengths).view(metric, filtration),
          Pairing<T>{std::get<0>(outputs).data_ptr<T>(), std::get<1>(outputs).data_ptr<int64_t>()});
    });
    return outputs;
  }

  static std::tuple<Tensor, Tensor> rips_backward(const Tensor& by_deaths, const Tensor& deaths,
                                                  const Tensor& killers, const Tensor& points,
                                                  const OptionalTensor& weights,
                                                  const OptionalTensor& lengths, int64_t metric,
                                                  int64_t filtration) {
    std::tuple<Tensor, Tensor> outputs = rips_backward_outputs(
        by_deaths, deaths, killers, points, weights, lengths, metric, filtration);
    with_kernels(points, [&]<class T>(Kernels<T>&& kernels) {
      kernels.rips_backward(
          DenseRips<T>(points, weights, lengths).view(metric, filtration),
          Pairing<const T>{Dense<T>(deaths).data(), Dense<int64_t>(killers).data()},
          Dense<T>(by_deaths).data(), std::get<0>(outputs).data_ptr<T>(),
          std::get<1>(outputs).data_ptr<T>());
    });
    return outputs;
  }

  static SublevelOutputs sublevel(const Tensor& values, const OptionalTensor& edges, int64_t ndim,
                                  int64_t connectivity) {
    SublevelOutputs outputs = sublevel_outputs(values, edges, ndim, connectivity);
    with_kernels(values, [&]<class T>(Kernels<T>&& kernels) {
      kernels.sublevel(
          DenseFields<T>(values, edges, ndim, static_cast<Connectivity>(connectivity)).view(),
          FieldDiagram<T>{std::get<0>(outputs).data_ptr<T>(), std::get<1>(outputs).data_ptr<T>(),
                          std::get<2>(outputs).data_ptr<int>(),
                          std::get<3>(outputs).data_ptr<bool>()});
    });
    return outputs;
  }

  static Tensor boundary(const Tensor& scores, const OptionalTensor& edges, int64_t ndim) {
    Tensor pieces = boundary_outputs(scores, edges, ndim);
    with_kernels(scores, [&]<class T>(Kernels<T>&& kernels) {
      kernels.boundary(DenseFields<T>(scores, edges, ndim, Connectivity::kFreudenthal).view(),
                       pieces.data_ptr<T>());
    });
    return pieces;
  }
};

}  // namespace toporeg::ops
