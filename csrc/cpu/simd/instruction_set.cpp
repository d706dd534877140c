// Compiled once per instruction set, which defines TOPOREG_ISA, its name, and TOPOREG_VECTOR_BYTES.
#include "cpu/simd/descent.h"
#include "cpu/simd/instant_deaths.h"
#include "cpu/simd/own_channels.h"
#include "cpu/simd/row_statistics.h"
#include "cpu/simd/shared_channels.h"
#include "cpu/simd/standard_rows.h"

#define TOPOREG_QUOTE_TOKEN(token) #token
#define TOPOREG_QUOTE(macro) TOPOREG_QUOTE_TOKEN(macro)

namespace toporeg::cpu::TOPOREG_ISA {

// From clouds.cpp, which compiles beside this file.
extern const CloudKernels<float> kFloatClouds;
extern const CloudKernels<double> kDoubleClouds;

namespace {

template <class T>
math::Terms<double> separate(const SeparationPairs<T>& batch, Workers workers) {
  Waves waves(batch.groups, batch.share, kLanes<T>, workers);
  const auto run = [&](auto&& strategy) {
    const math::Terms<double> terms = waves.run(strategy);
    if (batch.gradient.data != nullptr) strategy.write_gradient();
    return terms;
  };
  return batch.channels != nullptr ? run(OwnChannels<T>(batch, waves, workers))
                                   : run(SharedChannels<T>(batch, workers));
}

template <class T>
constexpr Kernels<T> kernels_with(const CloudKernels<T>& clouds) {
  return {rows_are_finite<T>,
          sum_groups<T>,
          standardise<T>,
          choose_channels<T>,
          unstandardise<T>,
          separate<T>,
          write_instant_deaths<T>,
          compare<T>,
          descend,
          clouds};
}

}  // namespace

extern const InstructionSet kInstructionSet{TOPOREG_QUOTE(TOPOREG_ISA), kernels_with(kFloatClouds),
                                            kernels_with(kDoubleClouds)};

}  // namespace toporeg::cpu::TOPOREG_ISA
