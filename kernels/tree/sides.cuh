// A merge of the SVD solves a *broken arrow*: a diagonal matrix with a full first row. This file
// turns the `Merge` that describes its right singular vectors into one that describes its left
// singular vectors. See stedc/tree/sides.py.
#pragma once
#include "tree/records.cuh"

// What differs at one index of the record. All indices must be read before any is stored.
template <class Real>
struct LeftEntries {
  Real z, pole, offset, weight, norm;
  int survivor, origin;

  INLINE LeftEntries(const Merge<Real>& right, int i)
      : z(right.update.z[i]),
        pole(right.deflation.equation.poles[i]),
        offset(right.roots.offset[i]),
        weight(right.weights[i]),
        norm(right.columns.norm[i]),
        survivor(right.deflation.survivor[i]),
        origin(right.roots.origin[i]) {
    const Secular<Real> equation = right.deflation.equation;
    const int count = *equation.count, slot = right.columns.slot[i];
    if (slot < count) {
      const Point<Real> root = root_at(equation, right.roots, slot);
      norm *= square_root(root.origin + root.offset);
    }
    if (i > 0) {
      if (i < count) weight *= square_root(pole);
      if (survivor == 0) survivor = -1;
    } else if (count > 0) {
      z = equation.z[0];
      weight = (count > 1 ? Real(-FAR_BELOW) : offset) * inverse_sqrt(*equation.rho);
      if (count > 1) pole = FAR_BELOW;
      if (count > 1 && origin == 0) origin = 1, offset -= equation.poles[1];
    }
  }

  INLINE void store(const Merge<Real>& left, int i) const {
    left.update.z[i] = z, left.deflation.equation.poles[i] = pole;
    left.deflation.survivor[i] = survivor;
    left.roots.origin[i] = origin, left.roots.offset[i] = offset;
    left.weights[i] = weight, left.columns.norm[i] = norm;
  }
};
