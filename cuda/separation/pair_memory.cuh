// The scratch memory of a block that solves pairs.
#pragma once

#include "cuda/separation/work.cuh"
#include "cuda/tree.cuh"
#include "math/dtm.h"

namespace toporeg::cuda::separation {

/// A pair's channels pass through its memory in chunks of this many quads.
inline constexpr int kChunkQuads = 8;
inline constexpr int kChunk = 4 * kChunkQuads;

/// The start of a block's shared memory.
template <class T>
struct alignas(16) Header {
  Exchange<T> exchanges[2];
  int channels[kChunk];
  int eldest[2][2];  // In each order: of the near group, and of the far one.
  math::SeparationFormula<T> formula;
  math::Terms<double> terms[kMaxWarps];
};

/// What the death of one vertex adds to the derivatives by other births.
template <class T>
struct alignas(16) Legacy {
  typename math::Edge<T>::Key killer;
  T to_lower_end;
  T to_higher_end;
  T to_far_eldest;
};

/// One vertex in one order.
template <class T>
struct Slopes {
  T of_birth;  // Softplus's slope; in the end, the derivative by softplus's argument.
  T by_birth;  // Of the vertex's own terms.
  T pull;      // Along the edge that kills it.
};

/// Memory for a pair. An array of twice the pair's size is indexed by order · size + vertex, but
/// `balls` by group · size + vertex.
template <class T>
struct PairMemory {
  Quad<T>* points;
  Legacy<T>* legacies;
  char* trees;
  math::Ball<T>* balls;
  Slopes<T>* slopes;
  T* births;
  T* matrix;  // Distances, and later pulls.

  /// Odd, so that a column lies in all banks.
  TOPOREG_INLINE static constexpr int stride(int size) { return size | 1; }

  TOPOREG_INLINE static constexpr size_t matrix_bytes(int size) {
    return (sizeof(T) * size * stride(size) + 15) / 16 * 16;
  }

  /// Of everything else. `quads` are those of a chunk of channels.
  TOPOREG_INLINE static constexpr size_t vertex_bytes(int size, int quads) {
    const size_t each =
        2 * (sizeof(Legacy<T>) + sizeof(math::Ball<T>) + sizeof(Slopes<T>) + sizeof(T));
    const size_t points = sizeof(Quad<T>) * point_quads(size, quads);
    return (points + 2 * Tree<T>::bytes(size) + size * each + 15) / 16 * 16;
  }

  TOPOREG_INLINE static constexpr size_t bytes(int size, int quads) {
    return matrix_bytes(size) + vertex_bytes(size, quads);
  }

  /// Points are read four at a time.
  TOPOREG_INLINE static constexpr int point_quads(int size, int quads) {
    return quads == 0 ? 0 : divide_up(size, 4) * 4 * Chunk<T>::stride_for(quads);
  }

  __device__ PairMemory(char* matrix_memory, char* memory, int size, int quads)
      : points(carve<Quad<T>>(memory, point_quads(size, quads))),
        legacies(carve<Legacy<T>>(memory, 2 * size)),
        trees(carve<char>(memory, 2 * Tree<T>::bytes(size))),
        balls(carve<math::Ball<T>>(memory, 2 * size)),
        slopes(carve<Slopes<T>>(memory, 2 * size)),
        births(carve<T>(memory, 2 * size)),
        matrix(reinterpret_cast<T*>(matrix_memory)) {}
};

/// The quads in a chunk of a pair's channels, which are its two groups' lists end to end.
TOPOREG_INLINE int chunk_quads(int list_length) {
  return static_cast<int>(math::lesser<int64_t>(divide_up(list_length, 2), kChunkQuads));
}

/// A pair of groups in a block's memory.
template <class T>
struct Pair : PairMemory<T> {
  int first;  // The groups' numbers, in rising order.
  int second;
  int first_start;
  int second_start;
  int split;
  int size;

  __device__ int place(int vertex) const {
    return vertex + (vertex < split ? first_start : second_start - split);
  }
  __device__ T& at(int u, int v) const { return this->matrix[u * PairMemory<T>::stride(size) + v]; }
};

}  // namespace toporeg::cuda::separation
