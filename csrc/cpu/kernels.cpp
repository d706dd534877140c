#include "cpu/kernels.h"

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

namespace toporeg::cpu {

// Each is simd/instruction_set.cpp, compiled with other flags.
namespace baseline {
extern const InstructionSet kInstructionSet;
}
namespace avx2 {
extern const InstructionSet kInstructionSet;
}
namespace avx512 {
extern const InstructionSet kInstructionSet;
}

namespace {

std::vector<const InstructionSet*> detect() {
  std::vector<const InstructionSet*> sets;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    sets.push_back(&avx512::kInstructionSet);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.push_back(&avx2::kInstructionSet);
  }
#endif
  sets.push_back(&baseline::kInstructionSet);
  return sets;
}

const InstructionSet& choose(const char* wanted) {
  std::string names;
  for (const InstructionSet* set : instruction_sets()) {
    if (wanted == nullptr || *wanted == '\0' || set->name == std::string(wanted)) return *set;
    names += std::string(" ") + set->name;
  }
  throw std::invalid_argument(std::string("TOPOREG_ISA is '") + wanted +
                              "', but this processor runs only:" + names);
}

}  // namespace

std::span<const InstructionSet* const> instruction_sets() {
  static const std::vector<const InstructionSet*> sets = detect();
  return sets;
}

const InstructionSet& active_instruction_set() {
  static const InstructionSet& set = choose(std::getenv("TOPOREG_ISA"));
  return set;
}

}  // namespace toporeg::cpu
