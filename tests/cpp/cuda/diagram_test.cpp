#include "cuda/emulated_device.h"
#include "diagram_checks.h"

namespace toporeg::test {
namespace {

TEST(Diagrams, RipsByOneWarpPairsAsKruskalDoes) {
  for (const int size : {1, 2, 32, 45}) {
    check_rips<float>(EmulatedDevice(1), size, 3, true, size % 2 == 0);
    check_rips<double>(EmulatedDevice(1), size, 3, false, size % 2 == 1);
  }
}

TEST(Diagrams, RipsBySeveralWarpsInSharedAndInGlobalMemory) {
  check_rips<float>(EmulatedDevice(), 130, 2, true, true);
  check_rips<double>(EmulatedDevice(), 131, 45, false, false);
}

TEST(Diagrams, DtmAgreesWithSorting) {
  check_dtm<float>(EmulatedDevice(), 0, 4, 0.5);
  check_dtm<float>(EmulatedDevice(), 70, 2, 0.1);
  check_dtm<double>(EmulatedDevice(), 21, 140, 0.55);
}

TEST(Diagrams, FlawsGiveNaN) { check_flawed_clouds<float>(EmulatedDevice()); }

}  // namespace
}  // namespace toporeg::test
