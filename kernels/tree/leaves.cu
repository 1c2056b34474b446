// A block is one warp, and solves 32 / LANES leaves. v may be null.
#include "tree/leaves.cuh"

template <class Real, int SIZE, int LANES>
__global__ void __launch_bounds__(32)
    solve_leaves(Torn<Real> torn, int leaves, int n, Spectrum<Real> spectra, Real* v) {
  constexpr int GROUPS = 32 / LANES;
  auto& all = static_shared<OddSized<Leaf<Real, SIZE, LANES>>[GROUPS]>();
  const Offset first = Offset(blockIdx.x) * GROUPS, leaf = first + threadIdx.x / LANES;
  all[threadIdx.x / LANES].group.solve(torn.d + leaf * n, torn.e + leaf * n, n, leaf < leaves,
                                       spectra.at(leaf, n));
  if (v)
    for_each_entry<GROUPS, SIZE>(leaves - first, n, [&](int group, int row, int column) {
      v[((first + group) * n + row) * n + column] = all[group].group.vectors[row][column];
    });
}
