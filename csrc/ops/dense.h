// Tensors as the views that the kernels take.
#pragma once

#include "ops/backend.h"
#include "views.h"

namespace toporeg::ops {

/// A tensor's memory in row-major order, kept alive with this object. No tensor gives null.
template <class T>
class Dense {
 public:
  explicit Dense(const OptionalTensor& tensor)
      : tensor_(tensor ? tensor->contiguous() : Tensor()) {}

  const T* data() const { return tensor_.defined() ? tensor_.const_data_ptr<T>() : nullptr; }

  /// Along the last axis.
  Rows<const T> rows() const {
    if (!tensor_.defined()) return {};
    return {data(), c10::multiply_integers(tensor_.sizes().slice(0, tensor_.dim() - 1)),
            tensor_.size(-1)};
  }

  Clouds<T> clouds(const int64_t* lengths = nullptr) const {
    const int64_t count = c10::multiply_integers(tensor_.sizes().slice(0, tensor_.dim() - 2));
    return {data(), count, tensor_.size(-2), tensor_.size(-1), lengths};
  }

 private:
  Tensor tensor_;
};

template <class T>
class DensePairs {
 public:
  DensePairs(const Tensor& queries, const Tensor& samples, const OptionalTensor& query_lengths = {},
             const OptionalTensor& lengths = {})
      : queries_(queries),
        samples_(samples.is_same(queries) ? queries_ : Dense<T>(samples)),
        query_lengths_(query_lengths),
        lengths_(lengths) {}

  CloudPairs<T> view(int64_t metric) const {
    return {queries_.clouds(query_lengths_.data()), samples_.clouds(lengths_.data()),
            static_cast<Metric>(metric)};
  }

 private:
  Dense<T> queries_;
  Dense<T> samples_;
  Dense<int64_t> query_lengths_;
  Dense<int64_t> lengths_;
};

template <class T>
class DenseRips {
 public:
  DenseRips(const Tensor& points, const OptionalTensor& weights, const OptionalTensor& lengths)
      : points_(points), weights_(weights), lengths_(lengths) {}

  RipsProblem<T> view(int64_t metric, int64_t filtration) const {
    return {points_.clouds(lengths_.data()), weights_.data(), static_cast<Metric>(metric),
            static_cast<math::Filtration>(filtration)};
  }

 private:
  Dense<T> points_;
  Dense<T> weights_;
  Dense<int64_t> lengths_;
};

template <class T>
class DenseFields {
 public:
  DenseFields(const Tensor& values, const OptionalTensor& edges, int64_t ndim,
              Connectivity connectivity)
      : values_(values), edges_(edges) {
    const at::IntArrayRef batch = values.sizes().slice(0, values.dim() - ndim);
    const at::IntArrayRef grid = values.sizes().slice(batch.size());
    view_ = {values_.data(),
             c10::multiply_integers(batch),
             static_cast<int>(c10::multiply_integers(grid)),
             {{1, 1, 1}, connectivity},
             edges_.rows()};
    std::ranges::copy(grid, std::end(view_.grid.sizes) - ndim);
  }

  const Fields<T>& view() const { return view_; }

 private:
  Dense<T> values_;
  Dense<int64_t> edges_;
  Fields<T> view_;
};

}  // namespace toporeg::ops
