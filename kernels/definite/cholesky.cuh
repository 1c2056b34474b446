// A warp factors a block of at most 32 rows in shared memory, a lane to a column (LAPACK: potf2).
#pragma once
#include "common/collectives.cuh"
#include "scaling/powers.cuh"

constexpr int BLOCK = 32;

template <class T>
using DiagonalBlock = T[BLOCK][BLOCK + 1];

template <class T>
INLINE T divided(T x, RealOf<T> by) {
  return each_part(x, [=](RealOf<T> part) { return divide(part, by); });
}

// Overwrites the upper triangle with U, where it held U^H U. Returns 0, or the failing minor.
template <class T>
INLINE int factor_in_warp(DiagonalBlock<T>& u, int n) {
  const int j = lane_index();
  for (int k = 0; k < n; ++k) {
    __syncwarp();
    const RealOf<T> pivot = real(u[k][k]), root = sqrt(pivot);
    if (!(root > 0) || !is_finite<T>(magnitude(root))) return k + 1;
    const bool live = k < j && j < n;
    const T own = live ? divided(u[k][j], root) : T(root);
    __syncwarp();
    if (live || j == k) u[k][j] = own;
    __syncwarp();
#pragma unroll 4
    for (int i = k + 1; live && i <= j; ++i) u[i][j] = fma(-conj(u[k][i]), own, u[i][j]);
  }
  __syncwarp();
  return 0;
}
