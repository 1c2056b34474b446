// Solves the *leaves*, the small blocks of n rows at the bottom of divide and conquer. A block is
// one warp, and a group of LANES lanes takes a leaf. v may be null, if no vectors are wanted.
// stedc/tree/leaves.py is the twin.
#include "tree/leaves.cuh"

// Copies the tiles of this block's leaves to v.
template <int SIZE, class Tiles, int GROUPS, class Real>
INLINE void store_tiles(const Tiles (&all)[GROUPS], int leaves, int n, Real* v) {
  const Offset first = Offset(blockIdx.x) * GROUPS;
  v += first * n * n;
  for_each_entry<SIZE>(min(leaves - first, Offset(GROUPS)), n, [&](int group, int row, int column) {
    v[(group * n + row) * n + column] = all[group].group.vectors[row][column];
  });
}

// The eigenpairs of tridiagonal leaves, in ascending order (LAPACK: steqr).
template <class Real, int SIZE, int LANES>
__global__ void __launch_bounds__(32)
    solve_leaves(Torn<Real> torn, int leaves, int n, Spectrum<Real> spectra, Real* v) {
  using Lanes = LaneGroup<LANES>;
  constexpr int GROUPS = Lanes::COUNT;
  auto& all = static_shared<OddSized<Leaf<Real, SIZE, LANES>>[GROUPS]>();
  const Offset leaf = Offset(blockIdx.x) * GROUPS + Lanes::index();
  all[Lanes::index()].group.solve(torn.d + leaf * n, torn.e + leaf * n, n, leaf < leaves,
                                  spectra.at(leaf, n));
  if (v) store_tiles<SIZE>(all, leaves, n, v);
}

// The SVDs of bidiagonal leaves (LAPACK: bdsqr). v gets the right vectors of all leaves, and then
// the left vectors of all leaves.
template <class Real, int SIZE, int LANES>
__global__ void __launch_bounds__(32)
    solve_bidiagonal_leaves(Torn<Real> torn, int leaves, int per_matrix, int n,
                            Spectrum<Real> spectra, Real* v) {
  using Lanes = LaneGroup<LANES>;
  constexpr int GROUPS = Lanes::COUNT;
  auto& all = static_shared<OddSized<BidiagonalLeaf<Real, SIZE, LANES>>[GROUPS]>();
  const Offset leaf = Offset(blockIdx.x) * GROUPS + Lanes::index();
  auto& own = all[Lanes::index()].group;
  VectorRows<Real, SIZE, LANES> left;
  const bool is_torn = (leaf + 1) & (per_matrix - 1);
  own.solve(torn.d + leaf * n, torn.e + leaf * n, n, leaf < leaves, is_torn, spectra.at(leaf, n),
            left);
  if (!v) return;
  store_tiles<SIZE>(all, leaves, n, v);
  __syncwarp();
  left.store(own.vectors, own.places, n);
  __syncwarp();
  store_tiles<SIZE>(all, leaves, n, v + Offset(leaves) * n * n);
}
