#include "cpu/dtm.h"
#include "cpu/each_set.h"
#include "diagram_checks.h"

namespace toporeg::test {
namespace {

using Diagrams = EachSet;
INSTANTIATE_TEST_SUITE_P(, Diagrams, EachSet::names(), EachSet::name);

template <class T>
struct OnCpu {
  const cpu::InstructionSet& set;
  cpu::Workers workers{2};

  void rips(auto... arguments) const { cpu::rips(arguments..., set.kernels<T>(), workers); }
  void rips_backward(auto... arguments) const { cpu::rips_backward(arguments..., workers); }
  void dtm(auto... arguments) const { cpu::dtm(arguments..., set.kernels<T>(), workers); }
  void dtm_backward(auto... arguments) const {
    cpu::dtm_backward(arguments..., set.kernels<T>(), workers);
  }
};

TEST_P(Diagrams, RipsPairsAsKruskalDoes) {
  for (const int size : {1, 2, 3, 8, 17, 32, 65}) {
    for (const bool tied : {false, true}) {
      for (const bool weighted : {false, true}) {
        check_rips<float>(OnCpu<float>{set()}, size, 3, tied, weighted);
        check_rips<double>(OnCpu<double>{set()}, size, 3, tied, weighted);
      }
    }
  }
}

TEST_P(Diagrams, DtmAgreesWithSorting) {
  for (const auto& [count, channels] : {std::pair{0, 4}, {1, 1}, {300, 2}, {21, 90}}) {
    for (const double mass : {0.01, 0.1, 0.55, 1.0}) {
      check_dtm<float>(OnCpu<float>{set()}, count, channels, mass);
      check_dtm<double>(OnCpu<double>{set()}, count, channels, mass);
    }
  }
}

TEST_P(Diagrams, FlawsGiveNaN) { check_flawed_clouds<float>(OnCpu<float>{set()}); }

}  // namespace
}  // namespace toporeg::test
