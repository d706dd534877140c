// The elder rule on edges that come all at once, in any order.
//
// This is the triplet merge tree of Smirnov and Morozov (2017). Each vertex holds a claim: an elder
// vertex, and the link by which the two are connected. A new link replaces the claim of the younger
// of its ends' representatives, and the claim that it displaces is inserted in turn. Whatever the
// schedule, each vertex ends up claimed by the link that kills it.
#pragma once

#include "cuda/launch.cuh"

namespace toporeg::cuda {

/// `Order` has two strict orders: `is_elder` of vertices, and `is_earlier` of links.
template <class Order>
struct MergeTree {
  Order order;
  Counter* claims;  // One per vertex, zero at first: one plus the link, then the elder.

  __device__ void insert(int link, int u, int v) const {
    Branch elder{u, 0};
    Branch younger{v, 0};
    while (true) {
      elder = representative(elder.vertex, link);
      younger = representative(younger.vertex, link);
      if (elder.vertex == younger.vertex) return;
      if (order.is_elder(younger.vertex, elder.vertex)) {
        const Branch other = elder;
        elder = younger;
        younger = other;
      }
      const Counter claim = claim_of(link, elder.vertex);
      if (atomicCAS(&claims[younger.vertex], younger.claim, claim) != younger.claim) continue;
      if (younger.claim == 0) return;
      link = link_of(younger.claim);
      younger.vertex = elder_of(younger.claim);
    }
  }

  /// Once all links are in. It is `kNone` for a vertex that never dies.
  __device__ int killer(int vertex) const { return link_of(claims[vertex]); }

 private:
  struct Branch {
    int vertex;
    Counter claim;
  };

  __device__ static Counter claim_of(int link, int elder) {
    return static_cast<Counter>(link + 1) << 32 | elder;
  }
  __device__ static int link_of(Counter claim) { return static_cast<int>(claim >> 32) - 1; }
  __device__ static int elder_of(Counter claim) { return static_cast<int>(claim & 0xffffffff); }

  __device__ bool holds_by(Counter claim, int link) const {
    return claim != 0 && !order.is_earlier(link, link_of(claim));
  }

  /// The eldest that `vertex` is known to reach when `link` enters.
  __device__ Branch representative(int vertex, int link) const {
    Counter claim = __ldcg(&claims[vertex]);  // An old claim stays true.
    while (holds_by(claim, link)) {
      const Counter next = __ldcg(&claims[elder_of(claim)]);
      // Skipping an elder that died first keeps a noisy slope from becoming one long chain.
      if (holds_by(next, link_of(claim))) {
        atomicCAS(&claims[vertex], claim, claim_of(link_of(claim), elder_of(next)));
      }
      vertex = elder_of(claim);
      claim = next;
    }
    return {vertex, claim};
  }
};

}  // namespace toporeg::cuda
