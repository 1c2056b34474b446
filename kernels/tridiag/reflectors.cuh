// The triangular factor of a block of reflectors: H_0 H_1 ... = I - V T V^H (LAPACK: larft).
//
// T[i][k] = -tau[k] * sum(T[i][l] * gram[l][k] for i <= l < k), so rows do not depend on each
// other, and a warp takes one. Nothing is divided by tau, which may be 0.
#pragma once
#include "common/collectives.cuh"

// Row i, for the first `count` of BLOCK reflectors. gram(l, k) is asked only for l < k < count.
template <int BLOCK, class T, class Gram>
INLINE void form_factor_row(int i, int count, Gram gram, const T* tau, T* row) {
  constexpr int OWN = BLOCK / 32;
  const int lane = lane_index();
  T sums[OWN];
#pragma unroll
  for (int m = 0; m < OWN; ++m) sums[m] = m * 32 + lane == i ? -1 : 0;
#pragma unroll
  for (int m = 0; m < OWN; ++m) {
    const T factor = m * 32 + lane < count ? -tau[m * 32 + lane] : T(0);
#pragma unroll 4
    for (int l = max(i, m * 32); l < min(count, m * 32 + 32); ++l) {
      const T entry = from_lane(factor * sums[m], l % 32);
#pragma unroll
      for (int later = m; later < OWN; ++later) {
        const int k = later * 32 + lane;
        if (k > l && k < count) sums[later] = fma(entry, gram(l, k), sums[later]);
      }
    }
    row[m * 32 + lane] = factor * sums[m];
  }
}
