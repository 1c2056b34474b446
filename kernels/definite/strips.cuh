// Substitution, Cholesky factorisation and reduction to standard form within one *strip*: the 8
// rows of a tile from row `top` on. These 8 steps depend on each other, and a thread takes them on
// one column in its registers. The strips below are then updated for all 8 steps by one product.
#pragma once
#include "definite/tile_sum.cuh"
#include "definite/triangles.cuh"

// Takes coefficient(i) x from each entry i below k.
template <class T, class Coefficient>
INLINE void eliminate_below(Column<T, STRIP_ROWS>& own, int k, T x, Coefficient coefficient) {
#pragma unroll
  for (int i = 0; i < STRIP_ROWS; ++i)
    if (i > k) own[i] = fma_no_ftz(-coefficient(i), x, own[i]);
}

// 1 / U(top + k, top + k), in each lane k below 8.
template <class T>
INLINE RealOf<T> inverse_diagonal(const Strip<T>& u, int top) {
  const int k = threadIdx.x % STRIP_ROWS;
  return reciprocal(real(u[k][top + k]));
}

// Divides x by the adjoint or the transpose of U's diagonal block, in place. Each result also goes
// to store(row, column, entry).
template <bool ADJOINT, class T, class Store>
INLINE void solve_strip(const Strip<T>& u, int top, Strip<T>& x, Store store) {
  const int j = threadIdx.x;
  if (j >= TILE_SIDE) return;
  const RealOf<T> inverses = inverse_diagonal(u, top);
  Column<T, STRIP_ROWS> own;
  fill_column(own, STRIP_ROWS, [&](int i) { return x[i][j]; });
#pragma unroll
  for (int k = 0; k < STRIP_ROWS; ++k) {
    const T* const row = u[k] + top;
    own[k] = divided(own[k], real(row[k]), from_lane(inverses, k));
    eliminate_below(own, k, own[k], [&](int i) { return ADJOINT ? conj(row[i]) : row[i]; });
  }
#pragma unroll
  for (int k = 0; k < STRIP_ROWS; ++k) x[k][j] = own[k], store(top + k, j, own[k]);
}

// The columns of a diagonal tile's strip. Every warp repeats the 8 of the diagonal block in its
// first lanes, so that it needs nothing from the others, and takes 24 of those to their right.
struct DiagonalLanes {
  int column;
  bool has_work, stores;

  INLINE DiagonalLanes(int top, int columns) {
    const int warp = from_lane_zero(warp_index()), skipped = warp * (32 - STRIP_ROWS);
    const bool repeats = lane_index() < STRIP_ROWS;
    const int own = top + lane_index() + (repeats ? 0 : skipped);
    has_work = warp == 0 || top + STRIP_ROWS + skipped < columns;
    stores = own < TILE_SIDE && (warp == 0 || !repeats), column = min(own, TILE_SIDE - 1);
  }
};

// The rows of U from those of a, as `factor_in_warp` finds them. They go to `out` and to the tile.
// Returns 0, or the failing minor within the tile.
template <class T>
INLINE int factor_strip(const Strip<T>& a, int top, Strip<T>& out, Patch<T> tile) {
  const DiagonalLanes lanes(top, tile.columns);
  if (!lanes.has_work) return 0;
  const int j = lanes.column;
  Column<T, STRIP_ROWS> own;
  fill_column(own, STRIP_ROWS, [&](int i) { return a[i][j]; });
  RealOf<T> next = real(a[0][top]);
  int failed = 0;
#pragma unroll
  for (int k = 0; k < STRIP_ROWS; ++k) {
    const Pivot<RealOf<T>> pivot(next);
    if (!failed && !pivot.is_positive() && top + k < tile.rows) failed = top + k + 1;
    const T entry = divided(own[k], pivot.root, pivot.inverse);
    if (k + 1 < STRIP_ROWS) next = from_lane(real(fma(-conj(entry), entry, own[k + 1])), k + 1);
    eliminate_below(own, k, entry, [&](int i) { return conj(from_lane(entry, i)); });
    own[k] = j == top + k ? T(pivot.root) : entry;
  }
#pragma unroll
  for (int k = 0; k < STRIP_ROWS; ++k)
    if (lanes.stores && j >= top + k) out[k][j] = own[k], tile.set(top + k, j, own[k]);
  return failed;
}

// The first half of `divide_in_warp`. Each row of U^-H A goes to `out` less half of what its
// diagonal entry takes from it, and to the tile less all of that, with C's entry on the diagonal.
template <class T>
INLINE void divide_strip(const Strip<T>& a, const Strip<T>& u, int top, Strip<T>& out,
                         Patch<T> tile) {
  using Real = RealOf<T>;
  const DiagonalLanes lanes(top, tile.columns);
  if (!lanes.has_work) return;
  const int j = lanes.column;
  const Real inverses = inverse_diagonal(u, top);
  Column<T, STRIP_ROWS> own;
  fill_column(own, STRIP_ROWS, [&](int i) { return a[i][j]; });
#pragma unroll
  for (int k = 0; k < STRIP_ROWS; ++k) {
    const Real inverse = from_lane(inverses, k);
    const Real diagonal = from_lane(real(own[k]), k) * inverse * inverse;
    const T coupling = u[k][j], halfway = fma(-diagonal / 2, coupling, inverse * own[k]);
    eliminate_below(own, k, halfway, [&](int i) { return conj(u[k][top + i]); });
    eliminate_below(own, k, coupling, [&](int i) { return conj(from_lane(halfway, i)); });
    if (!lanes.stores || j < top + k) continue;
    out[k][j] = halfway;
    tile.set(top + k, j, j == top + k ? T(diagonal) : fma(-diagonal / 2, coupling, halfway));
  }
}
