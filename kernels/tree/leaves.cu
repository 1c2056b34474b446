// Solves and sorts the leaves. A block is one warp, and a group of LANES lanes takes one leaf.
#include "tree/ql.cuh"
#include "tree/records.cuh"

template <class Real, int SIZE, int LANES>
struct LeafShared {
  SmallTridiagonal<Real, SIZE, LANES> t;
  Real tile[SIZE][SIZE | 1];
  unsigned char places[SIZE];
};

// v may be null.
template <class Real, int SIZE, int LANES>
__global__ void __launch_bounds__(32)
    solve_leaves(Torn<Real> torn, int leaves, int n, Spectrum<Real> spectra, Real* v) {
  constexpr int GROUPS = 32 / LANES;
  auto& all = static_shared<OddSized<LeafShared<Real, SIZE, LANES>>[GROUPS]>();
  auto& shared = all[threadIdx.x / LANES].group;
  const Offset first = Offset(blockIdx.x) * GROUPS, leaf = first + threadIdx.x / LANES;
  const int lane = threadIdx.x % LANES;
  const bool exists = leaf < leaves;

  for (int i = lane; i < n; i += LANES)
    shared.t.set(i, exists ? torn.d[leaf * n + i] : 0, exists ? torn.e[leaf * n + i] : 0);
  VectorRows<Real, SIZE, LANES> rows;
  rows.set_identity();
  const bool converged = shared.t.diagonalize(n, [&](int i, Real c, Real s) { rows.rotate(i, c, s); });

  for (int i = lane; i < n; i += LANES) shared.places[i] = shared.t.rank(i, n);
  __syncwarp();
  rows.store(shared.tile, shared.places, n);
  __syncwarp();
  const Spectrum<Real> out = spectra.at(leaf, n);
  for (int i = lane; i < n && exists; i += LANES) {
    out.w[shared.places[i]] = shared.t.eigenvalue(i);
    out.ends[i] = shared.tile[0][i];
    out.ends[n + i] = shared.tile[n - 1][i];
    if (i == 0) *out.converged = converged;
  }
  if (v)
    for_each_entry<GROUPS, SIZE>(leaves - first, n, [&](int group, int row, int column) {
      v[((first + group) * n + row) * n + column] = all[group].group.tile[row][column];
    });
}
