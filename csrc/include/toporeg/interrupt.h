#pragma once

#include <toporeg/export.h>

namespace toporeg {

/// During a long op on the CPU, `check` is called about every 50 ms on the thread that called the
/// op. If it throws, the op ends with that exception. Null turns this off.
TOPOREG_API void set_interrupt_check(void (*check)());

}  // namespace toporeg
