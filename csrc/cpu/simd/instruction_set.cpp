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

}  // namespace

extern const InstructionSet kInstructionSet{
    TOPOREG_QUOTE(TOPOREG_ISA),
    {rows_are_finite<float>, standardise<float>, unstandardise<float>, choose_channels<float>,
     separate<float>, write_instant_deaths<float>, compare<float>, descend, kFloatClouds},
    {rows_are_finite<double>, standardise<double>, unstandardise<double>, choose_channels<double>,
     separate<double>, write_instant_deaths<double>, compare<double>, descend, kDoubleClouds}};

}  // namespace toporeg::cpu::TOPOREG_ISA
