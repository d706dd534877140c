// Sublevel sets on grids and graphs. As on the CPU, each vertex descends to a minimum, and only the
// edges between two basins go on, here to the merge tree.
#include "cuda/merge_tree.cuh"
#include "cuda/report.cuh"
#include "math/sublevel.h"

namespace toporeg::cuda {
namespace {

/// A round of `Jump` divides the length of every path by this.
constexpr int kHops = 16;

/// A link is the vertex with which an edge enters.
template <class T>
struct VertexOrder {
  const T* values;
  T sign;

  __device__ bool is_elder(int u, int v) const {
    return math::enters_before(sign * values[u], u, sign * values[v], v);
  }
  __device__ bool is_earlier(int link, int other) const { return is_elder(link, other); }
};

template <class T>
struct Landscape {
  Fields<T> fields;
  T sign;  // −1 for the superlevel sets.
  FieldDiagram<T> diagram;
  T* pieces;  // Null if the diagram is wanted instead.

  int* flaws;    // Each field's.
  int* parents;  // A lower vertex of the same basin, and in the end its minimum.
  Counter* claims;

  Landscape(const Fields<T>& fields, const FieldDiagram<T>& diagram, T* pieces, Device& device)
      : fields(fields),
        sign(1),
        diagram(diagram),
        pieces(pieces),
        flaws(device.allocate<int>(fields.count)),
        parents(device.allocate<int>(vertices())),
        claims(device.allocate<Counter>(vertices())) {
    check(cudaMemsetAsync(flaws, 0, fields.count * sizeof(int), device.stream()));
  }

  TOPOREG_INLINE int64_t vertices() const { return fields.count * fields.size; }

  __device__ MergeTree<VertexOrder<T>> tree(int64_t field) const {
    return {{fields[field], sign}, claims + field * fields.size};
  }

  /// Calls `body(field, vertex)`.
  template <class Body>
  __device__ __forceinline__ void for_each_vertex(Crew crew, Body body) const {
    crew.by_thread(vertices(),
                   [&](int64_t i) { body(i / fields.size, static_cast<int>(i % fields.size)); });
  }

  /// Calls `body(field, later end, lower end)` in each sound field.
  template <class Body>
  __device__ __forceinline__ void for_each_edge(Crew crew, Body body) const {
    const auto visit = [&](int64_t field, int u, int v) {
      if (u == v || flaws[field] != 0) return;
      const int later = tree(field).order.is_elder(u, v) ? v : u;
      body(field, later, u ^ v ^ later);
    };
    const Rows<const int64_t> edges = fields.edges;
    crew.by_thread(fields.count * edges.width, [&](int64_t i) {
      const int64_t edge = i % edges.width;
      visit(i / edges.width, require_vertex(edges[0][edge], fields.size),
            require_vertex(edges[1][edge], fields.size));
    });
    if (fields.is_graph()) return;
    for_each_vertex(crew, [&](int64_t field, int vertex) {
      const math::Grid& grid = fields.grid;
      const math::Step place = grid.step_to(vertex);
      for (int cell = math::Step::kMiddle + 1; cell < math::Step::kCells; ++cell) {
        const math::Step step = math::Step::to_cell(cell);
        if (step.is_edge(grid.connectivity) && grid.holds(place, step)) {
          visit(field, vertex, vertex + grid.offset(step));
        }
      }
    });
  }

  /// Once the tree is complete.
  __device__ int saddle_of(int64_t field, int vertex) const {
    if (parents[field * fields.size + vertex] != vertex) return vertex;
    return tree(field).killer(vertex);
  }
};

struct Survey {
  template <class T>
  __device__ static void run(const Landscape<T>& land, Crew crew) {
    land.for_each_vertex(crew, [&](int64_t field, int vertex) {
      const int64_t i = field * land.fields.size + vertex;
      const T value = land.fields.values[i];
      land.parents[i] = vertex;
      land.claims[i] = 0;
      if (land.pieces == nullptr ? std::isnan(value) : !std::isfinite(value)) {
        __stcg(&land.flaws[field], 1);
      }
    });
  }
};

/// Whichever lower neighbour a vertex ends up with, the diagram is the same.
struct Descend {
  template <class T>
  __device__ static void run(const Landscape<T>& land, Crew crew) {
    land.for_each_edge(crew, [&](int64_t field, int later, int lower) {
      __stcg(&land.parents[field * land.fields.size + later], lower);
    });
  }
};

struct Jump {
  template <class T>
  __device__ static void run(const Landscape<T>& land, Crew crew) {
    land.for_each_vertex(crew, [&](int64_t field, int vertex) {
      int* const parents = land.parents + field * land.fields.size;
      int reached = vertex;
      for (int hop = 0; hop < kHops; ++hop) {
        const int next = __ldcg(&parents[reached]);
        if (next == reached) break;
        reached = next;
      }
      __stcg(&parents[vertex], reached);
    });
  }
};

struct Cross {
  template <class T>
  __device__ static void run(const Landscape<T>& land, Crew crew) {
    land.for_each_edge(crew, [&](int64_t field, int later, int lower) {
      const int* const minima = land.parents + field * land.fields.size;
      if (minima[later] != minima[lower]) {
        land.tree(field).insert(later, minima[later], minima[lower]);
      }
    });
  }
};

struct WriteDiagram {
  template <class T>
  __device__ static void run(const Landscape<T>& land, Crew crew) {
    land.for_each_vertex(crew, [&](int64_t field, int vertex) {
      const T* const values = land.fields[field];
      const FieldDiagram<T> own = land.diagram.from(field * land.fields.size);
      own.births[vertex] = values[vertex];
      if (land.flaws[field] != 0) return own.write(vertex, vertex, math::kNaN<T>);
      const int saddle = land.saddle_of(field, vertex);
      own.write(vertex, saddle, saddle == kNone ? math::kInfinity<T> : values[saddle]);
    });
  }
};

struct CountPieces {
  template <class T>
  __device__ static void run(const Landscape<T>& land, Crew crew) {
    land.for_each_vertex(crew, [&](int64_t field, int vertex) {
      T* const own = land.pieces + field * land.fields.size;
      if (land.flaws[field] != 0) {
        if (vertex == 0) own[0] = math::kNaN<T>;
        return;
      }
      const int critical =
          math::critical_vertex(land.fields[field], vertex, land.saddle_of(field, vertex));
      if (critical != kNone) atomicAdd(&own[critical], T{1});  // Whole numbers add exactly.
    });
  }
};

static_assert(kNone == math::kNoVertex);

/// Builds the merge trees, and runs `Finish` on them.
template <class Finish, class T>
void solve(const Landscape<T>& land, const Device& device) {
  const int64_t blocks = divide_up(land.vertices(), kMaxThreads);
  const int64_t edge_blocks =
      land.fields.is_graph() ? divide_up(land.fields.count * land.fields.edges.width, kMaxThreads)
                             : blocks;
  launch_stage<Survey>(land, blocks, device);
  launch_stage<Descend>(land, edge_blocks, device);
  for (int longest = land.fields.size; longest > 1; longest = divide_up(longest, kHops)) {
    launch_stage<Jump>(land, blocks, device);
  }
  launch_stage<Cross>(land, edge_blocks, device);
  launch_stage<Finish>(land, blocks, device);
}

}  // namespace

template <class T>
void sublevel(const Fields<T>& fields, const FieldDiagram<T>& diagram, Device& device) {
  if (fields.is_empty()) return;
  solve<WriteDiagram>(Landscape<T>(fields, diagram, nullptr, device), device);
}

template <class T>
void boundary(const Fields<T>& scores, T* pieces, Device& device) {
  if (scores.is_empty()) return;
  Landscape<T> land(scores, {}, pieces, device);
  check(cudaMemsetAsync(pieces, 0, land.vertices() * sizeof(T), device.stream()));
  solve<CountPieces>(land, device);
  land.sign = -1;
  solve<CountPieces>(land, device);
}

template void sublevel(const Fields<float>&, const FieldDiagram<float>&, Device&);
template void sublevel(const Fields<double>&, const FieldDiagram<double>&, Device&);
template void boundary(const Fields<float>&, float*, Device&);
template void boundary(const Fields<double>&, double*, Device&);

}  // namespace toporeg::cuda
