// A group of LANES lanes solves and sorts one leaf of at most SIZE rows.
#pragma once
#include "tree/jacobi.cuh"
#include "tree/records.cuh"

// In shared memory.
template <class Real, int SIZE, int LANES>
struct Leaf {
  SmallTridiagonal<Real, SIZE, LANES> t;
  Real vectors[SIZE][SIZE | 1];
  unsigned char places[SIZE];

  // All lanes of a warp must call this, even if their leaf does not exist.
  INLINE void solve(const Real* d, const Real* e, int n, bool exists, Spectrum<Real> out) {
    const int lane = LaneGroup<LANES>::rank();
    const Real up = power_of_two<Real>(Traits<Real>::TOP_EXPONENT);
    const Real down = power_of_two<Real>(-Traits<Real>::TOP_EXPONENT);
    for (int i = lane; i < n; i += LANES) t.set(i, exists ? d[i] * up : 0, exists ? e[i] * up : 0);
    const unsigned coupled = t.start(n, places);
    VectorRows<Real, SIZE, LANES> rows;
    rows.set_permutation([](int i) { return i; });
    rows.store(vectors, places, n);
    const bool converged = diagonalize<true>(t, n, coupled, vectors, rows);

    for (int i = lane; i < n; i += LANES) places[i] = t.rank(i, n);
    __syncwarp();
    rows.store(vectors, places, n);
    __syncwarp();
    for (int i = lane; i < n && exists; i += LANES) {
      out.w[places[i]] = t.eigenvalue(i) * down;
      out.ends[i] = vectors[0][i];
      out.ends[n + i] = vectors[n - 1][i];
      if (i == 0) *out.converged = converged;
    }
  }
};
