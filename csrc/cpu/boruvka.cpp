// Borůvka's algorithm: in each round, every component takes the earliest edge that leaves it.
//
// One search lists each point's few earliest edges, and those settle most choices. A point is
// searched again only once its list is used up and it could still beat its component's best edge.
#include "cpu/boruvka.h"

#include <numeric>
#include <utility>

#include "cpu/disjoint_sets.h"

namespace toporeg::cpu {
namespace {

template <class T>
class Forest {
 public:
  Forest(const SpatialTree<T>& tree, math::Filtration filtration, const CloudKernels<T>& kernels,
         Workers workers)
      : tree_(tree),
        filtration_(filtration),
        kernels_(kernels),
        workers_(workers),
        count_(static_cast<int>(tree.points().count)),
        place_of_(count_),
        components_(tree.places()),
        node_components_(tree.node_count()),
        link_memory_(int64_t{tree.places()} * kListed),
        links_{link_memory_.data(), tree.places(), kListed},
        horizons_(tree.places()),
        listing_(tree.places()),
        best_(count_),
        parents_(count_),
        sizes_(count_) {
    std::iota(listing_.data(), listing_.data() + tree.places(), 0);
    int component = 0;
    for (int place = 0; place < tree.places(); ++place) {
      const int vertex = tree.vertices()[place];
      if (vertex != SpatialTree<T>::kPadding) place_of_[vertex] = place;
      components_[place] = vertex == SpatialTree<T>::kPadding ? component - 1 : component++;
    }
    std::fill_n(node_components_.data(), tree.node_count(), LinkSearch<T>::kMixed);
    std::fill_n(horizons_.data(), tree.places(), math::kNaN<T>);
    std::fill_n(sizes_.data(), count_, 1);
    search({listing_.data(), static_cast<size_t>(tree.places())}, nullptr, kListed);
    listed_ =
        static_cast<int>(std::remove_if(listing_.data(), listing_.data() + tree.places(),
                                        [&](int place) {
                                          return tree.vertices()[place] == SpatialTree<T>::kPadding;
                                        }) -
                         listing_.data());
  }

  void span(TreeEdge<T>* edges) {
    while (count_ > 1) {
      std::fill_n(best_.data(), count_, TreeEdge<T>{math::kInfinity<T>, kNone, kNone});
      offer_listed();
      search_again();
      edges = merge(edges);
    }
  }

 private:
  static constexpr int kNone = -1;
  static constexpr int kListed = LinkSearch<T>::kMaxLinks;

  void search(std::span<const int> places, const T* limits, int count) const {
    kernels_.find_links({tree_, filtration_, place_of_.data(), components_.data(),
                         node_components_.data(), places, limits, count, links_},
                        workers_);
  }

  /// Offers the first link of `place`, among `count`, that leaves its component, if there is one.
  bool offer(int place, int count) {
    const Link<T>* const links = links_[place];
    const int own = components_[place];
    unsigned leaving = 0;
    for (int rank = 0; rank < count; ++rank) {
      leaving |= unsigned{components_[links[rank].place] != own} << rank;
    }
    if (leaving == 0) {
      horizons_[place] = std::max(links[0].value, links[kListed - 1].value);
      return false;
    }
    const Link<T> link = links[__builtin_ctz(leaving)];
    const TreeEdge<T> edge{link.value, place, link.place};
    TreeEdge<T>& best = best_[own];
    if (edge.value == best.value) [[unlikely]] {
      if (best.from == kNone || edge.before(best, tree_.vertices())) best = edge;
    } else {
      const TreeEdge<T> both[2] = {best, edge};  // A branch here would be mispredicted.
      best = both[edge.value < best.value];
    }
    return true;
  }

  void offer_listed() {
    int kept = 0;
    for (int i = 0; i < listed_; ++i) {
      listing_[kept] = listing_[i];
      kept += offer(listing_[i], kListed);
    }
    listed_ = kept;
  }

  /// In waves, each of which knows the best edges so far. The largest component, which would cost
  /// most, sits the round out.
  void search_again() {
    const int capacity = workers_.count() == 1 ? 64 : 512 * workers_.count();
    const Buffer<int> places(capacity);
    const Buffer<T> limits(capacity);
    best_[largest_].value = -math::kInfinity<T>;
    bool nodes_are_named = false;
    for (int place = 0; place < tree_.places();) {
      const int count = find_doubtful(place, {places.data(), static_cast<size_t>(capacity)});
      if (count == 0) return;
      if (!std::exchange(nodes_are_named, true)) name_nodes();
      for (int i = 0; i < count; ++i) {
        // Looking a little further than needed spares most points another search next round. The
        // reach of its first list keeps that short where clusters lie far apart.
        const T best = best_[components_[places[i]]].value;
        limits[i] =
            best + std::min(std::abs(best) / 4, std::abs(links_[places[i]][kListed - 1].value));
      }
      search({places.data(), static_cast<size_t>(count)}, limits.data(), 1);
      for (int i = 0; i < count; ++i) {
        if (!offer(places[i], 1)) continue;
        horizons_[places[i]] = math::kNaN<T>;
        listing_[listed_++] = places[i];
      }
    }
  }

  /// Fills `found` with places from `next` on that might beat their component's best edge.
  int find_doubtful(int& next, std::span<int> found) const {
    const T* const horizons = horizons_.data();
    const int* const components = components_.data();
    const TreeEdge<T>* const best = best_.data();
    int* to = found.data();
    int place = next;
    for (const int end = tree_.places(); place < end && to != found.data() + found.size();
         ++place) {
      if (horizons[place] <= best[components[place]].value) [[unlikely]] {
        *to++ = place;
      }
    }
    next = place;
    return static_cast<int>(to - found.data());
  }

  void name_nodes() const {
    for (int index = tree_.node_count() - 1; index >= 0; --index) {
      const auto& node = tree_.node(index);
      const bool is_leaf = node.second == 0;
      const int first = is_leaf ? components_[node.begin] : node_components_[index + 1];
      int differences = is_leaf ? 0 : first ^ node_components_[node.second];
      for (int place = node.begin; place < node.end; ++place) {
        differences |= first ^ components_[place];
      }
      node_components_[index] = differences == 0 ? first : LinkSearch<T>::kMixed;
    }
  }

  /// Writes the new edges, numbers the components afresh, and returns where the edges end.
  TreeEdge<T>* merge(TreeEdge<T>* edges) {
    int* const parents = parents_.data();
    std::iota(parents, parents + count_, 0);
    for (int component = 0; component < count_; ++component) {
      if (component == largest_) continue;
      const TreeEdge<T> edge = best_[component];
      const int a = find_root(parents, component);
      const int b = find_root(parents, components_[edge.to]);
      parents[std::max(a, b)] = std::min(a, b);
      if (a != b) *edges++ = edge;
    }
    // A parent comes before its children, so it has its new number when they ask.
    const int old_count = std::exchange(count_, 0);
    for (int component = 0; component < old_count; ++component) {
      const int size = std::exchange(sizes_[component], 0);
      const bool is_root = parents[component] == component;
      const int inherited = parents[parents[component]];
      parents[component] = is_root ? count_ : inherited;
      count_ += static_cast<int>(is_root);
      sizes_[parents[component]] += size;
    }
    largest_ = static_cast<int>(std::max_element(sizes_.data(), &sizes_[count_]) - sizes_.data());
    for (int place = 0; place < tree_.places(); ++place) {
      components_[place] = parents[components_[place]];
    }
    return edges;
  }

  const SpatialTree<T>& tree_;
  math::Filtration filtration_;
  const CloudKernels<T>& kernels_;
  Workers workers_;
  int count_;  // Of components.
  int largest_ = 0;
  Buffer<int> place_of_;
  Buffer<int> components_;
  Buffer<int> node_components_;
  Buffer<Link<T>> link_memory_;
  Rows<Link<T>> links_;
  Buffer<T> horizons_;   // No edge out of a place is earlier; NaN while its list is of use.
  Buffer<int> listing_;  // The places whose lists are.
  int listed_ = 0;
  Buffer<TreeEdge<T>> best_;
  Buffer<int> parents_;
  Buffer<int> sizes_;
};

}  // namespace

template <class T>
void spanning_tree(const SpatialTree<T>& tree, math::Filtration filtration, TreeEdge<T>* edges,
                   const CloudKernels<T>& kernels, Workers workers) {
  Forest<T>(tree, filtration, kernels, workers).span(edges);
}

template void spanning_tree(const SpatialTree<float>&, math::Filtration, TreeEdge<float>*,
                            const CloudKernels<float>&, Workers);
template void spanning_tree(const SpatialTree<double>&, math::Filtration, TreeEdge<double>*,
                            const CloudKernels<double>&, Workers);

}  // namespace toporeg::cpu
