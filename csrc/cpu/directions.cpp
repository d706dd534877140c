#include "cpu/clouds.h"
#include "math/direction.h"

namespace toporeg::cpu {
namespace {

/// One thread, on its vector lanes.
struct Lanes {
  static void for_each(int64_t count, auto visit) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) visit(i);
  }

  static auto sum(int64_t count, auto term) {
    decltype(term(0)) total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < count; ++i) total += term(i);
    return total;
  }

  static auto most(int64_t count, auto term) {
    decltype(term(0)) largest = 0;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < count; ++i) largest = math::greater(largest, term(i));
    return math::greater<decltype(largest)>(0, largest);
  }
};

template <class T>
void for_each_direction(Rows<const T> points, Workers workers, auto visit) {
  constexpr int64_t kRows = 64;
  workers.worth(points.count * (points.width + 20))
      .for_each(math::divide_up(points.count, kRows), [&](int64_t task, int) {
        for (int64_t row = task * kRows; row < math::lesser((task + 1) * kRows, points.count);
             ++row) {
          visit(row, math::Direction<Lanes, T>(points[row], points.width));
        }
      });
}

}  // namespace

template <class T>
void CloudOps<T>::directions(Rows<const T> points, T* directions) const {
  for_each_direction(points, workers_, [&](int64_t row, const auto& direction) {
    direction.write(directions + row * (points.width + 1));
  });
}

template <class T>
void CloudOps<T>::directions_backward(Rows<const T> points, const T* by_directions,
                                      T* by_points) const {
  for_each_direction(points, workers_, [&](int64_t row, const auto& direction) {
    direction.write_gradient(by_directions + row * (points.width + 1),
                             by_points + row * points.width);
  });
}

template void CloudOps<float>::directions(Rows<const float>, float*) const;
template void CloudOps<double>::directions(Rows<const double>, double*) const;
template void CloudOps<float>::directions_backward(Rows<const float>, const float*, float*) const;
template void CloudOps<double>::directions_backward(Rows<const double>, const double*,
                                                    double*) const;

}  // namespace toporeg::cpu
