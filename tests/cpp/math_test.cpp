#include <gtest/gtest.h>

#include "math/elder_rule.h"
#include "math/softplus.h"

namespace toporeg::math {
namespace {

template <class T>
class Math : public testing::Test {};
using Types = testing::Types<float, double>;
TYPED_TEST_SUITE(Math, Types, );

TYPED_TEST(Math, SoftplusIsWithinAFewUnitsInTheLastPlace) {
  const long double tolerance = 4 * std::numeric_limits<TypeParam>::epsilon();
  for (int step = -8000; step <= 8000; ++step) {
    const auto x = static_cast<TypeParam>(step * 0.01003);
    const Softplus<TypeParam> found = softplus(x);
    for (int order = 0; order < 2; ++order) {
      const long double power = std::exp(static_cast<long double>(order == 0 ? x : -x));
      ASSERT_LE(std::abs(found.value[order] / std::log1p(power) - 1), tolerance) << x;
      ASSERT_LE(std::abs(found.slope[order] * (1 + 1 / power) - 1), tolerance) << x;
    }
  }
}

TYPED_TEST(Math, RankedOrdersByValueAndThenByIndex) {
  using Rank = Ranked<TypeParam>;
  const std::vector<TypeParam> rising{-kInfinity<TypeParam>, -2, -1, 0, 1e-30F, 3,
                                      kInfinity<TypeParam>};
  for (size_t i = 0; i + 1 < rising.size(); ++i) {
    EXPECT_TRUE(Rank::of(rising[i], 1) < Rank::of(rising[i], 2));
    EXPECT_TRUE(Rank::of(rising[i], 9) < Rank::of(rising[i + 1], 0));
    EXPECT_EQ(Rank::value(Rank::of(rising[i], 7)), rising[i]);
    EXPECT_EQ(Rank::index(Rank::of(rising[i], 7)), 7);
  }
  EXPECT_TRUE(Rank::of(-0.0F, 1) == Rank::of(0, 1));
}

}  // namespace
}  // namespace toporeg::math
