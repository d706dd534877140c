// The geometry of one pair, by one block: from the batch to distances, and from pulls back.
#pragma once

#include "cuda/separation/pair_memory.cuh"

namespace toporeg::cuda::separation {

template <class T>
class Geometry {
 public:
  __device__ Geometry(const Work<T>& work, const Pair<T>& pair)
      : work_(work),
        pair_(pair),
        quads_(chunk_quads(work.list_length)),
        chunk_{pair.points, Chunk<T>::stride_for(quads_)} {}

  /// Fills the pair's matrix with distances.
  __device__ __forceinline__ void measure(T floor) const {
    const int size = pair_.size;
    const auto floored = [&](int u, int v, T distance) {
      return u == v ? 0 : math::greater(distance, floor);
    };
    if (work_.list_length == 0) {
      for_each_entry(
          [&](int u, int v) { pair_.at(u, v) = floored(u, v, work_.distances[row(u)][row(v)]); });
      return;
    }
    for (int start = 0; start < 2 * work_.list_length; start += kChunk) {
      load_chunk(start);
      const bool last = start + kChunk >= 2 * work_.list_length;
      in_parallel((size + 3) / 4 * size, [&](int task) {
        const int top = task / size * 4;
        const int v = task % size;
        T squares[4][1] = {};
        chunk_.template add_sums<false>(quads_, top, v, squares);
        unrolled<4>([&](int i) {
          if (top + i >= size) return;
          const T sum = start == 0 ? squares[i][0] : squares[i][0] + pair_.at(top + i, v);
          pair_.at(top + i, v) = last ? floored(top + i, v, math::root(sum)) : sum;
        });
      });
    }
  }

  /// Adds the gradient to the batch's, given that u and v pull on each other with the sum of the
  /// matrix's entries (u, v) and (v, u).
  __device__ __forceinline__ void pull(const FixedPoint fixed_point) const {
    if (work_.list_length == 0) {
      // A pull has no bound, but times its distance it has one.
      for_each_entry([&](int u, int v) {
        const T strength = pair_.at(u, v) + pair_.at(v, u);
        if (strength == 0) return;
        fixed_point.add(&work_.slopes[row(u)][row(v)], strength * work_.distances[row(u)][row(v)]);
      });
      return;
    }
    for_each_entry([&](int u, int v) {
      if (u < v) pair_.at(v, u) = pair_.at(u, v) += pair_.at(v, u);
    });
    for (int start = 0; start < 2 * work_.list_length; start += kChunk) {
      if (2 * work_.list_length > kChunk) load_chunk(start);
      pull_chunk(fixed_point);
    }
  }

 private:
  __device__ static int* channels() { return shared_memory<Header<T>>()->channels; }
  __device__ int row(int vertex) const { return work_.rows[pair_.place(vertex)]; }

  template <class Visit>
  __device__ __forceinline__ void for_each_entry(Visit visit) const {
    const int size = pair_.size;
    const int across = math::lesser(size, block_size());
    const int down = block_size() / across;
    const int top = thread_in_block() / across;
    for (int v = thread_in_block() % across; top < down && v < size; v += across) {
#pragma unroll 4
      for (int u = top; u < size; u += down) visit(u, v);
    }
    __syncthreads();
  }

  /// Entry `index` of the two lists end to end, unless it repeats one of the first.
  __device__ int channel_at(int index) const {
    const int length = work_.list_length;
    if (index < length) return work_.lists[pair_.first][index];
    if (index - length >= length) return kNone;
    const int channel = work_.lists[pair_.second][index - length];
    bool repeats = false;
#pragma unroll 5
    for (int i = 0; i < length; ++i) repeats |= work_.lists[pair_.first][i] == channel;
    return repeats ? kNone : channel;
  }

  __device__ __forceinline__ void load_chunk(int start) const {
    in_parallel(4 * quads_, [&](int i) { channels()[i] = channel_at(start + i); });
    in_parallel(divide_up(pair_.size, 4) * 4 * quads_, [&](int task) {
      const int vertex = task / quads_;
      const int quad = task % quads_;
      const int from = row(math::lesser(vertex, pair_.size - 1));
      Quad<T> values;
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        const int channel = channels()[4 * quad + c];
        values.at[c] = work_.coordinate(from, math::greater(channel, 0));
        if (channel == kNone) values.at[c] = 0;
      }
      chunk_[vertex][quad] = values;
    });
  }

  __device__ __forceinline__ void pull_chunk(const FixedPoint fixed_point) const {
    const int size = pair_.size;
    in_parallel(size * quads_, [&](int task) {
      const int vertex = task % size;
      const int quad = task / size;
      const Quad<T> own = chunk_[vertex][quad];
      Quad<T> sums{};
#pragma unroll 4
      for (int pivot = 0; pivot < size; ++pivot) {
        const T strength = pair_.at(pivot, vertex);
        const Quad<T> other = chunk_[pivot][quad];
#pragma unroll
        for (int c = 0; c < 4; ++c) sums.at[c] += strength * (own.at[c] - other.at[c]);
      }
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        const int channel = channels()[4 * quad + c];
        if (channel != kNone) {
          fixed_point.add(&work_.slopes[channel][pair_.place(vertex)], sums.at[c]);
        }
      }
    });
  }

  const Work<T>& work_;
  const Pair<T>& pair_;
  int quads_;
  Chunk<T> chunk_;
};

}  // namespace toporeg::cuda::separation
