// What every back end is given: raw pointers to contiguous memory that someone else owns.
#pragma once

#include <cstdint>

#include "math/filtration.h"
#include "math/grid.h"
#include "math/metric.h"
#include "math/separation.h"

namespace toporeg {

/// A row-major matrix.
template <class T>
struct Rows {
  T* data;
  int64_t count;
  int64_t width;

  TOPOREG_INLINE T* operator[](int64_t row) const { return data + row * width; }

  /// Whether they are the same memory.
  TOPOREG_INLINE bool operator==(const Rows& other) const {
    return data == other.data && count == other.count;
  }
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
struct DensityBatch {
  Rows<const T> features;  // As in `SeparationBatch`.
  const int64_t* labels;
  T length;
  int64_t sub_batch_size;  // Zero for one group per label.
  int64_t ignore_index;
  bool mean;
};

/// Vertices are counted in 32 bits.
inline constexpr int64_t kMaxCloudSize = 1 << 30;

/// A batch of clouds. Arrays with an entry per vertex are laid out as the points' rows are.
template <class T>
struct Clouds {
  const T* points;  // [count, size, channels]
  int64_t count;
  int64_t size;
  int64_t channels;
  const int64_t* lengths = nullptr;  // The true sizes, if some are below `size`.
  const int64_t* starts = nullptr;   // The first rows, if the clouds follow without padding.

  TOPOREG_INLINE int64_t start(int64_t cloud) const {
    return starts == nullptr ? cloud * size : starts[cloud];
  }
  TOPOREG_INLINE int64_t length(int64_t cloud) const {
    return lengths == nullptr ? size
                              : math::greater<int64_t>(0, math::lesser(lengths[cloud], size));
  }
  TOPOREG_INLINE int64_t padded_length(int64_t cloud) const {
    return starts == nullptr ? size : length(cloud);
  }
  TOPOREG_INLINE Rows<const T> operator[](int64_t cloud) const {
    return {points + start(cloud) * channels, length(cloud), channels};
  }
};

/// Each cloud of `queries` is measured against the same one of `samples`.
template <class T>
struct CloudPairs {
  Clouds<T> queries;
  Clouds<T> samples;
  Metric metric;
};

/// Whose gradient a matrix of distances is asked for. With `kBoth`, they are the same points.
enum class Side : uint8_t { kQueries, kSamples, kBoth };

template <class T>
struct DtmProblem : CloudPairs<T> {
  double mass;
  T power;

  /// Where the forward pass leaves notes for the backward one: null if there will be none, or else
  /// room for queries with `kSpareNotes` more channels.
  void* notes = nullptr;
  static constexpr int kSpareNotes = 3;
};

template <class T>
struct RipsProblem {
  Clouds<T> clouds;  // If precomputed, of at most `math::Edge<T>::kMaxVertices`.
  const T* weights;  // Null for the plain filtration.
  Metric metric;
  math::Filtration filtration;
};

/// What kills each vertex. In a flawed cloud every vertex is killed by itself, at NaN.
template <class T>
struct Pairing {
  using Index = std::conditional_t<std::is_const_v<T>, const int64_t, int64_t>;
  T* deaths;
  Index* killers;  // [vertices, 2], counted within each cloud; −1 if there is none.

  TOPOREG_INLINE Pairing from(int64_t vertex) const {
    return {deaths + vertex, killers + 2 * vertex};
  }

  /// For a vertex that no edge kills: padding, or one in a flawed cloud.
  TOPOREG_INLINE void write_unpaired(int64_t vertex, bool is_padding) const {
    deaths[vertex] = is_padding ? 0 : math::kNaN<T>;
    killers[2 * vertex] = killers[2 * vertex + 1] = is_padding ? -1 : vertex;
  }
};

/// Vertices and edges are counted in 32 bits, with room to step past the end.
inline constexpr int64_t kMaxFieldSize = 1 << 29;

/// A batch of fields: values on the vertices of one grid or graph.
template <class T>
struct Fields {
  const T* values;  // [count, size]
  int64_t count;
  int size;
  math::Grid grid;
  Rows<const int64_t> edges;  // A graph's have two rows, the ends, and a grid's none.

  TOPOREG_INLINE bool is_empty() const { return count == 0 || size == 0; }
  TOPOREG_INLINE bool is_graph() const { return edges.count > 0; }
  TOPOREG_INLINE const T* operator[](int64_t field) const { return values + field * size; }
};

/// Laid out as the values are. In a flawed field every vertex is killed by itself, at NaN.
template <class T>
struct FieldDiagram {
  T* births;
  T* deaths;
  int* killers;  // Counted within each field; −1 if there is none.
  bool* finite;

  TOPOREG_INLINE FieldDiagram from(int64_t vertex) const {
    return {births + vertex, deaths + vertex, killers + vertex, finite + vertex};
  }

  /// A vertex of infinite value never enters, and kills nothing.
  TOPOREG_INLINE void write(int vertex, int killer, T death) const {
    const bool dies = death != math::kInfinity<T>;
    deaths[vertex] = death;
    killers[vertex] = dies ? killer : -1;
    finite[vertex] = dies;
  }
};

}  // namespace toporeg
