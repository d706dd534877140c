// What every back end is given: raw pointers to contiguous memory that someone else owns.
#pragma once

#include <cstdint>

#include "math/separation.h"

namespace toporeg {

/// A row-major matrix.
template <class T>
struct Rows {
  T* data;
  int64_t count;
  int64_t width;

  TOPOREG_INLINE T* operator[](int64_t row) const { return data + row * width; }
};

template <class T>
struct SeparationBatch {
  Rows<const T> features;  // At most `math::kMaxSeparationRows`, and at least one channel.
  const int64_t* labels;
  math::SeparationNumbers numbers;
  math::SeparationRules rules;
  Rows<const int64_t> class_channels;  // A width of zero means none.
};

template <class T>
struct SeparationResults {
  T* loss;
  T* terms;  // Three.
  int64_t* pairs;
  T* gradient;  // Shaped as the features, or null if it is not wanted.

  TOPOREG_INLINE void write(const math::SeparationTotals& totals) const {
    *loss = static_cast<T>(totals.loss);
    terms[0] = static_cast<T>(totals.terms.birth);
    terms[1] = static_cast<T>(totals.terms.margin);
    terms[2] = static_cast<T>(totals.terms.length);
    *pairs = totals.pairs;
  }
};

template <class T>
struct Clouds {
  const T* points;   // [count, size, channels], size at most `math::Edge<T>::kMaxVertices`.
  const T* weights;  // [count, size], or null for the plain filtration.
  int64_t count;
  int64_t size;
  int64_t channels;
};

}  // namespace toporeg
