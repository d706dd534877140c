// Compiled once per instruction set, as instruction_set.cpp is.
#include "cpu/simd/balls.h"
#include "cpu/simd/dense_rips.h"
#include "cpu/simd/links.h"
#include "cpu/simd/neighbour_pulls.h"
#include "cpu/simd/project.h"

namespace toporeg::cpu::TOPOREG_ISA {
namespace {

template <class T>
constexpr CloudKernels<T> kKernels{
    kLanes<T>,     magnitude<T>,  distances<T>,  distances_backward<T>, project<T>,
    dense_rips<T>, find_links<T>, find_balls<T>, pull_neighbours<T>};

}  // namespace

extern const CloudKernels<float> kFloatClouds = kKernels<float>;
extern const CloudKernels<double> kDoubleClouds = kKernels<double>;

}  // namespace toporeg::cpu::TOPOREG_ISA
