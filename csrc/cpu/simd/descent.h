// The descent on a grid. After the comparisons each vertex is one bit, so a vector holds hundreds.
#pragma once

#include "cpu/simd/vector.h"
#include "cpu/stencil.h"

namespace toporeg::cpu::TOPOREG_ISA {

template <class T>
void compare(const Stencil& stencil, const T* values, Rows<Word> falls, int begin, int end) {
  for (int plane = 0; plane < falls.count; ++plane) {
    const int offset = stencil.forward_offsets[plane];
    const int last = stencil.size - offset;  // From here on, the cell lies past the end.
    for (int first = begin; first < end; first += kWordBits) {
      Word bits = 0;
      if (first + kWordBits <= last) {
        const T* const own = values + first;
#pragma GCC unroll 32
        for (int i = 0; i < kWordBits; i += kLanes<T>) {
          bits |= Word{lane_bits(load(own + offset + i) < load(own + i))} << i;
        }
      } else {
        for (int v = first; v < last; ++v) {
          bits |= Word{values[v + offset] < values[v]} << (v - first);
        }
      }
      falls[plane][first / kWordBits] = bits;
    }
  }
}

/// As many consecutive vertices as a vector has bits.
class Stretch {
 public:
  static constexpr int kSize = 8 * kVectorBytes;

  Stretch(const Stencil& stencil, const Descent& descent, int first)
      : stencil_(stencil), descent_(descent), first_(first), word_(first / kWordBits) {
    for (int i = 0; i < stencil.cell_count; ++i) {
      lower_[i] = is_lower(stencil.cells[i], stencil.offsets[i]);
      reached_[i] = crossings_[i] = Bits{};
    }
  }

  /// In turns: seeds each vertex's first lower neighbour that is not reached, and floods its group.
  void write() {
    const Bits minima = ~(seed(/*is_crossing=*/false) | face(Stencil::kPadding));
    store(descent_.minima + word_, minima);
    write_directions(minima);
    flood();
    const Bits saddles = seed(/*is_crossing=*/true);
    store(descent_.saddles + word_, saddles);
    if (!math::any(saddles)) return;
    do {
      flood();
    } while (math::any(seed(/*is_crossing=*/true)));
    for (int i = 0; i < stencil_.neighbours; ++i) {
      store(descent_.crossings[i] + word_, crossings_[i]);
    }
  }

 private:
  using Bits = Vec<Word>;
  static constexpr int kMaxCells = math::Step::kCells - 1;

  TOPOREG_INLINE Bits face(int index) const {
    return load(stencil_.faces.data() + int64_t{index} * stencil_.words + word_);
  }

  /// An earlier cell is lower unless the field falls from there to here.
  TOPOREG_INLINE Bits is_lower(const Stencil::Cell& cell, int offset) const {
    const int from = first_ + lesser(offset, 0);
    const Word* const words = descent_.falls[cell.plane] + (from >> 6);  // Rounds down.
    const int shift = from & (kWordBits - 1);
    Bits lower =
        offset > 0 ? load(words) : ~(load(words) >> shift | load(words + 1) << 1 << (63 - shift));
    for_each_bit(cell.faces, [&](int index) { lower &= ~face(index); });
    return lower;
  }

  /// While the first seeds are all that is reached.
  TOPOREG_INLINE void write_directions(Bits minima) const {
    constexpr Word kEachByte = 0x0101010101010101;
    Bits bytes[8];
    for (int bit = 0; bit < 8; ++bit) bytes[bit] = (minima >> bit & kEachByte) * Descent::kArrived;
    for (int digit = 0; 1 << digit < stencil_.neighbours; ++digit) {
      Bits ones{};
      for (int i = 1 << digit; i < stencil_.neighbours; i = (i + 1) | 1 << digit) {
        ones |= reached_[i];
      }
      for (int bit = 0; bit < 8; ++bit) bytes[bit] |= (ones >> bit & kEachByte) << digit;
    }
    for (int bit = 0; bit < 8; ++bit) {
      std::memcpy(&descent_.direction(first_ + bit), &bytes[bit], sizeof(Bits));
    }
  }

  /// Returns the vertices that got a seed.
  TOPOREG_INLINE Bits seed(bool is_crossing) {
    Bits seeded{};
    for (int i = 0; i < stencil_.neighbours; ++i) {
      const Bits seeds = lower_[i] & ~reached_[i] & ~seeded;
      reached_[i] |= seeds;
      if (is_crossing) crossings_[i] |= seeds;
      seeded |= seeds;
    }
    return seeded;
  }

  TOPOREG_INLINE void flood() {
    Bits gained;
    Bits left;
    do {
      gained = left = Bits{};
      for (int i = 0; i < stencil_.cell_count; ++i) {
        Bits near{};
        for_each_bit(stencil_.cells[i].adjacent, [&](int j) { near |= reached_[j]; });
        const Bits unreached = lower_[i] & ~reached_[i];
        reached_[i] |= unreached & near;
        gained |= unreached & near;
        left |= unreached & ~near;
      }
    } while (math::any(gained) && math::any(left));
  }

  const Stencil& stencil_;
  const Descent& descent_;
  int first_;
  int word_;
  Bits lower_[kMaxCells];
  Bits reached_[kMaxCells];
  Bits crossings_[kMaxCells];
};

inline void descend(const Stencil& stencil, const Descent& descent, int begin, int end) {
  for (int first = begin; first < end; first += Stretch::kSize) {
    Stretch(stencil, descent, first).write();
  }
}

}  // namespace toporeg::cpu::TOPOREG_ISA
