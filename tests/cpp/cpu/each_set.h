// A fixture that runs a test once per instruction set, and skips those this processor lacks.
#pragma once

#include <gtest/gtest.h>

#include "cpu/kernels.h"

namespace toporeg::cpu::wide {
extern const InstructionSet kInstructionSet;
}

namespace toporeg::test {

class EachSet : public testing::TestWithParam<std::string> {
 public:
  static auto names() { return testing::Values("baseline", "avx2", "avx512", "wide"); }
  static std::string name(const testing::TestParamInfo<std::string>& info) { return info.param; }

 protected:
  void SetUp() override {
    if (GetParam() == "wide") set_ = &cpu::wide::kInstructionSet;
    for (const cpu::InstructionSet* set : cpu::instruction_sets()) {
      if (GetParam() == set->name) set_ = set;
    }
    if (set_ == nullptr) GTEST_SKIP() << "this processor lacks " << GetParam();
  }

  const cpu::InstructionSet& set() const { return *set_; }

 private:
  const cpu::InstructionSet* set_ = nullptr;
};

}  // namespace toporeg::test
