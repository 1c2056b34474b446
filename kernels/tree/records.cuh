// The arrays that the tree's stages hand to each other, as structs of pointers. stedc/records.py
// describes their fields. `at` narrows a struct from a whole level of the tree to a single merge.
#pragma once
#include "common/scalars.cuh"

template <class Real>
struct Torn {
  Real *d, *e;
  int *exponent, *info;
  Real* tilt;
};

template <class Real>
struct Spectrum {
  Real *w, *ends;
  int* converged;

  INLINE Spectrum at(Offset block, int size) const {
    return {w + block * size, ends + block * 2 * size, converged + block};
  }
};

template <class Real>
struct RankOne {
  Real *poles, *z, *rho, *ends;
  int* source;

  INLINE RankOne at(Offset merge, int size) const {
    const Offset i = merge * size;
    return {poles + i, z + i, rho + merge, ends + 2 * i, source + i};
  }
};

template <class Real>
struct Secular {
  Real *poles, *z, *rho;
  int* count;

  INLINE Secular at(Offset merge, int size) const {
    return {poles + merge * size, z + merge * size, rho + merge, count + merge};
  }
};

template <class Real>
struct Deflation {
  Secular<Real> equation;
  Real *scale, *values, *ends;
  int *position, *survivor;
  Real* gathered;

  INLINE Deflation at(Offset merge, int size) const {
    const Offset i = merge * size;
    return {equation.at(merge, size),
            scale + merge,
            values + i,
            ends + 2 * i,
            position + i,
            survivor + i,
            gathered + i};
  }
};

template <class Real>
struct Roots {
  int* origin;
  Real* offset;
  int* iterations;

  INLINE Roots at(Offset merge, int size) const {
    return {origin + merge * size, offset + merge * size, iterations + merge * size};
  }
};

template <class Real>
struct Columns {
  int* slot;
  Real* norm;

  INLINE Columns at(Offset merge, int size) const {
    return {slot + merge * size, norm + merge * size};
  }
};

template <class Real>
struct Merge {
  RankOne<Real> update;
  Deflation<Real> deflation;
  Roots<Real> roots;
  Real* weights;
  Columns<Real> columns;

  INLINE Merge at(Offset merge, int size) const {
    return {update.at(merge, size), deflation.at(merge, size), roots.at(merge, size),
            weights + merge * size, columns.at(merge, size)};
  }
};

// `Limits` of stedc/tree/deflate.py.
struct DeflationLimits {
  double relative, smallest_z, smallest_gap;
};

// Those of `stock_stages`.
struct MergeOptions {
  DeflationLimits deflation;
  Offset max_iterations;
};

// A point kept as a pole plus an offset. Subtracting poles from the rounded sum would lose the
// digits that keep the eigenvectors orthogonal.
template <class Real>
struct Point {
  Real origin, offset;

  INLINE Real distance_to(Real pole) const { return (pole - origin) - offset; }
};

template <class Real>
INLINE Point<Real> root_at(Secular<Real> equation, Roots<Real> roots, int i) {
  return {equation.poles[roots.origin[i]], roots.offset[i]};
}

// The entry of a level that this thread's group of LANES lanes works on. Groups past the end stay
// for the warp's shuffles, with an index that no merge has.
template <int LANES>
struct Item {
  Offset merge;
  int index;

  INLINE Item(int merges, int size) {
    const Offset item = (Offset(blockIdx.x) * blockDim.x + threadIdx.x) / LANES;
    merge = min(item / size, Offset(merges - 1));
    index = item - merge * size;
  }
};
