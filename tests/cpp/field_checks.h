// What every back end must do with grids and graphs.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <numeric>

#include "clouds.h"

namespace toporeg::test {

enum class Relief : uint8_t { kNoise, kTied, kSlope };

/// Two fields, and their edges from the definition.
template <class T>
struct FieldCase {
  static constexpr int kCount = 2;
  int size;
  math::Grid grid{};
  bool is_graph = false;
  std::vector<int64_t> from;
  std::vector<int64_t> to;
  std::vector<T> values;

  FieldCase(std::array<int, 3> sizes, Connectivity connectivity, Relief relief)
      : size(sizes[0] * sizes[1] * sizes[2]), grid{{sizes[0], sizes[1], sizes[2]}, connectivity} {
    const int reach = (sizes[0] > 1 ? sizes[1] + 1 : 1) * sizes[2] + 1;
    for (int u = 0; u < size; ++u) {
      for (int v = u + 1; v < size && v <= u + reach; ++v) {
        int forwards = 0;
        int backwards = 0;
        int longest = 0;
        for (int axis = 2, a = u, b = v; axis >= 0; a /= sizes[axis], b /= sizes[axis--]) {
          const int step = b % sizes[axis] - a % sizes[axis];
          forwards += step > 0 ? 1 : 0;
          backwards += step < 0 ? 1 : 0;
          longest = std::max(longest, std::abs(step));
        }
        if (longest > 1 || (connectivity != Connectivity::kFull && backwards > 0)) continue;
        if (connectivity == Connectivity::kAxis && forwards > 1) continue;
        from.push_back(u);
        to.push_back(v);
      }
    }
    fill(relief);
  }

  FieldCase(int size, int edges, Relief relief) : size(size), is_graph(true) {
    std::mt19937 random(edges);
    for (int edge = 0; edge < edges; ++edge) {
      from.push_back(static_cast<int64_t>(random() % size));
      to.push_back(static_cast<int64_t>(random() % size));
    }
    fill(relief);
  }

  /// A slope has long descents, and a few bumps that ask where those end.
  void fill(Relief relief) {
    values = random_values<T>(int64_t{kCount} * size, relief == Relief::kTied, size);
    for (int i = 0; i < kCount * size; ++i) {
      if (relief == Relief::kTied) values[i] -= 2;
      if (relief != Relief::kSlope) continue;
      const int column = is_graph ? i : i % grid.sizes[2];
      values[i] = static_cast<T>(20 - column) + (values[i] > 1.5 ? 5 * values[i] : 0);
    }
  }

  /// Kruskal's algorithm on all edges.
  std::vector<int> killers(int field, T sign) const {
    const auto key = [&](int64_t v) {
      return std::pair(sign * values[int64_t{field} * size + v], v);
    };
    std::vector<size_t> order(from.size());
    std::iota(order.begin(), order.end(), 0);
    const auto entry = [&](size_t edge) { return std::max(key(from[edge]), key(to[edge])); };
    std::ranges::sort(order, {}, entry);
    std::vector<int64_t> elders(size, -1);
    std::vector<int> result(size, -1);
    const auto root = [&](int64_t v) {
      while (elders[v] >= 0) v = elders[v];
      return key(v);
    };
    for (const size_t edge : order) {
      const auto [elder, younger] = std::minmax({root(from[edge]), root(to[edge])});
      if (elder == younger) continue;
      elders[younger.second] = elder.second;
      result[younger.second] = static_cast<int>(entry(edge).second);
    }
    return result;
  }

  std::vector<T> pieces(int field) const {
    const T* const own = &values[field * size];
    std::vector<T> counts(size);
    for (const T sign : {1, -1}) {
      const std::vector<int> saddles = killers(field, sign);
      for (int v = 0; v < size; ++v) {
        const int saddle = saddles[v];
        if (saddle < 0 || std::min(own[v], own[saddle]) >= 0) continue;
        if (std::max(own[v], own[saddle]) < 0) continue;
        ++counts[std::abs(own[v]) <= std::abs(own[saddle]) ? v : saddle];
      }
    }
    return counts;
  }
};

template <class T>
struct FieldResults {
  std::vector<T> births;
  std::vector<T> deaths;
  std::vector<int> killers;
  std::unique_ptr<bool[]> finite;
  std::vector<T> pieces;

  FieldResults(auto&& kernels, const FieldCase<T>& spec)
      : births(spec.values.size()),
        deaths(births),
        killers(births.size()),
        finite(new bool[births.size()]),
        pieces(births.size(), 7) {
    std::vector<int64_t> ends = spec.from;
    ends.insert(ends.end(), spec.to.begin(), spec.to.end());
    Fields<T> fields{spec.values.data(), spec.kCount, spec.size, spec.grid, {}};
    if (spec.is_graph) fields.edges = {ends.data(), 2, std::ssize(spec.from)};
    kernels.sublevel(fields,
                     FieldDiagram<T>{births.data(), deaths.data(), killers.data(), finite.get()});
    kernels.boundary(fields, pieces.data());
  }
};

template <class T>
void check_field(const FieldResults<T>& found, const FieldCase<T>& spec, int field) {
  const std::vector<int> killers = spec.killers(field, 1);
  const std::vector<T> pieces = spec.pieces(field);
  for (int v = 0, first = field * spec.size; v < spec.size; ++v) {
    const bool dies = killers[v] >= 0;
    const int i = first + v;
    ASSERT_EQ(
        std::tuple(found.births[i], found.deaths[i], found.killers[i], found.finite[i],
                   found.pieces[i]),
        std::tuple(spec.values[i], dies ? spec.values[first + killers[v]] : math::kInfinity<T>,
                   killers[v], dies, pieces[v]))
        << "vertex " << v << " of " << spec.size;
  }
}

template <class T>
void check_fields(auto&& kernels, const FieldCase<T>& spec) {
  const FieldResults<T> found(kernels, spec);
  for (int field = 0; field < spec.kCount; ++field) check_field(found, spec, field);
}

template <class T>
void check_flawed_field(auto&& kernels) {
  FieldCase<T> spec({1, 4, 5}, Connectivity::kFreudenthal, Relief::kNoise);
  spec.values[7] = math::kNaN<T>;
  const FieldResults<T> found(kernels, spec);
  for (int v = 0; v < spec.size; ++v) EXPECT_TRUE(std::isnan(found.deaths[v]));
  EXPECT_TRUE(std::isnan(found.pieces[0]));
  check_field(found, spec, 1);
}

}  // namespace toporeg::test
