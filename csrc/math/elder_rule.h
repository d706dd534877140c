// From a spanning tree in Prim's order to a persistence pairing, with no sort and no union-find.
#pragma once

#include "math/edge.h"

namespace toporeg::math {

/// A number and an index as one integer that orders as the pair does.
template <class T>
struct Ranked {
  using Int = IntOf<T>;
  using Wide = std::conditional_t<sizeof(T) == 4, int64_t, __int128_t>;
  static constexpr int kBits = 8 * sizeof(T);

  /// `index` is not negative.
  TOPOREG_INLINE static Wide of(T value, Int index) {
    return Wide{ordinal(value)} << kBits | index;
  }

  TOPOREG_INLINE static Wide first() { return Wide{~kLargest<Int>} << kBits; }
  TOPOREG_INLINE static Wide last() { return Wide{kLargest<Int>} << kBits | kLargest<Int>; }
  TOPOREG_INLINE static Int index(Wide ranked) { return static_cast<Int>(ranked); }
  TOPOREG_INLINE static T value(Wide ranked) {
    return from_ordinal<T>(static_cast<Int>(ranked >> kBits));
  }
};

/// Pairs each vertex with the edge that kills it.
///
/// In Prim's order, two vertices merge at the latest step between their places. So one pass with a
/// stack of runs finds all merges. Of two runs, the one whose eldest has the larger (birth, vertex)
/// dies.
template <class T>
class ElderRule {
 public:
  using Wide = typename Ranked<T>::Wide;

  struct Run {
    Wide link;    // The edge to the run before.
    Wide eldest;  // Its birth and its rank.
  };

  ElderRule() = default;

  /// `runs` has room for `count` + 2 entries, and `killers` for `count`. Among equal births, the
  /// vertices are counted from `first` and round again.
  TOPOREG_INLINE ElderRule(int count, int first, Run* runs, Wide* killers)
      : count_(count), first_(first), runs_(runs + 1), killers_(killers) {}

  /// Vertex 0 is at place 0. Any other `vertex` joined Prim's tree at `place` by `edge`.
  TOPOREG_INLINE void enter(int place, int vertex, T birth, const Edge<T>& edge) const {
    runs_[place] = {Ranked<T>::of(edge.value, edge.key), Ranked<T>::of(birth, rank(vertex))};
  }

  /// Once all vertices are entered: finds the pairings of several trees of one size. It has no
  /// branch to mispredict, and takes turns between the trees so that their latencies overlap.
  template <int Trees>
  TOPOREG_INLINE static void apply(const ElderRule* rules) {
    Pass passes[Trees];
    for (int tree = 0; tree < Trees; ++tree) passes[tree] = rules[tree].begin();
    for (int moves = 2 * (rules->count_ - 1); moves > 0; --moves) {
      for (int tree = 0; tree < Trees; ++tree) passes[tree].move();
    }
    for (int tree = 0; tree < Trees; ++tree) {
      passes[tree].killer_of(passes[tree].top->eldest) = Ranked<T>::of(kInfinity<T>, 0);
    }
  }

  /// After `apply`. The survivor's has an infinite value and key 0, which no real edge has.
  TOPOREG_INLINE Edge<T> killer(int vertex) const {
    const Wide edge = killers_[rank(vertex)];
    return {Ranked<T>::value(edge), Ranked<T>::index(edge)};
  }

 private:
  /// The stack grows over the runs that have been read.
  struct Pass {
    Run* top;
    const Run* next;
    Wide* killers;

    TOPOREG_INLINE Wide& killer_of(Wide eldest) const { return killers[Ranked<T>::index(eldest)]; }

    /// Merges the two top runs if their link precedes the next one, or else pushes the next run.
    TOPOREG_INLINE void move() {
      const Run own = *top;
      const Wide below = top[-1].eldest;
      const int64_t merges = own.link < next->link;
      // Without a merge this vertex lives on, and a later move overwrites its killer.
      killer_of(greater(own.eldest, below)) = own.link;
      top[1] = *next;
      top[-1].eldest = below ^ ((below ^ lesser(own.eldest, below)) & -Wide{merges});
      top += 1 - 2 * merges;
      next += 1 - merges;
    }
  };

  TOPOREG_INLINE int rank(int vertex) const {
    return vertex - first_ + (vertex < first_ ? count_ : 0);
  }

  /// Fences the runs in, so that the first is never merged downwards and the end merges all others.
  TOPOREG_INLINE Pass begin() const {
    runs_[0].link = Ranked<T>::last();
    runs_[-1] = runs_[count_] = {Ranked<T>::last(), Ranked<T>::first()};
    return {runs_, runs_ + 1, killers_};
  }

  int count_;
  int first_;
  Run* runs_;
  Wide* killers_;
};

}  // namespace toporeg::math
