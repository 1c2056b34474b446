// A group of LANES lanes recomputes one entry of a merge's z, so that the computed roots are exact
// (LAPACK: laed3). weights.cuh has the formula.
#include "tree/weights.cuh"

template <class Real, int LANES>
__global__ void recompute_weights(int merges, int size, Secular<Real> equations, Roots<Real> roots,
                                  Real* out) {
  const Item<LANES> item(merges, size);
  recompute_weight<LANES>(equations.at(item.merge, size), roots.at(item.merge, size), size,
                          item.index, out + item.merge * size);
}
