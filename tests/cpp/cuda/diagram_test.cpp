#include "cuda/boruvka.h"
#include "cuda/emulated_device.h"
#include "diagram_checks.h"
#include "field_checks.h"

namespace toporeg::test {
namespace {

/// Treats small clouds as it would large ones, which would take minutes to emulate.
struct ByBoruvka : EmulatedDevice {
  template <class T>
  void rips(const RipsProblem<T>& problem, const Pairing<T>& pairing) {
    cuda::boruvka_rips(problem, pairing, *this);
  }
};

TEST(OnClouds, RipsByOneWarpPairsAsKruskalDoes) {
  check_rips<float>(EmulatedDevice(1), {1, 3, true, Metric::kEuclidean, Filtration::kP1});
  check_rips<float>(EmulatedDevice(1), {32, 3, true, Metric::kManhattan, Filtration::kPInfinity});
  check_rips<double>(EmulatedDevice(1), {45, 3, false, Metric::kCosine, Filtration::kP2});
  check_rips<float>(EmulatedDevice(1), {20, 0, true, Metric::kPrecomputed, Filtration::kPlain});
  check_rips<double>(EmulatedDevice(1), {9, 0, false, Metric::kPrecomputed, Filtration::kP2});
}

TEST(OnClouds, RipsBySeveralWarpsAndInBands) {
  check_rips<float>(EmulatedDevice(), {130, 2, true, Metric::kEuclidean, Filtration::kP1});
  check_rips<double>(EmulatedDevice(2, 800),
                     {20, 45, false, Metric::kEuclidean, Filtration::kPlain});
}

TEST(OnClouds, BoruvkaPairsAsKruskalDoes) {
  check_rips<float>(ByBoruvka(), {70, 2, true, Metric::kEuclidean, Filtration::kPlain});
  check_rips<float>(ByBoruvka(), {33, 3, true, Metric::kManhattan, Filtration::kP1});
  check_rips<double>(ByBoruvka(), {40, 34, false, Metric::kEuclidean, Filtration::kP2});
  check_rips<double>(ByBoruvka(), {70, 1, true, Metric::kCosine, Filtration::kPlain});
  check_flawed_clouds<float>(ByBoruvka());
}

TEST(OnClouds, ALargeCloudTakesMemoryInProportion) {
  emulator::dry_run = true;
  EmulatedDevice device(132);
  const float point = 0;
  const Clouds<float> clouds{&point, 1, 50'000, 128};
  device.rips(RipsProblem<float>{clouds, nullptr, Metric::kEuclidean, Filtration::kPlain},
              Pairing<float>{});
  EXPECT_LT(device.workspace_bytes(), 5'000'000);
  device.dtm(DtmProblem<float>{{clouds, clouds, Metric::kEuclidean}, 0.2, 2},
             static_cast<float*>(nullptr));
  EXPECT_LT(device.workspace_bytes(), 150'000'000);
  const Clouds<float> wide{&point, 1, 2, int64_t{1} << 31};
  EXPECT_THROW(device.distances(CloudPairs<float>{wide, wide, Metric::kEuclidean},
                                static_cast<float*>(nullptr)),
               std::invalid_argument);
  emulator::dry_run = false;
}

TEST(OnClouds, DtmAgreesWithSorting) {
  check_dtm<float>(EmulatedDevice(), {0, 5, 4, Metric::kEuclidean}, 0.5, 2);
  check_dtm<float>(EmulatedDevice(), {1, 1030, 1, Metric::kEuclidean}, 0.41, 2);
  check_dtm<float>(EmulatedDevice(), {9, 70, 2, Metric::kEuclidean}, 0.11, 2);
  check_dtm<float>(EmulatedDevice(2, 200), {7, 40, 2, Metric::kManhattan}, 1, 1);
  check_dtm<double>(EmulatedDevice(2, 300), {4, 37, 70, Metric::kCosine}, 0.55, 3);
}

TEST(OnClouds, DistancesAgreeWithTheirDefinition) {
  check_distances<float>(EmulatedDevice(), {0, 3, 2, Metric::kEuclidean});
  check_distances<float>(EmulatedDevice(), {35, 35, 2, Metric::kEuclidean});
  check_distances<float>(EmulatedDevice(), {66, 5, 33, Metric::kManhattan});
  check_distances<double>(EmulatedDevice(), {3, 34, 5, Metric::kCosine});
}

TEST(OnClouds, DistancesInLargeTiles) {
  check_distances<float>(EmulatedDevice(), {100, 70, 35, Metric::kEuclidean});
  check_distances<double>(EmulatedDevice(), {60, 60, 3, Metric::kManhattan});
}

TEST(OnClouds, DirectionsAreUnitVectors) { check_directions<float>(EmulatedDevice()); }

TEST(OnClouds, DensityIsTheCpus) {
  check_density<float>(EmulatedDevice(), {}, 0);
  check_density<float>(EmulatedDevice(), {3, 9, 3, -1, 3, 9, 4, 3, 9}, 0);
  check_density<double>(EmulatedDevice(), {3, 3, -1, 3, 3, 3, 9, -1, -1}, 3);
}

TEST(OnClouds, DensityOfABatchTooLargeForSharedMemory) {
  std::vector<int64_t> labels(600, -1);
  for (int64_t row = 0; row < 600; row += 50) labels[row] = row % 3;
  check_density<double>(EmulatedDevice(), labels, 0);
}

TEST(OnCloudsDeathTest, BadContentsFailAnAssertion) {
  const std::vector<float> values{0, -1};
  const int64_t length = 3;
  Diagrams<float> found(2);
  RipsProblem<float> problem{
      {values.data(), 1, 2, 1}, values.data(), Metric::kEuclidean, Filtration::kP2};
  EXPECT_DEATH(EmulatedDevice().rips(problem, found.pairing()), "must not be negative");
  EXPECT_DEATH(ByBoruvka().rips(problem, found.pairing()), "must not be negative");
  problem.clouds.lengths = &length;
  EXPECT_DEATH(EmulatedDevice().rips(problem, found.pairing()), "lengths must be between");
  EXPECT_DEATH(check_density<float>(EmulatedDevice(), {0, 1}, 2), "the same within each run");
}

TEST(OnClouds, FlawsGiveNaN) { check_flawed_clouds<float>(EmulatedDevice()); }

TEST(OnFields, GridsPairAsKruskalDoes) {
  using enum Connectivity;
  check_fields<float>(EmulatedDevice(), {{1, 1, 1}, kFull, Relief::kNoise});
  check_fields<float>(EmulatedDevice(), {{1, 1, 600}, kAxis, Relief::kSlope});
  check_fields<float>(EmulatedDevice(), {{1, 23, 31}, kFreudenthal, Relief::kTied});
  check_fields<double>(EmulatedDevice(), {{4, 5, 6}, kAxis, Relief::kNoise});
  check_fields<double>(EmulatedDevice(), {{5, 2, 9}, kFull, Relief::kTied});
  check_flawed_field<float>(EmulatedDevice());
}

TEST(OnFields, GraphsPairAsKruskalDoes) {
  check_fields<float>(EmulatedDevice(), {3, 0, Relief::kNoise});
  check_fields<float>(EmulatedDevice(), {400, 900, Relief::kNoise});
  check_fields<double>(EmulatedDevice(), {200, 150, Relief::kTied});
}

TEST(OnFieldsDeathTest, AnEdgeToNowhereFailsAnAssertion) {
  FieldCase<float> spec(3, 1, Relief::kNoise);
  spec.to[0] = 3;
  EXPECT_DEATH(FieldResults<float>(EmulatedDevice(), spec), "indices of the vertices");
}

}  // namespace
}  // namespace toporeg::test
