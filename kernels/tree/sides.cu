// From the eigenpairs of B^T B to the singular triplets of the bidiagonal B. A thread takes one
// index of one merge. stedc/tree/sides.py is the twin.
#include "scaling/powers.cuh"
#include "tree/sides.cuh"

// Entry i of each field that has an entry at every index.
template <class Real>
INLINE void copy_entries(const Merge<Real>& from, const Merge<Real>& to, int size, int i) {
  const auto &a = from.deflation, &b = to.deflation;
  to.update.poles[i] = from.update.poles[i], to.update.z[i] = from.update.z[i];
  to.update.ends[i] = from.update.ends[i], to.update.ends[size + i] = from.update.ends[size + i];
  to.update.source[i] = from.update.source[i];
  b.equation.poles[i] = a.equation.poles[i], b.equation.z[i] = a.equation.z[i];
  b.values[i] = a.values[i], b.ends[i] = a.ends[i], b.ends[size + i] = a.ends[size + i];
  b.position[i] = a.position[i], b.survivor[i] = a.survivor[i], b.gathered[i] = a.gathered[i];
  to.roots.origin[i] = from.roots.origin[i], to.roots.offset[i] = from.roots.offset[i];
  to.roots.iterations[i] = from.roots.iterations[i], to.weights[i] = from.weights[i];
  to.columns.slot[i] = from.columns.slot[i], to.columns.norm[i] = from.columns.norm[i];
}

// `out` gets a copy of every merge's record, which gives the right vectors, and then for every
// merge the record of its left vectors. `sides` counts both, so it is twice the number of merges.
template <class Real>
__global__ void both_sides(int sides, int size, Merge<Real> merges, Merge<Real> out) {
  const Item<1> item(sides, size);
  const int i = item.index;
  if (i >= size) return;
  const bool is_left = item.merge >= sides / 2;
  const Merge<Real> from = merges.at(item.merge - is_left * (sides / 2), size),
                    to = out.at(item.merge, size);
  const LeftEntries<Real> left(from, i);
  copy_entries(from, to, size, i);
  if (is_left) left.store(to, i);
  if (i > 0) return;
  *to.update.rho = *from.update.rho, *to.deflation.scale = *from.deflation.scale;
  *to.deflation.equation.rho = *from.deflation.equation.rho;
  *to.deflation.equation.count = *from.deflation.equation.count;
}

// Takes the square root of each eigenvalue of B^T B, and undoes the leaves' scaling.
template <class Real>
__global__ void singular_values(int batch, int size, Spectrum<Real> spectra, const int* info,
                                Real* s, int* converged) {
  const Item<1> item(batch, size);
  if (item.index >= size) return;
  const Offset i = item.merge * size + item.index;
  const Real square = spectra.w[i], down = power_of_two<Real>(-Traits<Real>::TOP_EXPONENT);
  s[i] = square < power_of_two<Real>(1 - Traits<Real>::BIAS) ? 0 : square_root(square) * down;
  if (item.index == 0)
    converged[item.merge] = spectra.converged[item.merge] && info[item.merge] == SOLVED;
}
