#include "cpu/stencil.h"

#include <algorithm>

namespace toporeg::cpu {
namespace {

using math::kGridAxes;
using math::Step;

void set_bits(Word* plane, int begin, int end) {
  while (begin < end) {
    const int count = std::min(end - begin, kWordBits - begin % kWordBits);
    plane[begin / kWordBits] |= ~Word{0} >> (kWordBits - count) << begin % kWordBits;
    begin += count;
  }
}

void mark_faces(const math::Grid& grid, int size, Rows<Word> faces) {
  std::fill_n(faces.data, faces.count * faces.width, 0);
  for (int axis = kGridAxes - 1, layer = 1; axis >= 0; layer *= grid.sizes[axis--]) {
    const int period = layer * grid.sizes[axis];
    for (int start = 0; start < size; start += period) {
      set_bits(faces[int64_t{2} * axis], start, start + layer);
      set_bits(faces[2 * axis + 1], start + period - layer, start + period);
    }
  }
  set_bits(faces[Stencil::kPadding], size, static_cast<int>(faces.width * kWordBits));
}

bool fits(const math::Grid& grid, const Step& step) {
  for (int axis = 0; axis < kGridAxes; ++axis) {
    if (step.along[axis] != 0 && grid.sizes[axis] == 1) return false;
  }
  return true;
}

}  // namespace

Stencil::Stencil(const math::Grid& grid, int size)
    : size(size),
      // An odd number of cache lines keeps the planes out of each other's way in the cache.
      words((math::divide_up(size, kPlaneStep) | 1) * (kPlaneStep / kWordBits)),
      faces(int64_t{kPadding + 1} * words) {
  mark_faces(grid, size, {faces.data(), kPadding + 1, words});

  Step steps[Step::kCells];
  const auto add_cells = [&](auto is_wanted) {
    for (int cell = 0; cell < Step::kCells; ++cell) {
      const Step step = Step::to_cell(cell);
      if (fits(grid, step) && is_wanted(step)) steps[cell_count++] = step;
    }
  };
  add_cells([&](const Step& step) { return step.is_edge(grid.connectivity); });
  neighbours = cell_count;
  // Neighbours along two axes touch only through the corner between them.
  if (grid.connectivity == Connectivity::kAxis) {
    add_cells([](const Step& step) { return step.axes() == 2; });
  }

  for (int i = 0; i < cell_count; ++i) {
    const int* const own = steps[i].along;
    const int offset = grid.offset(steps[i]);
    int plane = 0;
    while (plane < planes && forward_offsets[plane] != std::abs(offset)) ++plane;
    if (plane == planes) forward_offsets[planes++] = std::abs(offset);
    offsets[i] = offset;
    cells[i] = {plane, 1U << kPadding, 0};
    for (int axis = 0; axis < kGridAxes; ++axis) {
      if (own[axis] != 0) cells[i].faces |= 1U << (2 * axis + (own[axis] + 1) / 2);
    }
    for (int j = 0; j < cell_count; ++j) {
      const int* const other = steps[j].along;
      const Step between{{other[0] - own[0], other[1] - own[1], other[2] - own[2]}};
      if (between.is_edge(grid.connectivity)) cells[i].adjacent |= 1U << j;
    }
  }
}

}  // namespace toporeg::cpu
