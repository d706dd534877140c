// Points as unit vectors, a warp for each.
#include "cuda/launch.cuh"
#include "math/direction.h"

namespace toporeg::cuda {
namespace {

struct Lanes {
  template <class Visit>
  __device__ __forceinline__ static void for_each(int64_t count, Visit visit) {
    for (int64_t i = lane(); i < count; i += kWarp) visit(i);
  }

  template <class Term>
  __device__ __forceinline__ static auto sum(int64_t count, Term term) {
    decltype(term(0)) total = 0;
    for_each(count, [&](int64_t i) { total += term(i); });
    return warp_sum(total);
  }

  template <class Term>
  __device__ __forceinline__ static auto most(int64_t count, Term term) {
    decltype(term(0)) largest = 0;
    for_each(count, [&](int64_t i) { largest = math::greater(largest, term(i)); });
    return -warp_least(-largest);
  }
};

template <class T>
struct Directions {
  Rows<const T> points;
  const T* by_directions;  // Null in the forward pass.
  T* results;

  void launch(const Device& device) const {
    launch_stage<Directions>(*this, divide_up(points.count, kMaxWarps), device);
  }

  __device__ static void run(const Directions& work, Crew crew) {
    const int64_t width = work.points.width;
    crew.by_warp(work.points.count, [&](int64_t row) {
      const math::Direction<Lanes, T> direction(work.points[row], width);
      if (work.by_directions == nullptr) {
        direction.write(work.results + row * (width + 1));
      } else {
        direction.write_gradient(work.by_directions + row * (width + 1),
                                 work.results + row * width);
      }
    });
  }
};

}  // namespace

template <class T>
void directions(Rows<const T> points, T* directions, Device& device) {
  Directions<T>{points, nullptr, directions}.launch(device);
}

template <class T>
void directions_backward(Rows<const T> points, const T* by_directions, T* by_points,
                         Device& device) {
  Directions<T>{points, by_directions, by_points}.launch(device);
}

template void directions(Rows<const float>, float*, Device&);
template void directions(Rows<const double>, double*, Device&);
template void directions_backward(Rows<const float>, const float*, float*, Device&);
template void directions_backward(Rows<const double>, const double*, double*, Device&);

}  // namespace toporeg::cuda
