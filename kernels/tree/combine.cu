// A group of LANES lanes finds where one eigenpair of a merge comes in ascending order, with its
// vector's norm and its first and last entries. stedc/tree/combine.py is the twin.
#include "tree/combine.cuh"

template <class Real, int LANES>
__global__ void combine(int merges, int size, Spectrum<Real> halves, Deflation<Real> deflations,
                        Roots<Real> roots, const Real* weights, Spectrum<Real> out,
                        Columns<Real> columns) {
  const Item<LANES> item(merges, size);
  const Offset merge = item.merge;
  combine_slot<LANES>(halves.at(2 * merge, size / 2), deflations.at(merge, size),
                      roots.at(merge, size), weights + merge * size, size, item.index,
                      out.at(merge, size), columns.at(merge, size));
}
