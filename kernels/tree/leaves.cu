// A block is one warp, and solves 32 / LANES leaves. v may be null.
#include "tree/leaves.cuh"

template <class Real, int SIZE, int LANES>
__global__ void __launch_bounds__(32)
    solve_leaves(Torn<Real> torn, int leaves, int n, Spectrum<Real> spectra, Real* v) {
  using Lanes = LaneGroup<LANES>;
  constexpr int GROUPS = Lanes::COUNT;
  auto& all = static_shared<OddSized<Leaf<Real, SIZE, LANES>>[GROUPS]>();
  const Offset first = Offset(blockIdx.x) * GROUPS, leaf = first + Lanes::index();
  all[Lanes::index()].group.solve(torn.d + leaf * n, torn.e + leaf * n, n, leaf < leaves,
                                  spectra.at(leaf, n));
  if (!v) return;
  v += first * n * n;
  for_each_entry<SIZE>(min(leaves - first, Offset(GROUPS)), n, [&](int group, int row, int column) {
    v[(group * n + row) * n + column] = all[group].group.vectors[row][column];
  });
}
