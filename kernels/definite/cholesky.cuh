// A warp factors a block of at most 32 rows in shared memory, a lane to a column (LAPACK: potf2).
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"

using namespace shapes::Definite;

template <class T>
using DiagonalBlock = T[BLOCK][BLOCK + 1];

// As `divide`, but x may be subnormal, as an unknown of a substitution can be beside large ones.
template <class T>
INLINE T divided(T x, RealOf<T> by) {
  const RealOf<T> r = reciprocal(by);
  return each_part(x, [=](RealOf<T> part) {
    const RealOf<T> q = multiply_no_ftz(part, r);
    return fma_no_ftz(fma_no_ftz(q, -by, part), r, q);
  });
}

// Overwrites the upper triangle with U, where it held U^H U. Returns 0, or the failing minor.
// A row takes its update from all rows above it at once, so no load waits for a store.
template <class T>
INLINE int factor_in_warp(DiagonalBlock<T>& u, int n) {
  const int j = lane_index();
  for (int k = 0; k < n; ++k) {
    __syncwarp();
    const bool live = k <= j && j < n;
    T own = live ? u[k][j] : T(0);
    if (live) {
#pragma unroll 8
      for (int i = 0; i < k; ++i) own = fma(-conj(u[i][k]), u[i][j], own);
    }
    const RealOf<T> root = sqrt(from_lane(real(own), k));
    if (!(root > 0) || !is_finite<T>(magnitude(root))) return k + 1;
    if (live) u[k][j] = j == k ? T(root) : divided(own, root);
  }
  __syncwarp();
  return 0;
}
