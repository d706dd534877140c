// Compiled once per instruction set, which defines TOPOREG_ISA, its name, and TOPOREG_VECTOR_BYTES.
#include "cpu/simd/dtm.h"
#include "cpu/simd/own_channels.h"
#include "cpu/simd/rips.h"
#include "cpu/simd/row_statistics.h"
#include "cpu/simd/shared_channels.h"

#define TOPOREG_QUOTE_TOKEN(token) #token
#define TOPOREG_QUOTE(macro) TOPOREG_QUOTE_TOKEN(macro)

namespace toporeg::cpu::TOPOREG_ISA {
namespace {

template <class T>
math::Terms<double> separate(const SeparationPairs<T>& batch, Workers workers) {
  Waves waves(batch.groups, kLanes<T>, workers);
  const auto run = [&](auto&& strategy) {
    const math::Terms<double> terms = waves.run(strategy);
    if (batch.gradient.data != nullptr) strategy.write_gradient();
    return terms;
  };
  return batch.channels != nullptr ? run(OwnChannels<T>(batch, waves, workers))
                                   : run(SharedChannels<T>(batch, workers));
}

template <class T>
constexpr Kernels<T> kKernels{rows_are_finite<T>, choose_channels<T>, separate<T>, rips<T>, dtm<T>,
                              dtm_backward<T>};

}  // namespace

extern const InstructionSet kInstructionSet{TOPOREG_QUOTE(TOPOREG_ISA), kKernels<float>,
                                            kKernels<double>};

}  // namespace toporeg::cpu::TOPOREG_ISA
