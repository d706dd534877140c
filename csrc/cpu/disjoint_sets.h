#pragma once

namespace toporeg::cpu {

/// The root of `member` in a forest of `parents`, whose paths it halves.
inline int find_root(int* parents, int member) {
  while (parents[member] != member) member = parents[member] = parents[parents[member]];
  return member;
}

}  // namespace toporeg::cpu
