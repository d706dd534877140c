// The elder rule on a spanning tree whose edges come all at once, in any order.
//
// This is the triplet merge tree of Smirnov and Morozov (2017). Each vertex holds a claim: an elder
// vertex, and the edge by which the two are connected. A new edge replaces the claim of the younger
// of its ends' representatives, and the claim that it displaces is inserted in turn. Whatever the
// schedule, each vertex ends up claimed by the edge that kills it.
#pragma once

#include "cuda/launch.cuh"

namespace toporeg::cuda {

template <class T>
struct TreeEdge {
  T value;
  int lower;  // `kNone` if there is no edge.
  int higher;

  /// The order of `math::Edge`.
  __device__ bool before(const TreeEdge& other) const {
    if (value != other.value) return value < other.value;
    return lower != other.lower ? lower < other.lower : higher < other.higher;
  }
};

/// One cloud's.
template <class T>
struct MergeTree {
  const TreeEdge<T>* edges;
  const T* births;  // Null if they are all equal.
  Counter* claims;  // One per vertex, zero at first: one plus the edge's index, then the elder.

  __device__ void insert(int edge) const {
    Branch elder{edges[edge].lower, 0};
    Branch younger{edges[edge].higher, 0};
    while (true) {
      elder = representative(elder.vertex, edge);
      younger = representative(younger.vertex, edge);
      if (is_elder(younger.vertex, elder.vertex)) {
        const Branch other = elder;
        elder = younger;
        younger = other;
      }
      const Counter claim = static_cast<Counter>(edge + 1) << 32 | elder.vertex;
      if (atomicCAS(&claims[younger.vertex], younger.claim, claim) != younger.claim) continue;
      if (younger.claim == 0) return;
      edge = edge_of(younger.claim);
      younger.vertex = elder_of(younger.claim);
    }
  }

  /// Once all edges are in.
  __device__ TreeEdge<T> killer(int vertex) const {
    if (claims[vertex] == 0) return {math::kInfinity<T>, kNone, kNone};
    return edges[edge_of(claims[vertex])];
  }

 private:
  struct Branch {
    int vertex;
    Counter claim;
  };

  __device__ static int edge_of(Counter claim) { return static_cast<int>(claim >> 32) - 1; }
  __device__ static int elder_of(Counter claim) { return static_cast<int>(claim & 0xffffffff); }

  __device__ bool is_elder(int u, int v) const {
    return births == nullptr || births[u] == births[v] ? u < v : births[u] < births[v];
  }

  /// The eldest that `vertex` is known to reach before `edge` enters.
  __device__ Branch representative(int vertex, int edge) const {
    while (true) {
      const Counter claim = __ldcg(&claims[vertex]);  // An old claim stays true.
      if (claim == 0 || !edges[edge_of(claim)].before(edges[edge])) return {vertex, claim};
      vertex = elder_of(claim);
    }
  }
};

}  // namespace toporeg::cuda
