// Plans and launches the separation loss. The host knows the batch's shape, but not its groups.
#include <vector>

#include "cuda/separation/finish.cuh"
#include "cuda/separation/pairs.cuh"
#include "cuda/separation/prepare.cuh"

namespace toporeg::cuda {
namespace separation {
namespace {

/// A batch within both limits is prepared in one launch, and its pairs take one more.
constexpr int64_t kFewRows = 128;
constexpr int64_t kFewValues = 1 << 16;

/// Pairs too large for shared memory share a pool: this many times what one pair of all rows would
/// take, but no more than this many bytes unless that one pair needs them.
constexpr size_t kPoolPairs = 16;
constexpr size_t kPoolBytes = size_t{128} << 20;

/// What the batch's shape allows at most.
struct Bounds {
  int64_t groups;
  int pair_size;

  template <class T>
  explicit Bounds(const SeparationBatch<T>& batch) {
    const int64_t rows = batch.features.count;
    const int64_t run = batch.rules.sub_batch_size;
    groups = run > 0 ? rows / run : rows;
    pair_size = static_cast<int>(run > 0 && run < rows ? 2 * run : rows);
  }
};

template <class T>
Rows<T> allocate_rows(bool wanted, int64_t count, int64_t width, Device& device) {
  return wanted ? Rows<T>{device.allocate<T>(count * width), count, width} : Rows<T>{};
}

template <class T>
Work<T> allocate_work(const SeparationBatch<T>& batch, const double* device_numbers,
                      const SeparationResults<T>& results, Device& device) {
  const int64_t rows = batch.features.count;
  const int64_t width = batch.features.width;
  const int64_t groups = Bounds(batch).groups;
  const bool chooses = batch.class_channels.width == 0 && batch.rules.chooses_among(width);
  const int64_t list_length = chooses ? batch.rules.channels : batch.class_channels.width;
  const bool all_channels = list_length == 0;
  const bool adapts = batch.rules.adapts;
  return {.batch = batch,
          .device_numbers = device_numbers,
          .results = results,
          .list_length = static_cast<int>(list_length),
          .chooses = chooses,
          .summary = device.allocate<Summary<T>>(1),
          .leaders = device.allocate<int>(rows),
          .places = device.allocate<int>(rows),
          .rows = device.allocate<int>(rows),
          .groups = device.allocate<Group>(groups),
          .sums = allocate_rows<double>(chooses || adapts, groups + 1, width, device),
          .lists = allocate_rows<int>(!all_channels, groups, list_length, device),
          .distances = allocate_rows<T>(all_channels, rows, rows, device),
          .slopes = allocate_rows<Counter>(results.gradient != nullptr, all_channels ? rows : width,
                                           rows, device),
          .terms = {},
          .squares = allocate_rows<double>(adapts, groups, width, device),
          .spreads = device.allocate<math::Spread>(adapts ? width : 0),
          .scales = device.allocate<math::ChannelScale<T>>(adapts ? width : 0),
          .standard = allocate_rows<T>(adapts && all_channels, rows, width, device),
          .leverages = {}};
}

template <class T>
void prepare(const Work<T>& work, const Device& device) {
  const int64_t rows = work.batch.features.count;
  const int64_t width = work.batch.features.width;
  const int64_t groups = Bounds(work.batch).groups;
  const int64_t measured = work.distances.count;
  const auto groundwork = [&]<class Tiles>(Tiles) {
    return math::greater(
        Tiles::count(measured, measured),
        divide_up(work.slopes.count * work.slopes.width, int64_t{4} * kMaxThreads));
  };

  // Distances between standardised rows have to wait for all the stages before them.
  if (rows <= kFewRows && rows * width <= kFewValues && work.standard.data == nullptr) {
    const auto kernel = run_stage<AllAtOnce, Work<T>>;
    Shape shape = resident(
        kernel, {groundwork(SmallTiles<T>()), kMaxThreads, SmallTiles<T>::kSharedBytes}, device);
    ++shape.blocks;
    launch(kernel, shape, device, work);
    return;
  }
  launch_stage<FindLeaders>(work, divide_up(rows, kMaxWarps), device);
  launch_stage<PlaceRows>(work, divide_up(rows, kMaxWarps), device);
  launch_stage<InspectGroups>(work, divide_up(groups * width, kMaxThreads), device);
  if (work.sums.data != nullptr) {
    launch_stage<SumGroups>(work, divide_up(width, kMaxThreads), device);
  }
  if (work.scales != nullptr) {
    launch_stage<ScaleChannels>(work, 1, device, WholeBlock::kSharedBytes);
  }
  if (work.chooses) launch_stage<ChooseChannels>(work, groups, device);
  if (work.standard.data != nullptr) {
    launch_stage<WriteStandard>(work, divide_up(rows * width, kMaxThreads), device);
  }
  with_tiles<T>(1, measured, measured, device, [&]<class Tiles>(Tiles tiles) {
    launch_stage<Groundwork<Tiles>>(work, groundwork(tiles), device, Tiles::kSharedBytes);
  });
}

template <class T>
struct PairLaunch {
  void (*kernel)(Work<T>, Tier);
  Shape shape;
  Tier tier;
};

/// Small pairs want many small blocks, and large pairs a few large ones. A large batch may hold
/// either, so it gets a launch for each tier of sizes; one without pairs ends at once.
template <class T>
std::vector<PairLaunch<T>> plan_pairs(const Work<T>& work, Device& device) {
  const Bounds bounds(work.batch);
  const auto bytes = [&](int size) {
    return PairMemory<T>::bytes(size, chunk_quads(work.list_length));
  };
  std::vector<PairLaunch<T>> launches;
  int solved = 0;
  int blocks = 0;

  const auto add_tier = [&](int threads, size_t shared_bytes, bool is_last) {
    if (solved >= bounds.pair_size) return;
    int fits = solved;
    while (fits < bounds.pair_size && sizeof(Header<T>) + bytes(fits + 1) <= shared_bytes) ++fits;
    const bool with_pool = is_last && fits < bounds.pair_size;
    const size_t one = bytes(bounds.pair_size);
    const size_t pool_bytes =
        with_pool ? math::greater(one, math::lesser(kPoolPairs * one, kPoolBytes)) : 0;
    const bool is_large = with_pool || threads > kTierThreads<false>;
    const auto kernel = is_large ? solve_pairs<T, true> : solve_pairs<T, false>;
    const Shape wanted{bounds.groups * (bounds.groups - 1) / 2, threads,
                       sizeof(Header<T>) + bytes(fits)};
    const Shape shape = resident(kernel, wanted, device);
    launches.push_back({kernel,
                        shape,
                        {solved, fits, device.allocate<char>(static_cast<int64_t>(pool_bytes)),
                         pool_bytes, blocks}});
    solved = fits;
    blocks += static_cast<int>(shape.blocks);
  };

  if (work.batch.features.count <= kFewRows) {
    add_tier(256, device.shared_bytes(), true);
  } else {
    add_tier(64, sizeof(T) * 4608, false);  // Up to about 40 vertices.
    add_tier(256, kUsualSharedBytes, false);
    add_tier(kMaxThreads, device.shared_bytes(), true);
  }
  return launches;
}

template <class T>
void finish(Work<T> work, Device& device) {
  const int64_t rows = work.results.gradient == nullptr ? 0 : work.batch.features.count;
  const int64_t width = work.batch.features.width;
  const bool by_tiles = work.list_length == 0;
  const auto kernel =
      by_tiles ? run_stage<Finish<true>, Work<T>> : run_stage<Finish<false>, Work<T>>;
  const Shape wanted{
      by_tiles ? tiles_for(work.batch.features).blocks(rows) : divide_up(rows * width, kMaxThreads),
      kMaxThreads, by_tiles ? PullTiles<T>::kSharedBytes : WholeBlock::kSharedBytes};
  const Shape shape = resident(kernel, wanted, device);
  work.leverages = allocate_rows<double>(work.scales != nullptr, 1, shape.blocks, device);
  launch(kernel, shape, device, work);
  if (work.scales != nullptr && rows > 0) {
    launch_stage<Unstandardise>(work, divide_up(width, Unstandardise::kStrip), device,
                                Unstandardise::kSharedBytes);
  }
}

template <class T>
void run(Work<T> work, Device& device) {
  const std::vector<PairLaunch<T>> launches = plan_pairs(work, device);
  int64_t blocks = 0;
  for (const PairLaunch<T>& pairs : launches) blocks += pairs.shape.blocks;
  work.terms = allocate_rows<math::Terms<double>>(true, 1, blocks, device);

  prepare(work, device);
  for (const PairLaunch<T>& pairs : launches) {
    launch(pairs.kernel, pairs.shape, device, work, pairs.tier);
  }
  finish(work, device);
}

}  // namespace
}  // namespace separation

template <class T>
void separation_loss(const SeparationBatch<T>& batch, const double* device_numbers,
                     const SeparationResults<T>& results, Device& device) {
  require_few_channels(batch.features.width);
  separation::run(separation::allocate_work(batch, device_numbers, results, device), device);
}

template void separation_loss(const SeparationBatch<float>&, const double*,
                              const SeparationResults<float>&, Device&);
template void separation_loss(const SeparationBatch<double>&, const double*,
                              const SeparationResults<double>&, Device&);

}  // namespace toporeg::cuda
