// Interleaves a merge's secular roots and deflated eigenvalues into one ascending order. It also
// finds each eigenvector's norm, and its first and last entries, from which the next merge forms z.
#pragma once
#include "common/collectives.cuh"
#include "tree/records.cuh"
#include "tree/search.cuh"

// All lanes of a warp must call this. A slot of `size` or more stands for none.
template <int LANES, class Real>
INLINE void combine_slot(Spectrum<Real> halves, Deflation<Real> deflation, Roots<Real> roots,
                         const Real* weights, int size, int slot, Spectrum<Real> out,
                         Columns<Real> columns) {
  const Secular<Real> equation = deflation.equation;
  const int count = *equation.count, lane = threadIdx.x % LANES;
  const bool is_root = slot < count;
  Real squares = 0, first = 0, last = 0;
  const Real nearest = is_root ? fabs(roots.offset[slot]) : 1;  // in this unit no square overflows
  if (is_root) {
    const Point<Real> root = root_at(equation, roots, slot);
#pragma unroll 4
    for (int j = lane; j < count; j += LANES) {
      const Real u = weights[j] * reciprocal(root.distance_to(equation.poles[j])) * nearest;
      squares = fma(u, u, squares);
      first = fma(u, deflation.ends[j], first), last = fma(u, deflation.ends[size + j], last);
    }
  }
  int exhausted = 0;
  if (slot == 0)
    for (int j = lane; j < count; j += LANES) exhausted |= roots.iterations[j] < 0;
  squares = group_sum<LANES>(squares), exhausted = group_max<LANES>(exhausted);
  first = group_sum<LANES>(first), last = group_sum<LANES>(last);
  if (slot >= size || lane > 0) return;

  const Real scale = *deflation.scale, length = is_root ? square_root(squares) : 1;
  const auto value = [&](int i) {
    if (i >= count) return deflation.values[i];
    const Point<Real> root = root_at(equation, roots, i);
    return (root.origin + root.offset) * scale;
  };
  const int column = interleaved(slot, value, 0, count, size);
  out.w[column] = value(slot);
  out.ends[column] = is_root ? divide(first, length) : deflation.ends[slot];
  out.ends[size + column] = is_root ? divide(last, length) : deflation.ends[size + slot];
  columns.slot[column] = slot;
  columns.norm[column] = divide(length, nearest);
  if (slot == 0) *out.converged = halves.converged[0] && halves.converged[1] && !exhausted;
}
