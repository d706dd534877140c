#include "cpu/each_set.h"
#include "cpu/fields.h"
#include "field_checks.h"

namespace toporeg::test {
namespace {

class OnFields : public EachSet {
 protected:
  template <class T>
  cpu::FieldOps<T> ops() const {
    return {set().kernels<T>(), cpu::Workers(2)};
  }
};

INSTANTIATE_TEST_SUITE_P(, OnFields, EachSet::names(), EachSet::name);

TEST_P(OnFields, GridsPairAsKruskalDoes) {
  using enum Connectivity;
  const std::array<int, 3> shapes[] = {{1, 1, 1},  {1, 1, 512}, {1, 700, 1}, {1, 2, 2},
                                       {1, 90, 2}, {1, 7, 190}, {1, 32, 64}, {2, 2, 2},
                                       {9, 1, 8},  {6, 9, 11}};
  for (const auto& shape : shapes) {
    for (const Connectivity connectivity : {kAxis, kFreudenthal, kFull}) {
      check_fields<float>(ops<float>(), {shape, connectivity, Relief::kNoise});
      check_fields<float>(ops<float>(), {shape, connectivity, Relief::kSlope});
      check_fields<double>(ops<double>(), {shape, connectivity, Relief::kTied});
    }
  }
  check_flawed_field<float>(ops<float>());
}

TEST_P(OnFields, GraphsPairAsKruskalDoes) {
  check_fields<float>(ops<float>(), {3, 0, Relief::kNoise});
  check_fields<float>(ops<float>(), {900, 2000, Relief::kTied});
  check_fields<double>(ops<double>(), {900, 700, Relief::kNoise});
}

}  // namespace
}  // namespace toporeg::test
