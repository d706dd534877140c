// A grid as the vectorised descent sees it: a flat array, and planes of one bit per vertex.
#pragma once

#include <cstdint>

#include "cpu/buffer.h"
#include "math/grid.h"
#include "views.h"

namespace toporeg::cpu {

using Word = uint64_t;
inline constexpr int kWordBits = 64;

/// Planes are padded to this many vertices, the widest vector's bits.
inline constexpr int kPlaneStep = 512;

/// What all fields on one grid share.
struct Stencil {
  /// The planes of `faces` are each axis's first and last layer, and then the padding.
  static constexpr int kPadding = 2 * math::kGridAxes;

  static constexpr int kNoCell = 32;

  /// A place near a vertex.
  struct Cell {
    int plane;          // Of `Descent::falls`: its own, or that of the cell opposite.
    unsigned faces;     // Those whose vertices lack this cell.
    unsigned adjacent;  // The cells that share an edge with it.
  };

  Stencil(const math::Grid& grid, int size);

  int size;
  int words;  // Of a plane.
  Buffer<Word> faces;

  /// The first cells are the vertex's neighbours. The others can only link those.
  int neighbours = 0;
  int cell_count = 0;
  Cell cells[math::Step::kCells - 1]{};
  int offsets[kNoCell + 1]{};  // Each cell's, and zero for none.

  /// Opposite cells share their comparisons.
  int planes = 0;
  int forward_offsets[math::Step::kMiddle]{};
};

/// What each vertex's *lower* neighbours, those that enter before it, say of it. They fall into
/// groups that are already connected close by, and only a vertex with several can merge anything.
struct Descent {
  /// The direction of a minimum.
  static constexpr uint8_t kArrived = Stencil::kNoCell;

  /// For each forward offset, where the value there is less. A plane before them and a word after
  /// may be read.
  Rows<Word> falls;

  Word* minima;          // The vertices with no group,
  Word* saddles;         // and those with several.
  Rows<Word> crossings;  // At saddles, for each neighbour: whether it leads a further group.
  uint8_t* directions;

  /// The number of the first lower neighbour. Bytes lie as bits do in eight shifted planes.
  TOPOREG_INLINE uint8_t& direction(unsigned vertex) const {
    constexpr unsigned kStep = kPlaneStep;
    return directions[vertex / kStep * kStep + vertex % 8 * (kStep / 8) + vertex % kStep / 8];
  }
};

}  // namespace toporeg::cpu
