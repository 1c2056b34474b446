// A group of LANES lanes finds one root of a merge's secular equation (LAPACK: laed4). secular.cuh
// has the method.
#include "tree/secular.cuh"

template <class Real, int LANES>
__global__ void solve_secular(int merges, int size, Secular<Real> equations, int max_iterations,
                              Roots<Real> out) {
  const Item<LANES> item(merges, size);
  find_root<LANES>(equations.at(item.merge, size), size, item.index, out.at(item.merge, size),
                   max_iterations);
}
