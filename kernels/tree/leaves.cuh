// A group of LANES lanes finds the eigenpairs, or the SVD, of one leaf of the tree, and sorts them.
// A leaf has at most SIZE rows.
#pragma once
#include "tree/bidiagonal_qr.cuh"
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

// The same for an SVD: see stedc/tree/leaves.py. The sides take turns at one tile.
template <class Real, int SIZE, int LANES>
struct BidiagonalLeaf {
  using Rows = VectorRows<Real, SIZE, LANES>;
  SmallBidiagonal<Real, SIZE, LANES> b;
  Real vectors[SIZE][SIZE | 1];
  unsigned char places[SIZE];

  // Leaves the right vectors in the tile, and the left ones in `left`.
  INLINE void solve(const Real* d, const Real* e, int n, bool exists, bool is_torn,
                    Spectrum<Real> out, Rows& left) {
    const int lane = LaneGroup<LANES>::rank();
    const Real up = power_of_two<Real>(Traits<Real>::TOP_EXPONENT);
    for (int i = lane; i < n; i += LANES)
      b.set(i, exists && i < n - is_torn ? d[i] * up : 0, exists ? e[i] * up : 0);
    Rows right;
    left.set_permutation([](int i) { return i; });
    right = left;
    const bool converged = b.diagonalize(
        n, [&](int i, Real c, Real s) { left.rotate(i, c, s); },
        [&](int i, Real c, Real s) { right.rotate(i, c, s); });

    for (int i = lane; i < n; i += LANES) places[i] = b.rank(i, n);
#pragma unroll
    for (int j = 0; j < SIZE; ++j)
#pragma unroll
      for (int m = 0; m < Rows::OWN; ++m)
        if (j < n && b.signed_value(j) < 0) right.z[m][j] = -right.z[m][j];
    __syncwarp();
    right.store(vectors, places, n);
    __syncwarp();
    const Real torn_zero = -power_of_two<Real>(1 - Traits<Real>::BIAS);
    for (int i = lane; i < n && exists; i += LANES) {
      out.w[places[i]] = is_torn && i == n - 1 ? torn_zero : b.signed_value(i) * b.signed_value(i);
      out.ends[i] = vectors[0][i];
      out.ends[n + i] = vectors[n - 1][i];
      if (i == 0) *out.converged = converged;
    }
  }
};
