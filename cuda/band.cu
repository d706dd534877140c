// The magnitudes and the distances of pairs of clouds.
#include "cuda/band.cuh"
#include "cuda/distance_tiles.cuh"
#include "cuda/report.cuh"

namespace toporeg::cuda {
namespace {

template <class T>
struct FindMagnitudes {
  static constexpr int kLoads = 8;  // Under way at once.

  CloudPairs<T> pairs;
  math::Magnitude<T>* magnitudes;
  int64_t blocks_each;

  __device__ static void run(const FindMagnitudes& work, Crew grid) {
    const CloudPairs<T>& pairs = work.pairs;
    grid.by_crew(pairs.queries.count, work.blocks_each, [&](int64_t cloud, Crew crew) {
      math::Magnitude<T> seen{};
      const auto include = [&](Rows<const T> rows) {
        const int64_t values = rows.count * rows.width;
        const int64_t step = divide_up(values, kLoads);
        crew.by_thread(step, [&](int64_t first) {
          unrolled<kLoads>(
              [&](int i) { seen.include(rows.data[math::lesser(first + i * step, values - 1)]); });
        });
      };
      if (crew.leads()) {
        require_length(pairs.queries, cloud);
        require_length(pairs.samples, cloud);
      }
      include(pairs.queries[cloud]);
      if (!(pairs.samples[cloud] == pairs.queries[cloud])) include(pairs.samples[cloud]);
      raise(work.magnitudes[cloud].finite_bits, seen.finite_bits);
      raise(work.magnitudes[cloud].all_bits, seen.all_bits);
    });
  }

  __device__ static void raise(math::IntOf<T>& shared, math::IntOf<T> own) {
    const AtomicInt<T> most = -warp_least(-own);
    if (lane() == 0 && most != 0) atomicMax(reinterpret_cast<AtomicInt<T>*>(&shared), most);
  }
};

template <class T, class Tiles>
struct Measure {
  Band<T> band;
  int64_t blocks_each;

  __device__ static void run(const Measure& work, Crew grid) {
    const Band<T>& band = work.band;
    grid.by_crew(band.clouds, work.blocks_each, [&](int64_t job, Crew crew) {
      const int64_t cloud = band.first_cloud + job;
      const Rows<const T> queries = band.queries_of(cloud);
      if (queries.count == 0) return;
      const auto ruler =
          math::Ruler<T>::for_sums(band.pairs.metric, band.magnitudes[cloud].largest());
      const Rows<T> matrix = band.matrix_of(cloud);
      Tiles::measure({queries, ruler.scale}, {band.pairs.samples[cloud], ruler.scale}, ruler, crew,
                     [&](int u, int v, T distance) { matrix[u][v] = distance; });
    });
  }
};

}  // namespace

template <class T>
const math::Magnitude<T>* find_magnitudes(const CloudPairs<T>& pairs, Device& device) {
  using Stage = FindMagnitudes<T>;
  require_few_channels(pairs.queries.channels);
  const int64_t count = pairs.queries.count;
  const int64_t values =
      math::greater(pairs.queries.size, pairs.samples.size) * pairs.queries.channels;
  const Stage work{pairs, device.allocate<math::Magnitude<T>>(count),
                   crew_size(pairs.queries, values / (int64_t{Stage::kLoads} * kMaxThreads))};
  check(cudaMemsetAsync(work.magnitudes, 0, count * sizeof(math::Magnitude<T>), device.stream()));
  launch_stage<Stage>(work, count * work.blocks_each, device);
  return work.magnitudes;
}

template <class T>
void measure(const Band<T>& band, const Device& device) {
  const int64_t samples = band.pairs.samples.size;
  const auto launch = [&]<class Tiles>(Tiles) {
    const Measure<T, Tiles> work{
        band, crew_size(band.pairs.queries, Tiles::count(band.queries, samples))};
    launch_stage<Measure<T, Tiles>>(work, band.clouds * work.blocks_each, device,
                                    Tiles::kSharedBytes);
  };
  if (band.pairs.queries.starts != nullptr) {
    launch(SmallTiles<T>());
  } else {
    with_tiles<T>(band.clouds, band.queries, samples, device, launch);
  }
}

template const math::Magnitude<float>* find_magnitudes(const CloudPairs<float>&, Device&);
template const math::Magnitude<double>* find_magnitudes(const CloudPairs<double>&, Device&);
template void measure(const Band<float>&, const Device&);
template void measure(const Band<double>&, const Device&);

}  // namespace toporeg::cuda
